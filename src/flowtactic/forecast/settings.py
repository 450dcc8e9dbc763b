"""What a forecaster is asked to do. The command line imports this, so it loads no numerics."""

import re
from enum import StrEnum
from typing import NamedTuple

import msgspec

from flowtactic import attack, words
from flowtactic.errors import FlowtacticError

MOST_WINDOW = 1000
_MOST_FLOWS, _MOST_SECONDS = 1_000_000, 86400
_UNITS = {"s": 1, "m": 60, "h": 3600}
_SPAN = re.compile(r"(\d{1,9}) ?(s|sec|seconds?|m|min|minutes?|h|hours?|flows?)?", re.ASCII)


class _SettingError(FlowtacticError, ValueError):
    """As a ValueError, it marks a model file that holds such a setting as damaged."""


class Learner(StrEnum):
    TREES = "trees"
    ATTENTION = "cnn-lstm-attention"
    CNN_LSTM = "cnn-lstm"
    LSTM = "lstm"
    CNN = "cnn"


class Group(StrEnum):
    NETWORK = "network"
    PAIR = "pair"


class Span(msgspec.Struct, frozen=True):
    """A stretch of traffic: so many flows or, when `timed`, so many seconds."""

    length: int
    timed: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.length <= (_MOST_SECONDS if self.timed else _MOST_FLOWS):
            raise _SettingError("a span is 1 to 1,000,000 flows, or 1 second to 24 hours")

    def __str__(self) -> str:
        if not self.timed:
            return words.count(self.length, "flow")
        if self.length % 60:
            return words.count(self.length, "second")
        return words.count(self.length // 60, "minute")

    @classmethod
    def parse(cls, text: str | int) -> "Span":
        if not (match := _SPAN.fullmatch(str(text).strip().lower())):
            raise _SettingError(
                f"{text!r} is no span; write a number of flows (20) or a time (30s, 5m, 1h)"
            )
        unit = _UNITS.get((match[2] or "flows")[0])
        return cls(int(match[1]) * (unit or 1), timed=unit is not None)


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    learner: Learner = Learner.TREES
    window: int = 50
    horizon: Span = Span(1)
    group: Group = Group.NETWORK
    # How many of the best features to keep; None keeps all.
    features: int | None = None
    # The ID of the one tactic to forecast; None forecasts any attack.
    tactic: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.window <= MOST_WINDOW:
            raise _SettingError(f"a window is 1 to {MOST_WINDOW:,} flows")
        if self.features is not None and self.features < 1:
            raise _SettingError("keep at least one feature")
        if self.tactic is not None and self.tactic not in attack.TACTICS:
            raise _SettingError(f"{self.tactic!r} is not an ATT&CK tactic; name one like TA0006")

    @property
    def subject(self) -> str:
        return attack.TACTICS[self.tactic].name if self.tactic else "an attack"

    @property
    def title(self) -> str:
        return f"The risk of {self.subject} within {self.horizon}"

    @property
    def quiet(self) -> Span:
        """An attack flow is an onset if none came in this span before it."""
        least = 60 if self.horizon.timed else 10
        return Span(max(self.horizon.length, least), self.horizon.timed)

    @property
    def memory(self) -> int:
        """The seconds after which a flow leaves every window, however few flows follow it."""
        return max(3600, 2 * self.horizon.length * self.horizon.timed)


class Effort(NamedTuple):
    """A network's training settings. The defaults suit a CPU."""

    epochs: int = 40
    patience: int = 5
    batch: int = 128
    # A batch is made of runs of this many neighbouring windows, which share their convolutions.
    run: int = 8
    # An epoch draws at most this many windows, afresh each time; None draws all.
    windows: int | None = 100_000
