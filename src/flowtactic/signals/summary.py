"""The summary of one block of time. Merged summaries equal the summary of all the flows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from flowtactic.schema import MINUTE
from flowtactic.signals.flows import PORT, keys_on, measure
from flowtactic.signals.samples import SAMPLE

# From this many connections to one endpoint, a minute is a burst.
BURST = 1000

_COUNTS = ("opened", "answered", "refused", "empty", "two_way", "late_replies", "unrecognised")
_ENDS = ("orig_h", "resp_h", "port", "proto")
# Each of these gives the same answer over flows as over earlier answers.
_TOTALS = (
    pl.col("flows", "sent", "received", "duration", "packets", *_COUNTS).sum(),
    pl.col("first", "first_two_way").min(),
    pl.col("last", "end", "longest", "service").max(),
    pl.col("local").bitwise_or(),
)


@dataclass(frozen=True)
class Summary:
    # Minutes are counted from here, so that moving the clock moves no flow to another minute.
    origin: int
    # Totals for each channel.
    channels: pl.DataFrame
    # The time, sizes and duration of each flow.
    samples: pl.DataFrame
    # For each source and minute: connections, bytes sent and distinct targets (address and port).
    minutes: pl.DataFrame
    # For each endpoint, the minutes that were bursts.
    bursts: pl.DataFrame


def summarise(block: pl.DataFrame, origin: int) -> Summary:
    time = pl.col("time")
    flows = measure(block).with_columns(minute=(time - origin) // MINUTE).collect()
    amounts = flows.lazy().with_columns(
        flows=pl.lit(1, pl.UInt32),
        first=time,
        first_two_way=pl.when("two_way").then(time),
        last=time,
        end=time + pl.col("duration"),
        longest="duration",
    )
    channels = _by_channel(amounts, block.select("orig_h", "resp_h", PORT.alias("port"), "proto"))
    minutes = (
        flows.lazy()
        .group_by("source", "minute")
        .agg(flows=pl.len(), sent=pl.sum("sent"), targets=pl.n_unique("channel"))
        .collect()
    )
    # Nothing judges the rhythm of name lookups and the like, which are often half of a log.
    samples = flows.lazy().filter(~pl.col("infrastructure")).select(SAMPLE).collect()
    return Summary(origin, channels, samples, minutes, _bursts(flows.lazy()))


def _by_channel(amounts: pl.LazyFrame, ends: pl.DataFrame) -> pl.DataFrame:
    # Text is far cheaper to fetch afterwards than to carry through the grouping.
    totals = (
        amounts.with_row_index("row").group_by("channel").agg(*_TOTALS, pl.min("row")).collect()
    )
    keys = keys_on(pl.col("port"))
    # Filtering first leaves a small table to pick from at random.
    leads = np.zeros(ends.height, bool)
    leads[rows := totals["row"].to_numpy()] = True
    named = ends.filter(leads)[leads.cumsum(dtype=np.uint32)[rows] - 1].with_columns(
        **{key: keys[key] for key in ("source", "target", "endpoint")}
    )
    return totals.drop("row").hstack(named)


def _bursts(flows: pl.LazyFrame) -> pl.DataFrame:
    # A rough count, in which many pairs of endpoint and minute share a cell, rules out nearly all.
    pair = pl.col("endpoint") + pl.col("minute").cast(pl.UInt64, wrap_numerical=True)
    cell = pair.cast(pl.UInt16, wrap_numerical=True)
    counts = np.bincount(flows.select(cell).collect().to_series().to_numpy())
    return (
        flows.filter(cell.is_in(np.flatnonzero(counts >= BURST).tolist()))
        .group_by("endpoint", "minute")
        .agg(pl.len().alias("flows"), pl.col("answered", "two_way").sum())
        .filter(pl.col("flows") >= BURST)
        .collect()
    )


def merge_channels(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    if len(tables) == 1:
        return tables[0]
    rows = pl.concat(tables)
    return _by_channel(rows.lazy(), rows.select(_ENDS))


def merge_bursts(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(tables).group_by("endpoint", "minute").sum()


def merge(summaries: Sequence[Summary]) -> Summary:
    """Join the summaries of blocks that share an origin, in any order."""
    if len(summaries) == 1:
        return summaries[0]
    return Summary(
        summaries[0].origin,
        merge_channels([each.channels for each in summaries]),
        pl.concat(each.samples for each in summaries),
        pl.concat(each.minutes for each in summaries),
        merge_bursts([each.bursts for each in summaries]),
    )
