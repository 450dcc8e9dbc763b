"""The commands that read flows: `detect` and `convert`."""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from flowtactic.cli import options
from flowtactic.cli.console import progress_bar, say
from flowtactic.cli.imports import import_xgboost, without_scikit_learn
from flowtactic.cli.options import for_api, option, output_option
from flowtactic.errors import OutputError
from flowtactic.files import Output, StrPath, check_output, check_report
from flowtactic.incidents.incident import Severity

if TYPE_CHECKING:
    from flowtactic.engines.blocks import Blocks
    from flowtactic.engines.detection import Detection


Format = Literal["table", "jsonl", "csv", "ocsf", "ecs", "eve", "navigator"]


def detect(
    context: typer.Context,
    inputs: options.Inputs,
    home_net: options.HomeNet = None,
    model: options.ModelFile = None,
    config: options.ConfigFile = None,
    forecast: Annotated[
        Path | None, option("Add early warnings, from `flowtactic forecast train`.", "MODEL")
    ] = None,
    format: Annotated[Format, option("How to print the incidents.")] = "table",
    report: options.Report = None,
    flows: Annotated[
        Path | None,
        option("Also write every flow with its verdict (.parquet, .csv, .jsonl).", "FILE"),
    ] = None,
    fail_on: Annotated[
        Severity | None, option("Exit with 1 if an incident is at least this severe.")
    ] = None,
    column: options.Columns = None,
    strict: options.Strict = False,
    engine: options.Engine = "local",
    master: options.Master = None,
) -> None:
    """Find attacks, and list them most urgent first."""
    from flowtactic.api import detection

    used: list[StrPath] = [*inputs, *filter(None, [model, config, forecast])]
    check_report(report)
    if report and flows and report.resolve() == flows.resolve():
        raise OutputError(f"--report and --flows both name {report}")
    write_flows = _flow_writer(flows, Output.VERDICTS, used, engine) if flows else None
    if own_model := model or forecast:
        import_xgboost()
    with progress_bar() as progress, nullcontext() if own_model else without_scikit_learn():
        arguments = for_api(context, without=("format", "report", "flows", "fail_on"))
        found = detection.detect(**arguments, progress=progress)
        if write_flows:
            progress("Writing", None)
            write_flows(found.scored)
        if report:
            progress("Writing the report", None)
            detection.write_report(found, report)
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
    if format == "table":
        from rich.console import Console

        from flowtactic.output import terminal

        terminal.show(found.incidents, found.summary, Console())
        return
    from flowtactic.output import records

    sys.stdout.write(records.export(found.incidents, format))
    say(found.summary)


def convert(
    inputs: options.Inputs,
    output: Annotated[Path, output_option("Ends in .parquet, .csv, .jsonl or .log.")],
    label: options.Label = None,
    column: options.Columns = None,
    strict: options.Strict = False,
    engine: options.Engine = "local",
    master: options.Master = None,
) -> None:
    """Write the inputs as one flow table, in time order."""
    from flowtactic.engines.blocks import Feed
    from flowtactic.engines.engine import choose
    from flowtactic.readers.request import Request

    write_flows = _flow_writer(output, Output.FLOWS, inputs, engine)
    mapping = options.table_mapping(label, column)
    request = Request(labels=True, features=True, placeless=True, mapping=mapping, strict=strict)
    with progress_bar() as progress:
        blocks = choose(engine, master).gather([Feed(inputs)], request, progress)
        progress("Writing", None)
        write_flows(blocks)
    say(blocks.stats.summary())
