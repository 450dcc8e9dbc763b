"""Fitting preprocessing steps to training rows. One-hot encoding has been done by then."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from flowtactic import extras
from flowtactic.errors import FlowtacticError
from flowtactic.models.arrays import Floats, Indices, Mask, Matrix
from flowtactic.models.learner import Dataset
from flowtactic.models.learners.preprocessed import Bin, Keep, Log, Scale, Step

SCALERS = ("minmax", "standard")
_BINS = 10


def _moments(matrix: Matrix) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation. Where it does not vary, the latter is 1."""
    moments = np.zeros((2, matrix.shape[1]))
    for place, column in enumerate(np.asfortranarray(matrix).T):
        if len(known := column[~np.isnan(column)].astype(np.float64)):
            moments[:, place] = known.mean(), known.std() * (known.min() < known.max())
    return moments[0], _unit(moments[1])


def _unit(spread: Floats) -> Floats:
    limits = np.finfo(np.float32)
    return np.where(spread >= limits.tiny, np.minimum(spread, limits.max), 1)


def _standard(dataset: Dataset, _: float = 0) -> Scale:
    mean, deviation = _moments(dataset.matrix)
    return Scale(mean.tolist(), deviation.tolist())


def _min_max(dataset: Dataset, _: float = 0) -> Scale:
    low, high = (
        np.nan_to_num(extreme.reduce(dataset.matrix)).astype(np.float64)
        for extreme in (np.fmin, np.fmax)
    )
    return Scale(low.tolist(), _unit(high - low).tolist())


def _z_scores(dataset: Dataset) -> Matrix:
    return np.nan_to_num(_standard(dataset)(dataset.matrix), copy=False)


def is_flag(matrix: Matrix) -> Mask:
    """Which columns hold only 0 and 1, as one-hot ones do."""
    return np.asarray(((matrix == 0) | (matrix == 1) | np.isnan(matrix)).all(axis=0))


def inliers(dataset: Dataset, limit: float) -> Mask:
    """Binary columns are skipped, since every row of a rare category would be an outlier."""
    numbers = replace(dataset, matrix=dataset.matrix[:, ~is_flag(dataset.matrix)])
    return np.asarray((np.abs(_z_scores(numbers)) <= limit).all(axis=1))


def _correlation(dataset: Dataset, limit: float) -> Keep:
    """Of two correlated columns, the earlier one stays."""
    scores = _z_scores(dataset)
    width = scores.shape[1]
    parts = (part.astype(np.float64) for part in np.array_split(scores, len(scores) // 50_000 + 1))
    products = sum((part.T @ part for part in parts), np.zeros((width, width)))
    lengths = _unit(np.sqrt(products.diagonal()))
    close = np.abs(products / np.outer(lengths, lengths)) > limit
    kept: list[int] = []
    for column in range(width):
        if not close[column, kept].any():
            kept.append(column)
    return Keep(kept, width)


def _bins(dataset: Dataset, count: float) -> Bin:
    """Each bin holds equally many distinct values. Quantiles of rows would collapse on one."""
    edges = []
    for column in np.asfortranarray(dataset.matrix).T:
        values = np.unique(column[~np.isnan(column)])
        bins = min(int(count), len(values))
        edges.append(values[np.arange(1, bins) * len(values) // max(bins, 1)].tolist())
    return Bin(edges)


def information_gain(dataset: Dataset) -> Floats:
    """The mutual information of each binned column and the class, in bits."""
    from sklearn.metrics import mutual_info_score

    _, classes = np.unique(dataset.classes, return_inverse=True)
    kinds, gains = classes.max() + 1, []
    for bins in _bins(dataset, _BINS)(dataset.matrix).T.astype(np.intp) + 1:
        table = np.bincount(bins * kinds + classes, minlength=(_BINS + 1) * kinds)
        gains.append(mutual_info_score(None, None, contingency=table.reshape(-1, kinds)))
    return np.asarray(np.array(gains) / np.log(2))


def anova_f(dataset: Dataset) -> Floats:
    from sklearn.feature_selection import f_classif

    with warnings.catch_warnings(action="ignore"):  # a constant column has no F, and ranks last
        return np.asarray(np.nan_to_num(f_classif(_z_scores(dataset), dataset.classes)[0]))


def _best_by(merit: Callable[[Dataset], Floats]) -> Callable[[Dataset, float], Keep]:
    def choose(dataset: Dataset, count: float) -> Keep:
        extras.require("lab", "ranking features")
        ranked = np.argsort(-merit(dataset), kind="stable")
        return Keep(ranked[: int(count)].tolist(), len(ranked))

    return choose


class _Kind(NamedTuple):
    # None for the filter, which drops training rows and leaves nothing in the model.
    fit: Callable[[Dataset, float], Step] | None
    default: float = 0
    least: float = 0
    most: float = 0


_KINDS = {
    "zscore": _Kind(None, 7, 1, 1e6),
    "log": _Kind(lambda dataset, _: Log()),
    "minmax": _Kind(_min_max),
    "standard": _Kind(_standard),
    "correlation": _Kind(_correlation, 0.99, 0, 1),
    "bins": _Kind(_bins, _BINS, 2, 1e6),
    "gain": _Kind(_best_by(information_gain), 15, 1, 1e6),
    "anova": _Kind(_best_by(anova_f), 15, 1, 1e6),
}


def parse(request: str) -> tuple[str, float]:
    """Read NAME or NAME=VALUE."""
    name, given, text = request.partition("=")
    if name not in _KINDS:
        raise FlowtacticError(f"preprocess must be some of {', '.join(_KINDS)}, not '{name}'")
    kind = _KINDS[name]
    if not given:
        return name, kind.default
    if not kind.most:
        raise FlowtacticError(f"the step {name} takes no value")
    with suppress(ValueError):
        if kind.least <= float(text) <= kind.most:
            return name, float(text)
    span = f"from {kind.least:,.0f} to {kind.most:,.0f}"
    raise FlowtacticError(f"the step {name} takes a number {span}, not '{text}'")


@dataclass(frozen=True)
class Fitted:
    steps: tuple[Step, ...]
    # The rows after the steps, less the outliers.
    dataset: Dataset
    # Which of the given rows those are.
    kept: Indices


def fit(requests: Iterable[str], dataset: Dataset) -> Fitted:
    """Fit each step, in the order given, to what the one before it left."""
    steps, kept = [], np.arange(len(dataset))
    for name, value in map(parse, requests):
        if fit_step := _KINDS[name].fit:
            steps.append(fit_step(dataset, value))
            dataset = replace(dataset, matrix=steps[-1](dataset.matrix))
        elif (usual := inliers(dataset, value)).any():
            dataset, kept = dataset.take(usual), kept[usual]
        else:
            raise FlowtacticError(f"zscore={value:g} drops every training row; raise its limit")
    return Fitted(tuple(steps), dataset, kept)
