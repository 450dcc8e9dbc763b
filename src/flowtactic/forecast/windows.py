"""Windows and horizons as ranges of rows in one matrix, so that no flow is ever copied W times."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowtactic.forecast.settings import Group, Settings, Span
from flowtactic.models.arrays import Indices, Mask, sample
from flowtactic.schema import SECOND

# Features as integers, so that a window's sum is exact and does not depend on earlier rows.
Quantised = NDArray[np.uint16]
FULL_SCALE = 65535


@dataclass(frozen=True)
class Windows:
    """Window i is `matrix[first[i] : last[i] + 1]`, and `last` ascends."""

    matrix: Quantised
    first: Indices
    last: Indices
    size: int

    def __len__(self) -> int:
        return len(self.last)

    def __getitem__(self, chosen: slice | Indices | Mask) -> "Windows":
        return Windows(self.matrix, self.first[chosen], self.last[chosen], self.size)

    def steps(self) -> Indices:
        """Each window's rows, oldest first. A short window is filled on the left with -1."""
        rows = self.last[:, None] + np.arange(1 - self.size, 1)
        return np.where(rows >= self.first[:, None], rows, -1)


class Examples(NamedTuple):
    windows: Windows
    # Whether an attack followed each window.
    truth: Mask

    def take(self, chosen: slice | Indices | Mask) -> "Examples":
        return Examples(self.windows[chosen], self.truth[chosen])

    def sample(self, most: int | None, rng: np.random.Generator) -> "Examples":
        return self.take(sample(len(self.truth), most, rng))

    @property
    def has_both_classes(self) -> bool:
        return bool(self.truth.any() and not self.truth.all())


@dataclass(frozen=True)
class Sequences:
    """Flows laid out one group after another, each group in time order."""

    # For each row: its place in the timeline, its time, and its group's first and last row.
    place: Indices
    time: Indices
    head: Indices
    tail: Indices

    @classmethod
    def of(cls, timeline: pl.DataFrame, group: Group) -> "Sequences":
        rows = timeline.select("orig_h", "resp_h", "end").with_row_index("place")
        head, tail = pl.col("row").first(), pl.col("row").last()
        if group == Group.PAIR:
            rows = rows.sort("orig_h", "resp_h", "place")
            head, tail = head.over("orig_h", "resp_h"), tail.over("orig_h", "resp_h")
        table = rows.with_row_index("row").select("place", "end", head=head, tail=tail)
        return cls(*(column.to_numpy() for column in table.cast(pl.Int64)))

    def __len__(self) -> int:
        return len(self.place)

    def windows(self, matrix: Quantised, settings: Settings) -> Windows:
        """A window ending at each row. `matrix` holds one row for each flow of the timeline."""
        remembered = self._after(self.time - settings.memory * SECOND)
        first = np.maximum(self.span_before(Span(settings.window)), remembered)
        grouped = matrix if settings.group == Group.NETWORK else matrix[self.place]
        return Windows(grouped, first, np.arange(len(self)), settings.window)

    def span_before(self, span: Span) -> Indices:
        """The first row of the span that ends with each row."""
        if span.timed:
            return self._after(self.time - span.length * SECOND)
        return np.maximum(np.arange(len(self)) - span.length + 1, self.head)

    def span_after(self, span: Span) -> tuple[Indices, Mask]:
        """The last row of the span that follows each row, and whether all of the span was seen."""
        if span.timed:
            until = self.time + span.length * SECOND
            return self._after(until) - 1, until <= self.time.max(initial=0)
        reach = np.arange(len(self)) + span.length
        return np.minimum(reach, self.tail), reach <= self.tail

    def _after(self, moments: Indices) -> Indices:
        """The first row of each row's group that is later than its moment, or one past the last."""
        # Times are replaced by their ranks, so that a group and a time fit in one sortable integer.
        clock = np.sort(self.time)
        base = self.head * (len(self) + 1)
        keys, wanted = (base + clock.searchsorted(each, "right") for each in (self.time, moments))
        return keys.searchsorted(wanted, "right")


def count_within(flags: Mask, first: Indices, last: Indices) -> Indices:
    """How many flags are set from each first row to its last, inclusive."""
    before = np.append(0, flags.cumsum())
    counts: Indices = before[last + 1] - before[first]
    return counts


def rises(high: Mask, sequences: Sequences, settings: Settings) -> Indices:
    """The rows at which the risk is high after a quiet period in which it was not."""
    rows = np.flatnonzero(high)
    period = settings.quiet
    pause = np.diff(sequences.time[rows])
    quiet = pause > period.length * SECOND if period.timed else np.diff(rows) > period.length
    quiet |= (np.diff(sequences.head[rows]) > 0) | (pause > settings.memory * SECOND)
    return np.delete(rows, np.flatnonzero(~quiet) + 1)
