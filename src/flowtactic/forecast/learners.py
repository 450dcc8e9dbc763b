"""What the trees and the networks have in common, and the choice between them."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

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


class Implementation(NamedTuple):
    # Takes training windows, and validation windows that stop it early if they hold both classes.
    fit: Callable[[Examples, Examples, Settings, Effort, Progress], Scorer]
    # Also takes the width of a flow's features.
    load: Callable[[Parts, Settings, int], Scorer]


def implementation(learner: Learner) -> Implementation:
    """Each learner's module is imported only here, since its library is slow to load."""
    if learner == Learner.TREES:
        from flowtactic.forecast import trees

        return Implementation(trees.fit, trees.load)
    extras.require("deep", f"the {learner} forecaster")
    from flowtactic.forecast import network

    return Implementation(network.fit, network.load)
