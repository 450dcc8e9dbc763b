"""The commands that use labels: `train` and `evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from flowtactic.cli import options
from flowtactic.cli.console import present, progress_bar, say, say_labelled
from flowtactic.cli.imports import import_xgboost
from flowtactic.cli.options import for_api, option, output_option
from flowtactic.cli.recipe import takes_recipe
from flowtactic.files import Output, check_output, check_report

_LABELLED = typer.Argument(metavar="LABELLED...", help="Labelled files or folders.")


@takes_recipe
def train(
    context: typer.Context,
    output: Annotated[Path, output_option("The model to write.")],
    labelled: Annotated[list[str] | None, _LABELLED] = None,
    benign: Annotated[
        list[str] | None,
        option("Ordinary traffic of your network, unlabelled. Put it before each input.", "INPUT"),
    ] = None,
    home_net: options.HomeNet = None,
    label_file: options.LabelFile = None,
    label: options.Label = None,
    column: options.Columns = None,
    config: options.ConfigFile = None,
    base: Annotated[
        Path | None, option("The model that --benign adapts, if not the shipped one.", "FILE")
    ] = None,
    strict: options.Strict = False,
    engine: options.Engine = "local",
    master: options.Master = None,
    **recipe: Any,
) -> None:
    """Train a model on labelled flows, or adapt one to your network with --benign."""
    import_xgboost()
    from flowtactic.api import learning
    from flowtactic.training.model_card import describe_model
    from flowtactic.training.recipe import Recipe

    chosen = Recipe(**recipe)
    say_labelled("--benign", benign, labelled)
    named = filter(None, [label_file, config, base])
    check_output(output, Output.MODEL, [*(labelled or []), *(benign or []), *named])
    with progress_bar() as progress:
        arguments = for_api(context, without=("output", *recipe))
        model = learning.train(**arguments, recipe=chosen, progress=progress)
    model.save(output)
    present(describe_model(model))
    say(f"Wrote {output}. Use it with: flowtactic detect INPUT --model {output}")


@takes_recipe
def evaluate(
    context: typer.Context,
    labelled: Annotated[list[str], _LABELLED],
    model: Annotated[
        str | None,
        option(
            "Test this model (or 'shipped') on every flow, instead of training on a split.", "FILE"
        ),
    ] = None,
    split: Annotated[
        Literal["time", "network", "random"] | None,
        option("Test on later flows (the default), each input in turn, or a random part."),
    ] = None,
    format: Annotated[Literal["table", "json"], option("How to print the scores.")] = "table",
    report: options.Report = None,
    home_net: options.HomeNet = None,
    label_file: options.LabelFile = None,
    label: options.Label = None,
    column: options.Columns = None,
    strict: options.Strict = False,
    engine: options.Engine = "local",
    master: options.Master = None,
    **recipe: Any,
) -> None:
    """Score a model against labels, beside simple baselines, with a leak audit."""
    import_xgboost()
    from flowtactic.api import learning
    from flowtactic.training.recipe import Recipe

    chosen = Recipe(**recipe)
    check_report(report)
    with progress_bar() as progress:
        arguments = for_api(context, without=("format", "report", *recipe))
        evaluation = learning.evaluate(**arguments, recipe=chosen, progress=progress)
    present(evaluation.document(), report, show=format == "table")
    if format == "json":
        print(json.dumps(evaluation.to_dict(), indent=2))
