"""Heavy hitters: hosts with very many one-way channels, from a vast scan or a spoofed flood.

A sample of their channels is kept, and each counts for several. The sample is chosen by hash,
so it depends on neither the order of the flows nor how they were cut into blocks.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from flowtactic.signals.rhythm import LEAST_FLOWS

HEAVY = 100_000
_SAMPLED_HOSTS = 20_000
# A source with this many silent channels may be a scan of its own amid a flood, and is kept.
_OWN_SCAN = 10

_LIGHT = (pl.col("two_way") == 0) & (pl.col("flows") < LEAST_FLOWS) & (pl.col("packets") < 100)
_WEIGHTS = ("sources_each", "targets_each", "ports_each")
_SAMPLE = pl.Schema(
    {"channel": pl.UInt64, "hitter": pl.UInt64} | dict.fromkeys(_WEIGHTS, pl.Float64)
)
SAMPLE_WEIGHT = pl.col("sources_each") * pl.col("targets_each") * pl.col("ports_each")
SAMPLED = SAMPLE_WEIGHT.max() > 1


def weighted_sum(*names: str) -> pl.Expr:
    """A sum over channels, with those that they stand for."""
    return (pl.col(names) * SAMPLE_WEIGHT).sum().round().cast(pl.Int64)


def weighted_count(key: pl.Expr, weight: str) -> pl.Expr:
    """The same for a count of distinct sources, targets or ports."""
    heaviest = pl.col(weight).sort(descending=True)
    first = key.sort_by(weight, descending=True).is_first_distinct()
    return heaviest.filter(first).sum().round().cast(pl.Int64)


@dataclass(frozen=True)
class HeavyHitters:
    sources: pl.Series
    targets: pl.Series
    # In order of heavy hitter and channel.
    sample: pl.DataFrame
    # Their channels that are too busy to be left to the sample.
    spared: pl.Series

    def _hitter(self) -> pl.Expr:
        """A source's key, or a target's with its bits flipped. Null for other channels."""
        source, target = pl.col("source"), pl.col("target")
        return (
            pl.when(source.is_in(self.sources.implode()))
            .then(source)
            .when(target.is_in(self.targets.implode()))
            .then(~target)
        )

    def _dropped(self) -> pl.Expr:
        kept = pl.concat([self.sample["channel"], self.spared]).implode()
        return self._hitter().is_not_null() & ~pl.col("channel").is_in(kept)

    def thin(self, channels: pl.DataFrame) -> pl.DataFrame:
        if self.sample.is_empty():
            return channels.with_columns(**dict.fromkeys(_WEIGHTS, 1.0))
        kept = channels.filter(~self._dropped()).join(
            self.sample.drop("hitter"), "channel", how="left"
        )
        return kept.with_columns(pl.col(_WEIGHTS).fill_null(1))

    def stand_in(self, flows: pl.LazyFrame) -> pl.LazyFrame:
        """Give each flow of a channel that was not kept the key of one that stands for it."""
        if self.sample.is_empty():
            return flows
        spans = (
            self.sample.with_row_index()
            .group_by("hitter")
            .agg(start=pl.min("index"), size=pl.len())
        )
        start, size = (
            self._hitter().replace_strict(spans["hitter"], spans[name], default=default)
            for name, default in (("start", 0), ("size", 1))
        )
        other = pl.lit(self.sample["channel"]).gather(start + pl.col("channel").hash(6) % size)
        return flows.with_columns(channel=pl.when(self._dropped()).then(other).otherwise("channel"))


def _frequent(keys: pl.Series, least: int) -> pl.Series:
    ordered = keys.sort().to_numpy()
    shifted = ordered[least - 1 :]
    return pl.Series(shifted[shifted == ordered[: len(shifted)]]).unique()


def find_heavy_hitters(shards: Iterable[pl.DataFrame]) -> HeavyHitters:
    """`shards` gives the channels. With none, nothing is thinned."""
    keys = ("channel", "source", "target")
    light, others = [], []
    for channels in shards:
        light.append(channels.lazy().filter(_LIGHT).select(*keys, "endpoint").collect())
        others.append(channels.lazy().filter(~_LIGHT).select(keys).collect())
    none = pl.Series(dtype=pl.UInt64)
    if sum(map(len, light)) < HEAVY:
        return HeavyHitters(none, none, _SAMPLE.to_frame(), none)
    silent = pl.concat(light)
    sources = _frequent(silent["source"], HEAVY)
    scanning = silent["source"].is_in(_frequent(silent["source"], _OWN_SCAN).implode())
    targets = _frequent(silent["target"].filter(~scanning), HEAVY)
    samples = [
        _SAMPLE.to_frame(),
        *(_sample(silent.filter(source=host), "source", "target") for host in sources),
        *(_sample(silent.filter(~scanning, target=host), "target", "source") for host in targets),
    ]
    from_hitter, to_hitter = (
        pl.col("source").is_in(sources.implode()),
        pl.col("target").is_in(targets.implode()),
    )
    spared = [
        *(table.filter(from_hitter | to_hitter)["channel"] for table in others),
        silent.filter(scanning, ~from_hitter, to_hitter)["channel"],
    ]
    return HeavyHitters(
        sources, targets, pl.concat(samples).sort("hitter", "channel"), pl.concat(spared)
    )


def _sample(channels: pl.DataFrame, end: str, other: str) -> pl.DataFrame:
    """Keep some of the hosts at the other end and then, if that leaves too many, some ports."""
    channels, hosts_each = _thinned(channels, channels[other], _SAMPLED_HOSTS)
    services = channels["endpoint"] ^ channels["target"]
    wanted = services.n_unique() * HEAVY // channels.height
    channels, ports_each = _thinned(channels, services, max(wanted, 10 * _OWN_SCAN))
    weights = dict.fromkeys(_WEIGHTS, 1.0) | {
        f"{other}s_each": hosts_each,
        "ports_each": ports_each,
    }
    hitter = pl.col(end) if end == "source" else ~pl.col(end)
    return channels.select("channel", hitter=hitter).with_columns(**weights)


def _thinned(channels: pl.DataFrame, keys: pl.Series, most: int) -> tuple[pl.DataFrame, float]:
    ordered = keys.sort().to_numpy()
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    kept = distinct[:most]
    return channels.filter(keys.to_numpy() <= kept[-1]), len(distinct) / len(kept)
