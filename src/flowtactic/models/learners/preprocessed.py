"""A learner behind fitted preprocessing steps. Each step is plain numbers, and drops no row."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from flowtactic.models import archive
from flowtactic.models.arrays import Floats, Matrix, check_width
from flowtactic.models.learner import Dataset, Learner, load_learner

_STEPS = "steps.json"
_LARGEST = np.finfo(np.float32).max


class Log(msgspec.Struct, frozen=True, tag="log"):
    def __call__(self, matrix: Matrix) -> Matrix:
        # Like a logarithm for large values, and defined for zero and negative ones.
        return np.arcsinh(matrix)


class Scale(msgspec.Struct, frozen=True, tag="scale"):
    origin: list[float]
    unit: list[float]

    def __call__(self, matrix: Matrix) -> Matrix:
        check_width(matrix, len(self.origin))
        with np.errstate(all="ignore"):
            scaled = (matrix - np.array(self.origin, np.float32)) / np.array(self.unit, np.float32)
        return np.asarray(scaled.clip(-_LARGEST, _LARGEST, out=scaled))


class Keep(msgspec.Struct, frozen=True, tag="keep"):
    columns: list[int]
    width: int

    def __call__(self, matrix: Matrix) -> Matrix:
        check_width(matrix, self.width)
        return matrix.take(self.columns, axis=1)


class Bin(msgspec.Struct, frozen=True, tag="bin"):
    """A value becomes the number of its column's edges that it reaches; a missing one, -1."""

    edges: list[list[float]]

    def __call__(self, matrix: Matrix) -> Matrix:
        check_width(matrix, len(self.edges))
        binned = np.empty_like(matrix)
        for place, edges in enumerate(self.edges):
            binned[:, place] = np.searchsorted(edges, matrix[:, place], "right")
        binned[np.isnan(matrix)] = -1
        return binned


Step = Log | Scale | Keep | Bin


def apply(steps: Iterable[Step], matrix: Matrix) -> Matrix:
    for step in steps:
        matrix = step(matrix)
    return matrix


def transform(steps: Iterable[Step], dataset: Dataset) -> Dataset:
    return replace(dataset, matrix=apply(steps, dataset.matrix))


class _Record(msgspec.Struct):
    steps: tuple[Step, ...]
    learner: str


@dataclass(frozen=True)
class Preprocessed:
    steps: tuple[Step, ...]
    learner: Learner
    name = "preprocessed"

    def scores(self, matrix: Matrix) -> Floats:
        return self.learner.scores(apply(self.steps, matrix))

    def parts(self) -> archive.Parts:
        record = msgspec.json.encode(_Record(self.steps, self.learner.name))
        return {_STEPS: record, **archive.under("learner", self.learner.parts())}


def load(parts: archive.Parts) -> Preprocessed:
    record = msgspec.json.decode(parts[_STEPS], type=_Record)
    for step in record.steps:
        if isinstance(step, Keep):
            distinct = {each for each in step.columns if 0 <= each < step.width}
            if len(distinct) < len(step.columns):
                raise ValueError("a preprocessing step keeps a column that is not there")
    learner = load_learner(record.learner, archive.inside("learner", parts))
    return Preprocessed(record.steps, learner)
