"""The learning algorithms by name, with what each needs and the grid that tunes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from flowtactic.models.learner import Dataset, Learner, require_libraries

Settings = dict[str, Any]
Grid = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Algorithm:
    name: str
    title: str
    # "module.function" under flowtactic.models: a fit function that also takes the settings.
    function: str
    grid: Grid
    # Whether it needs its features on like scales.
    scaled: bool = False
    supervised: bool = True
    # Whether a row of weight n counts as n copies, so that copies can be merged.
    merges_copies: bool = False
    # Whether its learner has `first(trees)`, so that one fit serves every count of trees.
    staged: bool = False

    def fit_function(self) -> Callable[..., Learner]:
        require_libraries(self.name)
        module, _, name = self.function.rpartition(".")
        fit: Callable[..., Learner] = getattr(import_module(f"flowtactic.models.{module}"), name)
        return fit

    def fit(self, training: Dataset, seed: int, settings: Settings) -> Learner:
        return self.fit_function()(training, seed, **settings)


_CRITERIA = ("gini", "entropy")
_BATCHES = {"batch": (128, 256)}

# The grids of the first five are those of "preprocessing and tuning". The others are ours.
ALGORITHMS = {
    each.name: each
    for each in (
        Algorithm(
            "tree",
            "Decision tree",
            "learners.estimators.tree",
            {"criterion": _CRITERIA, "depth": range(10, 31, 5), "splitter": ("best", "random")},
            merges_copies=True,
        ),
        Algorithm(
            "forest",
            "Random forest",
            "learners.estimators.forest",
            {"criterion": _CRITERIA, "depth": (25, 30), "trees": range(50, 151, 25)},
            merges_copies=True,
            staged=True,
        ),
        Algorithm(
            "xgboost",
            "XGBoost",
            "boosted.fit",
            {"rate": (0.1, 0.3, 0.5, 0.7, 0.9), "trees": range(50, 201, 50)},
            merges_copies=True,
            staged=True,
        ),
        Algorithm(
            "naive-bayes",
            "Naive Bayes",
            "learners.estimators.naive_bayes",
            {"smoothing": np.logspace(0, -9, 20).tolist()},
            scaled=True,
        ),
        Algorithm("dense", "Dense network", "learners.network.dense", _BATCHES, scaled=True),
        Algorithm(
            "adaboost",
            "AdaBoost",
            "learners.estimators.adaboost",
            {"rate": (0.5, 1.0), "rounds": (50, 100)},
            merges_copies=True,
        ),
        Algorithm(
            "qda",
            "QDA",
            "learners.estimators.qda",
            {"shrinkage": (1e-4, 1e-3, 1e-2, 0.1, 0.5)},
            scaled=True,
        ),
        Algorithm(
            "isolation-forest",
            "Isolation forest",
            "learners.estimators.isolation_forest",
            {"rows": (64, 256, 1024, 4096)},
            scaled=True,
            supervised=False,
        ),
        Algorithm(
            "mixture",
            "Gaussian mixture",
            "learners.estimators.mixture",
            {"components": (1, 2, 4, 8, 16)},
            scaled=True,
            supervised=False,
        ),
        Algorithm("cnn", "CNN", "learners.network.cnn", _BATCHES, scaled=True),
        Algorithm("rnn", "RNN", "learners.network.rnn", _BATCHES, scaled=True),
    )
}

TITLES = {name: each.title for name, each in ALGORITHMS.items()}

# The members of the Ford-CSWV paper's ensemble.
MEMBERS = ("forest", "isolation-forest", "mixture", "qda", "adaboost", "xgboost", "cnn", "rnn")
