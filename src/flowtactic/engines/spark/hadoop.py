"""Files that only Java can open: listing them, and bringing their bytes to the executors."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl
from pyspark import RDD
from pyspark.sql import DataFrame, DataFrameReader, SparkSession

from flowtactic.engines.spark.failures import plain_errors
from flowtactic.engines.spark.jobs import pack
from flowtactic.errors import FlowtacticError, InputError
from flowtactic.readers import file_names
from flowtactic.readers.stats import FileStats, IngestStats

if TYPE_CHECKING:
    from pyarrow import RecordBatch

# Spark hands over a whole file as one Java array.
LARGEST_WHOLE = 2**31 - 2**20
_TABLE_ROWS = 200_000
_OPTIONS = {
    # Hadoop's checksums for local files fail on the colons in the names of Zeek's archives.
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
}


@dataclass(frozen=True)
class Remote:
    url: str
    entry: FileStats
    size: int


class Hadoop:
    def __init__(self, session: SparkSession, *, protocol_logs: bool) -> None:
        self.session, self._protocol_logs = session, protocol_logs
        java: Any = session.sparkContext._jvm
        self._path = java.org.apache.hadoop.fs.Path
        self._settings = session.sparkContext._jsc.hadoopConfiguration()

    def holds(self, name: str) -> bool:
        """As everywhere in Spark, a name without a scheme is on the default file system."""
        default = self._settings.get("fs.defaultFS")
        return bool(re.match(r"[A-Za-z][\w+.-]+:/", name)) or not default.startswith("file:")

    def find(self, names: Iterable[str], stats: IngestStats) -> list[Remote]:
        files = [file for name in dict.fromkeys(names) for file in self._find(name, stats)]
        urls = [file.url for file in files if self._protocol_logs]
        beside = file_names.of_same_rotation(urls, self._files_in)
        return [*files, *(Remote(url, FileStats(url, named=False), size) for url, size in beside)]

    def _files_in(self, folder: str) -> dict[str, int]:
        # The right to read a file need not extend to listing its folder.
        with suppress(FlowtacticError), plain_errors():
            listed = (path := self._path(folder)).getFileSystem(self._settings).listStatus(path)
            return {each.getPath().getName(): each.getLen() for each in listed if each.isFile()}
        return {}

    def _find(self, name: str, stats: IngestStats) -> list[Remote]:
        stats.inputs.append(name)
        try:
            with plain_errors():
                system = (path := self._path(name)).getFileSystem(self._settings)
                if re.search(r"[*?\[{]", name) and not system.exists(path):
                    matches = system.globStatus(path) or []
                    return list(self._walk(system, matches, stats))
                if not system.exists(path):
                    raise FlowtacticError("No such file or directory")
                if (status := system.getFileStatus(path)).isDirectory():
                    return list(self._walk(system, system.listStatus(path), stats))
                entry = FileStats(name, named=True)
                return [Remote(status.getPath().toString(), entry, status.getLen())]
        except FlowtacticError as error:
            raise InputError(f"{name}: {error}") from error

    def _walk(self, system: Any, statuses: Iterable[Any], stats: IngestStats) -> Iterator[Remote]:
        by_url = {status.getPath().toString(): status for status in statuses}
        for url, status in sorted(by_url.items()):
            name = url.rpartition("/")[2]
            # Spark hides names with an underscore, such as _SUCCESS.
            hidden = name.startswith("_")
            if hidden or file_names.is_ignored(name, protocol_logs=self._protocol_logs):
                stats.passed_over += 1
            elif status.isDirectory():
                yield from self._walk(system, system.listStatus(status.getPath()), stats)
            else:
                yield Remote(url, FileStats(url, named=False), status.getLen())

    def start(self, url: str, size: int) -> bytes:
        path = self._path(url)
        system = path.getFileSystem(self._settings)
        stream = (system.getRawFileSystem() if url.startswith("file:") else system).open(path)
        try:
            return bytes(stream.readNBytes(size))
        finally:
            stream.close()

    def _reader(self) -> DataFrameReader:
        return self.session.read.options(**_OPTIONS)

    def contents(self, urls: list[str]) -> "RDD[Any]":
        """Each file's URL and bytes."""
        files = self._reader().load([*map(_literal, urls)], "binaryFile")
        return files.select("path", "content").rdd

    def text(self, url: str) -> "RDD[Any]":
        """Runs of whole lines, each with the offset at which its split starts."""
        lines = self._reader().text(_literal(url), lineSep="\n")
        # As bytes, since a log need not be valid UTF-8.
        lines = lines.selectExpr("_metadata.file_block_start", "cast(value as binary)")
        return lines.mapInArrow(_joined_lines, "start long, data binary").rdd

    def table(self, url: str) -> DataFrame:
        return self._reader().parquet(_literal(url))


def _literal(url: str) -> str:
    """The name comes from a listing, so a bracket in it is no pattern."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", url)


def packed_rows(table: DataFrame) -> "RDD[Any]":
    return table.mapInArrow(_packed_rows, "data binary").rdd


def _joined_lines(batches: Iterable["RecordBatch"]) -> Iterator["RecordBatch"]:
    import pyarrow as pa
    from pyarrow import compute

    for batch in batches:
        starts = compute.run_end_encode(batch.column(0))
        lines = batch.column(1).cast(pa.binary())
        runs = pa.ListArray.from_arrays([0, *starts.run_ends.to_pylist()], lines)
        data = compute.binary_join_element_wise(compute.binary_join(runs, b"\n"), b"\n", b"")
        yield pa.record_batch({"start": starts.values, "data": data})


def _packed_rows(batches: Iterable["RecordBatch"]) -> Iterator["RecordBatch"]:
    import pyarrow as pa

    held: list[pl.DataFrame] = []
    for batch in batches:
        held.append(pl.DataFrame(batch))
        if sum(map(len, held)) >= _TABLE_ROWS:
            yield pa.record_batch({"data": [pack(pl.concat(held))]})
            held = []
    if held:
        yield pa.record_batch({"data": [pack(pl.concat(held))]})
