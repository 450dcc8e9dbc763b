"""Ford-CSWV: members' probabilities, weighed by their uncertainty and per-class accuracy."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
import numpy as np

from flowtactic.models import archive
from flowtactic.models.arrays import Floats, Mask, Matrix
from flowtactic.models.calibration import Calibration
from flowtactic.models.learner import Dataset, Learner, load_learner

_MEMBERS = "members.json"


def class_accuracies(probabilities: Floats, truth: Mask, weights: Floats) -> list[float]:
    """The paper's B and M. A class with no rows counts as a coin toss."""
    right = (probabilities >= 0.5) == truth
    return [
        float(np.average(right[side], weights=weights[side])) if side.any() else 0.5
        for side in (~truth, truth)
    ]


def ford_cswv(votes: Floats, benign: Floats, malicious: Floats, *, normalise: bool) -> Floats:
    """The score E, from arrays whose first axis is the member.

    As printed, E is a sum that grows with the number of members. Normalised, it is their mean.
    """
    weight = (1 - np.abs(0.5 - votes)) * (benign + malicious) / 2
    total, whole = (weight * votes).sum(axis=0), weight.sum(axis=0)
    if not normalise:
        return np.asarray(total)
    # If every member was always wrong, all weights are 0, and so is the score.
    return np.asarray(total / np.maximum(whole, 1e-300))


class Weights(msgspec.Struct, frozen=True):
    """A member's calibration, and its accuracy on each class of validation rows, for one target."""

    calibration: Calibration
    benign: float
    malicious: float

    @classmethod
    def fit(cls, scores: Floats, truth: Mask, weights: Floats, calibrate: bool) -> "Weights":
        calibration = Calibration.fit(scores, truth, weights) if calibrate else Calibration()
        return cls(calibration, *class_accuracies(calibration(scores), truth, weights))


@dataclass(frozen=True)
class Member:
    title: str
    learner: Learner
    weights: tuple[Weights, ...]

    def vote(self, matrix: Matrix) -> Floats:
        columns = zip(self.weights, self.learner.scores(matrix).T, strict=True)
        return np.column_stack([each.calibration(scores) for each, scores in columns])


class _Record(msgspec.Struct):
    title: str
    learner: str
    weights: tuple[Weights, ...] = msgspec.field(name="standings")


@dataclass(frozen=True)
class Ensemble:
    members: tuple[Member, ...]
    name = "ensemble"

    @classmethod
    def of(
        cls, learners: Mapping[str, Learner], validation: Dataset, *, calibrate: bool = True
    ) -> "Ensemble":
        members = []
        for title, learner in learners.items():
            columns = zip(learner.scores(validation.matrix).T, validation.truth.T, strict=True)
            weights = (Weights.fit(*each, validation.weights, calibrate) for each in columns)
            members.append(Member(title, learner, tuple(weights)))
        return cls(tuple(members))

    def votes(self, matrix: Matrix) -> Floats:
        """Probabilities by member, row and target."""
        return np.stack([member.vote(matrix) for member in self.members])

    def combine(self, votes: Floats, *, normalise: bool = True) -> Floats:
        accuracies = np.array(
            [[[(s.benign, s.malicious) for s in member.weights]] for member in self.members]
        )
        return ford_cswv(votes, accuracies[..., 0], accuracies[..., 1], normalise=normalise)

    def scores(self, matrix: Matrix) -> Floats:
        return self.combine(self.votes(matrix))

    def parts(self) -> archive.Parts:
        records = [_Record(each.title, each.learner.name, each.weights) for each in self.members]
        parts = {_MEMBERS: msgspec.json.encode(records)}
        for place, member in enumerate(self.members):
            parts |= archive.under(str(place), member.learner.parts())
        return parts


def load(parts: archive.Parts) -> Ensemble:
    members = []
    for place, each in enumerate(msgspec.json.decode(parts[_MEMBERS], type=list[_Record])):
        learner = load_learner(each.learner, archive.inside(str(place), parts))
        members.append(Member(each.title, learner, each.weights))
    return Ensemble(tuple(members))
