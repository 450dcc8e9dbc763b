"""The sound protocol: learn from the first flows, calibrate on the next, and test on the last."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import polars as pl

from flowtactic import words
from flowtactic.errors import InputError
from flowtactic.forecast import features, learners, trees
from flowtactic.forecast.features import Feature
from flowtactic.forecast.model import Forecaster, ForecastManifest, calibrated
from flowtactic.forecast.settings import Effort, Group, Learner, Settings, Span
from flowtactic.forecast.timeline import has_coarse_clock
from flowtactic.models.archive import Source
from flowtactic.models.arrays import Floats, Mask
from flowtactic.models.calibration import Calibration
from flowtactic.progress import Progress, no_progress
from flowtactic.training.forecasting import scoring
from flowtactic.training.forecasting.periods import Period, cuts
from flowtactic.training.forecasting.scoring import Predictions
from flowtactic.training.metrics import ranking

log = logging.getLogger(__name__)

_FEWEST_FLOWS = 100
_MINUTE = Span(60, timed=True)


@dataclass(frozen=True, repr=False)
class Training:
    """A forecaster, and how it did on the last 30% of the flows."""

    model: Forecaster
    # A row for the forecaster, then for any other that was trained, and for each baseline.
    scores: pl.DataFrame
    # At the level from which `detect` warns.
    warnings: scoring.Onsets
    test: Period
    predictions: dict[str, Predictions]
    # What an ordinary classifier says of each test flow itself.
    classified: Predictions

    def __repr__(self) -> str:
        return f"<Training of {self.model!r}>"


def with_usual_horizon(timeline: pl.DataFrame, settings: Settings) -> Settings:
    """A minute, which leaves time to act, unless the flows do not suit that: then one flow."""
    timed = msgspec.structs.replace(settings, horizon=_MINUTE)
    if timeline.height >= _FEWEST_FLOWS and not has_coarse_clock(timeline):
        blank = np.empty((timeline.height, 0), np.uint16)
        early, middle, _ = cuts(timeline.height)
        training, validation = (Period.of(timeline, blank, timed, rows) for rows in (early, middle))
        if training.examples.has_both_classes and not validation.examples.truth.all():
            return timed
    log.info("These flows do not suit a horizon of a minute, so it is one flow; see --horizon.")
    return msgspec.structs.replace(settings, horizon=Span(1))


def train(
    timeline: pl.DataFrame,
    settings: Settings,
    effort: Effort,
    *,
    sources: Sequence[Source] = (),
    learn_by: Group | None = None,
    best: bool = False,
    progress: Progress = no_progress,
) -> Training:
    """Trees are trained beside any network, and `best` keeps whichever validates better.

    `learn_by` groups the training windows alone in another way, as the paper does.
    """
    if timeline.height < (needed := max(_FEWEST_FLOWS, 10 * settings.window)):
        raise InputError(
            f"a window of {settings.window} needs {needed:,} flows to train on, and there are "
            f"{timeline.height:,}; give more, or shorten --window"
        )
    progress("Measuring", None)
    early, middle, late = cuts(timeline.height)
    learning = msgspec.structs.replace(settings, group=learn_by or settings.group)
    encoding = _choose_features(timeline[early], learning)
    matrix = features.encode(timeline, encoding)
    training = Period.of(timeline, matrix, learning, early)
    _check_learnable(training)
    validation, test = (Period.of(timeline, matrix, settings, rows) for rows in (middle, late))
    if not validation.examples.has_both_classes:
        log.warning(
            "The validation flows (from 55% to 70% of the input) hold one outcome only, so the "
            "risk is not calibrated."
        )

    models, predictions = [], {}
    for learner in dict.fromkeys([settings.learner, Learner.TREES]):
        chosen = msgspec.structs.replace(settings, learner=learner)
        fit = learners.implementation(learner).fit
        scorer = fit(training.examples, validation.examples, chosen, effort, progress)
        models.append(_calibrate(scorer, validation, chosen, encoding, sources))
        risk = models[-1].risk(test.windows, progress)
        predictions[str(learner)] = Predictions(risk, risk >= models[-1].manifest.threshold)

    progress("Scoring", None)
    # A tie goes to the trees, which come last.
    model = max(reversed(models), key=_validation_pr_auc) if best else models[0]
    kept = str(model.settings.learner)
    predictions = {kept: predictions[kept]} | predictions
    classified = _classify(training, validation, test)
    predictions |= scoring.baselines(test, classified.yes)
    warnings = scoring.score_onsets(test, predictions[kept].risk >= model.manifest.warning_level)
    scores = scoring.score(test, predictions)
    return Training(model, scores, warnings, test, predictions, classified)


def _validation_pr_auc(model: Forecaster) -> float:
    (measured,) = model.manifest.validation.values()
    return measured["pr_auc"] or 0


def _choose_features(timeline: pl.DataFrame, settings: Settings) -> list[Feature]:
    encoding = features.fit(timeline, features.candidates(timeline))
    if settings.features is None:
        return encoding
    period = Period.of(timeline, features.encode(timeline, encoding), settings, slice(None))
    _check_learnable(period)
    # Ranking by a flow's own label would drop the signs of a precursor, which is labelled benign.
    windows, truth = period.examples
    return features.best(encoding, windows.matrix[windows.last], truth, settings.features)


def _check_learnable(training: Period) -> None:
    settings, truth = training.settings, training.examples.truth
    where = f"the first {words.count(len(training.truth), 'flow')}, which are for training"
    if not len(truth):
        raise InputError(
            f"no labelled horizon of {settings.horizon} fits in {where}; shorten --horizon"
        )
    if not truth.any():
        raise InputError(
            f"no window is followed by {settings.subject} in {where}; give flows in which it "
            "comes more than once"
        )
    if truth.all():
        raise InputError(
            f"every window is followed by {settings.subject} in {where}; "
            "shorten --horizon, or mix benign flows in with --background"
        )


def _calibrate(
    scorer: learners.Scorer,
    validation: Period,
    settings: Settings,
    encoding: Sequence[Feature],
    sources: Sequence[Source],
) -> Forecaster:
    """Take the calibration and both thresholds from the validation period."""
    scores, scored = scorer.score(validation.windows), validation.scored
    truth = validation.truth[scored]
    calibration = Calibration.fit(scores[scored], truth)
    risk = calibrated(calibration, scores)
    threshold = _best_threshold(truth, risk[scored])
    measured = scoring.measures(truth, risk[scored], risk[scored] >= threshold)
    manifest = ForecastManifest(
        features=tuple(each.name for each in encoding),
        sources=tuple(sources),
        validation={settings.tactic or "attack": measured},
        settings=settings,
        encoding=tuple(encoding),
        calibration=calibration,
        threshold=threshold,
        warning_level=scoring.warning_level(validation, risk, threshold),
    )
    return Forecaster(manifest, scorer)


def _best_threshold(truth: Mask, risk: Floats) -> float:
    if truth.all() or not truth.any():
        return 0.5
    curve = ranking(truth, risk)
    best = curve.f1.argmax()
    # Halfway to the next score, so that a clean separation leaves room on both sides.
    return round(float(curve.thresholds[best : best + 2].mean()), 7)


def _classify(training: Period, validation: Period, test: Period) -> Predictions:
    examples = (period.single_flows.take(period.labelled) for period in (training, validation))
    classifier = trees.fit(next(examples), next(examples), test.settings, Effort(), no_progress)
    risk = classifier.score(test.single_flows.windows)
    return Predictions(risk, risk >= 0.5)
