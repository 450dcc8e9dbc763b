"""The summaries of a whole log, added up. Past a size, channels go to disk in shards."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import polars as pl

from flowtactic.signals.flows import BUCKETS
from flowtactic.signals.summary import Summary, merge, merge_bursts, merge_channels
from flowtactic.spill import Spill, Stored, in_memory

# Of channels and samples together, counting four samples as one channel.
SHARD_ROWS = 600_000


class Shard(NamedTuple):
    """Every channel of some pairs of hosts, and their samples."""

    channels: Stored
    samples: Stored


@dataclass(frozen=True)
class Totals:
    origin: int
    shards: list[Shard]
    minutes: pl.DataFrame
    bursts: pl.DataFrame
    # Where to keep a table that is as large as a shard.
    store: Callable[[pl.DataFrame], Stored] = in_memory


def _size(channels: pl.DataFrame, samples: pl.DataFrame) -> int:
    return channels.height + samples.height // 4


def add_up(summaries: Iterable[Summary]) -> Totals:
    held: list[Summary] = []
    size, summaries = 0, iter(summaries)
    for summary in summaries:
        held.append(summary)
        size += _size(summary.channels, summary.samples)
        if size > SHARD_ROWS and len(held) > 1:
            del summary
            return _on_disk(chain((held.pop() for _ in range(len(held))), summaries))
    whole = merge(held)
    shard = Shard(in_memory(whole.channels), in_memory(whole.samples))
    return Totals(whole.origin, [shard], whole.minutes, whole.bursts)


def _on_disk(summaries: Iterable[Summary]) -> Totals:
    spill, minutes, bursts = Spill(), [], []
    buckets: list[list[Shard]] = [[] for _ in range(BUCKETS)]
    sizes = [0] * BUCKETS
    for summary in summaries:
        origin = summary.origin
        minutes.append(summary.minutes)
        bursts.append(summary.bursts)
        samples = _by_bucket(summary.samples)
        for bucket, channels in _by_bucket(summary.channels).items():
            own = samples.get(bucket, summary.samples.clear())
            buckets[bucket].append(Shard(spill.put(channels), spill.put(own)))
            sizes[bucket] += _size(channels, own)
    shards: list[Shard] = []
    pieces: list[Shard] = []
    size = 0
    for bucket in range(BUCKETS):
        pieces, size = [*pieces, *buckets[bucket]], size + sizes[bucket]
        if pieces and (bucket + 1 == BUCKETS or size + sizes[bucket + 1] > SHARD_ROWS):
            merged = spill.put(merge_channels([piece.channels() for piece in pieces]))
            shards.append(Shard(merged, partial(_samples, pieces)))
            pieces, size = [], 0
    return Totals(origin, shards, pl.concat(minutes), merge_bursts(bursts), spill.put)


def _by_bucket(table: pl.DataFrame) -> dict[int, pl.DataFrame]:
    return {bucket: part for (bucket,), part in table.group_by(bucket=pl.col("channel") % BUCKETS)}


def _samples(pieces: list[Shard]) -> pl.DataFrame:
    return pl.concat(piece.samples() for piece in pieces)
