"""Finding the files that an input names."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import cast

import polars as pl

from flowtactic.errors import InputError
from flowtactic.files import StrPath
from flowtactic.readers import file_names
from flowtactic.readers.columns import Rows
from flowtactic.readers.request import Request
from flowtactic.readers.stats import FileStats, IngestStats
from flowtactic.readers.tables import parquet

Inputs = StrPath | pl.DataFrame | Iterable[StrPath | pl.DataFrame]
# Yields the raw rows of something that is not a whole local file.
Reader = Callable[[FileStats, Request], Iterator[Rows]]


@dataclass(frozen=True)
class Source:
    # None for standard input.
    place: Path | Reader | None
    entry: FileStats
    size: int = 0

    def open(self) -> AbstractContextManager[BufferedReader]:
        if isinstance(self.place, Path):
            return self.place.open("rb")
        if sys.stdin is None:
            raise InputError("it is closed")
        return nullcontext(cast(BufferedReader, sys.stdin.buffer))


def find_sources(inputs: Inputs, stats: IngestStats, *, protocol_logs: bool) -> list[Source]:
    given = [inputs] if isinstance(inputs, str | os.PathLike | pl.DataFrame) else list(inputs)
    tables = [
        partial(parquet.from_table, each.lazy()) for each in given if isinstance(each, pl.DataFrame)
    ]
    sources = [Source(table, FileStats("the table", named=True)) for table in tables]
    paths = (os.fspath(each) for each in given if not isinstance(each, pl.DataFrame))
    for name in dict.fromkeys(paths):
        path = Path(name)
        stats.inputs.append(name)
        try:
            if name == "-":
                sources.append(Source(None, FileStats("standard input", named=True)))
            elif name and path.is_dir():
                sources += _walk(path, stats, set(), protocol_logs)
            else:
                sources.append(Source(path, FileStats(name, named=True), path.stat().st_size))
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}") from error
    if protocol_logs and any(each.entry.named for each in sources):
        found = (each.place.as_posix() for each in sources if isinstance(each.place, Path))
        for name, size in list(file_names.of_same_rotation(found, _protocol_logs_in)):
            sources.append(Source(Path(name), FileStats(name, named=False), size))
    return sources


def _protocol_logs_in(folder: str) -> dict[str, int]:
    with suppress(OSError):
        paths = (path for path in Path(folder).iterdir() if file_names.is_protocol_log(path.name))
        # A pipe might never end.
        return {path.name: path.stat().st_size for path in paths if path.is_file()}
    return {}


def _walk(
    folder: Path, stats: IngestStats, seen: set[Path], protocol_logs: bool
) -> Iterator[Source]:
    # Links are followed, as a Zeek archive's `current` is one, but never in a circle.
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        try:
            if file_names.is_ignored(path.name, protocol_logs=protocol_logs):
                stats.passed_over += 1
            elif path.is_dir():
                if path.resolve() not in seen:
                    yield from _walk(path, stats, seen, protocol_logs)
            elif path.is_file():
                yield Source(path, FileStats(str(path), named=False), path.stat().st_size)
            else:
                problem = "not a regular file" if path.exists() else "a link that leads nowhere"
                stats.files.append(FileStats(str(path), named=False, problem=problem))
        except OSError as error:
            stats.files.append(FileStats(str(path), named=False, problem=error.strerror))
