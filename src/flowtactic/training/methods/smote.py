"""New rows of a rare class, by imbalanced-learn, from a matrix with flags and missing values."""

from functools import partial
from typing import Self

import numpy as np
from imblearn.over_sampling import SVMSMOTE, BorderlineSMOTE
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import SVC

from flowtactic.models.arrays import Mask, Matrix
from flowtactic.training.methods.preprocessing import is_flag

# The neighbours that decide whether a row lies on a border, as imbalanced-learn has it.
_M_NEIGHBOURS = 10
_SVM_ROWS = 2_000


class BorderSVM(BaseEstimator):  # type: ignore[misc]
    """An SVM that sees the rare rows, their nearest others, and a sample of the rest.

    Fitting costs at least the square of the rows, and only those near the border shape it.
    """

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, matrix: Matrix, labels: NDArray[np.int8]) -> Self:
        rng = np.random.default_rng(self.seed)
        rare, other = (rng.permutation(np.flatnonzero(labels == side)) for side in (1, 0))
        rare = rare[:_SVM_ROWS]
        if len(other) > _SVM_ROWS:
            search = NearestNeighbors(n_neighbors=_SVM_ROWS // len(rare), algorithm="brute")
            near = search.fit(matrix[other]).kneighbors(matrix[rare], return_distance=False)
            other = np.union1d(other[near], other[:_SVM_ROWS])
        rows = np.sort(np.concatenate([rare, other]))
        self.svm_ = SVC().fit(matrix[rows], labels[rows])
        self.support_ = rows[self.svm_.support_]
        return self

    def predict(self, matrix: Matrix) -> NDArray[np.int8]:
        return np.asarray(self.svm_.predict(matrix))


def synthesise(method: str, matrix: Matrix, rare: Mask, count: int, k: int, seed: int) -> Matrix:
    """`count` rows in random order, or none where no rare row lies on a border."""
    missing = np.isnan(matrix)
    has_missing = missing.any(axis=0)
    low, high = (np.nan_to_num(extreme.reduce(matrix)) for extreme in (np.fmin, np.fmax))
    # Scale all columns to one range, or byte counts alone would choose the neighbours.
    span = np.where(high > low, high / 2 - low / 2, 1)
    space = np.hstack([np.nan_to_num((matrix / 2 - low / 2) / span), missing[:, has_missing]])
    drawn = _draw(method, space, rare.astype(np.int8), count, k, seed)
    # SVM-SMOTE also extrapolates, which can leave a column's range.
    places = drawn[:, : len(low)].clip(0, 1).astype(np.float64)
    rows = (low + 2 * places * span).astype(np.float32)
    rows = np.where(is_flag(matrix), rows.round(), rows)
    rows[:, has_missing] = np.where(drawn[:, len(low) :] > 0.5, np.nan, rows[:, has_missing])
    return np.asarray(rows)


def _draw(
    method: str, space: Matrix, labels: NDArray[np.int8], count: int, k: int, seed: int
) -> Matrix:
    def neighbours(number: int) -> NearestNeighbors:
        # There are too few queries to repay building a search tree.
        return NearestNeighbors(n_neighbors=min(number + 1, len(space)), algorithm="brute")

    settings = {
        # With one kind of support vector SVM-SMOTE gives about half of what it is asked for.
        "sampling_strategy": {1: int(labels.sum()) + (count if method != "svm" else 2 * count + 9)},
        "k_neighbors": neighbours(k),
        "m_neighbors": neighbours(_M_NEIGHBOURS),
        "random_state": np.random.RandomState(seed),
    }
    kind = partial(SVMSMOTE, svm_estimator=BorderSVM(seed)) if method == "svm" else BorderlineSMOTE
    sampler = kind(**settings)
    drawn = space[:0]
    while len(drawn) < count:
        try:
            more = sampler.fit_resample(space, labels)[0][len(space) :]
        except ValueError as error:
            if "considered as noise" not in str(error):
                raise
            break
        if not len(more):
            break
        drawn = np.vstack([drawn, more])
    return np.random.default_rng(seed).permutation(drawn)[:count]
