"""Platt scaling: from a learner's raw scores to calibrated probabilities."""

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from flowtactic.models.arrays import Floats

_EPSILON = 1e-7


def log_odds(probabilities: ArrayLike) -> Floats:
    clipped = np.clip(np.asarray(probabilities, np.float64), _EPSILON, 1 - _EPSILON)
    return np.log(clipped / (1 - clipped))


def logistic(odds: ArrayLike) -> Floats:
    return 0.5 + 0.5 * np.tanh(np.asarray(odds, np.float64) / 2)


class Calibration(msgspec.Struct, frozen=True):
    slope: float = 1.0
    intercept: float = 0.0

    def __call__(self, scores: ArrayLike) -> Floats:
        return logistic(self.slope * log_odds(scores) + self.intercept)

    @classmethod
    def fit(
        cls, scores: ArrayLike, truth: ArrayLike, weights: ArrayLike | None = None
    ) -> "Calibration":
        """Fit on rows that the learner did not train on. With one class, nothing changes."""
        from scipy.optimize import minimize

        odds, positive = log_odds(scores), np.asarray(truth, bool)
        if positive.all() or not positive.any():
            return cls()
        weight = np.ones(len(odds)) if weights is None else np.asarray(weights, np.float64)
        positives, negatives = weight[positive].sum(), weight[~positive].sum()
        # Platt's softened targets keep the slope finite when the classes separate perfectly.
        target = np.where(positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
        weight = weight / min(positives, negatives)

        def loss(parameters: Floats) -> tuple[float, Floats]:
            fitted = parameters[0] * odds + parameters[1]
            error = weight * (logistic(fitted) - target)
            total = (weight * (np.logaddexp(0, fitted) - target * fitted)).sum()
            return float(total), np.array([(error * odds).sum(), error.sum()])

        # A positive slope keeps the learner's own ranking.
        best = minimize(loss, [1.0, 0.0], jac=True, bounds=[(1e-3, None), (None, None)])
        return cls(*(round(float(each), 6) for each in best.x))
