"""Blocks of flows on this machine: in memory while they fit, and on disk past that."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import NamedTuple

import polars as pl

from flowtactic.engines import cuts
from flowtactic.engines.blocks import Blocks, Result
from flowtactic.engines.cuts import SECOND_OF
from flowtactic.progress import Progress, no_progress
from flowtactic.readers.duplicates import drop_repeats
from flowtactic.readers.stats import IngestStats
from flowtactic.schema import SECOND
from flowtactic.signals.flows import TIME
from flowtactic.spill import Spill, Stored
from flowtactic.threads import prefetch

# Both shrink for tables that are wider than this, such as a capture's with its packet features.
_USUAL_WIDTH = 24
MEMORY_ROWS = 2_200_000
BLOCK_ROWS = 450_000
# A block reads only the pieces that overlap it, so small ones waste little on unsorted input.
_PIECE_ROWS = 32_768
_NEVER = 1 << 62


def gather(
    batches: Iterable[pl.DataFrame], stats: IngestStats, progress: Progress = no_progress
) -> Blocks:
    """Take in what the readers stream, in any order."""
    held: list[pl.DataFrame] = []
    batches = iter(batches)
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) > _fitting(MEMORY_ROWS, batch):
            del batch
            earlier = (held.pop(0) for _ in range(len(held)))
            return _OnDisk.fill(chain(earlier, batches), stats, progress)
    rows = pl.concat(held, how="diagonal_relaxed")
    flows = drop_repeats(rows)
    stats.duplicates += rows.height - flows.height
    seconds = cuts.count_seconds(rows.select("ts").drop_nulls())
    return _InMemory(flows, stats, cuts.block_starts(seconds, MEMORY_ROWS) or [0])


def _fitting(rows: int, table: pl.DataFrame) -> int:
    width = sum(kind != pl.Boolean for kind in table.dtypes)
    return int(rows * _USUAL_WIDTH / max(width, _USUAL_WIDTH))


@dataclass(frozen=True)
class _InMemory:
    flows: pl.DataFrame
    stats: IngestStats
    starts: list[int]

    @property
    def origin(self) -> int:
        return self.starts[0] * SECOND

    def map(self, step: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        if len(self.starts) == 1:
            yield step(self.flows)
            return
        second = SECOND_OF.fill_null(_NEVER - 1)
        for start, stop in pairwise([*self.starts, _NEVER]):
            yield step(self.flows.filter(second.is_between(start, stop, "left")))


def _spans(seconds: pl.DataFrame, rows: int) -> Iterator[tuple[int, int]]:
    """The blocks that `cuts` gives, sliced further where one would not fit in memory."""
    starts = cuts.block_starts(seconds, rows)
    block = pl.lit(pl.Series(starts, dtype=pl.Int64)).search_sorted(pl.col("second"), "right")
    sizes = (
        seconds.group_by(block.alias("block")).agg(pl.max("second"), pl.sum("flows")).sort("block")
    )
    for start, (_, last, flows) in zip(starts, sizes.rows(), strict=True):
        oversized = flows > rows and (last == start or (rows < BLOCK_ROWS and last < start + 120))
        slices = 2 * flows // rows if oversized else 1
        length = (last + 1 - start) * SECOND
        yield from pairwise(start * SECOND + length * cut // slices for cut in range(slices + 1))


class _Piece(NamedTuple):
    first: int
    last: int
    rows: Stored


@dataclass
class _OnDisk:
    stats: IngestStats
    progress: Progress
    # An empty table with every column that any batch had.
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    pieces: list[_Piece] = field(default_factory=list)
    # Rows without a time follow the others, in the order read.
    timeless: list[Stored] = field(default_factory=list)
    # Of each block, in microseconds.
    spans: list[tuple[int, int]] = field(default_factory=list)
    # By the start of each block that has been read: how many of its rows are repeats.
    repeats: dict[int, int] = field(default_factory=dict)

    @classmethod
    def fill(
        cls, batches: Iterable[pl.DataFrame], stats: IngestStats, progress: Progress
    ) -> "_OnDisk":
        blocks, spill = cls(stats, progress), Spill()
        counts: list[pl.DataFrame] = []
        for batch in batches:
            blocks.columns = blocks._joined([batch.clear()])
            if batch["ts"].has_nulls():
                blocks.timeless.append(spill.put(batch.filter(pl.col("ts").is_null())))
                batch = batch.drop_nulls("ts")
            # Picking rows is five times faster from one piece of memory.
            batch = batch.rechunk()
            times = batch.select(TIME).to_series()
            order = times.arg_sort()
            for start in range(0, len(order), _PIECE_ROWS):
                rows = order[start : start + _PIECE_ROWS]
                first, last = times[rows[0]], times[rows[-1]]
                blocks.pieces.append(_Piece(first, last, spill.put(batch[rows])))
            counts.append(cuts.count_seconds(batch))
            if sum(map(len, counts[1:])) > max(len(counts[0]), BLOCK_ROWS):
                counts = [cuts.merge_counts(counts)]
        blocks.spans = list(_spans(cuts.merge_counts(counts), _fitting(BLOCK_ROWS, blocks.columns)))
        return blocks

    @property
    def origin(self) -> int:
        return self.spans[0][0] if self.spans else 0

    def map(self, step: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        for number, block in enumerate(prefetch(self._block(*span) for span in self.spans)):
            self.progress("Going through the flows", number / len(self.spans))
            if block.height:
                yield step(block)
        for rows in self.timeless:
            yield step(self._joined([rows()]).drop("still_open"))

    def _block(self, start: int, stop: int) -> pl.DataFrame:
        within = TIME.is_between(start, stop, "left")
        rows = self._joined(
            piece.rows()
            if start <= piece.first and piece.last < stop
            else piece.rows().filter(within)
            for piece in self.pieces
            if piece.first < stop and piece.last >= start
        )
        flows = rows.drop("still_open") if self.repeats.get(start) == 0 else drop_repeats(rows)
        if start not in self.repeats:
            self.repeats[start] = rows.height - flows.height
            self.stats.duplicates += self.repeats[start]
        return flows

    def _joined(self, tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat([self.columns, *tables], how="diagonal_relaxed")
