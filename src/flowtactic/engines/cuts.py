"""Where to cut a log into blocks of time."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowtactic.schema import SECOND

# A minute with more flows than this is cut between seconds, whatever the size of the blocks, so
# that every engine cuts it alike. Its distinct targets are then counted in each part.
BUSY_MINUTE = 500_000

SECOND_OF = pl.col("ts").dt.epoch("us") // SECOND
NO_SECONDS = pl.DataFrame(schema={"second": pl.Int64, "flows": pl.Int64})


def count_seconds(flows: pl.DataFrame) -> pl.DataFrame:
    # Sorting is several times faster than grouping when few flows share a second.
    runs = flows.select(SECOND_OF.drop_nulls()).to_series().sort().rle().struct.unnest()
    return runs.select(second="value", flows=pl.col("len").cast(pl.Int64))


def merge_counts(counts: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(counts).group_by("second").sum().sort("second")


def block_starts(seconds: pl.DataFrame, rows: int) -> list[int]:
    """The first second of each block of about `rows` flows. The first of them is the origin."""
    second, flows = seconds["second"].to_numpy(), seconds["flows"].to_numpy()
    earlier = flows.cumsum() - flows
    opens_minute = _changes((second - second[:1]) // 60)
    before_minute = np.maximum.accumulate(earlier * opens_minute)
    slots = np.flatnonzero(opens_minute | _changes((earlier - before_minute) // BUSY_MINUTE))
    begins = _changes(earlier[slots] // rows) | ~opens_minute[slots]
    return list(second[slots[begins]].tolist())


def _changes(counts: NDArray[np.int64]) -> NDArray[np.bool]:
    return np.append(np.ones_like(counts[:1], bool), counts[1:] != counts[:-1])
