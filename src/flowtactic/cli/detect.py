"""The commands that read flows: `detect` and `convert`."""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flowtactic.cli.console import progress_bar, say
from flowtactic.cli.imports import import_xgboost, without_scikit_learn
from flowtactic.cli.options import (
    Columns,
    ConfigFile,
    Engine,
    HomeNet,
    Inputs,
    Label,
    Master,
    ModelFile,
    Report,
    Strict,
    table_mapping,
)
from flowtactic.errors import OutputError
from flowtactic.files import Output, StrPath, check_output, check_report
from flowtactic.incidents.incident import Severity

if TYPE_CHECKING:
    from flowtactic.engines.blocks import Blocks
    from flowtactic.engines.detection import Detection


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"
    OCSF = "ocsf"
    ECS = "ecs"
    EVE = "eve"
    NAVIGATOR = "navigator"


def detect(
    inputs: Inputs,
    home_net: HomeNet = None,
    model: ModelFile = None,
    config: ConfigFile = None,
    forecast: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Add early warnings, from `flowtactic forecast train`."),
    ] = None,
    format: Annotated[Format, typer.Option(help="How to print the incidents.")] = Format.TABLE,
    report: Report = None,
    flows: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Also write every flow with its verdict (.parquet, .csv, .jsonl)."
        ),
    ] = None,
    fail_on: Annotated[
        Severity | None, typer.Option(help="Exit with 1 if an incident is at least this severe.")
    ] = None,
    column: Columns = None,
    strict: Strict = False,
    engine: Engine = "local",
    master: Master = None,
) -> None:
    """Find attacks, and list them most urgent first."""
    from flowtactic.api import detection

    used: list[StrPath] = [*inputs, *filter(None, [model, config, forecast])]
    if report:
        check_report(report)
    if report and flows and report.resolve() == flows.resolve():
        raise OutputError(f"--report and --flows both name {report}")
    write_flows = _flow_writer(flows, Output.VERDICTS, used, engine) if flows else None
    if own_model := model or forecast:
        import_xgboost()
    with progress_bar() as progress, nullcontext() if own_model else without_scikit_learn():
        found = detection.detect(
            inputs,
            home_net=home_net or (),
            model=model,
            config=config,
            forecast=forecast,
            mapping=table_mapping(None, column),
            strict=strict,
            engine=engine,
            master=master,
            progress=progress,
        )
        if write_flows:
            progress("Writing", None)
            write_flows(found.scored)
        if report:
            from flowtactic.api.reporting import write_report

            progress("Writing the report", None)
            write_report(found, report)
    print_incidents(found, format)
    if fail_on and any(incident.severity.at_least(fail_on) for incident in found):
        raise typer.Exit(1)


def _flow_writer(
    path: Path, kind: Output, inputs: Sequence[StrPath], engine: str
) -> Callable[["Blocks"], None]:
    """Checks the path at once. Spark's executors write a folder there, with a file per block."""
    if engine == "spark":
        from flowtactic.output import parts

        parts.check_folder(path, kind, inputs)
        return lambda blocks: parts.write_folder(blocks, path)
    from flowtactic.output import tables
    from flowtactic.schema import in_time_order

    check_output(path, kind, inputs)
    tables.writer_for(path)
    return lambda blocks: tables.write_table(blocks.map(in_time_order), path)


def print_incidents(found: "Detection", format: Format) -> None:
    if format == Format.TABLE:
        from rich.console import Console

        from flowtactic.output import terminal

        terminal.show(found.incidents, found.summary, Console())
        return
    from flowtactic.output import records

    sys.stdout.write(records.export(found.incidents, format))
    say(found.summary)


def convert(
    inputs: Inputs,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Ends in .parquet, .csv, .jsonl or .log."
        ),
    ],
    label: Label = None,
    column: Columns = None,
    strict: Strict = False,
    engine: Engine = "local",
    master: Master = None,
) -> None:
    """Write the inputs as one flow table, in time order."""
    from flowtactic.engines.engine import choose
    from flowtactic.engines.feeds import Feed
    from flowtactic.readers.request import Request

    write_flows = _flow_writer(output, Output.FLOWS, inputs, engine)
    mapping = table_mapping(label, column)
    request = Request(labels=True, features=True, placeless=True, mapping=mapping)
    with progress_bar() as progress:
        gather = choose(engine, master).gather
        blocks = gather([Feed(inputs)], request, strict=strict, progress=progress)
        progress("Writing", None)
        write_flows(blocks)
    say(blocks.stats.summary())
