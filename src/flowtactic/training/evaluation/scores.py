"""From counts to the figures of an evaluation."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from flowtactic.models.targets import TARGETS, UNKNOWN, mask_of, name_of
from flowtactic.training.evaluation.outcome import CLUSTERS, Outcome
from flowtactic.training.labelled import TRUTH, has_target
from flowtactic.training.metrics import Counts, ranking, ratio, wilson

Record = dict[str, Any]

_RESAMPLES = 1000
_ATTACK = TRUTH > 0
_PASSED, _FLOWS = pl.col("passed"), pl.col("flows").cast(pl.Int64)
_CLASSIFIER = (pl.col("tactics") > 0) & _PASSED

# Each needs the column of its key.
_METHODS = {
    "behaviours": ("detect", _CLASSIFIER | pl.col("behaviours")),
    "tactics": ("the classifier alone", _CLASSIFIER),
    "tree": ("one depth-5 tree on sizes", pl.col("tree") > 0),
    "inbound": ("inbound means attack", pl.col("inbound")),
    "tcp": ("TCP means attack", pl.col("tcp")),
    "truth": ("everything is an attack", TRUTH >= 0),
}


def _by_cluster(cells: pl.DataFrame, truth: pl.Expr, flagged: pl.Expr) -> np.ndarray:
    cell = 2 * (~flagged).cast(pl.Int64) + (~truth).cast(pl.Int64)
    places, flows = cells.select(place=4 * pl.col("cluster").cast(pl.Int64) + cell, flows=_FLOWS)
    return np.bincount(places.to_numpy(), flows.to_numpy(), 4 * CLUSTERS).reshape(CLUSTERS, 4)


def _counts(cells: pl.DataFrame, truth: pl.Expr, flagged: pl.Expr) -> Record:
    counts = Counts(*map(int, _by_cluster(cells, truth, flagged).sum(axis=0)))
    return counts._asdict() | counts.scores()


def _intervals(clusters: np.ndarray) -> Record:
    """95% intervals: the wider ends of Wilson's and of a bootstrap over clusters."""
    draws = np.random.default_rng(0).multinomial(CLUSTERS, [1 / CLUSTERS] * CLUSTERS, _RESAMPLES)
    tp, fp, fn, _ = np.vstack([clusters.sum(axis=0), draws @ clusters]).T
    found: Record = {}
    for name, trials in (("precision", tp + fp), ("recall", tp + fn), ("f1", tp + fp + fn)):
        if not trials[0]:
            found[f"{name}_interval"] = None
            continue
        shares = tp[trials > 0] / trials[trials > 0]
        ends = [*wilson(tp[0], trials[0]), *np.quantile(shares, [0.025, 0.975])]
        # F1 is a rising function of tp / (tp + fp + fn).
        ends = [2 * end / (1 + end) if name == "f1" else end for end in (min(ends), max(ends))]
        found[f"{name}_interval"] = [float(end) for end in ends]
    return found


def per_tactic(outcome: Outcome, gated: bool) -> list[Record]:
    """Other attacks count as negatives. An attack of no known tactic is found by any verdict."""
    records = []
    unknown = mask_of([UNKNOWN])
    for target in TARGETS:
        truth = has_target(target)
        counted = TRUTH.is_in([0, unknown]) if target == UNKNOWN else unknown != TRUTH
        cells = outcome.cells.filter(counted)
        accepted = mask_of(TARGETS if target == UNKNOWN else [target])
        flagged = (pl.col("tactics") & accepted) > 0
        record = _counts(cells, truth, flagged & _PASSED)
        support = record["tp"] + record["fn"]
        if not support and (target == UNKNOWN or not record["fp"]):
            continue
        curve = "any" if target == UNKNOWN else target
        odds = outcome.curves.filter(counted, target=curve).select(truth, "odds", "flows")
        record |= {"support": support, "pr_auc": ranking(*odds).pr_auc}
        record |= _intervals(_by_cluster(cells, truth, flagged & _PASSED))
        record["baseline_f1"] = {"always": _counts(cells, truth, TRUTH >= 0)["f1"]}
        if "tree" in cells.columns:
            by_tree = (pl.col("tree") & accepted) > 0
            record["baseline_f1"]["tree"] = _counts(cells, truth, by_tree)["f1"]
        if gated:
            record["retention"] = _counts(cells, truth, _PASSED)["recall"]
            record["levels"] = {
                "baseline": _counts(cells, truth, flagged),
                "filtered": _counts(cells.filter(_PASSED), truth, flagged),
                "end_to_end": _counts(cells, truth, flagged & _PASSED),
            }
        records.append({"id": target, "name": name_of(target), **record})
    return records


def per_method(cells: pl.DataFrame) -> list[Record]:
    """Attack or not, for the detector and for simple baselines."""
    records = []
    for column, (name, flagged) in _METHODS.items():
        if column in cells.columns and not cells[column].has_nulls():
            record = _counts(cells, _ATTACK, flagged)
            record["benign_flagged"] = ratio(record["fp"], record["fp"] + record["tn"])
            records.append({"method": name, **record})
    return records


def per_input(cells: pl.DataFrame, names: Sequence[str]) -> Iterator[Record]:
    for (place,), own in cells.sort("input").group_by("input", maintain_order=True):
        found = per_method(own)[0]
        sizes = {"benign": found["fp"] + found["tn"], "attack": found["tp"] + found["fn"]}
        shares = {key: found[key] for key in ("recall", "benign_flagged")}
        yield {"name": names[place], **sizes, **shares}


def gate_effect(cells: pl.DataFrame) -> Record:
    kept = _counts(cells, _ATTACK, _PASSED)
    removal = ratio(kept["tn"], kept["tn"] + kept["fp"])
    return {"attack_retention": kept["recall"], "benign_removal": removal}


def incident_scores(attacks: pl.DataFrame, days: float, delay: float | None) -> Record:
    """An attack is one source's flows of one set of tactics on one day."""
    found = (
        attacks.filter(_ATTACK)
        .group_by("input", "orig_h", "truth", "day")
        .agg(listed=pl.col("incident_id").is_not_null().any(), alerted=pl.col("alert").any())
    )
    alerts = attacks.filter("alert").group_by("incident_id").agg(true=_ATTACK.any())
    false_alerts = alerts.height - int(alerts["true"].sum())
    return {
        "attacks": found.height,
        "incident_recall": ratio(int(found["listed"].sum()), found.height),
        "alert_recall": ratio(int(found["alerted"].sum()), found.height),
        "alerts": alerts.height,
        "false_alerts": false_alerts,
        "days": days,
        "false_alerts_per_day": ratio(false_alerts, days),
        "seconds_to_first_alert": delay,
    }
