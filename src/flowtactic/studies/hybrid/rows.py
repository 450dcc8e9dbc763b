"""The study's rows, and the two ways of splitting them for training and testing."""

import numpy as np
import polars as pl

from flowtactic.models.arrays import Floats
from flowtactic.schema import DAY

FEATURES = ("duration", "orig_bytes", "resp_bytes", "orig_ip_bytes", "resp_ip_bytes")
SEED = 42
PARTITIONS = 5
PARTITION_ROWS = 100_000

BENIGN = pl.col("label") == "benign"
# The first 70% of the rows.
IN_TRAINING = pl.int_range(pl.len(), dtype=pl.Int64) < pl.len().cast(pl.Int64) * 7 // 10
# Numbers the stretches of time-ordered rows that lie more than a day apart.
RECORDING = (pl.col("ts").dt.epoch("us").diff() > DAY).fill_null(False).cum_sum()


def series_of(rows: pl.DataFrame) -> Floats:
    return rows["orig_bytes"].log1p().to_numpy(writable=True)


def prepare(flows: pl.DataFrame) -> pl.DataFrame:
    """The labelled flows, with 0 for a missing number, in an order that no file's order affects."""
    numbers = pl.col(FEATURES).cast(pl.Float64).fill_nan(None).fill_null(0)
    rows = flows.select("ts", numbers, "label", "label_tactic").drop_nulls("label")
    return rows.sort(rows.columns)


def shuffled_partitions(rows: pl.DataFrame, most_rows: int = PARTITION_ROWS) -> list[pl.DataFrame]:
    """As published: five equal partitions of the shuffled rows, each with a `train` column."""
    size = min(most_rows, rows.height // PARTITIONS)
    order = np.random.default_rng(SEED).permutation(rows.height)[: size * PARTITIONS]
    return [rows[part].with_columns(train=IN_TRAINING) for part in np.split(order, PARTITIONS)]


def split_by_time(rows: pl.DataFrame) -> pl.DataFrame:
    """Train on the start of each recording, and test on its end.

    UWF's benign and attack rows share no day, so one cut would leave a side with one class.
    """
    return rows.with_columns(recording=RECORDING).with_columns(train=IN_TRAINING.over("recording"))
