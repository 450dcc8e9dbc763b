"""The learning algorithms by name, with what each needs and the grid that tunes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, cast

import numpy as np

from flowtactic.models.learner import NETWORKS, Dataset, Learner, require_libraries

Settings = dict[str, Any]
FitWithSettings = Callable[..., Learner]
Grid = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Algorithm:
    name: str
    title: str
    grid: Grid
    # Decision trees need no scaling, and weigh a row as they would its copies, which can be merged.
    of_trees: bool = False
    supervised: bool = True

    @property
    def staged(self) -> bool:
        """Whether its learner has `first(trees)`, so that one fit serves every count of trees."""
        return "trees" in self.grid

    def fit_function(self) -> FitWithSettings:
        require_libraries(self.name)
        if self.name == "xgboost":
            from flowtactic.models import boosted

            return boosted.fit
        kind = "network" if self.name in NETWORKS else "estimators"
        module = import_module(f"flowtactic.models.learners.{kind}")
        return cast(FitWithSettings, getattr(module, self.name.replace("-", "_")))

    def fit(self, training: Dataset, seed: int, settings: Settings) -> Learner:
        return self.fit_function()(training, seed, **settings)


# The grids of the first five algorithms are those of "preprocessing and tuning". The rest are ours.
_CRITERIA = ("gini", "entropy")
_TREE: Grid = {"criterion": _CRITERIA, "depth": range(10, 31, 5), "splitter": ("best", "random")}
_FOREST: Grid = {"criterion": _CRITERIA, "depth": (25, 30), "trees": range(50, 151, 25)}
_XGBOOST: Grid = {"rate": (0.1, 0.3, 0.5, 0.7, 0.9), "trees": range(50, 201, 50)}
_BATCHES = {"batch": (128, 256)}

ALGORITHMS = {
    each.name: each
    for each in (
        Algorithm("tree", "Decision tree", _TREE, of_trees=True),
        Algorithm("forest", "Random forest", _FOREST, of_trees=True),
        Algorithm("xgboost", "XGBoost", _XGBOOST, of_trees=True),
        Algorithm("naive-bayes", "Naive Bayes", {"smoothing": np.logspace(0, -9, 20).tolist()}),
        Algorithm("dense", "Dense network", _BATCHES),
        Algorithm("adaboost", "AdaBoost", {"rate": (0.5, 1.0), "rounds": (50, 100)}, of_trees=True),
        Algorithm("qda", "QDA", {"shrinkage": (1e-4, 1e-3, 1e-2, 0.1, 0.5)}),
        Algorithm(
            "isolation-forest",
            "Isolation forest",
            {"rows": (64, 256, 1024, 4096)},
            supervised=False,
        ),
        Algorithm(
            "mixture", "Gaussian mixture", {"components": (1, 2, 4, 8, 16)}, supervised=False
        ),
        Algorithm("cnn", "CNN", _BATCHES),
        Algorithm("rnn", "RNN", _BATCHES),
    )
}

TITLES = {name: each.title for name, each in ALGORITHMS.items()}

# The members of the Ford-CSWV paper's ensemble.
MEMBERS = ("forest", "isolation-forest", "mixture", "qda", "adaboost", "xgboost", "cnn", "rnn")
