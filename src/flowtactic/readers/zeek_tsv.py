"""Zeek's own tab-separated format. Its header may change within a file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from flowtactic.errors import InputError
from flowtactic.logs import COMMON, CONN, log_types
from flowtactic.readers import columns
from flowtactic.readers.chunks import Chunk
from flowtactic.readers.columns import Rows
from flowtactic.readers.delimited import EMPTY, Layout, parse_rows
from flowtactic.readers.request import Request
from flowtactic.readers.stats import FileStats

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
    request: Request
    separator: str = "\t"
    unset: str = "-"
    empty: str = EMPTY
    path: str = ""
    log: str = CONN
    # None before the first #fields line, and under the header of a log that is not read.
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
                if places := tuple(self._choose_log(names).items()):
                    self.layout = Layout(
                        self.separator, len(names), places, unset=self.unset, empty=self.empty
                    )

    def _choose_log(self, names: Sequence[str]) -> dict[str, int]:
        """Set `log`, and return the positions of its columns, or none if it is not read."""
        found, plain = columns.match_columns(names), list(map(columns.plain, names))
        fits = (
            log for log, group in columns.signatures() if {*map(columns.plain, group)} <= {*plain}
        )
        log = columns.log_paths().get(self.path) if self.path else next(fits, None)
        # Other logs have a history too, but they are declared or lack a protocol.
        other = (log and self.path) or ((log or self.path) and {*columns.REQUIRED} - found.keys())
        if self.path == CONN or (columns.holds_connections(found) and not other):
            columns.require_columns(found)
            self.log = CONN
            return {name: at for name, at in found.items() if columns.wanted(name, self.request)}
        if not (log and self.request.protocol_logs):
            return {}
        self.log = log
        fields = {name: columns.plain(name) for name in log_types()[log].fields}
        places = {name: plain.index(key) for name, key in fields.items() if key in plain}
        return {name: at for name, at in found.items() if name in COMMON} | places


def _parse_runs(runs: list[Chunk], layout: Layout) -> pl.DataFrame:
    """Runs of rows under one layout are parsed together, since a header may precede every row."""
    if len(runs) == 1:
        return parse_rows(runs[0], layout)
    lines = np.concatenate([run.first_line + np.arange(run.lines) for run in runs])
    rows = parse_rows(Chunk(b"".join(run.data for run in runs), 0, len(lines)), layout)
    return rows.with_columns(line=pl.Series(lines).gather(rows["line"]))


def read(chunks: Iterable[Chunk], entry: FileStats, request: Request) -> Iterator[Rows]:
    header = _Header(request)
    for chunk in chunks:
        if _MASKED_TIME in chunk.data[:4096]:
            entry.note = "Zeek's test runner masked the times, so they are read as 0"
            chunk = Chunk(chunk.data.replace(_MASKED_TIME, b"0"), chunk.first_line, chunk.lines)
        grouped: dict[str, dict[tuple[Layout, bool], list[Chunk]]] = {}
        for run in _between_comments(chunk, header):
            if header.layout:
                if header.joined_labels:
                    data = run.data.replace(_JOINT.encode(), header.separator.encode())
                    run = Chunk(data, run.first_line, run.lines)
                key = header.layout, header.path in columns.OPEN_LOGS
                grouped.setdefault(header.log, {}).setdefault(key, []).append(run)
            elif header.seen:
                entry.other_rows += run.lines
            elif run.data.strip():
                fault = pl.lit("the row precedes the #fields header")
                lines = pl.int_range(run.first_line, run.first_line + run.lines)
                yield CONN, pl.select(line=lines, fault=fault)
        for log, layouts in grouped.items():
            parts = [
                _parse_runs(runs, layout).with_columns(still_open=still_open)
                for (layout, still_open), runs in layouts.items()
            ]
            rows = pl.concat(parts, how="diagonal_relaxed")
            yield log, rows.sort("line") if len(parts) > 1 else rows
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
