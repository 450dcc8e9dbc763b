"""Running every case under both protocols."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from flowtactic.errors import InputError
from flowtactic.forecast.reading import read_timeline
from flowtactic.forecast.settings import Group
from flowtactic.forecast.timeline import in_end_order
from flowtactic.models.arrays import Floats, Mask
from flowtactic.progress import Progress, no_progress
from flowtactic.readers.sources import Inputs
from flowtactic.studies.forecast import plan, published
from flowtactic.studies.forecast.plan import Budget, Case
from flowtactic.studies.forecast.report import describe
from flowtactic.studies.results import Study
from flowtactic.training.forecasting import scoring
from flowtactic.training.forecasting.trainer import train

log = logging.getLogger(__name__)


class _Result(NamedTuple):
    case: Case
    scores: pl.DataFrame
    # The truth and the risk of the test windows.
    curve: tuple[Mask, Floats]


def run(
    inputs: Inputs,
    *,
    budget: Budget = plan.STANDARD,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Study:
    timeline, stats = read_timeline(inputs, labels=True, table=True, progress=progress)
    timeline = timeline[: budget.flows]
    cases = plan.cases(seed, quick=budget == plan.QUICK)
    tables: list[pl.DataFrame] = []
    curves, skipped = {}, []
    for number, case in enumerate(cases):
        for protocol, work in (("sound", _sound), ("published", _published)):
            progress(f"{case.name}, {protocol}", number / len(cases))
            try:
                results = list(work(timeline, case, budget))
            except InputError as error:
                if not tables:
                    raise
                skipped.append(f"{case.name}, {protocol} protocol: {error}")
                log.warning("Not run: %s", skipped[-1])
                continue
            for result in results:
                tables.append(_with_case(result, protocol))
                curves[protocol, result.case.name] = result.curve
    table = pl.concat(tables, how="diagonal_relaxed")
    return Study(table, describe(table, curves, timeline, stats, budget, skipped))


def _with_case(result: _Result, protocol: str) -> pl.DataFrame:
    case = result.case
    return result.scores.select(
        pl.lit(protocol).alias("protocol"),
        pl.lit(case.sweep).alias("sweep"),
        pl.lit(case.name).alias("case"),
        pl.lit(case.settings.window).alias("window"),
        pl.lit(case.settings.horizon.length).alias("horizon"),
        pl.lit(case.paper_f1, pl.Float64).alias("paper_f1"),
        pl.lit(case.paper_roc_auc, pl.Float64).alias("paper_roc_auc"),
        pl.all(),
    )


def _same_flow(reference: Case, measured: dict[str, float | None]) -> tuple[Case, pl.DataFrame]:
    case = Case("classifier", plan.SAME_FLOW, reference.settings, plan.SAME_FLOW_F1)
    return case, scoring.as_table([{"forecaster": plan.SAME_FLOW, **measured}])


def _sound(timeline: pl.DataFrame, case: Case, budget: Budget) -> Iterator[_Result]:
    settings = case.settings
    if case.sweep == "labels":
        return
    if case.sweep == "shuffled":
        if "logged" not in timeline.columns:
            return
        ties = np.random.default_rng(settings.seed).permutation(timeline.height)
        timeline = in_end_order(timeline.with_columns(logged=ties))
    whole = replace(settings, group=Group.NETWORK)
    training = train(timeline, whole, budget.effort, learn_by=settings.group)
    test = training.test
    risk = training.predictions[settings.learner].risk
    yield _Result(case, training.scores, (test.examples.truth, risk[test.scored]))
    if case.sweep == "reference":
        truth, (risk, yes) = test.attack[test.labelled], training.classified
        predictions = scoring.Predictions(risk[test.labelled], yes[test.labelled])
        measured = {"windows": len(truth), **scoring.measures(truth, predictions)}
        yield _Result(*_same_flow(case, measured), (truth, predictions.risk))


def _published(timeline: pl.DataFrame, case: Case, budget: Budget) -> Iterator[_Result]:
    if case.sweep == "shuffled":
        return
    flows, past_labels = published.in_start_order(timeline), case.sweep == "labels"
    outcome = published.forecast(flows, case.settings, budget, past_labels=past_labels)
    scores = scoring.as_table([{"forecaster": str(case.settings.learner), **outcome.means()}])
    yield _Result(case, scores, outcome.pooled())
    if case.sweep == "reference":
        outcome = published.classify(flows, case.settings, budget)
        yield _Result(*_same_flow(case, outcome.means()), outcome.pooled())
