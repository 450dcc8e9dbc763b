"""Dividing a feed's inputs into splits, which tasks read."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession

from flowtactic.engines.blocks import Input
from flowtactic.engines.spark import jobs
from flowtactic.engines.spark.hadoop import LARGEST_WHOLE, Hadoop, Remote, packed_rows
from flowtactic.engines.spark.splits import Place, Split, TablePart
from flowtactic.errors import InputError
from flowtactic.readers import formats, parts
from flowtactic.readers.parts import Context, TextPart
from flowtactic.readers.sources import Reader, Source, find_sources
from flowtactic.readers.stats import FileStats, IngestStats
from flowtactic.readers.tables import parquet

_LEAST_SPLIT = 16 << 20
_MOST_SPLIT = 128 << 20
# Opening a file costs about as much as reading this many bytes of it.
_OPENING = 1 << 16


class LineRange(NamedTuple):
    """The lines of a text file that begin in one range of bytes."""

    place: Place
    pieces: Iterable[bytes]


@dataclass
class SplitPlan:
    """Its `splits` must be read in the stage that makes them, since they may hold open streams."""

    session: SparkSession
    feed: int
    stats: IngestStats = field(default_factory=IngestStats)
    # By the `file` of a place.
    entries: list[FileStats] = field(default_factory=list)
    splits: list["RDD[Split]"] = field(default_factory=list)

    def divide(self, inputs: Sequence[Input], *, protocol_logs: bool) -> None:
        hadoop = Hadoop(self.session, protocol_logs=protocol_logs)
        for table in (each for each in inputs if isinstance(each, pl.DataFrame | DataFrame)):
            self._table(table, self._enter(FileStats("the table", named=True)))
        names = [os.fspath(each) for each in inputs if isinstance(each, str | os.PathLike)]
        for name in names:
            if name == "-" or Path(name).is_fifo():
                raise InputError(f"{name}: executors cannot read a pipe; save it as a file first")
        paths = [name for name in names if not hadoop.holds(name)]
        files: list[Source | Remote] = [
            *find_sources(paths, self.stats, protocol_logs=protocol_logs),
            *hadoop.find(filter(hadoop.holds, names), self.stats),
        ]
        size = self._split_bytes(sum(each.size + _OPENING for each in files))
        placed = [(self._enter(each.entry), each) for each in files]
        self._mounted([(place, each) for place, each in placed if isinstance(each, Source)], size)
        self._remote(hadoop, {at: each for at, each in placed if isinstance(each, Remote)}, size)
        self.stats.files += self.entries

    def _enter(self, entry: FileStats) -> Place:
        self.entries.append(entry)
        return Place(self.feed, len(self.entries) - 1)

    def _split_bytes(self, total: int) -> int:
        even = -(-total // self.session.sparkContext.defaultParallelism)
        chosen = jobs.setting(self.session, "splitBytes")
        return chosen or min(max(even, _LEAST_SPLIT), _MOST_SPLIT)

    def _spread(self, items: list[Any]) -> "RDD[Any]":
        return jobs.spread(self.session.sparkContext, items)

    def _table(self, table: pl.DataFrame | DataFrame, place: Place) -> None:
        if isinstance(table, DataFrame):
            rows = packed_rows(table)
        else:
            slices = list(table.iter_slices(parquet.SLICE_ROWS)) or [table]
            rows = self._spread([(jobs.pack(each),) for each in slices])
        entry = self.entries[place.file]

        def splits(partition: int, packed: Iterable[tuple[bytes]]) -> Iterator[Split]:
            for number, (data,) in enumerate(packed):
                part = TablePart(jobs.unpack(bytes(data)).lazy)
                yield _split(place._replace(part=(partition, number)), entry, part)

        self.splits.append(rows.mapPartitionsWithIndex(splits))

    def _mounted(self, files: list[tuple[Place, Source]], size: int) -> None:
        """Executors open these themselves, which is the fastest way."""
        splits: list[Split] = []
        ranges: list[tuple[Place, Path, int, int]] = []
        heads: dict[int, bytes] = {}
        room, following = 0, 0
        for place, source in files:
            assert isinstance(source.place, Path)
            path = source.place.absolute()
            start = _start(path) if source.size > size else b""
            if head := parts.text_head(start):
                heads[place.file] = head
                ranges += [
                    (place._replace(part=(at,)), path, at, min(at + size, source.size))
                    for at in range(0, source.size, size)
                ]
            elif start.startswith(parquet.MAGIC) and (height := _height(path)):
                rows = max(height * size // source.size, 1)
                for at in range(0, height, rows):
                    part = TablePart(partial(_slice, path, at, rows))
                    splits.append(_split(place._replace(part=(at,)), source.entry, part))
            else:
                if room <= 0 or place.file != following:
                    splits.append(Split(place, []))
                    room = size
                splits[-1].sources.append(replace(source, place=path))
                room, following = room - source.size - _OPENING, place.file + 1
        if splits:
            self.splits.append(self._spread(splits))
        if ranges:
            self._text(self._spread(ranges).map(_mounted_range), heads)

    def _remote(self, hadoop: Hadoop, files: dict[Place, Remote], size: int) -> None:
        whole: dict[str, list[tuple[Place, FileStats]]] = {}
        for place, file in files.items():
            start = hadoop.start(file.url, parts.START_BYTES) if file.size > size else b""
            if head := parts.text_head(start):
                ranges = hadoop.text(file.url).mapPartitions(partial(_remote_ranges, place))
                self._text(ranges, {place.file: head})
            elif file.size <= LARGEST_WHOLE:
                whole.setdefault(file.url, []).append((place, file.entry))
            elif start.startswith(parquet.MAGIC):
                self._table(hadoop.table(file.url), place)
            else:
                file.entry.problem = (
                    "Spark cannot hand over a capture or compressed file of 2 GiB or more; "
                    "split it, decompress it, or name it by a path that is mounted on the executors"
                )
        if whole:
            self.splits.append(hadoop.contents(list(whole)).flatMap(partial(_whole_splits, whole)))

    def _text(self, ranges: "RDD[LineRange]", heads: dict[int, bytes]) -> None:
        """A first, quick pass finds the line number and the header that each range starts with."""
        contexts = sorted(jobs.results(ranges, _contexts, "Counting lines"))
        before: dict[Place, Context] = {}
        for _, of_file in groupby(contexts, lambda each: each[0].file):
            places, own = zip(*of_file, strict=True)
            before |= zip(places, accumulate(own, initial=Context()), strict=False)
        entries = {file: self.entries[file] for file in heads}

        def split(lines: LineRange) -> Split:
            place, pieces = lines
            part = TextPart(heads[place.file], before[place], pieces)
            return _split(place, entries[place.file], part)

        self.splits.append(ranges.map(split))


def _start(path: Path) -> bytes:
    # Here and in `_height`, a file that fails is left whole, for its reader to say why.
    with suppress(OSError), path.open("rb") as file:
        return file.read(parts.START_BYTES)
    return b""


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _height(path: Path) -> int:
    with suppress(OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return int(_scan(path).select(pl.len()).collect().item())
    return 0


def _slice(path: Path, start: int, rows: int) -> pl.LazyFrame:
    return _scan(path).slice(start, rows)


def _split(place: Place, entry: FileStats, reader: Reader) -> Split:
    return Split(place, [Source(reader, FileStats(entry.name, entry.named))])


def _whole_splits(
    files: dict[str, list[tuple[Place, FileStats]]], row: tuple[str, bytes]
) -> Iterator[Split]:
    url, content = row
    for place, entry in files[url]:
        yield _split(place, entry, partial(formats.read, io.BufferedReader(io.BytesIO(content))))


def _mounted_range(span: tuple[Place, Path, int, int]) -> LineRange:
    return LineRange(span[0], parts.lines_between(*span[1:]))


def _remote_ranges(place: Place, runs: Iterable[tuple[int, bytes]]) -> Iterator[LineRange]:
    for start, own in groupby(runs, lambda run: run[0]):
        yield LineRange(place._replace(part=(start,)), (data for _, data in own))


def _contexts(ranges: Iterable[LineRange]) -> Iterator[tuple[Place, Context]]:
    return ((place, Context.of(pieces)) for place, pieces in ranges)
