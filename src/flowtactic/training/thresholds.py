"""Decision thresholds: the best F1 within a budget of false positives."""

import numpy as np

from flowtactic.models.arrays import Floats, Mask
from flowtactic.models.calibration import log_odds, logistic
from flowtactic.training.metrics import ranking


def budget_floor(benign_scores: Floats, weights: Floats, budget: float) -> float:
    """The least threshold that flags no more than the budget's share of these benign rows."""
    benign = ranking(np.ones(len(weights), bool), benign_scores, weights)
    over = benign.thresholds[benign.tp > budget * weights.sum()]
    # The margin absorbs rounding, which differs between machines.
    return float(logistic(log_odds(over[0]) + 1e-3)) if len(over) else 0.0


def choose(
    probabilities: Floats, truth: Mask, benign: Mask, weights: Floats, budget: float
) -> float:
    """The threshold with the best F1 among those within the budget."""
    floor = budget_floor(probabilities[benign], weights[benign], budget)
    curve = ranking(truth, probabilities, weights)
    allowed = curve.thresholds >= floor
    if not truth.any() or not allowed.any():
        return max(floor, 0.5)
    scores = allowed * curve.f1
    best = np.argmax(scores)
    # Every value down to the next score does as well on these rows. For calibrated probabilities
    # the best threshold is half of the best F1 (Lipton and others, 2014), so the nearest is taken.
    highest, below = log_odds(np.append(curve.thresholds, 0)[best : best + 2])
    margin = min((highest - below) / 2, 1)
    nearest = np.clip(log_odds(scores[best] / 2), below + margin, highest - margin)
    return max(floor, float(logistic(nearest)))
