"""Boosted trees on summaries of a window: its last flow, and its means over two lengths."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xgboost
from numpy.typing import NDArray

from flowtactic.forecast.settings import Effort, Settings
from flowtactic.forecast.windows import Examples, Windows
from flowtactic.models import tree_file
from flowtactic.models.archive import Parts
from flowtactic.models.arrays import Floats
from flowtactic.progress import Progress, no_progress

_LENGTHS = (1, 5)
_CHUNK_ROWS = 20_000
_BINS = 64
# Trees gain little from more windows than this, and their summaries are copies.
_MOST_WINDOWS = 300_000
_ROUNDS, _UNVALIDATED_ROUNDS, _PATIENCE = 400, 60, 20
_PARAMETERS = {
    "objective": "binary:logistic",
    "max_depth": 4,
    "learning_rate": 0.1,
    "min_child_weight": 3,
    "colsample_bynode": 0.5,
    "max_bin": _BINS,
}


def summaries(windows: Windows) -> Iterator[NDArray[np.float32]]:
    """One row for each window, a chunk at a time. Running sums make the cost independent of W."""
    cuts = np.flatnonzero(np.diff(windows.last // _CHUNK_ROWS)) + 1
    firsts, lasts = np.split(windows.first, cuts), np.split(windows.last, cuts)
    for first, last in zip(firsts, lasts, strict=True):
        if not len(last):
            continue
        low, stop = first.min(), last + 1
        sums = np.zeros((stop[-1] - low + 1, windows.matrix.shape[1]), np.int64)
        np.cumsum(windows.matrix[low : stop[-1]], axis=0, dtype=np.int64, out=sums[1:])
        starts = [*(np.maximum(stop - length, first) for length in _LENGTHS), first]
        means = [(sums[stop - low] - sums[each - low]) / (stop - each)[:, None] for each in starts]
        yield np.concatenate(means, axis=1, dtype=np.float32)


@dataclass(frozen=True)
class Trees:
    booster: xgboost.Booster

    def score(self, windows: Windows, progress: Progress = no_progress) -> Floats:
        scores, done = np.empty(len(windows)), 0
        for rows in summaries(windows):
            scores[done : done + len(rows)] = self.booster.inplace_predict(rows)
            done += len(rows)
            progress("Forecasting", done / len(windows))
        return scores

    def parts(self) -> Parts:
        return tree_file.pack(self.booster)


def load(parts: Parts, settings: Settings, width: int) -> Trees:
    booster = tree_file.unpack(parts)
    if booster.num_features() != width * (len(_LENGTHS) + 1):
        raise ValueError("the trees do not fit the features")
    return Trees(booster)


def fit(
    training: Examples, validation: Examples, settings: Settings, effort: Effort, progress: Progress
) -> Trees:
    progress("Growing trees", None)
    rng, parameters = np.random.default_rng(settings.seed), _PARAMETERS | {"seed": settings.seed}

    def table(examples: Examples, like: xgboost.DMatrix | None = None) -> xgboost.DMatrix:
        windows, truth = examples.sample(_MOST_WINDOWS, rng)
        rows = np.concatenate(list(summaries(windows)))
        return xgboost.QuantileDMatrix(rows, truth, max_bin=_BINS, ref=like)

    rows = table(training)
    if not validation.has_both_classes:
        return Trees(xgboost.train(parameters, rows, _UNVALIDATED_ROUNDS))
    evals = [(table(validation, rows), "validation")]
    booster = xgboost.train(
        parameters, rows, _ROUNDS, evals=evals, early_stopping_rounds=_PATIENCE, verbose_eval=False
    )
    return Trees(booster[: booster.best_iteration + 1])
