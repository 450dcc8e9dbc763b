"""Samples: the time, sizes and duration of each flow of a channel."""

import numpy as np
import polars as pl

SAMPLE = ("channel", "time", "sent", "received", "duration")
_ENDS = 256

BYTES = pl.col("sent") + pl.col("received")
TWO_WAY = (pl.col("sent") > 0) & (pl.col("received") > 0)


def in_order(samples: pl.DataFrame) -> pl.DataFrame:
    """Sorted samples: each channel's together, earliest first. This beats one sort by all keys."""
    by_channel = samples.sort(SAMPLE[1:]).group_by("channel").agg(pl.all())
    return by_channel.explode(SAMPLE[1:])


def follows(lag: int) -> pl.Expr:
    """In sorted samples: whether the row that many places back is of the same channel."""
    return (pl.col("channel") == pl.col("channel").shift(lag)).fill_null(False)


def _near(size: pl.Expr, lag: int) -> pl.Expr:
    # Within 3%, or within the padding of a couple of cipher blocks.
    apart = (size - size.shift(lag)).abs()
    return (apart <= 32) | (33 * apart <= size)


def same_size(*lags: int) -> pl.Expr:
    """Whether a flow is the size of one that many places back in its channel."""
    sent, received = pl.col("sent"), pl.col("received")
    return pl.any_horizontal(follows(n) & _near(sent, n) & _near(received, n) for n in lags)


def like_sized(samples: pl.DataFrame) -> pl.DataFrame:
    """The flows that have the size of one nearby."""
    return samples.filter(same_size(-3, -2, -1, 1, 2, 3))


def untangled(samples: pl.DataFrame) -> pl.DataFrame:
    """Of those, each size as a channel, and every second flow as a channel that `takes_turns`."""
    flows = like_sized(samples).lazy()
    other_size = ~(follows(1) & _near(BYTES, 1))
    sizes = flows.sort("channel", BYTES).with_columns(channel=other_size.cum_sum().cast(pl.UInt64))
    turns = flows.filter(pl.int_range(pl.len()).over("channel") % 2 == 0)
    both = sizes.sort("channel", "place"), turns
    return pl.concat(e.with_columns(takes_turns=e is turns) for e in both).collect()


def ends_of(samples: pl.DataFrame) -> pl.DataFrame:
    """Of sorted samples, each channel's first and last 256, with its largest and its longest."""
    sizes = samples["channel"].rle().struct["len"].to_numpy().astype(np.int64)
    if not (sizes > 2 * _ENDS).any():
        return samples
    starts = sizes.cumsum() - sizes
    place = np.arange(samples.height) - np.repeat(starts, sizes)
    kept = (place < _ENDS) | (place >= np.repeat(sizes, sizes) - _ENDS)
    for amount in samples.select(BYTES, "duration").to_numpy().T:
        peaks = np.flatnonzero(amount == np.repeat(np.maximum.reduceat(amount, starts), sizes))
        kept[peaks[np.searchsorted(peaks, starts)]] = True
    return samples.filter(kept)
