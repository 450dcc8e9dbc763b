"""The commands that make up traffic: `simulate` and `demo`."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from flowtactic import words
from flowtactic.cli.console import progress_bar, say
from flowtactic.cli.detect import print_incidents
from flowtactic.cli.imports import without_scikit_learn
from flowtactic.cli.options import Report, Seed, output_option
from flowtactic.files import Output, check_output, check_report

_FLOWS = 100_000


def simulate(
    output: Annotated[Path, output_option("A file, or a folder to put conn.log in.", "PATH")],
    flows: Annotated[int, typer.Option(min=1, max=10**10, help="How many flows.")] = _FLOWS,
    seed: Seed = 0,
) -> None:
    """Write a simulated office network with a labelled intrusion, as a Zeek log."""
    output = output / "conn.log" if output.is_dir() else output
    check_output(output, Output.SIMULATION)
    _write(output, flows, seed)
    say(f"Wrote {words.count(flows, 'simulated flow')} to {output}.")


def demo(seed: Seed = 0, report: Report = None) -> None:
    """Simulate an office day with an intrusion, and find it."""
    from flowtactic.api.detection import detect, write_report

    check_report(report)
    with tempfile.TemporaryDirectory(prefix="flowtactic-") as folder:
        log = Path(folder, "simulated.log")
        _write(log, _FLOWS, seed)
        with progress_bar() as progress, without_scikit_learn():
            found = detect(log, progress=progress)
    if report:
        write_report(found, report)
    print("This traffic is simulated: an office day with one intrusion.\n")
    print_incidents(found, "table")


def _write(path: Path, flows: int, seed: int) -> None:
    from flowtactic.output import tables, zeek_log
    from flowtactic.simulation.scenario import simulate_days

    note = f"Simulated by flowtactic with seed {seed}. None of this traffic is real."
    writer = tables.writer_for(path, default=zeek_log.write)
    writer = partial(zeek_log.write, note=note) if writer is zeek_log.write else writer
    with progress_bar() as progress:
        tables.write_table(simulate_days(flows, seed, progress), path, writer, Output.SIMULATION)
