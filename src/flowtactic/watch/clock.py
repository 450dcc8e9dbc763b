"""The logs' own time, which a sensor with a wrong clock must not be able to advance."""

from collections.abc import Iterable, Iterator

import polars as pl

from flowtactic.logs import CONN
from flowtactic.signals.flows import DURATION, TIME

# A sensor writes a flow when its connection ends, so ends are what it writes in order.
END = TIME + DURATION
# A log's time is the median of this many rows, so that a few with absurd times cannot move it.
MEDIAN_ROWS = 101


def written_at(log: str, rows: pl.DataFrame) -> pl.Series:
    return rows.select(END if log == CONN else TIME).to_series()


def ages(times: Iterable[int], gap: int) -> Iterator[int]:
    """For the times of rows, latest arrival first: how long the logs have run since each came.

    A jump of more than `gap` is a wrong clock or a sensor that was off, and on arrival the two
    look alike. So only unbroken stretches of time count, and of several, the longest.
    """
    stretches: list[tuple[int, int]] = []
    for time in times:
        near = [(start, end) for start, end in stretches if start - gap <= time <= end + gap]
        others = [each for each in stretches if each not in near]
        starts, ends = zip((time, time), *near, strict=True)
        yield max([max(ends) - time, *(end - start for start, end in others)])
        stretches = [*others, (min(starts), max(ends))]
