"""What every learning algorithm takes and gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowtactic import extras
from flowtactic.models.archive import Parts
from flowtactic.models.arrays import Floats, Indices, Mask, Matrix

NETWORKS = ("dense", "cnn", "rnn")
# For each learner's name: the module whose `load` opens its parts, and the extra that it needs.
LOADERS = {
    "xgboost": ("boosted", None),
    **dict.fromkeys(
        ("tree", "forest", "adaboost", "naive-bayes", "qda", "isolation-forest", "mixture"),
        ("learners.scikit", "lab"),
    ),
    **dict.fromkeys(NETWORKS, ("learners.network", "deep")),
    "preprocessed": ("learners.preprocessed", None),
    "ensemble": ("learners.ensemble", None),
}


@dataclass(frozen=True)
class Dataset:
    """Encoded rows in time order."""

    matrix: Matrix
    # A column for each target. A row with none is benign.
    truth: Mask
    weights: Floats

    @classmethod
    def joined(cls, datasets: Sequence["Dataset"]) -> "Dataset":
        return cls(
            np.vstack([each.matrix for each in datasets]),
            np.vstack([each.truth for each in datasets]),
            np.concatenate([each.weights for each in datasets]),
        )

    def __len__(self) -> int:
        return len(self.matrix)

    def take(self, rows: Indices | Mask) -> "Dataset":
        return Dataset(self.matrix[rows], self.truth[rows], self.weights[rows])

    @property
    def classes(self) -> Indices:
        """Each row's set of targets, as the bits of a number. Benign is 0."""
        return np.asarray(self.truth @ (1 << np.arange(self.truth.shape[1])))

    def fingerprints(self) -> NDArray[np.uint64]:
        """Equal for rows with equal features."""
        return pl.DataFrame(self.matrix, orient="row").hash_rows().to_numpy()

    def merged(self) -> "Dataset":
        """Each distinct row once, with the weight of all its copies."""
        keys = self.fingerprints() + self.classes.astype(np.uint64)
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        weights, order = np.bincount(groups, self.weights).astype(np.float64), np.argsort(firsts)
        return Dataset(self.matrix[firsts[order]], self.truth[firsts[order]], weights[order])


class Learner(Protocol):
    @property
    def name(self) -> str:
        """The key under which its parts can be loaded."""

    def scores(self, matrix: Matrix) -> Floats:
        """From 0 to 1, a column for each target. They are calibrated afterwards."""

    def parts(self) -> Parts: ...


# Takes training rows and a seed.
FitFunction = Callable[[Dataset, int], Learner]


def require_libraries(name: str) -> None:
    if extra := LOADERS[name][1]:
        extras.require(extra, f"the {name} learner")


def load_learner(name: str, parts: Parts) -> Learner:
    require_libraries(name)
    learner: Learner = import_module(f"flowtactic.models.{LOADERS[name][0]}").load(parts)
    if learner.name != name:
        raise ValueError(f"the weights are those of {learner.name}, not of {name}")
    return learner
