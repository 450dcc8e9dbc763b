"""Dividing a lesson's rows, so that the rows tested come later and repeat none of the others."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from flowtactic.models.calibration import Floats
from flowtactic.models.learner import Dataset, Places

FOLDS = 5


class Fold(NamedTuple):
    training: Places
    testing: Places


def positions(groups: Places) -> Floats:
    """How far into its group each row is, from 0 up to 1."""
    places = np.empty(len(groups))
    for group in np.unique(groups):
        rows = groups == group
        places[rows] = np.arange(rows.sum()) / rows.sum()
    return places


def forward(dataset: Dataset, count: int = FOLDS) -> list[Fold]:
    """Each fold trains on the rows so far, and tests on the new ones among the next.

    Each class is cut apart from the others, since in lab data they may share no period.
    """
    parts = (positions(dataset.classes) * (count + 1)).astype(int)
    prints, folds = dataset.fingerprints(), []
    for part in range(1, count + 1):
        training, testing = np.flatnonzero(parts < part), np.flatnonzero(parts == part)
        folds.append(Fold(training, testing[~np.isin(prints[testing], prints[training])]))
    return folds


def usable(dataset: Dataset, folds: Iterable[Fold]) -> list[Fold]:
    """Those with an attack and two benign rows to train on, and an attack to test on."""
    attack = dataset.classes > 0
    return [
        fold
        for fold in folds
        if attack[fold.testing].any() and 0 < attack[fold.training].sum() < len(fold.training) - 1
    ]
