"""A forecaster's scores on a test period, beside those of forecasts that need no learning."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from flowtactic.forecast.timeline import START
from flowtactic.forecast.windows import rises
from flowtactic.models.arrays import Floats, Indices, Mask
from flowtactic.schema import SECOND
from flowtactic.training.forecasting.periods import Period
from flowtactic.training.metrics import Counts, ranking, ratio

ALWAYS = "always yes"
AS_LABELLED = "as before (labels)"
AS_CLASSIFIED = "as before (classifier)"
BASELINES = (ALWAYS, AS_LABELLED, AS_CLASSIFIED)

# Neighbouring windows are near copies, so whole blocks of time are resampled.
_BLOCKS, _RESAMPLES = 30, 200
_BINS = 10
# Six a day.
FALSE_WARNINGS_AN_HOUR = 0.25
_LEVELS = 200


class Predictions(NamedTuple):
    risk: Floats
    yes: Mask


def baselines(test: Period, verdicts: Mask) -> dict[str, Predictions]:
    """The two called "as before" say that the next horizon will be like the last one."""
    predictions = {ALWAYS: Predictions(np.ones(len(verdicts)), np.ones(len(verdicts), bool))}
    for name, flags in ((AS_LABELLED, test.attack), (AS_CLASSIFIED, verdicts)):
        share = test.share_before(flags, test.settings.horizon)
        predictions[name] = Predictions(share, share > 0)
    return predictions


def measures(truth: Mask, risk: Floats, yes: Mask) -> dict[str, float | None]:
    counts, ranked = Counts.of(truth, yes), ranking(truth, risk)
    return {"f1": counts.f1, **counts.scores(), "roc_auc": ranked.roc_auc, "pr_auc": ranked.pr_auc}


def reliability(truth: Mask, risk: Floats) -> pl.DataFrame:
    """For each tenth of the risk scale: the mean risk, and how often an attack did follow."""
    tenth = (pl.col("risk") * _BINS).floor().clip(0, _BINS - 1).alias("tenth")
    rows = pl.DataFrame({"risk": risk, "followed": truth})
    return rows.group_by(tenth).agg(pl.mean("risk", "followed"), windows=pl.len()).sort("tenth")


def _calibration(truth: Mask, risk: Floats) -> dict[str, float | None]:
    if not len(truth):
        return {"brier": None, "calibration_error": None}
    bins = reliability(truth, risk)
    error = np.average((bins["risk"] - bins["followed"]).abs(), weights=bins["windows"])
    return {"brier": float(((risk - truth) ** 2).mean()), "calibration_error": float(error)}


def _resampled_pr_auc(test: Period, risk: Floats) -> Floats:
    """The same resamples for every forecaster, so that differences between them are paired."""
    block = test.sequences.place * _BLOCKS // max(len(risk), 1)
    rows = pl.DataFrame({"block": block, "truth": test.truth, "risk": risk}).filter(test.scored)
    cells = rows.group_by(pl.all()).len().sort("risk", "block", "truth", descending=True)
    block, truth, risk, count = (column.to_numpy() for column in cells)
    draws = np.random.default_rng(0).multinomial(_BLOCKS, [1 / _BLOCKS] * _BLOCKS, _RESAMPLES)
    return np.array([ranking(truth, risk, count * each[block]).pr_auc for each in draws], float)


def _interval(name: str, resampled: Floats) -> dict[str, float | None]:
    found = resampled[~np.isnan(resampled)]
    low, high = np.percentile(found, [2.5, 97.5]).tolist() if len(found) else (None, None)
    return {f"{name}_low": low, f"{name}_high": high}


def score(test: Period, predictions: Mapping[str, Predictions]) -> pl.DataFrame:
    """A row for each forecaster. `gain` is its PR AUC less that of the best baseline."""
    scored = test.scored
    truth = test.truth[scored]
    quiet = scored & (test.share_before(test.attack, test.settings.quiet) == 0)
    resampled = {name: _resampled_pr_auc(test, each.risk) for name, each in predictions.items()}
    measured = {
        name: measures(truth, risk[scored], yes[scored])
        for name, (risk, yes) in predictions.items()
    }
    best_baseline = max(BASELINES, key=lambda name: measured[name]["pr_auc"] or 0)
    rows = []
    for name, (risk, yes) in predictions.items():
        onset = ranking(test.truth[quiet], risk[quiet])
        rows.append(
            {
                "forecaster": name,
                "windows": len(truth),
                **measured[name],
                **_interval("pr_auc", resampled[name]),
                **_interval("gain", resampled[name] - resampled[best_baseline]),
                **_calibration(truth, risk[scored]),
                "onset_roc_auc": onset.roc_auc,
                "onset_pr_auc": onset.pr_auc,
                **score_onsets(test, yes)._asdict(),
            }
        )
    return as_table(rows)


def as_table(rows: list[dict[str, Any]]) -> pl.DataFrame:
    """A measure that no row has is still a column of numbers."""
    table = pl.DataFrame(rows, infer_schema_length=None)
    return table.with_columns(pl.col(pl.Null).cast(pl.Float64))


class Onsets(NamedTuple):
    """Warnings against onsets: the first attack flows after a quiet spell."""

    onsets: int
    # Those that came within the horizon of a warning.
    warned: int
    # The median, from the warning to the first packet. Negative if the flow had already begun.
    lead_seconds: float | None
    false_warnings: int
    false_warnings_an_hour: float | None


def _warnings(period: Period, high: Mask) -> Indices:
    rows = rises(high, period.sequences, period.settings)
    return rows[period.scored[rows]]


def score_onsets(period: Period, high: Mask) -> Onsets:
    """Only a rise is a warning, so a forecast that is always high warns of nothing."""
    sequences, warnings = period.sequences, _warnings(period, high)
    onsets = rises(period.attack, sequences, period.settings)
    onsets = onsets[sequences.place[onsets] >= period.settings.window]
    earliest = np.append(warnings, len(sequences))[period.reach[warnings].searchsorted(onsets)]
    warned = earliest < onsets
    starts = period.timeline.select(START).to_series().to_numpy()[sequences.place[onsets[warned]]]
    leads = (starts - sequences.time[earliest[warned]]) / SECOND
    false = int((~period.truth[warnings]).sum())
    lead = float(np.median(leads)) if len(leads) else None
    return Onsets(len(onsets), len(leads), lead, false, ratio(false, period.hours))


def warning_level(period: Period, risk: Floats, threshold: float) -> float:
    """Lower the level from the top toward the threshold, for as long as false warnings are rare."""
    high, allowed = risk[risk >= threshold], FALSE_WARNINGS_AN_HOUR * period.hours
    if not len(high):
        return threshold
    level = round(float(high.max()) + 1e-6, 6)
    for lower in np.unique(np.quantile(high, np.linspace(0, 1, _LEVELS), method="lower"))[::-1]:
        if (~period.truth[_warnings(period, risk >= lower)]).sum() > allowed:
            break
        level = float(lower)
    return level
