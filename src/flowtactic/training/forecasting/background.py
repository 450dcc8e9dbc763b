"""Laying benign traffic over an attack log that has none."""

import polars as pl

from flowtactic.errors import InputError
from flowtactic.forecast.timeline import START, in_end_order
from flowtactic.schema import DAY, FLOW, LABELS


def overlay(labelled: pl.DataFrame, background: pl.DataFrame) -> pl.DataFrame:
    """Move the background's days onto the labelled days in turn, keeping the time of day.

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
