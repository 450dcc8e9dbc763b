"""Scores of a detector against labels. A score that the rows cannot give is None."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flowtactic.models.arrays import Floats


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


class Counts(NamedTuple):
    tp: float
    fp: float
    fn: float
    tn: float

    @classmethod
    def of(cls, truth: ArrayLike, flagged: ArrayLike, weights: ArrayLike | None = None) -> "Counts":
        cell = 2 * ~np.asarray(flagged, bool) + ~np.asarray(truth, bool)
        return cls(*np.bincount(cell, weights, minlength=4).tolist())

    @property
    def precision(self) -> float | None:
        return ratio(self.tp, self.tp + self.fp)

    @property
    def recall(self) -> float | None:
        return ratio(self.tp, self.tp + self.fn)

    @property
    def f1(self) -> float | None:
        return ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    @property
    def false_alarm_rate(self) -> float | None:
        return ratio(self.fp, self.fp + self.tn)

    @property
    def accuracy(self) -> float | None:
        return ratio(self.tp + self.tn, sum(self))

    def scores(self) -> dict[str, float | None]:
        return {"precision": self.precision, "recall": self.recall, "f1": self.f1}


class Ranking(NamedTuple):
    """For each distinct score, highest first: the true and false positives at or above it."""

    thresholds: Floats
    tp: Floats
    fp: Floats

    @property
    def f1(self) -> Floats:
        """At each threshold."""
        return np.asarray(2 * self.tp / (self.tp + self.fp + self.tp[-1]))

    @property
    def pr_auc(self) -> float | None:
        """Average precision."""
        gains = np.diff(self.tp, prepend=0)
        return ratio((gains * self.tp / (self.tp + self.fp)).sum(), gains.sum())

    @property
    def roc_auc(self) -> float | None:
        tp, fp = np.append(0, self.tp), np.append(0, self.fp)
        return ratio(float(np.trapezoid(tp, fp)), tp[-1] * fp[-1])


def ranking(truth: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> Ranking:
    positive = np.asarray(truth, bool)
    weight = np.ones(len(positive)) if weights is None else np.asarray(weights, np.float64)
    counted = weight > 0
    thresholds, place = np.unique(-np.asarray(scores, np.float64)[counted], return_inverse=True)
    tp, fp = (
        np.bincount(place, (weight * side)[counted]).cumsum() for side in (positive, ~positive)
    )
    return Ranking(-thresholds, tp, fp)


def wilson(successes: float, trials: float) -> tuple[float, float]:
    """The 95% interval of a proportion."""
    z = 1.959964
    centre = (successes + z * z / 2) / (trials + z * z)
    half = z * math.sqrt(successes * (1 - successes / trials) + z * z / 4) / (trials + z * z)
    return max(centre - half, 0.0), min(centre + half, 1.0)
