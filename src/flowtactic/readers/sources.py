"""Finding the files that an input names."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import cast

import polars as pl

from flowtactic.errors import InputError
from flowtactic.files import StrPath
from flowtactic.readers.request import Request
from flowtactic.readers.stats import FileStats, IngestStats

Inputs = StrPath | pl.DataFrame | Iterable[StrPath | pl.DataFrame]
# Yields the raw rows of something that is not a whole local file.
Reader = Callable[[FileStats, Request], Iterator[pl.DataFrame]]

# The neighbours of conn.log that are large, and those that would be warned of as no log at all.
# Any other file is judged by its content.
_OTHER_LOG = re.compile(
    r"(open_)?(conn-summary|dns|http|ssl|quic|x509|ocsp|files|weird|dhcp|ntp|ssh|smtp|syslog|snmp"
    r"|sip|kerberos|ntlm|ldap|dce_rpc|smb_files|smb_mapping"
    r"|stderr|stdout|loaded_scripts|prof|stats|fast)"
    r"(\.[0-9][0-9:_-]*)?\.log([.-]\d+)?(\.\w+)?|meta\.dat"
)
# Where Zeek and Suricata put the files that they carve from traffic. Anyone can send a forged log.
_CARVED = ("extract_files", "filestore")


@dataclass(frozen=True)
class Source:
    # None for standard input.
    place: Path | pl.DataFrame | Reader | None
    entry: FileStats
    size: int = 0

    def open(self) -> AbstractContextManager[BufferedReader]:
        if isinstance(self.place, Path):
            return self.place.open("rb")
        if sys.stdin is None:
            raise InputError("it is closed")
        return nullcontext(cast(BufferedReader, sys.stdin.buffer))


def find_sources(inputs: Inputs, stats: IngestStats) -> list[Source]:
    given = [inputs] if isinstance(inputs, str | os.PathLike | pl.DataFrame) else list(inputs)
    tables = [each for each in given if isinstance(each, pl.DataFrame)]
    sources = [Source(table, FileStats("the table", named=True)) for table in tables]
    paths = (os.fspath(each) for each in given if not isinstance(each, pl.DataFrame))
    for name in dict.fromkeys(paths):
        path = Path(name)
        stats.inputs.append(name)
        try:
            if name == "-":
                sources.append(Source(None, FileStats("standard input", named=True)))
            elif name and path.is_dir():
                sources += _walk(path, stats, set())
            else:
                sources.append(Source(path, FileStats(name, named=True), path.stat().st_size))
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}") from error
    return sources


def is_passed_over(name: str) -> bool:
    return name.startswith(".") or name in _CARVED or _OTHER_LOG.fullmatch(name) is not None


def _walk(folder: Path, stats: IngestStats, seen: set[Path]) -> Iterator[Source]:
    # Links are followed, as a Zeek archive's `current` is one, but never in a circle.
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        try:
            if is_passed_over(path.name):
                stats.passed_over += 1
                stats.unopened += [] if path.name.startswith(".") else [path]
            elif path.is_dir():
                if path.resolve() not in seen:
                    yield from _walk(path, stats, seen)
            elif path.is_file():
                yield Source(path, FileStats(str(path), named=False), path.stat().st_size)
            else:
                problem = "not a regular file" if path.exists() else "a link that leads nowhere"
                stats.files.append(FileStats(str(path), named=False, problem=problem))
        except OSError as error:
            stats.files.append(FileStats(str(path), named=False, problem=error.strerror))
