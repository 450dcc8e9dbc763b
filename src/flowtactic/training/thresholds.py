"""Where a probability becomes a verdict."""

import numpy as np
from numpy.typing import NDArray

from flowtactic.models.calibration import Floats, log_odds, logistic
from flowtactic.training.metrics import ranking

Flags = NDArray[np.bool]


def budget_floor(benign_chances: Floats, weights: Floats, budget: float) -> float:
    """The least threshold that flags no more than the budget's share of these benign rows."""
    benign = ranking(np.ones(len(weights), bool), benign_chances, weights)
    over = benign.thresholds[benign.tp > budget * weights.sum()]
    # The margin is for the last digits, in which machines differ.
    return float(logistic(log_odds(over[0]) + 1e-3)) if len(over) else 0.0


def choose(chances: Floats, truth: Flags, benign: Flags, weights: Floats, budget: float) -> float:
    """The threshold with the best F1 among those within the budget."""
    floor = budget_floor(chances[benign], weights[benign], budget)
    curve = ranking(truth, chances, weights)
    allowed = curve.thresholds >= floor
    if not truth.any() or not allowed.any():
        return max(floor, 0.5)
    scores = allowed * 2 * curve.tp / (curve.tp + curve.fp + curve.tp[-1])
    best = np.argmax(scores)
    # Every value down to the next score does as well on these rows. For calibrated probabilities
    # the best threshold is half of the best F1 (Lipton and others, 2014), so the nearest is taken.
    highest, below = log_odds(np.append(curve.thresholds, 0)[best : best + 2])
    margin = min((highest - below) / 2, 1)
    nearest = np.clip(log_odds(scores[best] / 2), below + margin, highest - margin)
    return max(floor, float(logistic(nearest)))
