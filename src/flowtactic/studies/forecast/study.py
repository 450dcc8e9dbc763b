"""Running every case under both protocols."""

import logging
from collections.abc import Iterator

import numpy as np
import polars as pl
from msgspec.structs import replace

from flowtactic.errors import InputError
from flowtactic.forecast.settings import Group
from flowtactic.forecast.timeline import in_end_order, read_timeline
from flowtactic.progress import Progress
from flowtactic.readers.request import Request
from flowtactic.readers.sources import Inputs
from flowtactic.studies.forecast import plan, published
from flowtactic.studies.forecast.plan import Budget, Case
from flowtactic.studies.forecast.report import describe
from flowtactic.studies.results import Study
from flowtactic.training.forecasting import scoring
from flowtactic.training.forecasting.report import Curve
from flowtactic.training.forecasting.trainer import train

log = logging.getLogger(__name__)


# A case, with its scores.
_Result = tuple[Case, pl.DataFrame, Curve]


def run(inputs: Inputs, budget: Budget, seed: int, progress: Progress) -> Study:
    timeline, stats = read_timeline(inputs, Request(labels=True, features=True), progress)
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
            for shown, scores, curve in results:
                tables.append(scores.select(*_columns_of(shown, protocol), pl.all()))
                curves[protocol, shown.name] = curve
    table = pl.concat(tables, how="diagonal_relaxed")
    return Study(table, describe(table, curves, timeline, stats, budget, skipped))


def _columns_of(case: Case, protocol: str) -> list[pl.Expr]:
    names = {"protocol": protocol, "sweep": case.sweep, "case": case.name}
    sizes = {"window": case.settings.window, "horizon": case.settings.horizon.length}
    paper = {"paper_f1": case.paper_f1, "paper_roc_auc": case.paper_roc_auc}
    return [
        pl.lit(value, pl.Float64 if name in paper else None).alias(name)
        for name, value in {**names, **sizes, **paper}.items()
    ]


def _same_flow(reference: Case, measures: dict[str, float | None], curve: Curve) -> _Result:
    case = Case("classifier", plan.SAME_FLOW, reference.settings, plan.SAME_FLOW_F1)
    return case, scoring.as_table([{"forecaster": case.name, **measures}]), curve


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
    yield case, training.scores, (test.examples.truth, risk[test.scored])
    if case.sweep == "reference":
        known, (risk, yes) = test.labelled, training.classified
        truth, risk, yes = test.attack[known], risk[known], yes[known]
        measures = {"windows": len(truth), **scoring.measures(truth, risk, yes)}
        yield _same_flow(case, measures, (truth, risk))


def _published(timeline: pl.DataFrame, case: Case, budget: Budget) -> Iterator[_Result]:
    if case.sweep == "shuffled":
        return
    flows, past_labels = published.in_start_order(timeline), case.sweep == "labels"
    measures, curve = published.forecast(flows, case.settings, budget, past_labels=past_labels)
    yield case, scoring.as_table([{"forecaster": str(case.settings.learner), **measures}]), curve
    if case.sweep == "reference":
        yield _same_flow(case, *published.classify(flows, case.settings, budget))
