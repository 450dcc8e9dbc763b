"""Boosted trees whose leaves hold a value for every target, so that one pass scores them all."""

from dataclasses import dataclass

import numpy as np
import xgboost

from flowtactic.models import tree_file
from flowtactic.models.archive import Parts
from flowtactic.models.arrays import Floats, Matrix
from flowtactic.models.learner import Dataset


@dataclass(frozen=True)
class Boosted:
    booster: xgboost.Booster
    name = "xgboost"

    def scores(self, matrix: Matrix) -> Floats:
        return np.asarray(self.booster.inplace_predict(matrix), np.float64).reshape(len(matrix), -1)

    def first(self, trees: int) -> "Boosted":
        """What training would have given had it stopped at this many trees."""
        return Boosted(self.booster[:trees])

    def parts(self) -> Parts:
        return tree_file.pack(self.booster)


def load(parts: Parts) -> Boosted:
    return Boosted(tree_file.unpack(parts))


def fit(
    training: Dataset,
    seed: int,
    *,
    trees: int = 40,
    depth: int = 6,
    rate: float = 0.35,
    columns: float = 0.6,
    reg_lambda: float = 1.0,
) -> Boosted:
    """`columns` is the share of features offered at each split, so that none dominates.

    `reg_lambda` is the L2 penalty, which shrinks the leaves that hold few rows.
    """
    settings = {
        "objective": "binary:logistic",
        "multi_strategy": "multi_output_tree",
        "max_depth": depth,
        "max_bin": 128,
        "learning_rate": rate,
        "min_child_weight": 0.1,
        "lambda": reg_lambda,
        "colsample_bynode": columns,
        "base_score": 0.2,
        "seed": seed,
    }
    rows = xgboost.QuantileDMatrix(
        training.matrix, training.truth.astype(np.float32), weight=training.weights, max_bin=128
    )
    return Boosted(xgboost.train(settings, rows, trees))
