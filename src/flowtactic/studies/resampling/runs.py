"""One run of the study: a split, and a forest for every way of resampling its training rows."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from flowtactic.models.learner import Dataset
from flowtactic.models.learners.preprocessed import apply, transform
from flowtactic.studies.jobs import Record
from flowtactic.studies.samples import PUBLISHED, measures
from flowtactic.training.methods import preprocessing
from flowtactic.training.methods.catalogue import ALGORITHMS
from flowtactic.training.methods.pipeline import ignore
from flowtactic.training.methods.resampling import OVERSAMPLERS, UNDER, Resampling

STEPS = ("bins=10", "gain=15")
OVER_FIRST, UNDER_FIRST = "over_first", "under_first"
NONE, WEIGHTS = "none", "class_weights"


@dataclass(frozen=True)
class Effort:
    runs: int = 10
    ks: tuple[int, ...] = (3, 5, 8)
    ratios: tuple[float, ...] = tuple(step / 10 for step in range(1, 11))
    trees: int = 20
    benign_rows: int | None = 50_000


STANDARD = Effort()
QUICK = Effort(runs=3, ks=(3, 5), ratios=(0.1, 0.5, 1.0), trees=10, benign_rows=3_000)
PAPER = Effort(trees=100, benign_rows=None)


def run(
    about: Record, training: Dataset, testing: Dataset, effort: Effort, seed: int
) -> list[Record]:
    seen = training
    if about["protocol"] == PUBLISHED:
        seen = Dataset.joined([training, testing])
    steps = preprocessing.fit(STEPS, seen).steps
    training = transform(steps, training)
    # Bins leave few distinct rows, so each is scored once.
    distinct, copies = np.unique(apply(steps, testing.matrix), axis=0, return_inverse=True)

    def score(dataset: Dataset) -> Record:
        settings = {"trees": effort.trees, "threads": 1}
        forest = ALGORITHMS["forest"].fit(dataset.merged(), seed, settings)
        return measures(testing.truth[:, 0], forest.scores(distinct)[copies, 0])

    classes = training.classes
    balanced = replace(training, weights=len(classes) / 2 / np.bincount(classes)[classes])
    records = [
        about | {"method": NONE} | score(training),
        about | {"method": WEIGHTS} | score(balanced),
    ]
    for method, order, k in product(OVERSAMPLERS, (OVER_FIRST, UNDER_FIRST), effort.ks):
        plan = Resampling((method, UNDER) if order == OVER_FIRST else (UNDER, method), k=k)
        datasets, scored = plan.sweep(training, effort.ratios, seed, ignore), {}
        for ratio, dataset in zip(effort.ratios, datasets, strict=True):
            # Where SMOTE adds nothing, every ratio gives the same dataset.
            added = int(dataset.truth.sum() - training.truth.sum())
            if added not in scored:
                scored[added] = score(dataset)
            setting = {"method": method, "order": order, "k": k, "ratio": ratio, "added": added}
            records.append(about | setting | scored[added])
    return records
