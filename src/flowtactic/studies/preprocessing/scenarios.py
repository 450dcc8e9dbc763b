"""One task under one protocol: each learner bare, with preprocessing, and tuned as well."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from flowtactic.models.arrays import sample
from flowtactic.models.learner import Dataset
from flowtactic.models.learners.preprocessed import transform
from flowtactic.studies.jobs import Record
from flowtactic.studies.samples import PUBLISHED, measures
from flowtactic.training.methods import folds, preprocessing
from flowtactic.training.methods.catalogue import ALGORITHMS, Settings
from flowtactic.training.methods.pipeline import Pipeline, format_settings

STEPS = ("zscore=7", "minmax", "correlation=0.99")
NEITHER, PREPROCESSED, TUNED = "neither", "preprocessed", "tuned"
TEST = "split"
# The libraries' own defaults, as in the paper. One thread each keeps the times comparable.
LEARNERS: dict[str, Settings] = {
    "tree": {},
    "forest": {"threads": 1},
    "xgboost": {"trees": 100, "rate": 0.3, "columns": 1},
    "naive-bayes": {},
    "dense": {},
}


@dataclass(frozen=True)
class Effort:
    rows: int | None = None
    attacks: int | None = None
    # The grid is searched on a twentieth of the training rows, within these bounds.
    tuning_rows: tuple[int, int] | None = (1_000, 20_000)
    folds: int = folds.FOLDS


STANDARD = Effort()
QUICK = Effort(rows=3_000, attacks=2, tuning_rows=(500, 500), folds=2)
PAPER = Effort(tuning_rows=None)


def _cleaned(
    protocol: str, training: Dataset, tests: Mapping[str, Dataset]
) -> tuple[Dataset, dict[str, Dataset]]:
    if protocol != PUBLISHED:
        fitted = preprocessing.fit(STEPS, training)
        return fitted.dataset, {name: transform(fitted.steps, each) for name, each in tests.items()}
    fitted = preprocessing.fit(STEPS, Dataset.joined([training, tests[TEST]]))
    trains = fitted.kept < len(training)
    return fitted.dataset.take(trains), {TEST: fitted.dataset.take(~trains)}


def _folds(protocol: str, dataset: Dataset, count: int, seed: int) -> list[folds.Fold]:
    """The papers' stratified folds respect neither time nor repeats."""
    if protocol != PUBLISHED:
        return folds.forward(dataset, count)
    order = np.random.default_rng(seed).permutation(len(dataset))
    parts = (folds.positions(dataset.classes[order]) * count).astype(int)
    return [folds.Fold(order[parts != part], order[parts == part]) for part in range(count)]


def _tuned(
    pipeline: Pipeline, protocol: str, training: Dataset, effort: Effort, seed: int
) -> Settings:
    if effort.tuning_rows:
        count = np.clip(len(training) // 20, *effort.tuning_rows)
        training = training.take(sample(len(training), count, seed))
    parts = _folds(protocol, training, effort.folds, seed)
    choice = pipeline.choose(training, parts, seed)
    return choice.settings if choice else {}


def run(
    about: Record, training: Dataset, tests: Mapping[str, Dataset], effort: Effort, seed: int
) -> list[Record]:
    if about["scenario"] != NEITHER:
        training, tests = _cleaned(about["protocol"], training, tests)
    records = []
    for name, settings in LEARNERS.items():
        pipeline, chosen = Pipeline(ALGORITHMS[name], settings=settings, scale=False), {}
        if about["scenario"] == TUNED:
            chosen = _tuned(pipeline, about["protocol"], training, effort, seed)
        pipeline.algorithm.fit_function()  # so that importing its library is not timed
        started = time.process_time()
        learner = replace(pipeline, settings=settings | chosen)(training, seed)
        fit = {
            "learner": name,
            "settings": format_settings(chosen) or None,
            "training_rows": len(training),
            "columns": training.matrix.shape[1],
            "fit_seconds": round(time.process_time() - started, 4),
        }
        for test, dataset in tests.items():
            started = time.process_time()
            probabilities = learner.scores(dataset.matrix)[:, 0]
            timing = {"predict_seconds": round(time.process_time() - started, 4), "test": test}
            records.append(about | fit | timing | measures(dataset.truth[:, 0], probabilities))
    return records
