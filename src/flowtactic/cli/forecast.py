"""`flowtactic forecast train` and `flowtactic forecast predict`."""

import io
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from flowtactic.cli.console import present, progress_bar, say, say_labelled
from flowtactic.cli.imports import import_xgboost
from flowtactic.cli.options import (
    Columns,
    Inputs,
    Label,
    LabelFile,
    Report,
    Seed,
    Strict,
    table_mapping,
)
from flowtactic.errors import FlowtacticError
from flowtactic.files import Output, StrPath, check_output, check_report
from flowtactic.forecast.settings import Group, Learner, Span

app = typer.Typer(
    name="forecast",
    help="Forecast whether an attack comes next.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
def train(
    inputs: Inputs,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The model.")],
    learner: Annotated[
        Learner, typer.Option(help="Boosted trees, or a network (needs the extra 'deep').")
    ] = Learner.TREES,
    best: Annotated[
        bool, typer.Option("--best", help="Train trees and a network, and keep the better one.")
    ] = False,
    window: Annotated[int, typer.Option(help="How many flows a forecast sees.")] = 50,
    horizon: Annotated[
        str | None,
        typer.Option(
            metavar="SPAN",
            help="How far ahead: flows (20) or time (30s, 5m, 1h). Default: 1m, or 1 flow where "
            "the flows do not suit that.",
        ),
    ] = None,
    group: Annotated[
        Group, typer.Option(help="Follow the whole network, or each pair of addresses.")
    ] = Group.NETWORK,
    features: Annotated[
        str, typer.Option(metavar="all|N", help="Keep the N best features, by ANOVA F.")
    ] = "all",
    tactic: Annotated[
        str | None, typer.Option(metavar="NAME", help="Forecast this tactic, not any attack.")
    ] = None,
    background: Annotated[
        list[str] | None,
        typer.Option(
            metavar="INPUT",
            help="Benign traffic to move onto the same days. Put it before each input.",
        ),
    ] = None,
    label_file: LabelFile = None,
    label: Label = None,
    column: Columns = None,
    flow_columns: Annotated[
        bool,
        typer.Option(
            "--flow-columns", help="Leave out a data set's own columns, which Zeek logs lack."
        ),
    ] = False,
    epochs: Annotated[int, typer.Option(help="The most epochs that a network trains for.")] = 40,
    format: Annotated[
        Literal["table", "jsonl"], typer.Option(help="How to print the scores.")
    ] = "table",
    report: Report = None,
    seed: Seed = 0,
    strict: Strict = False,
) -> None:
    """Learn from labelled flows, and score the forecaster on the last of them."""
    import_xgboost()
    from flowtactic.api.forecasting import train_forecaster
    from flowtactic.training.forecasting.report import describe_training

    say_labelled("--background", background, inputs)
    used: list[StrPath] = [*inputs, *(background or ()), *filter(None, [label_file])]
    check_output(output, Output.MODEL, used)
    if report:
        check_report(report)
    if report and report.resolve() == output.resolve():
        raise FlowtacticError("the model and the report need different names")
    if features != "all" and not features.isdecimal():
        raise FlowtacticError(f"--features is 'all' or a number, not {features!r}")
    with progress_bar() as progress:
        training = train_forecaster(
            inputs,
            learner=learner,
            best=best,
            window=window,
            horizon=horizon,
            group=group,
            features=None if features == "all" else int(features),
            tactic=tactic,
            background=background,
            label_file=label_file,
            mapping=table_mapping(label, column),
            flow_columns=flow_columns,
            epochs=epochs,
            seed=seed,
            strict=strict,
            progress=progress,
        )
    training.model.save(output)
    present(describe_training(training), report, show=format == "table")
    if format == "jsonl":
        sys.stdout.write(training.scores.write_ndjson())
    say(f"Wrote the {training.model.settings.learner} forecaster to {output}.")
    say(f"Use it with: flowtactic forecast predict INPUT --model {output}")


@app.command()
def predict(
    inputs: Inputs,
    model: Annotated[Path, typer.Option(metavar="FILE", help="From `forecast train`.")],
    format: Annotated[
        Literal["table", "jsonl", "csv"], typer.Option(help="How to print the risk.")
    ] = "table",
    every: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="One row for each such time (30s, 5m). Without it the table fits a screen, and "
            "the other formats have a row for each flow.",
        ),
    ] = None,
    report: Report = None,
    column: Columns = None,
    strict: Strict = False,
) -> None:
    """Print the risk of an attack over time."""
    import_xgboost()
    from flowtactic.api.forecasting import predict_risk
    from flowtactic.output.risk_report import describe_risk
    from flowtactic.output.tables import writer_for

    if report:
        check_report(report)
    span = Span.parse(every) if every else None
    if span and not span.timed:
        raise FlowtacticError("--every is a time, such as 30s or 5m")
    with progress_bar() as progress:
        prediction = predict_risk(
            inputs, model, mapping=table_mapping(None, column), strict=strict, progress=progress
        )
    if report or format == "table":
        document = describe_risk(prediction, span.length if span else None)
        present(document, report, show=format == "table")
    if format != "table":
        rows = prediction.over_time(span.length) if span else prediction.risk
        # Through a buffer, since Polars would hide a closed pipe behind an error of its own.
        writer_for(Path(f"risk.{format}"))([rows], text := io.BytesIO())
        sys.stdout.buffer.write(text.getbuffer())
    say(prediction.summary)
