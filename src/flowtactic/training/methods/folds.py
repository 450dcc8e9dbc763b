"""Forward-chaining folds: test rows come after the training rows, and repeat none of them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from flowtactic.models.arrays import Floats, Indices
from flowtactic.models.learner import Dataset

FOLDS = 5


class Fold(NamedTuple):
    training: Indices
    testing: Indices


def positions(groups: Indices) -> Floats:
    """How far into its group each row is, from 0 up to 1."""
    places = np.empty(len(groups))
    for group in np.unique(groups):
        rows = groups == group
        places[rows] = np.arange(rows.sum()) / rows.sum()
    return places


def forward(dataset: Dataset, count: int = FOLDS) -> list[Fold]:
    """Each fold trains on the rows so far, and tests on the new ones among the next.

    Each class is cut separately, since in lab data they may share no period.
    """
    parts = (positions(dataset.classes) * (count + 1)).astype(int)
    hashes, folds = dataset.fingerprints(), []
    for part in range(1, count + 1):
        training, testing = np.flatnonzero(parts < part), np.flatnonzero(parts == part)
        folds.append(Fold(training, testing[~np.isin(hashes[testing], hashes[training])]))
    return folds


def usable(dataset: Dataset, folds: Iterable[Fold]) -> list[Fold]:
    """Those with an attack and two benign rows to train on, and an attack to test on."""
    attack = dataset.classes > 0
    return [
        fold
        for fold in folds
        if attack[fold.testing].any() and 0 < attack[fold.training].sum() < len(fold.training) - 1
    ]
