"""The options that choose how a classifier is trained, which `train` and `evaluate` share."""

import inspect
from collections.abc import Callable
from typing import Annotated, Literal

import typer

from flowtactic.cli.options import Seed, option


def _options(
    features: Annotated[
        str, option("Some of flow,signals,packet,table. Default: all that the inputs have.", "LIST")
    ] = "",
    arima: Annotated[
        Literal["evidence", "gate", "off"],
        option("Use ARIMA as a signal, as the published filter before the classifier, or not."),
    ] = "evidence",
    budget: Annotated[
        float, typer.Option(min=0, max=1, help="The share of benign flows that the model may flag.")
    ] = 0.001,
    learner: Annotated[
        str,
        option(
            "xgboost, tree, forest, adaboost, naive-bayes, qda, isolation-forest, mixture, "
            "dense, cnn, rnn or ensemble.",
            "NAME",
        ),
    ] = "xgboost",
    members: Annotated[
        str, option("The ensemble's learners. Default: its paper's eight.", "LIST")
    ] = "",
    preprocess: Annotated[
        str,
        option(
            "Steps, in order: zscore[=7], log, minmax, standard, correlation[=0.99], bins[=10], "
            "gain[=15], anova[=15].",
            "LIST",
        ),
    ] = "",
    resample: Annotated[
        str,
        option(
            "borderline or svm (SMOTE), under, or one of each in order, as in svm,under.", "LIST"
        ),
    ] = "",
    ratio: Annotated[
        float, option("SMOTE fills each rare class to this share of the benign rows.")
    ] = 0.1,
    k: Annotated[int, option("The neighbours that SMOTE draws towards.")] = 5,
    keep: Annotated[float, option("The share of benign rows that undersampling keeps.")] = 0.5,
    tune: Annotated[
        Literal["grid", "search"] | None,
        option("Choose the learner's settings: by its whole grid, or a faster search."),
    ] = None,
    tune_seconds: Annotated[
        float, option("The most time that a search takes for one learner.")
    ] = 60,
    seed: Seed = 0,
) -> None:
    """Only its signature is used: an option for each field of `Recipe`."""


def takes_recipe(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the options above in place of the command's `**recipe`."""
    *own, _ = inspect.signature(command).parameters.values()
    parameters = [*own, *inspect.signature(_options).parameters.values()]
    vars(command)["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command
