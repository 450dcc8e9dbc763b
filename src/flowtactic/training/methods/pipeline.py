"""One algorithm with its preprocessing, resampling and tuning."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from flowtactic import words
from flowtactic.models.learner import Dataset, Learner
from flowtactic.models.learners.preprocessed import Preprocessed, Step, transform
from flowtactic.training.methods import folds, preprocessing, tuning
from flowtactic.training.methods.catalogue import Algorithm, Settings
from flowtactic.training.methods.resampling import Resampling, Warn

log = logging.getLogger(__name__)


def ignore(message: str) -> None:
    """Drop a warning."""


@dataclass(frozen=True)
class Pipeline:
    algorithm: Algorithm
    preprocess: tuple[str, ...] = ()
    resampling: Resampling | None = None
    tune: str | None = None
    seconds: float = 60
    settings: Settings = field(default_factory=dict)
    # Whether to add the scaling that the algorithm needs, where `preprocess` has none.
    scale: bool = True
    warn: Warn = ignore

    def __call__(self, training: Dataset, seed: int) -> Learner:
        settings = self.settings
        if self.tune and (choice := self.choose(training, folds.forward(training), seed)):
            settings = settings | choice.settings
        steps, dataset = self.prepare(training, seed, self.warn)
        learner = self.algorithm.fit(dataset, seed, settings)
        return Preprocessed(steps, learner) if steps else learner

    def prepare(self, training: Dataset, seed: int, warn: Warn) -> tuple[tuple[Step, ...], Dataset]:
        """The fitted steps, and the rows as the algorithm gets them."""
        fitted = preprocessing.fit(self.preprocess, training)
        steps, dataset = fitted.steps, fitted.dataset
        if lost := (training.classes > 0).sum() - (dataset.classes > 0).sum():
            warn(f"The z-score filter left {words.count(lost, 'attack row')} out of training.")
        if not self.algorithm.supervised and (benign := dataset.classes == 0).any():
            dataset = dataset.take(benign)
        scaled = set(self.preprocess) & {*preprocessing.SCALERS}
        if self.scale and not (scaled or self.algorithm.of_trees):
            fitted = preprocessing.fit(("log", "standard")["log" in self.preprocess :], dataset)
            steps, dataset = steps + fitted.steps, fitted.dataset
        if self.resampling and self.algorithm.supervised:
            dataset = self.resampling.apply(dataset, seed, warn)
        return steps, dataset.merged() if self.algorithm.of_trees else dataset

    def choose(
        self, training: Dataset, parts: Sequence[folds.Fold], seed: int
    ) -> tuning.Choice | None:
        """None where no fold is usable."""

        def prepare(fold: folds.Fold) -> tuple[Dataset, Dataset]:
            steps, dataset = self.prepare(training.take(fold.training), seed, ignore)
            return dataset, transform(steps, training.take(fold.testing))

        usable, title = folds.usable(training, parts), self.algorithm.title
        if not usable:
            self.warn(f"{title} was not tuned: no later attack row differs from the earlier ones.")
            return None
        trials = tuning.Trials(self.algorithm, prepare, usable, seed, self.settings)
        searches = self.tune == "search"
        choice = tuning.search(trials, self.seconds) if searches else tuning.grid(trials)
        if choice.cut_short:
            self.warn(f"The search for {title} ran out of time, so another run may differ.")
        if self.warn is not ignore:
            settings = format_settings(choice.settings)
            log.info("%s: chose %s, with F1 %.4f.", title, settings, choice.f1)
        return choice


def format_settings(settings: Settings) -> str:
    return ", ".join(
        f"{name} {value:.2g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in settings.items()
    )
