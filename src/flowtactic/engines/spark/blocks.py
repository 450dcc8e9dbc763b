"""Blocks of flows on Spark: a partition for each."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from pyspark import RDD

from flowtactic.engines.blocks import Result
from flowtactic.engines.cuts import SECOND_OF
from flowtactic.engines.engine import Numbering
from flowtactic.engines.spark import jobs
from flowtactic.engines.spark.shares import Account, Batch, Place, with_columns_of
from flowtactic.progress import Progress
from flowtactic.readers.duplicates import drop_repeats
from flowtactic.readers.stats import IngestStats
from flowtactic.schema import SECOND

# PySpark's shuffle holds up to a thousand items in memory, whatever their size.
_PIECE_ROWS = 16_384

# The number of its first row as read, which puts the pieces of a block in a set order.
Piece = tuple[int, bytes]


@dataclass(frozen=True)
class SparkBlocks:
    # Made anew from the shuffle's files in each pass.
    tables: "RDD[pl.DataFrame]"
    stats: IngestStats
    origin: int
    progress: Progress

    def map(self, step: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        stage = "Going through the flows"
        return jobs.results(self.tables, partial(map, step), stage, self.progress)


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
        for (block,), own in flows.group_by(blocks):
            for start in range(0, own.height, _PIECE_ROWS):
                yield block, (row + start, jobs.pack(own.slice(start, _PIECE_ROWS)))


def cut(
    batches: "RDD[Batch]",
    accounts: list[Account],
    starts: list[int],
    numbering: Numbering,
    stats: IngestStats,
    progress: Progress,
) -> SparkBlocks:
    """Shuffle the flows into their blocks, and count the repeats."""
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
    rows = pieces.mapPartitions(partial(_joined, columns))
    stats.duplicates = sum(jobs.results(rows, partial(map, _repeats), "Sorting", progress))
    origin = starts[0] * SECOND if starts else 0
    return SparkBlocks(rows.map(drop_repeats), stats, origin, progress)


def _joined(columns: pl.DataFrame, pieces: Iterable[tuple[int, Piece]]) -> Iterator[pl.DataFrame]:
    if ordered := sorted(piece for _, piece in pieces):
        yield with_columns_of(columns, (jobs.unpack(data) for _, data in ordered)).rechunk()


def _repeats(rows: pl.DataFrame) -> int:
    return rows.height - drop_repeats(rows).height
