"""Tables on Spark: a partition for each block."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np
import polars as pl
from pyspark import RDD

from flowtactic.engines.blocks import FEED, Numbering, Result, Table, as_batch, with_columns_of
from flowtactic.engines.cuts import SECOND_OF
from flowtactic.engines.spark import jobs
from flowtactic.engines.spark.splits import Batch, SplitStats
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
    # Made anew from the shuffle's files in each pass.
    blocks: "RDD[pl.DataFrame]"
    progress: Progress

    def map(self, step: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        return jobs.results(
            self.blocks, partial(map, step), "Going through the logs", self.progress
        )


def by_time(
    batches: "RDD[Batch]", results: list[SplitStats], starts: list[int], numbering: Numbering
) -> "RDD[pl.DataFrame]":
    """Shuffle the flows into blocks, given the first second of each."""
    if not any(each.rows for each in results):
        return jobs.spread(batches.context, [as_batch(FLOW.to_frame())])
    rows = accumulate((each.rows for each in results), initial=0)
    before = dict(zip((each.place for each in results), rows, strict=False))
    # Rows without a time follow the others, in a block for each batch.
    untimed = [(each.place, row) for each in results for row in each.timeless]
    timeless = {batch: block for block, batch in enumerate(untimed, len(starts))}

    def pieces(batch: Batch) -> Iterator[tuple[int, Piece]]:
        row = before[batch.place] + batch.row
        flows = numbering(jobs.unpack(batch.data), row)
        if flows["ts"].has_nulls():
            data = jobs.pack(flows.filter(pl.col("ts").is_null()))
            yield timeless[batch.place, batch.row], (row, data)
            flows = flows.drop_nulls("ts")
        seconds = flows.select(SECOND_OF).to_series().to_numpy()
        yield from _pieces(flows, pl.Series(np.searchsorted(starts, seconds, "right") - 1), row)

    empties = (numbering(each.columns, 0) for each in results if each.rows)
    columns = with_columns_of(pl.DataFrame(), empties)
    shuffled = batches.flatMap(pieces).partitionBy(len(starts) + len(untimed), int)
    return shuffled.mapPartitions(partial(_joined, columns))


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
    distinct = partial(without_repeats, log)
    repeats = partial(map, lambda rows: len(rows) - len(distinct(rows)))
    stats.count_repeats(log, sum(jobs.results(blocks, repeats, "Sorting", progress)))
    return SparkTable(blocks.map(distinct), progress)


def _pieces(rows: pl.DataFrame, blocks: pl.Series, row: int) -> Iterator[tuple[int, Piece]]:
    for (block,), own in rows.group_by(blocks):
        for start in range(0, own.height, _PIECE_ROWS):
            yield block, (row + start, jobs.pack(own.slice(start, _PIECE_ROWS)))


def _joined(columns: pl.DataFrame, pieces: Iterable[tuple[int, Piece]]) -> Iterator[pl.DataFrame]:
    if ordered := sorted(piece for _, piece in pieces):
        yield with_columns_of(columns, (jobs.unpack(data) for _, data in ordered)).rechunk()
