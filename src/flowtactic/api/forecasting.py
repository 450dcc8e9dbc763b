"""`train_forecaster` and `predict_risk`."""

from pathlib import Path, PurePath
from typing import Literal, cast

import polars as pl

from flowtactic import attack
from flowtactic.api.detection import as_forecaster
from flowtactic.engines.engine import each_input
from flowtactic.errors import FlowtacticError
from flowtactic.files import StrPath
from flowtactic.forecast.learners import implementation
from flowtactic.forecast.model import Forecaster
from flowtactic.forecast.prediction import Prediction
from flowtactic.forecast.settings import Effort, Group, Learner, Settings, Span
from flowtactic.forecast.timeline import overlay, read_timeline
from flowtactic.models.archive import Source
from flowtactic.progress import Progress, no_progress
from flowtactic.readers.load import load
from flowtactic.readers.request import Request, TableMapping
from flowtactic.readers.sources import Inputs
from flowtactic.training.forecasting.trainer import Training, train, with_usual_horizon
from flowtactic.training.label_file import apply_labels, read_label_file, warn_of_unused
from flowtactic.training.recipe import check_choice, check_seed


def train_forecaster(
    inputs: Inputs,
    *,
    learner: str = Learner.TREES,
    best: bool = False,
    window: int = 50,
    horizon: int | str | None = None,
    group: str = Group.NETWORK,
    features: int | Literal["all"] | None = None,
    tactic: str | None = None,
    background: Inputs | None = None,
    label_file: StrPath | None = None,
    mapping: TableMapping | None = None,
    flow_columns: bool = False,
    epochs: int = 40,
    seed: int = 0,
    strict: bool = False,
    progress: Progress = no_progress,
) -> Training:
    """Learn from labelled flows. The result has the `model`, and its test `scores`.

    `horizon` is a number of flows, or a time such as "5m"; by default a minute, where the flows
    suit that. `background` is benign traffic to move onto the same days. `flow_columns` leaves a
    data set's own columns out, so that the model also runs on Zeek logs. `best` trains the trees
    and a network, and keeps the better on validation.
    """
    named = attack.find_tactic(tactic) if tactic else None
    if best and learner == Learner.TREES:
        learner = Learner.ATTENTION
    check_choice("learner", learner, tuple(Learner))
    check_choice("group", group, tuple(Group))
    check_seed(seed)
    settings = Settings(
        learner=Learner(learner),
        window=window,
        horizon=Span.parse(1 if horizon is None else horizon),
        group=Group(group),
        features=None if features == "all" else features,
        tactic=named.id if named else tactic,
        seed=seed,
    )
    if epochs < 1:
        raise FlowtacticError("train for at least one epoch")
    implementation(settings.learner)  # reports a missing extra before any input is read
    rules = read_label_file(Path(label_file)) if label_file else None
    request = Request(
        labels=rules is None, features=not flow_columns, mapping=mapping, strict=strict
    )
    timeline, stats = read_timeline(_listed(inputs), request, progress)
    if rules is not None:
        timeline = apply_labels(timeline, rules)
        warn_of_unused(rule for rule in rules if not timeline.select(rule.covers.any()).item())
    all_stats = [stats]
    if background is not None and (ordinary := _listed(background)):
        benign, stats = load(ordinary, labels=True, strict=strict, progress=progress)
        timeline, all_stats = overlay(timeline, benign), [*all_stats, stats]
    if horizon is None:
        settings = with_usual_horizon(timeline, settings)
    files = [entry for each in all_stats for entry in each.files if entry.flows]
    sources = [Source(PurePath(entry.name).name, entry.flows) for entry in files]
    effort = Effort(epochs=epochs)
    return train(timeline, settings, effort, sources=sources, best=best, progress=progress)


def predict_risk(
    inputs: Inputs,
    model: Forecaster | StrPath,
    *,
    mapping: TableMapping | None = None,
    strict: bool = False,
    progress: Progress = no_progress,
) -> Prediction:
    """Forecast at the end of each flow. The result has the `risk`, and early `warnings()`."""
    model = as_forecaster(model)
    request = Request(features=model.reads_table, mapping=mapping, strict=strict)
    timeline, stats = read_timeline(_listed(inputs), request, progress)
    return Prediction(model, model.forecast(timeline, progress), stats.summary())


def _listed(inputs: Inputs) -> list[StrPath | pl.DataFrame]:
    return cast("list[StrPath | pl.DataFrame]", each_input(inputs))
