"""Flows in the order in which a sensor knows them: by their end."""

import polars as pl
import polars.selectors as cs

from flowtactic.errors import InputError
from flowtactic.progress import Progress
from flowtactic.readers.duplicates import drop_repeats
from flowtactic.readers.load import read_inputs
from flowtactic.readers.request import Request
from flowtactic.readers.sources import Inputs
from flowtactic.readers.stats import IngestStats
from flowtactic.schema import DAY, FLOW, LABELS, SECOND, TABLE_PREFIX

START = pl.col("ts").dt.epoch("us")
# A damaged duration must not overflow the clock.
_DURATION = (pl.col("duration").fill_nan(0).fill_null(0) * SECOND).clip(0, 366 * DAY)
_END = START + _DURATION.round().cast(pl.Int64)
_TABLE = cs.starts_with(TABLE_PREFIX)
_KEPT = cs.by_name(*FLOW, *LABELS, "still_open", require_all=False) | _TABLE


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


def read_timeline(
    inputs: Inputs, request: Request, progress: Progress
) -> tuple[pl.DataFrame, IngestStats]:
    """It keeps no more columns than a forecaster can use."""
    stats = IngestStats()
    batches = read_inputs(inputs, stats, request, progress)
    rows = pl.concat(
        (batch.select(_KEPT).cast({_TABLE & cs.float(): pl.Float32}) for _, batch in batches),
        how="diagonal_relaxed",
    )
    if request.labels and ("label" not in rows.columns or rows["label"].is_null().all()):
        raise InputError(
            "these flows have no labels, and a forecaster learns from labelled ones; "
            "`forecast train` takes a label column with --label, or a --label-file"
        )
    if has_coarse_clock(rows):
        rows = as_logged(rows)
    # Merging and sorting copy every column, so the table's many columns are gathered afterwards.
    flows = in_end_order(drop_repeats(rows.select(~_TABLE).with_row_index("row")))
    stats.duplicates = rows.height - flows.height
    rows = rows.select(_TABLE)
    return flows.drop("row").with_columns(each.gather(flows["row"]) for each in rows), stats


def overlay(labelled: pl.DataFrame, background: pl.DataFrame) -> pl.DataFrame:
    """Lay benign traffic over an attack log that has none.

    The background's days move onto the labelled days in turn, and keep the time of day.
    Its flows count as benign, less any that are labelled malicious.
    """
    if "label" in background.columns:
        background = background.filter(pl.col("label").ne_missing("malicious"))
    day = START // DAY
    days = labelled.select(day.unique().sort()).to_series()
    target = pl.lit(days).gather((day.rank("dense") - 1) % len(days))
    moved = background.select(*FLOW).with_columns(
        pl.col("ts") + pl.duration(days=target - day),
        label=pl.lit("benign"),
        label_tactic=pl.lit(None, pl.String),
    )
    moved = moved.filter(pl.col("ts").is_between(labelled["ts"].min(), labelled["ts"].max()))
    if moved.is_empty():
        raise InputError("no benign background flow falls in the labelled flows' hours of the day")
    return in_end_order(pl.concat([labelled.select(*FLOW, *LABELS), moved]))
