"""What the trees and the networks have in common, and the choice between them."""

from typing import Protocol

from flowtactic import extras
from flowtactic.forecast.settings import Effort, Learner, Settings
from flowtactic.forecast.windows import Examples, Windows
from flowtactic.models.archive import Parts
from flowtactic.models.arrays import Floats
from flowtactic.progress import Progress


class Scorer(Protocol):
    def score(self, windows: Windows, progress: Progress = ...) -> Floats:
        """For each window, an uncalibrated probability that an attack follows."""

    def parts(self) -> Parts: ...


class Implementation(Protocol):
    def fit(
        self,
        training: Examples,
        validation: Examples,
        settings: Settings,
        effort: Effort,
        progress: Progress,
    ) -> Scorer:
        """Validation windows stop the training early, if they hold both classes."""

    def load(self, parts: Parts, settings: Settings, width: int) -> Scorer: ...


def implementation(learner: Learner) -> Implementation:
    """The module for a learner. Each is imported only here, since its library is slow to load."""
    if learner == Learner.TREES:
        from flowtactic.forecast import trees

        return trees
    extras.require("deep", f"the {learner} forecaster")
    from flowtactic.forecast import network

    return network
