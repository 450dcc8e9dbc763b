"""One split: the eight members, and their votes put together both ways."""

from typing import NamedTuple

import numpy as np

from flowtactic.models.learner import Dataset
from flowtactic.models.learners.ensemble import Ensemble
from flowtactic.models.learners.preprocessed import Preprocessed, Step, transform
from flowtactic.studies.jobs import Record
from flowtactic.studies.samples import PUBLISHED, measures
from flowtactic.training.methods import preprocessing
from flowtactic.training.methods.catalogue import ALGORITHMS, MEMBERS
from flowtactic.training.methods.pipeline import Pipeline

PRINTED, NORMALISED = "ford-cswv-printed", "ford-cswv-normalised"


class Split(NamedTuple):
    protocol: str
    fold: int
    training: Dataset
    validation: Dataset
    testing: Dataset


def run(split: Split, seed: int) -> list[Record]:
    _, _, training, validation, testing = split
    published = split.protocol == PUBLISHED
    steps: tuple[Step, ...] = ()
    if published:
        steps = preprocessing.fit(["standard"], Dataset.joined([training, testing])).steps
        training = transform(steps, training)
    learners = {
        name: Preprocessed(steps, Pipeline(ALGORITHMS[name], scale=not published)(training, seed))
        for name in MEMBERS
    }
    ensemble = Ensemble.of(learners, validation, calibrate=not published)
    votes, truth = ensemble.votes(testing.matrix), testing.truth[:, 0]

    def record(name: str, probabilities: np.ndarray) -> Record:
        means = {
            f"vote_on_{kind}": float(probabilities[side].mean()) if side.any() else None
            for kind, side in (("benign", ~truth), ("attack", truth))
        }
        about = {"protocol": split.protocol, "fold": split.fold, "model": name}
        return about | measures(truth, probabilities) | means

    records = [
        record(member.title, vote[:, 0])
        | {"benign_weight": weights.benign, "malicious_weight": weights.malicious}
        for member, vote in zip(ensemble.members, votes, strict=True)
        for weights in member.weights
    ]
    return records + [
        record(name, ensemble.combine(votes, normalise=name == NORMALISED)[:, 0])
        for name in (PRINTED, NORMALISED)
    ]
