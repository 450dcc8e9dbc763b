"""How flows repeat themselves: over a whole channel, and in each of its episodes."""

import math
from collections.abc import Callable

import polars as pl

from flowtactic.schema import SECOND
from flowtactic.signals import columns
from flowtactic.signals.samples import follows, same_size

# Fewer flows than this show no rhythm.
LEAST_FLOWS = 8
# In seconds. Connections closer together than this are one call.
_INSTANT = 0.5
# A pause lasts a minute, and this many times the longest of the gaps on one side of it.
_PAUSE_SECONDS, _PAUSE_FACTOR = 60, 4
# With 50% jitter, a gap is at most three times the last. Random gaps seldom stay so for 20 flows.
_STEP_FACTOR, _LEAST_IN_STEP = 3, 20
# Up to this share of a channel's flows may lie outside what is still its one episode.
_STRAYS = 0.15

Pick = Callable[[pl.DataFrame], pl.DataFrame]

_GAP = pl.col("gap")
_WITH_GAP = pl.when(follows(1)).then(pl.col("time").diff() / SECOND).alias("gap")


def rhythms(samples: pl.DataFrame, *more: pl.Expr) -> pl.DataFrame:
    """A row for each channel of sorted samples. `columns.RHYTHM` describes it."""
    # Looking three flows back lets an exchange of two or three steps count as alike too.
    alike = pl.when(follows(1)).then(same_size(1, 2, 3))
    flows = samples.lazy().with_columns(_WITH_GAP, alike=alike).collect()
    shape = flows.group_by("channel").agg(
        pl.mean("alike"),
        *more,
        pace=_GAP.median(),
        median_sent=pl.median("sent"),
        median_received=pl.median("received"),
        median_duration=pl.median("duration") / SECOND,
    )
    period = pl.col("period")
    off = (_GAP - period).abs()
    periods = (
        flows.select("channel", "gap")
        .filter(_GAP >= _INSTANT)
        # One call may be several connections, seconds apart.
        .filter(_GAP.quantile(0.75).over("channel") / 10 <= _GAP)
        .with_columns(period=_GAP.median().over("channel"))
        .with_columns(regular=off <= period / 2, steady=off <= (period / 50).clip(_INSTANT))
        .group_by("channel")
        .agg(period.first(), pl.col("regular", "steady").mean(), gaps=pl.len())
    )
    return shape.join(periods, on="channel", how="left")


def episodes(
    samples: pl.DataFrame, *more: pl.Expr, pick: Pick = lambda flows: flows, steps: bool = True
) -> pl.DataFrame:
    """The rhythm of each whole channel, each run between pauses, and each stretch in `steps`.

    These overlap, so that an episode is judged as it would be in a log of its own. `pick` chooses
    the flows that count, and may split a channel. `columns.EPISODE` describes a row.
    """
    flows = pick(samples.with_row_index("place").with_columns(own="channel"))
    gaps = flows.select("channel", _WITH_GAP.fill_null(math.inf)).lazy()
    near = LEAST_FLOWS - 1
    longest = _GAP.rolling_max(near)
    one_side = pl.min_horizontal(longest.shift(1), longest.shift(-near))
    paused = (_GAP >= _PAUSE_SECONDS) & (_PAUSE_FACTOR * one_side < _GAP)
    in_step = (_GAP / _GAP.shift()).is_between(1 / _STEP_FACTOR, _STEP_FACTOR)
    begins = _GAP.is_infinite()
    start, stop = pl.col("start"), pl.col("stop")
    whole, unbroken, stretches = (
        gaps.with_row_index("start")
        .filter(begins | cut.fill_null(False))
        .with_columns(stop=start.shift(-1, fill_value=flows.height))
        .with_columns(size=stop - start)
        .filter(pl.col("size") >= least)
        for cut, least in (
            (begins, LEAST_FLOWS),
            (paused, LEAST_FLOWS),
            (~in_step & ~begins.shift(), _LEAST_IN_STEP),
        )
    )
    largest = unbroken.group_by("channel").agg(largest=pl.max("size"))
    strays = pl.col("size") - pl.col("largest").fill_null(0)
    whole = whole.join(largest, "channel", "left").filter(strays > _STRAYS * pl.col("size"))
    runs = pl.concat([whole.drop("largest"), unbroken, *[stretches] * steps]).unique()
    ranges = runs.select(row=pl.int_ranges(start, stop)).with_row_index("episode")
    rows = ranges.explode("row").drop_nulls().collect()
    series = flows[rows["row"]].with_columns(channel=rows["episode"])
    measured = rhythms(
        series,
        *more,
        pl.first("own"),
        pl.len().alias("count"),
        pl.first("time").alias("start"),
        pl.last("time").alias("stop"),
        (pl.last("place") - pl.first("place") + 1).alias("among"),
    )
    return measured.drop("channel").rename({"own": "channel"})


def with_channels(found: pl.DataFrame, channels: pl.DataFrame) -> pl.DataFrame:
    """Episodes with the columns of their channels."""
    return found.join(channels.drop(columns.RHYTHM, strict=False), "channel")
