"""The choices that go into training a classifier."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import get_args

from flowtactic import extras
from flowtactic.errors import FlowtacticError
from flowtactic.models import boosted
from flowtactic.models.features import FLOW_FEATURES, SIGNALS
from flowtactic.models.learner import Dataset, Learner, require_libraries
from flowtactic.models.learners.ensemble import Ensemble
from flowtactic.models.model import ArimaUse
from flowtactic.training.labelled import Labelled
from flowtactic.training.methods import preprocessing, tuning
from flowtactic.training.methods.catalogue import ALGORITHMS, MEMBERS
from flowtactic.training.methods.pipeline import Pipeline
from flowtactic.training.methods.resampling import UNDER, Resampling

log = logging.getLogger(__name__)

ENSEMBLE = "ensemble"
FAMILIES = ("flow", "signals", "packet", "table")


@dataclass(frozen=True)
class Recipe:
    """A list of names is any sequence of them, or text such as "svm,under"."""

    # Families of features. Empty means all that every input has.
    features: Sequence[str] = ()
    arima: ArimaUse = "evidence"
    # The share of benign validation flows that may be flagged, over all tactics.
    budget: float = 0.001
    seed: int = 0
    learner: str = "xgboost"
    # The ensemble's learners. Empty means the paper's eight.
    members: Sequence[str] = ()
    # Steps as NAME or NAME=VALUE, in the order in which they run.
    preprocess: Sequence[str] = ()
    # "borderline" or "svm", and "under", in the order in which they run.
    resample: Sequence[str] = ()
    ratio: float = Resampling.ratio
    k: int = Resampling.k
    keep: float = Resampling.keep
    # "grid", or "search" for at most `tune_seconds` a learner.
    tune: str | None = None
    tune_seconds: float = Pipeline.seconds

    def __post_init__(self) -> None:
        for name in ("features", "members", "preprocess", "resample"):
            given = getattr(self, name)
            text = given if isinstance(given, str) else ",".join(given)
            object.__setattr__(self, name, tuple(text.lower().replace(",", " ").split()))
        object.__setattr__(self, "learner", str(self.learner).lower())
        check_seed(self.seed)
        check_choice("arima", self.arima, get_args(ArimaUse))
        for family in self.features:
            check_choice("features", family, FAMILIES)
        if not 0 <= self.budget <= 1:
            raise FlowtacticError("the budget is a share of benign flows, from 0 to 1")
        check_choice("learner", self.learner, (*ALGORITHMS, ENSEMBLE))
        for member in self.members:
            check_choice("members", member, tuple(ALGORITHMS))
        for step in self.preprocess:
            preprocessing.parse(step)
        check_choice("tune", self.tune or "grid", tuning.METHODS)
        if not self.tune_seconds > 0:
            raise FlowtacticError("the time for tuning is a number of seconds above 0")
        self._check_combination()

    def _check_combination(self) -> None:
        """Refuse what would be ignored, and what needs a missing extra, before any work is done."""
        oversamples = bool(set(self._resampling.methods) - {UNDER})
        if self.members and self.learner != ENSEMBLE:
            raise FlowtacticError("--members is for --learner ensemble")
        if len(set(self.members)) < len(self.members):
            raise FlowtacticError("--members names a learner twice")
        if (self.ratio, self.k) != (Recipe.ratio, Recipe.k) and not oversamples:
            raise FlowtacticError("--ratio and --k are for --resample borderline or svm")
        if self.keep != Recipe.keep and UNDER not in self.resample:
            raise FlowtacticError("--keep is for --resample under")
        if self.tune_seconds != Recipe.tune_seconds and self.tune != "search":
            raise FlowtacticError("--tune-seconds is for --tune search")
        if self.resample and not self.names_tactics:
            raise FlowtacticError(
                "a learner that trains on benign rows alone has no classes to resample"
            )
        for name in self._learners:
            require_libraries(name)
        if oversamples or self.tune == "search":
            extras.require("lab", "oversampling" if oversamples else "--tune search")

    @property
    def _learners(self) -> Sequence[str]:
        return (self.members or MEMBERS) if self.learner == ENSEMBLE else (self.learner,)

    @property
    def _resampling(self) -> Resampling:
        return Resampling(tuple(self.resample), self.ratio, self.k, self.keep)

    @property
    def names_tactics(self) -> bool:
        """An anomaly detector sees only benign rows, so it cannot name a tactic."""
        return any(ALGORITHMS[name].supervised for name in self._learners)

    @property
    def only_adapts(self) -> bool:
        """Whether it asks for nothing that needs labels."""
        return self.arima != "gate" and self == Recipe(
            arima=self.arima, budget=self.budget, seed=self.seed
        )

    def fit(self, training: Dataset, validation: Dataset) -> Learner:
        """Only an ensemble uses the validation rows, to calibrate and weigh its members."""
        if self.learner == Recipe.learner and not (self.preprocess or self.resample or self.tune):
            # Labels given by host and time are partly wrong, so small leaves are shrunk hard.
            return boosted.fit(training, self.seed, reg_lambda=20)
        # Each member of an ensemble would give the same warnings.
        warn_once, learners = cache(log.warning), {}
        steps, resampling = tuple(self.preprocess), self._resampling if self.resample else None
        for algorithm in map(ALGORITHMS.__getitem__, self._learners):
            pipeline = Pipeline(
                algorithm, steps, resampling, self.tune, self.tune_seconds, warn=warn_once
            )
            learners[algorithm.title] = learner = pipeline(training, self.seed)
        return Ensemble.of(learners, validation) if self.learner == ENSEMBLE else learner

    def feature_names(self, flows: Labelled) -> list[str]:
        signals = [name for name in SIGNALS if name != "surprise" or self.arima == "evidence"]
        present = {"flow": list(FLOW_FEATURES), "signals": signals if flows.has_addresses else []}
        for family in ("packet", "table"):
            present[family] = [name for name in flows.extra_columns if name.startswith(family)]
        if lacking := [family for family in self.features if not present[family]]:
            raise FlowtacticError(f"not every input has {lacking[0]} features")
        chosen = self.features or FAMILIES
        return [name for family in FAMILIES if family in chosen for name in present[family]]


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**31:
        raise FlowtacticError(f"the seed is a whole number from 0 to {2**31 - 1}")


def check_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise FlowtacticError(f"{option} must be one of {', '.join(choices)}, not '{value}'")
