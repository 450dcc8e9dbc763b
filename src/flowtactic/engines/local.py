"""The local engine. A table is in memory while it fits, and on disk past that."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, cast

import polars as pl

from flowtactic.engines import blocks, cuts
from flowtactic.engines.blocks import FEED, Blocks, Feed, Numbering, ProtocolTable, Result, Table
from flowtactic.logs import CONN
from flowtactic.progress import Progress, no_progress
from flowtactic.readers.columns import as_conn
from flowtactic.readers.duplicates import without_repeats
from flowtactic.readers.load import read_inputs
from flowtactic.readers.request import Request
from flowtactic.readers.sources import Inputs
from flowtactic.readers.stats import IngestStats
from flowtactic.schema import FLOW, SECOND
from flowtactic.signals.flows import TIME
from flowtactic.spill import Spill, Stored
from flowtactic.threads import prefetch, submit

# Both shrink for tables that are wider than this, such as a capture's with its packet features.
_USUAL_WIDTH = 24
MEMORY_ROWS = 2_200_000
BLOCK_ROWS = 450_000
# A protocol log gets this share of a block, in memory and on disk alike: there may be many.
_PROTOCOL_SHARE = 1 / 3
# A block reads only the pieces that overlap it, so small ones waste little on unsorted input.
_PIECE_ROWS = 32_768
_NEVER = 1 << 62


class Local:
    def gather(
        self,
        feeds: Sequence[Feed],
        request: Request,
        progress: Progress = no_progress,
        numbering: Numbering = blocks.unnumbered,
    ) -> Blocks:
        stats, row = IngestStats(), 0
        flows, logs = _Table(CONN, stats, progress), dict[str, _Table]()
        for number, feed in enumerate(feeds):
            own, counts = IngestStats(), Counter[str]()
            if isinstance(feed.source, Blocks):
                batches = as_conn(feed.source.map(blocks.as_batch))
            else:
                batches = read_inputs(cast(Inputs, feed.source), own, request, progress)
            for log, rows in batches:
                if log == CONN:
                    batch = feed.change(rows)
                    counts.update(feed.count(batch))
                    flows.add(numbering(batch, row))
                    row += batch.height
                else:
                    table = logs.setdefault(log, _Table(log, stats, progress))
                    table.add(rows.with_columns(pl.lit(number, pl.UInt32).alias(FEED)))
            feed.finish(counts)
            stats.add(own)
        if not row:
            flows.add(blocks.as_batch(FLOW.to_frame()))
        for table in flows, *logs.values():
            table.finish()
        tables = {name: ProtocolTable(logs[name]) for name in sorted(logs)}
        return Blocks(flows, tables, stats, flows.spans[0][0] if flows.spans else 0)


def _fitting(rows: int, table: pl.DataFrame) -> int:
    width = sum(kind != pl.Boolean for kind in table.dtypes)
    return int(rows * _USUAL_WIDTH / max(width, _USUAL_WIDTH))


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
class _Table(Table):
    """Takes in one log's batches in any order, and gives blocks of time without repeats."""

    log: str
    stats: IngestStats
    progress: Progress
    # The batches so far, or once finished, the whole table. Empty if it is on disk.
    in_memory: list[pl.DataFrame] = field(default_factory=list)
    spill: Spill | None = None
    # An empty table with every column that any batch had.
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    pieces: list[_Piece] = field(default_factory=list)
    # Rows without a time follow the others, in the order read.
    timeless: list[Stored] = field(default_factory=list)
    seconds: list[pl.DataFrame] = field(default_factory=list)
    # Of each block, in microseconds.
    spans: list[tuple[int, int]] = field(default_factory=list)
    # By the start of each block that has been read: how many of its rows are repeats.
    repeats: dict[int, int] = field(default_factory=dict)

    def add(self, batch: pl.DataFrame) -> None:
        self.in_memory.append(batch)
        if not self.spill and sum(map(len, self.in_memory)) > self._most(MEMORY_ROWS, batch):
            self.spill = Spill()
        while self.spill and self.in_memory:
            self._write(self.in_memory.pop(0), self.spill)

    def _most(self, flows: int, table: pl.DataFrame) -> int:
        return _fitting(flows if self.log == CONN else int(BLOCK_ROWS * _PROTOCOL_SHARE), table)

    def _write(self, batch: pl.DataFrame, spill: Spill) -> None:
        self.columns = blocks.with_columns_of(self.columns, [batch.clear()])
        if batch["ts"].has_nulls():
            self.timeless.append(spill.put(batch.filter(pl.col("ts").is_null())))
            batch = batch.drop_nulls("ts")
        # Picking rows is five times faster from one piece of memory.
        batch = batch.rechunk()
        times = batch.select(TIME).to_series()
        order = times.arg_sort()
        for start in range(0, len(order), _PIECE_ROWS):
            rows = order[start : start + _PIECE_ROWS]
            self.pieces.append(_Piece(times[rows[0]], times[rows[-1]], spill.put(batch[rows])))
        self.seconds.append(cuts.count_seconds(batch))
        if sum(map(len, self.seconds[1:])) > max(len(self.seconds[0]), BLOCK_ROWS):
            self.seconds = [cuts.merge_counts(self.seconds)]

    def finish(self) -> None:
        if self.spill:
            seconds, self.seconds = cuts.merge_counts(self.seconds), []
            self.spans = list(_spans(seconds, self._most(BLOCK_ROWS, self.columns)))
            return
        rows = pl.concat(self.in_memory, how="diagonal_relaxed")
        counting = submit(lambda: cuts.count_seconds(rows))
        self.in_memory = [self._distinct(rows, 0)]
        starts = cuts.block_starts(counting.result(), MEMORY_ROWS)
        self.spans = list(pairwise([*(start * SECOND for start in starts or [0]), _NEVER]))

    def map(self, step: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        if self.in_memory:
            (rows,), time = self.in_memory, TIME.fill_null(_NEVER - 1)
            for span in self.spans:
                whole = len(self.spans) == 1
                yield step(rows if whole else rows.filter(time.is_between(*span, "left")))
            return
        for number, block in enumerate(prefetch(self._block(*span) for span in self.spans)):
            self.progress("Going through the logs", number / len(self.spans))
            if block.height:
                yield step(block)
        for stored in self.timeless:
            yield step(blocks.with_columns_of(self.columns, [stored()]).drop("still_open"))

    def _block(self, start: int, stop: int) -> pl.DataFrame:
        within = TIME.is_between(start, stop, "left")
        pieces = (each for each in self.pieces if each.first < stop and each.last >= start)
        parts = (
            each.rows() if start <= each.first and each.last < stop else each.rows().filter(within)
            for each in pieces
        )
        return self._distinct(blocks.with_columns_of(self.columns, parts), start)

    def _distinct(self, rows: pl.DataFrame, start: int) -> pl.DataFrame:
        if self.repeats.get(start) == 0:
            return rows.drop("still_open", strict=False)
        kept = without_repeats(self.log, rows)
        if start not in self.repeats:
            self.repeats[start] = rows.height - kept.height
            self.stats.count_repeats(self.log, self.repeats[start])
        return kept
