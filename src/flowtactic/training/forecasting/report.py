"""A training's scores, for a person to read."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from flowtactic import words
from flowtactic.models.arrays import Floats, Mask
from flowtactic.output.document import Document, Figure, Section, Table, axes, headed, line
from flowtactic.training.forecasting.scoring import reliability
from flowtactic.training.forecasting.trainer import Training
from flowtactic.training.metrics import ranking

# The truth and the risk of a forecaster's test windows.
Curve = tuple[Mask, Floats]

_CURVE_POINTS = 300
_PR_AUC = (pl.col(f"pr_auc{end}").cast(pl.Decimal(9, 3)) for end in ("", "_low", "_high"))
PR_AUC = pl.format("{} ({}-{})", *_PR_AUC).alias("PR AUC (95%)")
ONSET_COLUMNS = {
    "onset_roc_auc": "ROC AUC",
    "onset_pr_auc": "PR AUC",
    "onsets": "Onsets",
    "warned": "Warned",
    "lead_seconds": "Lead, s",
    "false_warnings_an_hour": "False warnings an hour",
}


def roc_figure(curves: Mapping[str, Curve], caption: str) -> Figure:
    traces = []
    for name, (truth, risk) in curves.items():
        ranked = ranking(truth, risk)
        if ranked.roc_auc is None:
            continue
        shown = np.unique(np.linspace(0, len(ranked.tp) - 1, _CURVE_POINTS).astype(int))
        x, y = (np.append(0, each[shown] / each[-1]).round(4) for each in (ranked.fp, ranked.tp))
        traces.append(line(f"{name} ({ranked.roc_auc:.3f})", x, y))
    return Figure(traces, axes("False positive rate", "True positive rate", shares=True), caption)


def verdict(scores: Mapping[str, float | None]) -> str:
    if scores["roc_auc"] is None or scores["gain_low"] is None:
        return "The test flows hold one outcome only, so they cannot judge the forecaster."
    gain = f"the difference in PR AUC is {scores['gain_low']:+.3f} to {scores['gain_high']:+.3f}"
    if scores["gain_low"] > 0:
        return f"The forecaster beats the best baseline: {gain}."
    return f"The forecaster adds nothing over the best baseline: {gain}."


def describe_training(training: Training) -> Document:
    settings, scores, test = training.model.settings, training.scores, training.test
    truth = test.examples.truth
    name = pl.col("forecaster").alias("Forecaster")
    calibration = headed({"brier": "Brier", "calibration_error": "Calibration error"})
    overall = scores.select(name, *headed({"f1": "F1", "roc_auc": "ROC AUC"}), PR_AUC, *calibration)
    level, warnings = training.model.manifest.warning_level, training.warnings
    lead = "" if warnings.lead_seconds is None else f" (median lead {warnings.lead_seconds:,.1f} s)"
    sections = [
        Section(
            "On the last 30% of the flows",
            f"Of {words.count(len(truth), 'window')}, {truth.sum():,} were followed by "
            f"{settings.subject}. These scores hold for this network only.",
            Table(overall),
            verdict(scores.row(0, named=True)),
        ),
        Section(
            "Onsets",
            f"An onset is the first attack flow after {settings.quiet} without one. The AUCs "
            "are for forecasts made in such quiet spells. A warning is a turn from no to yes.",
            Table(scores.select(name, *headed(ONSET_COLUMNS))),
            f"Early warnings need a risk of {level:.3f}. At that level {warnings.warned:,} of "
            f"{words.count(warnings.onsets, 'onset')} had one{lead}, with "
            f"{words.count(warnings.false_warnings, 'false warning')} in "
            f"{words.span(test.hours * 3600)}.",
        ),
        Section("Curves", *_curves(training), detail=True),
    ]
    return Document(training.model.settings.title, sections)


def _curves(training: Training) -> list[Figure]:
    truth, scored = training.test.examples.truth, training.test.scored
    curves = {name: (truth, each.risk[scored]) for name, each in training.predictions.items()}
    bins = reliability(*curves[training.model.settings.learner])
    traces = [
        line("Forecaster", bins["risk"], bins["followed"], "lines+markers"),
        line("Ideal", [0, 1], [0, 1], dotted=True),
    ]
    layout = axes("Forecast risk", "Share followed by an attack", shares=True)
    return [
        roc_figure(curves, "ROC curves, with their areas"),
        Figure(traces, layout, "Calibration"),
    ]
