"""The options that choose how a classifier is trained, which `train` and `evaluate` share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal

import typer

from flowtactic.cli.imports import import_xgboost
from flowtactic.cli.options import Seed


def _list(about: str) -> Any:
    return typer.Option(metavar="LIST", help=about)


def _options(
    features: Annotated[
        str, _list("Some of flow,signals,packet,table. Default: all that the inputs have.")
    ] = "",
    arima: Annotated[
        Literal["evidence", "gate", "off"],
        typer.Option(
            help="Use ARIMA as a signal, as the published filter before the classifier, or not."
        ),
    ] = "evidence",
    budget: Annotated[
        float, typer.Option(min=0, max=1, help="The share of benign flows that the model may flag.")
    ] = 0.001,
    learner: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="xgboost, tree, forest, adaboost, naive-bayes, qda, isolation-forest, mixture, "
            "dense, cnn, rnn or ensemble.",
        ),
    ] = "xgboost",
    members: Annotated[str, _list("The ensemble's learners. Default: its paper's eight.")] = "",
    preprocess: Annotated[
        str,
        _list(
            "Steps, in order: zscore[=7], log, minmax, standard, correlation[=0.99], bins[=10], "
            "gain[=15], anova[=15]."
        ),
    ] = "",
    resample: Annotated[
        str, _list("borderline or svm (SMOTE), under, or one of each in order, as in svm,under.")
    ] = "",
    ratio: Annotated[
        float, typer.Option(help="SMOTE fills each rare class to this share of the benign rows.")
    ] = 0.1,
    k: Annotated[int, typer.Option("--k", help="The neighbours that SMOTE draws towards.")] = 5,
    keep: Annotated[
        float, typer.Option(help="The share of benign rows that undersampling keeps.")
    ] = 0.5,
    tune: Annotated[
        Literal["grid", "search"] | None,
        typer.Option(help="Choose the learner's settings: by its whole grid, or a faster search."),
    ] = None,
    tune_seconds: Annotated[
        float, typer.Option(help="The most time that a search takes for one learner.")
    ] = 60,
    seed: Seed = 0,
) -> None:
    """Only its signature is used: an option for each field of `Recipe`."""


def takes_recipe(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the options above in place of the command's `recipe` parameter."""
    options, signature = inspect.signature(_options).parameters, inspect.signature(command)

    @functools.wraps(command)
    def run(**given: Any) -> None:
        import_xgboost()
        from flowtactic.training.recipe import Recipe

        recipe = Recipe(**{name: given.pop(name) for name in options})
        command(**given, recipe=recipe)

    own = [each for each in signature.parameters.values() if each.name != "recipe"]
    parameters = [*own, *options.values()]
    vars(run)["__signature__"] = signature.replace(parameters=parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
