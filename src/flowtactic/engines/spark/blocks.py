"""Tables on Spark: a partition for each block."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from pyspark import RDD

from flowtactic.engines.blocks import FEED, Result, Table, stage_of
from flowtactic.engines.cuts import SECOND_OF
from flowtactic.engines.feeds import Numbering, as_batch
from flowtactic.engines.spark import jobs
from flowtactic.engines.spark.shares import Account, Batch, Place, with_columns_of
from flowtactic.progress import Progress
from flowtactic.readers.duplicates import without_repeats
from flowtactic.readers.stats import IngestStats
from flowtactic.schema import FLOW

# PySpark's shuffle holds up to a thousand items in memory, whatever their size.
_PIECE_ROWS = 16_384

# The number of its first row as read, which puts the pieces of a block in a set order.
Piece = tuple[int, bytes]


@dataclass(frozen=True)
class SparkTable(Table):
    log: str
    # Made anew from the shuffle's files in each pass.
    blocks: "RDD[pl.DataFrame]"
    progress: Progress

    def map(self, step: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        return jobs.results(self.blocks, partial(map, step), stage_of(self.log), self.progress)


@dataclass(frozen=True)
class _Cutter:
    # The first second of each block.
    starts: list[int]
    # How many rows precede each share.
    rows: dict[Place, int]
    # Rows without a time follow the others, in a block for each batch.
    timeless: dict[tuple[Place, int], int]
    numbering: Numbering

    def __call__(self, batch: Batch) -> Iterator[tuple[int, Piece]]:
        row = self.rows[batch.place] + batch.row
        flows = self.numbering(jobs.unpack(batch.data), row)
        if flows["ts"].has_nulls():
            untimed = jobs.pack(flows.filter(pl.col("ts").is_null()))
            yield self.timeless[batch.place, batch.row], (row, untimed)
            flows = flows.drop_nulls("ts")
        seconds = flows.select(SECOND_OF).to_series().to_numpy()
        blocks = pl.Series(np.searchsorted(self.starts, seconds, "right") - 1)
        yield from _pieces(flows, blocks, row)


def by_time(
    batches: "RDD[Batch]", accounts: list[Account], starts: list[int], numbering: Numbering
) -> "RDD[pl.DataFrame]":
    """Shuffle the flows into their blocks."""
    if not any(each.rows for each in accounts):
        return jobs.spread(batches.context, [as_batch(FLOW.to_frame())])
    before = np.cumsum([0, *(each.rows for each in accounts)]).tolist()
    untimed = [(each.place, row) for each in accounts for row in each.timeless]
    cutter = _Cutter(
        starts,
        {each.place: row for each, row in zip(accounts, before, strict=False)},
        {batch: block for block, batch in enumerate(untimed, len(starts))},
        numbering,
    )
    empties = (numbering(each.columns, 0) for each in accounts if each.rows)
    columns = with_columns_of(pl.DataFrame(), empties)
    pieces = batches.flatMap(cutter).partitionBy(len(starts) + len(untimed), int)
    return pieces.mapPartitions(partial(_joined, columns))


def by_hash(batches: "RDD[Batch]", blocks: int) -> "RDD[pl.DataFrame]":
    """Shuffle protocol rows into blocks of even size, in which equal rows meet."""

    def pieces(batch: Batch) -> Iterator[tuple[int, Piece]]:
        rows = jobs.unpack(batch.data)
        return _pieces(rows, rows.drop(FEED).hash_rows() % blocks, batch.row)

    shuffled = batches.flatMap(pieces).partitionBy(blocks, int)
    return shuffled.mapPartitions(partial(_joined, pl.DataFrame()))


def as_table(
    log: str, blocks: "RDD[pl.DataFrame]", stats: IngestStats, progress: Progress
) -> Table:
    """Counting the repeats runs the shuffle, after which the batches can be released."""
    repeats = jobs.results(blocks, partial(map, partial(_repeats, log)), "Sorting", progress)
    stats.count_repeats(log, sum(repeats))
    return SparkTable(log, blocks.map(partial(without_repeats, log)), progress)


def _pieces(rows: pl.DataFrame, blocks: pl.Series, row: int) -> Iterator[tuple[int, Piece]]:
    for (block,), own in rows.group_by(blocks):
        for start in range(0, own.height, _PIECE_ROWS):
            yield block, (row + start, jobs.pack(own.slice(start, _PIECE_ROWS)))


def _joined(columns: pl.DataFrame, pieces: Iterable[tuple[int, Piece]]) -> Iterator[pl.DataFrame]:
    if ordered := sorted(piece for _, piece in pieces):
        yield with_columns_of(columns, (jobs.unpack(data) for _, data in ordered)).rechunk()


def _repeats(log: str, rows: pl.DataFrame) -> int:
    return rows.height - without_repeats(log, rows).height
