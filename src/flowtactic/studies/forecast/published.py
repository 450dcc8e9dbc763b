"""The published protocol: start-time order, scaling on all rows, and folds of shuffled windows."""

import numpy as np
import polars as pl
from msgspec.structs import replace

from flowtactic.errors import InputError
from flowtactic.forecast import features, learners
from flowtactic.forecast.settings import Group, Learner, Settings
from flowtactic.forecast.timeline import START, is_attack
from flowtactic.forecast.windows import FULL_SCALE, Examples, Quantised
from flowtactic.models.arrays import Indices
from flowtactic.progress import no_progress
from flowtactic.studies.forecast.plan import FOLDS, Budget
from flowtactic.training.forecasting.periods import Period
from flowtactic.training.forecasting.report import Curve
from flowtactic.training.forecasting.scoring import measures

# The paper stops early, and does not say on which rows. These come out of the training folds.
_STOPPING_SHARE = 0.125


# Examples, with the place of each window's last flow, which decides its fold.
_Side = tuple[Examples, Indices]
Outcome = tuple[dict[str, float | None], Curve]


def in_start_order(timeline: pl.DataFrame) -> pl.DataFrame:
    return timeline.with_columns(end=START).sort("end", maintain_order=True)


def forecast(
    flows: pl.DataFrame, settings: Settings, budget: Budget, *, past_labels: bool = False
) -> Outcome:
    """Test windows run over the whole network, however the training windows are grouped."""
    matrix = _matrix(flows, settings, past_labels)
    whole = replace(settings, group=Group.NETWORK)
    trained, tested = (Period.of(flows, matrix, each, slice(None)) for each in (settings, whole))
    training_side = trained.examples, trained.sequences.place[trained.scored]
    test_side = tested.examples, tested.sequences.place[tested.scored]
    return _cross_validate(training_side, test_side, flows.height, settings, budget)


def classify(flows: pl.DataFrame, settings: Settings, budget: Budget) -> Outcome:
    period = Period.of(flows, _matrix(flows, settings, False), settings, slice(None))
    single = period.single_flows.take(period.labelled), np.flatnonzero(period.labelled)
    trees = replace(settings, learner=Learner.TREES)
    return _cross_validate(single, single, flows.height, trees, budget)


def _matrix(flows: pl.DataFrame, settings: Settings, past_labels: bool) -> Quantised:
    attack = is_attack(flows, settings.tactic).fill_null(False).to_numpy()
    encoding = features.fit(flows, features.candidates(flows, published=True), log=False)
    if settings.features:
        ranked = features.encode(flows, encoding)
        encoding = features.best(encoding, ranked, attack, settings.features)
    matrix = features.encode(flows, encoding)
    return np.column_stack([matrix, attack * np.uint16(FULL_SCALE)]) if past_labels else matrix


def _cross_validate(
    training_side: _Side, test_side: _Side, flows: int, settings: Settings, budget: Budget
) -> Outcome:
    """The measures are means over the folds that were run."""
    rng = np.random.default_rng(settings.seed)
    fold_of, stops = rng.permutation(flows) % FOLDS, rng.random(flows) < _STOPPING_SHARE
    (trained, trained_at), (tested, tested_at) = training_side, test_side
    fit, folds = learners.implementation(settings.learner).fit, []
    for fold in range(budget.folds):
        outside = fold_of != fold
        training = trained.take((outside & ~stops)[trained_at])
        if not training.has_both_classes:
            raise InputError("the training windows hold one outcome only")
        stopping = trained.take((outside & stops)[trained_at])
        scorer = fit(training, stopping, settings, budget.effort, no_progress)
        windows, truth = tested.take(~outside[tested_at])
        folds.append((truth, scorer.score(windows)))
    truth, risk = map(np.concatenate, zip(*folds, strict=True))
    each = pl.DataFrame(measures(truth, risk, risk >= 0.5) for truth, risk in folds)
    means = each.cast(pl.Float64).mean().row(0, named=True)
    return {"windows": len(truth), **means}, (truth, risk)
