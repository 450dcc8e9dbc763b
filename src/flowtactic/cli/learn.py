"""The commands that use labels: `train` and `evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from flowtactic.cli.console import present, progress_bar, say, say_labelled
from flowtactic.cli.options import (
    Columns,
    ConfigFile,
    Engine,
    HomeNet,
    Label,
    LabelFile,
    Master,
    Report,
    Strict,
    table_mapping,
)
from flowtactic.cli.recipe import takes_recipe
from flowtactic.files import Output, check_output, check_report

if TYPE_CHECKING:
    from flowtactic.training.recipe import Recipe

_LABELLED = typer.Argument(metavar="LABELLED...", help="Labelled files or folders.")


@takes_recipe
def train(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The model to write.")
    ],
    labelled: Annotated[list[str] | None, _LABELLED] = None,
    benign: Annotated[
        list[str] | None,
        typer.Option(
            metavar="INPUT",
            help="Ordinary traffic of your network, unlabelled. Put it before each input.",
        ),
    ] = None,
    home_net: HomeNet = None,
    label_file: LabelFile = None,
    label: Label = None,
    column: Columns = None,
    config: ConfigFile = None,
    base: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The model that --benign adapts, if not the shipped one."
        ),
    ] = None,
    strict: Strict = False,
    engine: Engine = "local",
    master: Master = None,
    *,
    recipe: "Recipe",
) -> None:
    """Train a model on labelled flows, or adapt one to your network with --benign."""
    from flowtactic.api import learning
    from flowtactic.training.model_card import describe_model

    say_labelled("--benign", benign, labelled)
    named = filter(None, [label_file, config, base])
    check_output(output, Output.MODEL, [*(labelled or []), *(benign or []), *named])
    with progress_bar() as progress:
        model = learning.train(
            labelled or (),
            benign=benign or (),
            home_net=home_net or (),
            recipe=recipe,
            base=base,
            config=config,
            label_file=label_file,
            mapping=table_mapping(label, column),
            strict=strict,
            engine=engine,
            master=master,
            progress=progress,
        )
    model.save(output)
    present(describe_model(model))
    say(f"Wrote {output}. Use it with: flowtactic detect INPUT --model {output}")


@takes_recipe
def evaluate(
    labelled: Annotated[list[str], _LABELLED],
    model: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Test this model (or 'shipped') on every flow, instead of training on a split.",
        ),
    ] = None,
    split: Annotated[
        Literal["time", "network", "random"] | None,
        typer.Option(
            help="Test on later flows (the default), each input in turn, or a random part."
        ),
    ] = None,
    format: Annotated[
        Literal["table", "json"], typer.Option(help="How to print the scores.")
    ] = "table",
    report: Report = None,
    home_net: HomeNet = None,
    label_file: LabelFile = None,
    label: Label = None,
    column: Columns = None,
    strict: Strict = False,
    engine: Engine = "local",
    master: Master = None,
    *,
    recipe: "Recipe",
) -> None:
    """Score a model against labels, beside simple baselines, with a leak audit."""
    from flowtactic.api import learning

    if report:
        check_report(report)
    with progress_bar() as progress:
        evaluation = learning.evaluate(
            labelled,
            model=model,
            split=split,
            home_net=home_net or (),
            recipe=recipe,
            label_file=label_file,
            mapping=table_mapping(label, column),
            strict=strict,
            engine=engine,
            master=master,
            progress=progress,
        )
    present(evaluation.document(), report, show=format == "table")
    if format == "json":
        print(json.dumps(evaluation.to_dict(), indent=2))
