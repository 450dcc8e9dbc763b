"""One task under one protocol: each learner bare, with preprocessing, and tuned as well."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from flowtactic.models.learner import Lesson
from flowtactic.models.learners.preprocessed import apply
from flowtactic.studies.jobs import Record
from flowtactic.studies.samples import PUBLISHED, measures
from flowtactic.training.methods import folds, preprocessing
from flowtactic.training.methods.catalogue import ALGORITHMS, Settings
from flowtactic.training.methods.course import Course, spelt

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
    protocol: str, training: Lesson, tests: Mapping[str, Lesson]
) -> tuple[Lesson, dict[str, Lesson]]:
    if protocol != PUBLISHED:
        fitted = preprocessing.fit(STEPS, training)
        return fitted.lesson, {
            name: replace(each, matrix=apply(fitted.steps, each.matrix))
            for name, each in tests.items()
        }
    fitted = preprocessing.fit(STEPS, Lesson.joined([training, tests[TEST]]))
    trains = fitted.kept < len(training)
    return fitted.lesson.take(trains), {TEST: fitted.lesson.take(~trains)}


def _tuned(course: Course, protocol: str, training: Lesson, effort: Effort, seed: int) -> Settings:
    if effort.tuning_rows:
        count = np.clip(len(training) // 20, *effort.tuning_rows)
        training = training.take(
            np.sort(np.random.default_rng(seed).permutation(len(training))[:count])
        )
    parts = (
        folds.shuffled(training, seed, effort.folds)
        if protocol == PUBLISHED
        else folds.forward(training, effort.folds)
    )
    choice = course.choose(training, parts, seed)
    return choice.settings if choice else {}


def run(
    about: Record, training: Lesson, tests: Mapping[str, Lesson], effort: Effort, seed: int
) -> list[Record]:
    if about["scenario"] != NEITHER:
        training, tests = _cleaned(about["protocol"], training, tests)
    records = []
    for name, settings in LEARNERS.items():
        course, chosen = Course(ALGORITHMS[name], settings=settings, scale=False), {}
        if about["scenario"] == TUNED:
            chosen = _tuned(course, about["protocol"], training, effort, seed)
        course.algorithm.teacher()  # so that importing its library is not timed
        started = time.process_time()
        learner = replace(course, settings=settings | chosen)(training, training, seed)
        fit = {
            "learner": name,
            "settings": spelt(chosen) or None,
            "training_rows": len(training),
            "columns": training.matrix.shape[1],
            "fit_seconds": round(time.process_time() - started, 4),
        }
        for test, lesson in tests.items():
            started = time.process_time()
            chances = learner.scores(lesson.matrix)[:, 0]
            timing = {"predict_seconds": round(time.process_time() - started, 4), "test": test}
            records.append(about | fit | timing | measures(lesson.truth[:, 0], chances))
    return records
