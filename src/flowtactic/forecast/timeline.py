"""Flows in the order in which a sensor knows them: by their end."""

import polars as pl

from flowtactic.schema import DAY, FLOW, SECOND

START = pl.col("ts").dt.epoch("us")
# A damaged duration must not overflow the clock.
_DURATION = (pl.col("duration").fill_nan(0).fill_null(0) * SECOND).clip(0, 366 * DAY)
_END = START + _DURATION.round().cast(pl.Int64)


def has_coarse_clock(flows: pl.DataFrame) -> bool:
    """Whether this is a table, like UNSW-NB15, that gives start times in whole seconds."""
    return bool(flows.select((pl.col("uid").is_null() & (START % SECOND == 0)).all()).item())


def as_logged(rows: pl.DataFrame) -> pl.DataFrame:
    """For a coarse clock, let the order of the rows settle the order within a second.

    Sorting by start plus duration would line each second's flows up from shortest to longest.
    """
    places = rows.select(second=_END // SECOND, logged=pl.int_range(pl.len()))
    following = places.group_by(pl.col("second") - 1).agg(next_began=pl.min("logged"))
    places = places.join(following, on="second", how="left", maintain_order="left")
    # The start was rounded down, so a flow that is logged among the next second's ended there.
    late = (pl.col("next_began") < pl.col("logged")).fill_null(False)
    return rows.with_columns(places.select("logged", logged_end=(pl.col("second") + late) * SECOND))


def in_end_order(flows: pl.DataFrame) -> pl.DataFrame:
    """Add `end`, in microseconds, and sort by it. Only `as_logged` lets the input's order count."""
    if "logged" in flows.columns:
        timed, ties = flows.with_columns(end="logged_end"), ["logged"]
    else:
        timed, ties = flows.with_columns(end=_END), list(FLOW)
    order = timed.select(pl.arg_sort_by("end", *ties)).to_series()
    return timed if order.is_sorted() else timed[order]


def is_attack(flows: pl.DataFrame, tactic: str | None) -> pl.Series:
    """Whether each flow is what is being forecast. Null where its label does not say."""
    attack = flows["label"] == "malicious"
    return attack & flows["label_tactic"].str.contains(tactic, literal=True) if tactic else attack
