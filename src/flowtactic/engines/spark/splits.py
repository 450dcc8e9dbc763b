"""What one task reads, and the statistics that it returns."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from flowtactic.engines import cuts
from flowtactic.engines.blocks import FEED, Change, with_columns_of
from flowtactic.engines.spark.jobs import pack
from flowtactic.logs import CONN
from flowtactic.readers.columns import Rows
from flowtactic.readers.load import read_sources
from flowtactic.readers.parts import TextPart
from flowtactic.readers.request import Request
from flowtactic.readers.sources import Source
from flowtactic.readers.stats import FileStats
from flowtactic.readers.tables import parquet


class Place(NamedTuple):
    """Sorts splits into the order in which one machine would read them."""

    feed: int
    file: int
    part: tuple[int, ...] = ()


class Split(NamedTuple):
    """Some whole files that follow each other, or a part of one file."""

    place: Place
    sources: list[Source]


@dataclass
class TablePart:
    rows: Callable[[], pl.LazyFrame]
    height: int = 0

    def __call__(self, entry: FileStats, request: Request) -> Iterator[Rows]:
        for log, rows in parquet.from_table(self.rows(), entry, request):
            self.height += rows.height
            yield log, rows


class Batch(NamedTuple):
    place: Place
    log: str
    # How many flows of its split precede it.
    row: int
    data: bytes


@dataclass
class SplitStats:
    place: Place
    entries: list[FileStats] = field(default_factory=list)
    # The rows of a part of a table. The next part's row numbers start after them.
    height: int = 0
    # Whether a part of a text file was read to its end.
    ended: bool = False
    rows: int = 0
    # The first row of each batch that has rows without a time.
    timeless: list[int] = field(default_factory=list)
    # An empty table with every column that any batch had.
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    seconds: pl.DataFrame = field(default_factory=cuts.NO_SECONDS.clone)
    counts: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class FeedReader:
    """The work of the executors on one feed."""

    request: Request
    change: Change
    count: Callable[[pl.DataFrame], Counter[str]]

    def read(self, splits: Iterable[Split]) -> Iterator[Batch | SplitStats]:
        for place, sources in splits:
            result = SplitStats(place, [source.entry for source in sources])
            yield from self.take(read_sources(sources, self.request), result)
            part = sources[0].place
            result.height = part.height if isinstance(part, TablePart) else 0
            result.ended = isinstance(part, TextPart) and part.ended
            yield result

    def take(self, batches: Iterable[Rows], result: SplitStats) -> Iterator[Batch]:
        for log, rows in batches:
            if log != CONN:
                feed = pl.lit(result.place.feed, pl.UInt32).alias(FEED)
                yield Batch(result.place, log, result.rows, pack(rows.with_columns(feed)))
                continue
            batch = self.change(rows)
            yield Batch(result.place, log, result.rows, pack(batch))
            result.timeless += [result.rows] if batch["ts"].has_nulls() else []
            result.rows += batch.height
            result.columns = with_columns_of(result.columns, [batch.clear()])
            result.seconds = cuts.merge_counts([result.seconds, cuts.count_seconds(batch)])
            result.counts.update(self.count(batch))
