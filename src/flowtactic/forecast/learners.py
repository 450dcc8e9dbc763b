"""What the trees and the networks have in common, and the choice between them."""

from typing import Protocol

from flowtactic import extras
from flowtactic.forecast.settings import Effort, Learner, Settings
from flowtactic.forecast.windows import Examples, Floats, Windows
from flowtactic.models.archive import Parts
from flowtactic.progress import Progress


class Scorer(Protocol):
    def score(self, windows: Windows, progress: Progress = ...) -> Floats:
        """For each window, an uncalibrated probability that an attack follows."""

    def parts(self) -> Parts: ...


def require(learner: Learner) -> None:
    if learner != Learner.TREES:
        extras.require("deep", f"the {learner} forecaster")


def fit(
    training: Examples, validation: Examples, settings: Settings, effort: Effort, progress: Progress
) -> Scorer:
    """Validation windows stop the training early, if they hold both classes."""
    require(settings.learner)
    if settings.learner == Learner.TREES:
        from flowtactic.forecast.trees import Trees

        return Trees.fit(training, validation, settings.seed, progress)
    from flowtactic.forecast.network_training import fit_network

    return fit_network(training, validation, settings, effort, progress)


def load(parts: Parts, settings: Settings, width: int) -> Scorer:
    require(settings.learner)
    if settings.learner == Learner.TREES:
        from flowtactic.forecast.trees import Trees

        return Trees.load(parts, width)
    from flowtactic.forecast.network import Network

    return Network.load(parts, settings.learner, width)
