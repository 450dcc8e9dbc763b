"""Zeek's own tab-separated format. Its header may change within a file."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from flowtactic.errors import InputError
from flowtactic.readers import columns
from flowtactic.readers.chunks import Chunk
from flowtactic.readers.delimited import EMPTY, Layout, parse_rows
from flowtactic.readers.request import Request
from flowtactic.readers.stats import FileStats

# The names to give some columns, and their positions.
Places = tuple[tuple[str, int], ...]
# From a header's fields and its #path, the columns to read. None passes its rows over.
Picker = Callable[[Sequence[str], str], Places | None]

# The lines of a header that decide how the rows below them are read.
_SETTING = re.compile(rb"(?im)^[ \t]*#(separator|unset_field|empty_field|path|fields)\b.*\n")
# A row that begins with one of a spreadsheet's errors is broken, and no comment.
_COMMENTS = re.compile(rb"(?:[ \t]*#(?![A-Z/0]+[!?]|N/A).*\n)++")
_JOINT = "   "
_MASKED_TIME = b"XXXXXXXXXX.XXXXXX"


def recognises(head: bytes) -> bool:
    return re.search(rb"(?im)^[ \t]*#(separator|fields)\W", head) is not None


def header_after(header: bytes, data: bytes) -> bytes:
    """The lines of Zeek's header that are in force once `data` has been read."""
    if (last := data.rfind(b"#")) < 0:
        return header
    first = data.rfind(b"\n", 0, data.find(b"#")) + 1
    settings: dict[bytes, bytes] = {}
    for line in _SETTING.finditer(header + data[first : data.find(b"\n", last) + 1 or None]):
        settings.pop(line[1].lower(), None)
        settings[line[1].lower()] = line[0]
    return b"".join(settings.values())


@dataclass
class _Header:
    pick: Picker
    separator: str = "\t"
    unset: str = "-"
    empty: str = EMPTY
    path: str = ""
    # None before the first #fields line, and under the header of another log type.
    layout: Layout | None = None
    seen: bool = False
    # IoT-23 joins its label columns to the last field by spaces.
    joined_labels: bool = False

    def take(self, line: str) -> None:
        key, value = re.split(r"\W|$", line.strip()[1:], maxsplit=1)
        match key.lower():
            case "separator":
                text = re.sub(r"\\x([0-9a-fA-F]{2})", lambda m: chr(int(m[1], 16)), value.strip())
                self.separator, self.path = text or "\t", ""
            case "unset_field":
                self.unset = value
            case "empty_field":
                self.empty = value
            case "path":
                self.path = value
            case "fields":
                self.joined_labels = _JOINT in value.strip()
                names = value.strip().replace(_JOINT, self.separator).split(self.separator)
                columns.limit_width(len(names))
                self.seen, self.layout = True, None
                if places := self.pick(names, self.path):
                    self.layout = Layout(
                        self.separator, len(names), places, unset=self.unset, empty=self.empty
                    )


@dataclass
class _Runs:
    """Runs of rows under one layout, parsed together: a header may precede every row."""

    runs: list[Chunk] = field(default_factory=list)

    def parse(self, layout: Layout) -> pl.DataFrame:
        if len(self.runs) == 1:
            return parse_rows(self.runs[0], layout)
        lines = np.concatenate([run.first_line + np.arange(run.lines) for run in self.runs])
        joined = Chunk(b"".join(run.data for run in self.runs), 0, len(lines))
        rows = parse_rows(joined, layout)
        return rows.with_columns(line=pl.Series(lines).gather(rows["line"]))


def read(chunks: Iterable[Chunk], entry: FileStats, request: Request) -> Iterator[pl.DataFrame]:
    def pick(names: Sequence[str], path: str) -> Places | None:
        found = columns.match_columns(names)
        # quic.log has a history too, but no protocol.
        lacking = path and not found.keys() >= {*columns.REQUIRED}
        if path != "conn" and (lacking or not columns.holds_connections(found)):
            entry.holds_names |= columns.gives_names(names)
            return None
        columns.require_columns(found)
        return tuple(each for each in found.items() if columns.wanted(each[0], request))

    return read_columns(chunks, entry, pick)


def read_columns(chunks: Iterable[Chunk], entry: FileStats, pick: Picker) -> Iterator[pl.DataFrame]:
    header = _Header(pick)
    for chunk in chunks:
        if _MASKED_TIME in chunk.data[:4096]:
            entry.note = "Zeek's test runner masked the times, so they are read as 0"
            chunk = Chunk(chunk.data.replace(_MASKED_TIME, b"0"), chunk.first_line, chunk.lines)
        grouped: dict[tuple[Layout, bool], _Runs] = {}
        for run in _between_comments(chunk, header):
            if header.layout:
                if header.joined_labels:
                    data = run.data.replace(_JOINT.encode(), header.separator.encode())
                    run = Chunk(data, run.first_line, run.lines)
                key = header.layout, header.path in columns.OPEN_LOGS
                grouped.setdefault(key, _Runs()).runs.append(run)
            elif header.seen:
                entry.other_rows += run.lines
            elif run.data.strip():
                fault = pl.lit("the row precedes the #fields header")
                lines = pl.int_range(run.first_line, run.first_line + run.lines)
                yield pl.select(line=lines, fault=fault)
        parts = [
            runs.parse(layout).with_columns(still_open=still_open)
            for (layout, still_open), runs in grouped.items()
        ]
        yield from (
            parts if len(parts) < 2 else [pl.concat(parts, how="diagonal_relaxed").sort("line")]
        )
    if not header.seen:
        raise InputError("the Zeek header has no #fields line")


def _between_comments(chunk: Chunk, header: _Header) -> Iterator[Chunk]:
    """Yield the runs of rows, bringing the header up to date before each."""
    data, line, start, searched = chunk.data, chunk.first_line, 0, 0
    while (mark := data.find(b"#", searched)) >= 0:
        begin, searched = data.rfind(b"\n", 0, mark) + 1, data.index(b"\n", mark) + 1
        if data[begin:mark].strip() or not (comments := _COMMENTS.match(data, mark)):
            continue
        if begin > start:
            run = chunk.part(start, begin, line)
            line += run.lines
            yield run
        for setting in _SETTING.finditer(comments[0]):
            header.take(setting[0].decode())
        line += comments[0].count(b"\n")
        start = searched = comments.end()
    if start < len(data):
        yield chunk.part(start, len(data), line)
