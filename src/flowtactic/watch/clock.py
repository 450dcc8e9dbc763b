"""The log's own time. It is a median, so that a row with an absurd time cannot move it."""

from statistics import median_low

import polars as pl

from flowtactic.signals.flows import DURATION, TIME

# A sensor writes a row when its connection ends, so ends are what it writes in order.
END = TIME + DURATION

_VOTERS = 101


def latest_ends(rows: pl.DataFrame, earlier: tuple[int, ...] = ()) -> tuple[int, ...]:
    return (*earlier, *rows.tail(_VOTERS).select(END).to_series())[-_VOTERS:]


def time_by(ends: tuple[int, ...]) -> int:
    return median_low(ends) if ends else 0


def time_of(rows: pl.DataFrame) -> int:
    return time_by(latest_ends(rows))


def time_of_names(rows: pl.DataFrame) -> int:
    return time_by(tuple(rows["time"].tail(_VOTERS)))
