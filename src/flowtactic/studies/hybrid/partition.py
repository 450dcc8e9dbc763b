"""All the work on one partition, as a pure function that any driver can call."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from flowtactic import arima
from flowtactic.models.arrays import Floats, Mask
from flowtactic.studies.hybrid import filters
from flowtactic.studies.hybrid.diagnostics import Diagnosis, diagnose
from flowtactic.studies.hybrid.filters import Band, Filter, Forecaster
from flowtactic.studies.hybrid.rows import BENIGN, FEATURES, series_of
from flowtactic.studies.hybrid.trees import TreeFitter
from flowtactic.studies.samples import carries
from flowtactic.training.metrics import Counts


@dataclass(frozen=True)
class Protocol:
    name: str
    forecaster: Forecaster
    # What a tactic is told apart from, in training and testing: "all" other rows, or "benign" ones.
    negatives: Sequence[str]
    # The filters to compare with ARIMA.
    others: Mapping[str, Filter]


PUBLISHED = Protocol("published", filters.forecast_once, ("all", "benign"), {})
SOUND = Protocol("sound", filters.forecast_stepwise, ("all",), filters.ALTERNATIVES)


@dataclass(frozen=True)
class Outcome:
    protocol: str
    training_rows: int
    diagnosis: Diagnosis
    fit: arima.Fit
    band: Band
    # Which test rows are benign.
    benign: Mask
    # A row for each choice of negatives, filter, tactic and level. Partitions' counts add up.
    counts: pl.DataFrame
    # The trees, by (negatives, tactic).
    rules: Mapping[tuple[str, str], str]


def levels(truth: Mask, flagged: Mask, passed: Mask) -> dict[str, Counts]:
    """One tree's verdicts on all rows, on those that passed, and with the rest taken as benign."""
    return {
        "baseline": Counts.of(truth, flagged),
        "filtered": Counts.of(truth[passed], flagged[passed]),
        "end_to_end": Counts.of(truth, flagged & passed),
    }


def run_partition(
    rows: pl.DataFrame,
    protocol: Protocol,
    tactics: Sequence[str],
    fit_tree: TreeFitter,
    select: Callable[[Floats], arima.Fit] = arima.select,
) -> Outcome:
    """`rows` are the steps of the series, in order, and `train` marks those to learn from."""
    series, train = series_of(rows), rows["train"].to_numpy()
    fit = select(series[train])
    band = protocol.forecaster(fit, series, train)
    sides = rows.filter(train), rows.filter(~train)
    gates = {"arima": band.outside} | {name: each(*sides) for name, each in protocol.others.items()}
    features, benign = rows.select(FEATURES).to_numpy(), _mask(rows, BENIGN)
    counts, rules = [], {}
    for negatives in protocol.negatives:
        for tactic in tactics:
            truth = _mask(rows, carries(tactic))
            used = truth | benign | (negatives == "all")
            learn, test = used & train, used & ~train
            flagged = np.zeros(test.sum(), bool)
            if truth[learn].any() and test.any():
                tree = fit_tree(features[learn], truth[learn])
                flagged, rules[negatives, tactic] = tree.predict(features[test]), tree.rules()
            counts += [
                {"negatives": negatives, "filter": name, "tactic": tactic} | row
                for name, passed in gates.items()
                for row in _count(truth[test], flagged, benign[test], passed[used[~train]])
            ]
    diagnosis, table = diagnose(series[train]), pl.DataFrame(counts)
    return Outcome(
        protocol.name, sides[0].height, diagnosis, fit, band, benign[~train], table, rules
    )


def _mask(rows: pl.DataFrame, condition: pl.Expr) -> Mask:
    return rows.select(condition).to_series().to_numpy()


def _count(truth: Mask, flagged: Mask, benign: Mask, passed: Mask) -> list[dict[str, object]]:
    totals = {
        "attacks": int(truth.sum()),
        "attacks_passed": int((truth & passed).sum()),
        "others": int((~truth).sum()),
        "benign": int(benign.sum()),
        "benign_removed": int((benign & ~passed).sum()),
    }
    return [
        {"level": level, **cells._asdict(), **totals}
        for level, cells in levels(truth, flagged, passed).items()
    ]
