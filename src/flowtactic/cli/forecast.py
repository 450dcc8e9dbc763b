"""`flowtactic forecast train` and `flowtactic forecast predict`."""

import io
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from flowtactic.cli import options
from flowtactic.cli.console import present, progress_bar, say, say_labelled
from flowtactic.cli.imports import import_xgboost
from flowtactic.cli.options import flag, for_api, option, output_option
from flowtactic.errors import FlowtacticError
from flowtactic.files import Output, StrPath, check_output, check_report
from flowtactic.forecast.settings import Group, Learner, Span

app = typer.Typer(
    name="forecast", help="Forecast whether an attack comes next.", no_args_is_help=True
)


@app.command()
def train(
    context: typer.Context,
    inputs: options.Inputs,
    output: Annotated[Path, output_option("The model.")],
    learner: Annotated[
        Learner, option("Boosted trees, or a network (needs the extra 'deep').")
    ] = Learner.TREES,
    best: Annotated[
        bool, flag("--best", "Train trees and a network, and keep the better one.")
    ] = False,
    window: Annotated[int, option("How many flows a forecast sees.")] = 50,
    horizon: Annotated[
        str | None,
        option(
            "How far ahead: flows (20) or time (30s, 5m, 1h). Default: 1m, or 1 flow where "
            "the flows do not suit that.",
            "SPAN",
        ),
    ] = None,
    group: Annotated[
        Group, option("Follow the whole network, or each pair of addresses.")
    ] = Group.NETWORK,
    features: Annotated[str, option("Keep the N best features, by ANOVA F.", "all|N")] = "all",
    tactic: Annotated[str | None, option("Forecast this tactic, not any attack.", "NAME")] = None,
    background: Annotated[
        list[str] | None,
        option("Benign traffic to move onto the same days. Put it before each input.", "INPUT"),
    ] = None,
    label_file: options.LabelFile = None,
    label: options.Label = None,
    column: options.Columns = None,
    flow_columns: Annotated[
        bool, flag("--flow-columns", "Leave out a data set's own columns, which Zeek logs lack.")
    ] = False,
    epochs: Annotated[int, option("The most epochs that a network trains for.")] = 40,
    format: Annotated[Literal["table", "jsonl"], option("How to print the scores.")] = "table",
    report: options.Report = None,
    seed: options.Seed = 0,
    strict: options.Strict = False,
) -> None:
    """Learn from labelled flows, and score the forecaster on the last of them."""
    import_xgboost()
    from flowtactic.api.forecasting import train_forecaster
    from flowtactic.training.forecasting.report import describe_training

    say_labelled("--background", background, inputs)
    used: list[StrPath] = [*inputs, *(background or ()), *filter(None, [label_file])]
    check_output(output, Output.MODEL, used)
    check_report(report)
    if report and report.resolve() == output.resolve():
        raise FlowtacticError("the model and the report need different names")
    if features != "all" and not features.isdecimal():
        raise FlowtacticError(f"--features is 'all' or a number, not {features!r}")
    with progress_bar() as progress:
        arguments = for_api(context, without=("output", "features", "format", "report"))
        count = None if features == "all" else int(features)
        training = train_forecaster(**arguments, features=count, progress=progress)
    training.model.save(output)
    present(describe_training(training), report, show=format == "table")
    if format == "jsonl":
        sys.stdout.write(training.scores.write_ndjson())
    say(f"Wrote the {training.model.settings.learner} forecaster to {output}.")
    say(f"Use it with: flowtactic forecast predict INPUT --model {output}")


@app.command()
def predict(
    context: typer.Context,
    inputs: options.Inputs,
    model: Annotated[Path, option("From `forecast train`.", "FILE")],
    format: Annotated[Literal["table", "jsonl", "csv"], option("How to print the risk.")] = "table",
    every: Annotated[
        str | None,
        option(
            "One row for each such time (30s, 5m). Without it the table fits a screen, and "
            "the other formats have a row for each flow.",
            "TIME",
        ),
    ] = None,
    report: options.Report = None,
    column: options.Columns = None,
    strict: options.Strict = False,
) -> None:
    """Print the risk of an attack over time."""
    import_xgboost()
    from flowtactic.api.forecasting import predict_risk
    from flowtactic.output.risk_report import describe_risk
    from flowtactic.output.tables import writer_for

    check_report(report)
    span = Span.parse(every) if every else None
    if span and not span.timed:
        raise FlowtacticError("--every is a time, such as 30s or 5m")
    with progress_bar() as progress:
        arguments = for_api(context, without=("format", "every", "report"))
        prediction = predict_risk(**arguments, progress=progress)
    if report or format == "table":
        document = describe_risk(prediction, span.length if span else None)
        present(document, report, show=format == "table")
    if format != "table":
        rows = prediction.over_time(span.length) if span else prediction.risk
        # Through a buffer, since Polars would hide a closed pipe behind an error of its own.
        writer_for(Path(f"risk.{format}"))([rows], text := io.BytesIO())
        sys.stdout.buffer.write(text.getbuffer())
    say(prediction.summary)
