"""Choosing an algorithm's settings by their mean F1 over folds of the training rows."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from flowtactic.models.learner import Dataset, Learner
from flowtactic.training.methods.catalogue import Algorithm, Settings
from flowtactic.training.methods.folds import Fold
from flowtactic.training.metrics import Counts

METHODS = ("grid", "search")
_TRIALS = 14


def f1_score(learner: Learner, dataset: Dataset) -> float:
    """The mean over the targets that the rows hold."""
    columns = zip(dataset.truth.T, learner.scores(dataset.matrix).T, strict=True)
    scores = [
        Counts.of(truth, probabilities >= 0.5, dataset.weights).f1 or 0.0
        for truth, probabilities in columns
        if truth.any()
    ]
    return float(np.mean(scores))


class Choice(NamedTuple):
    settings: Settings
    f1: float
    # Whether the time ran out first, which makes the choice depend on the machine.
    cut_short: bool = False


@dataclass
class Trials:
    """Scores settings on folds. Each fold is prepared once, and only when it is needed."""

    algorithm: Algorithm
    # A fold's training and testing rows, after every step that is fitted to the former.
    prepare: Callable[[Fold], tuple[Dataset, Dataset]]
    folds: Sequence[Fold]
    seed: int
    fixed: Settings = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._prepared = cache(lambda number: self.prepare(self.folds[number]))

    @property
    def axes(self) -> dict[str, Sequence[Any]]:
        """The part of the grid that takes a fit for each value."""
        grid = self.algorithm.grid
        return {name: grid[name] for name in grid if name != "trees" or not self.algorithm.staged}

    @property
    def stages(self) -> list[Settings]:
        """The part that one fit covers."""
        if not self.algorithm.staged:
            return [{}]
        return [{"trees": trees} for trees in self.algorithm.grid["trees"]]

    def score(self, settings: Settings, fold: int) -> list[float]:
        """The F1 of each stage."""
        training, testing = self._prepared(fold)
        whole = self.fixed | settings | self.stages[-1]
        learner: Any = self.algorithm.fit(training, self.seed, whole)
        return [
            f1_score(learner.first(**stage) if stage else learner, testing) for stage in self.stages
        ]

    def can_beat(self, best: Choice | None, scores: list[list[float]]) -> bool:
        """Whether perfect scores on the remaining folds would be enough."""
        rest = len(self.folds) - len(scores)
        return best is None or (np.sum(scores, axis=0).max() + rest) / len(self.folds) > best.f1

    def better(self, best: Choice | None, settings: Settings, scores: list[list[float]]) -> Choice:
        means = np.mean(scores, axis=0)
        found = Choice(settings | self.stages[means.argmax()], float(means.max()))
        return found if best is None or found.f1 > best.f1 else best


def grid(trials: Trials) -> Choice:
    """The first of the grid's best settings. A setting is dropped as soon as it cannot win."""
    best = None
    for values in itertools.product(*trials.axes.values()):
        settings = dict(zip(trials.axes, values, strict=True))
        scores: list[list[float]] = []
        while len(scores) < len(trials.folds) and trials.can_beat(best, scores):
            scores.append(trials.score(settings, len(scores)))
        if len(scores) == len(trials.folds):
            best = trials.better(best, settings, scores)
    assert best is not None
    return best


def search(trials: Trials, seconds: float) -> Choice:
    """Optuna over the grid. Folds grow, so a weak setting is pruned after the cheapest ones.

    The first setting is always scored in full. After that, no fit starts once the time is up.
    """
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=trials.seed, n_startup_trials=_TRIALS // 2),
        pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=3),
    )
    deadline, best, tried = time.monotonic() + seconds, None, []
    # Each trial's scores on the first two folds. Settings that repeat them give the same model, as
    # when no tree reaches either depth limit.
    first_scores: list[list[list[float]]] = []
    for _ in range(5 * _TRIALS):
        trial = study.ask()
        settings = {
            name: values[trial.suggest_int(name, 0, len(values) - 1)]
            for name, values in trials.axes.items()
        }
        scores: list[list[float]] = []
        while (
            settings not in tried
            and len(scores) < len(trials.folds)
            and trials.can_beat(best, scores)
            and scores not in first_scores
            and not trial.should_prune()
        ):
            if best and time.monotonic() > deadline:
                return best._replace(cut_short=True)
            scores.append(trials.score(settings, len(scores)))
            trial.report(np.mean(scores, axis=0).max(), len(scores))
        if len(scores) == len(trials.folds):
            best = trials.better(best, settings, scores)
            study.tell(trial, np.mean(scores, axis=0).max())
        else:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        if len(scores) >= 2:
            first_scores.append(scores[:2])
        if settings not in tried:
            tried.append(settings)
        if len(tried) == _TRIALS:
            break
    assert best is not None
    return best
