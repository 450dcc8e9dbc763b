"""`flowtactic study NAME`: one command per published method."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from flowtactic import extras
from flowtactic.cli.console import present, progress_bar, say
from flowtactic.cli.options import Engine, Inputs, Master, Seed, flag, option
from flowtactic.files import Output, StrPath, check_output

if TYPE_CHECKING:
    from flowtactic.studies.results import Study

app = typer.Typer(
    name="study",
    help="Run a published method, under its paper's protocol and under a sound one.",
    no_args_is_help=True,
)

Out = Annotated[Path, option("The folder for results.csv and report.html.", "DIR")]
Quick = Annotated[bool, flag("--quick", "A smaller run, to try the study out.")]
PaperEffort = Annotated[bool, flag("--paper-effort", "Take none of the study's short cuts: hours.")]
Effort = TypeVar("Effort")


def _effort(quick: bool, paper_effort: bool, *choices: Effort) -> Effort:
    """The standard, quick or paper's effort, given in that order."""
    if quick and paper_effort:
        raise typer.BadParameter("--quick and --paper-effort exclude each other")
    return choices[quick + 2 * paper_effort]


def run_study(work: Callable[..., "Study"], inputs: Iterable[StrPath], out: Path) -> None:
    """Check the outputs, do the work, write its files and print its main sections."""
    from flowtactic.studies import results

    inputs, existed = list(inputs), out.exists()
    results.make_folder(out)
    check_output(out / results.RESULTS, Output.RESULTS, inputs)
    check_output(out / results.REPORT, Output.REPORT, inputs)
    try:
        with progress_bar() as progress:
            study = work(progress=progress)
            progress("Writing", None)
            results.write(study, out)
    finally:
        if not existed:
            with suppress(OSError):
                out.rmdir()  # succeeds only when a failed run left it empty
    present(study.document)
    say(f"Wrote {out / results.RESULTS} and {out / results.REPORT}.")


@app.command()
def hybrid(
    inputs: Inputs, out: Out, quick: Quick = False, engine: Engine = "local", master: Master = None
) -> None:
    """An ARIMA filter, then a decision tree per tactic, on flows labelled with tactics."""
    extras.require("lab", "The hybrid study")
    from flowtactic.engines.engine import choose
    from flowtactic.studies.hybrid.study import run

    run_study(partial(run, inputs, quick, choose(engine, master)), inputs, out)


@app.command()
def forecast(
    inputs: Inputs,
    out: Out,
    quick: Quick = False,
    paper_effort: PaperEffort = False,
    seed: Seed = 0,
) -> None:
    """Forecast whether an attack comes next, on labelled flows with times."""
    extras.require("deep", "The forecast study")
    from flowtactic.studies.forecast import plan, study

    budget = _effort(quick, paper_effort, plan.STANDARD, plan.QUICK, plan.PAPER)
    run_study(partial(study.run, inputs, budget, seed), inputs, out)


@app.command()
def resampling(
    inputs: Inputs,
    out: Out,
    tactic: Annotated[
        list[str] | None,
        option("A tactic to study; repeat for more. Default: the paper's two.", "NAME"),
    ] = None,
    quick: Quick = False,
    paper_effort: PaperEffort = False,
    seed: Seed = 0,
) -> None:
    """SMOTE and undersampling for a rare tactic, on flows labelled with tactics."""
    extras.require("lab", "The resampling study")
    from flowtactic.studies.resampling import runs, study

    effort = _effort(quick, paper_effort, runs.STANDARD, runs.QUICK, runs.PAPER)
    run_study(partial(study.run, inputs, tactic or (), effort, seed, out), inputs, out)


@app.command()
def preprocessing(
    inputs: Inputs,
    out: Out,
    quick: Quick = False,
    paper_effort: PaperEffort = False,
    seed: Seed = 0,
) -> None:
    """Five learners bare, with preprocessing, and tuned, on labelled tables."""
    for extra in ("lab", "deep"):
        extras.require(extra, "The preprocessing study")
    from flowtactic.studies.preprocessing import scenarios, study

    effort = _effort(quick, paper_effort, scenarios.STANDARD, scenarios.QUICK, scenarios.PAPER)
    run_study(partial(study.run, inputs, effort, seed, out), inputs, out)


@app.command()
def ensemble(
    out: Out,
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="INPUT...",
            help="A labelled table, or captures in folders named benign and malicious.",
        ),
    ] = None,
    benign: Annotated[
        list[str] | None, option("Benign captures; repeat for more.", "INPUT")
    ] = None,
    malicious: Annotated[
        list[str] | None, option("Malicious captures; repeat for more.", "INPUT")
    ] = None,
    quick: Quick = False,
    seed: Seed = 0,
) -> None:
    """Eight learners and their Ford-CSWV ensemble, on captures or a labelled table."""
    inputs, benign, malicious = inputs or [], benign or [], malicious or []
    if not (everything := [*inputs, *benign, *malicious]):
        raise typer.BadParameter("give a labelled table, or benign and malicious captures")
    for extra in ("lab", "deep"):
        extras.require(extra, "The ensemble study")
    from flowtactic.studies.ensemble.study import run

    given = {"benign": benign, "malicious": malicious}
    run_study(partial(run, inputs, given, quick, seed, out), everything, out)
