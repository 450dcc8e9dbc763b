"""Tables in CSV, as publishers ship them and as spreadsheets save them."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import polars as pl

from flowtactic.errors import InputError
from flowtactic.logs import CONN
from flowtactic.readers import columns
from flowtactic.readers.chunks import Chunk
from flowtactic.readers.columns import Rows
from flowtactic.readers.delimited import Layout, parse_rows
from flowtactic.readers.request import Request, TableMapping
from flowtactic.readers.stats import FileStats
from flowtactic.readers.tables import layouts
from flowtactic.schema import FLOW

# A title, empty rows or the declarations of an ARFF file may stand above the table.
_HEADER_LINES = 60
_HEADER_BYTES = 1 << 16
# Other columns lose their padding when they are checked.
_IDS = ("uid", "community_id")
_SEPARATORS = ",;\t|"
# A spreadsheet's numbers for the days from 1998 to 2064.
_DAY_NUMBERS = (36_000, 60_000)
_DAYS_NOTE = (
    "its times are read as seconds of 1 January 1970; "
    "if they are a spreadsheet's day numbers, format the column as dates, year first"
)


class _Header(NamedTuple):
    names: list[str]
    separator: str
    # How many lines stand above the table.
    titles: int
    # False where the data set is published without one.
    written: bool = True


def _candidates(head: bytes) -> Iterator[_Header]:
    lines = head[:_HEADER_BYTES].decode(errors="replace").split("\n")[:_HEADER_LINES]
    for titles, line in enumerate(lines):
        for separator in filter(line.__contains__, _SEPARATORS):
            names = next(csv.reader([line.replace("\r", "")], delimiter=separator))
            yield _Header(names, separator, titles)


def _is_long_row(cells: list[str]) -> bool:
    return sum(map(bool, cells)) > 20 and not cells[0].startswith("@")


def _find_header(head: bytes, mapping: TableMapping) -> _Header | None:
    """The line that best looks like a header."""
    asked = {columns.plain(name) for name in mapping.names}
    best, most, titles = None, (0, 2), None
    for header in _candidates(head):
        if layouts.research_plan(header.names):
            return header
        # With no header, the table starts at the first long row, even if that one is broken.
        if titles is None and _is_long_row(header.names):
            titles = header.titles
        if not best and (names := layouts.implied_header(header.names)):
            return _Header(names, header.separator, titles or 0, written=False)
        known = len(asked & {columns.plain(name) for name in header.names})
        if (score := (known, len(columns.match_columns(header.names)))) > most:
            best, most = header, score
    if best or not asked:
        return best
    # The first of the widest lines will do to tell the user which columns there are.
    return max(_candidates(head), key=lambda each: len(each.names), default=None)


def read(chunks: Iterable[Chunk], entry: FileStats, request: Request) -> Iterator[Rows]:
    chunks = iter(chunks)
    first = next(chunks)
    if not (header := _find_header(first.data, request.mapping or TableMapping())):
        raise InputError(
            "not a connection log, capture or known table (text must be UTF-8)" + layouts.ADVICE
        )
    plan = layouts.plan_for(header.names, request)
    layout = Layout(header.separator, len(header.names), tuple(plan.columns.items()), quoted=True)
    *above, rest = first.data.split(b"\n", header.titles + header.written)
    filler = f' \r"{_SEPARATORS}'.encode()
    entry.skip("title row", sum(bool(line.strip(filler)) for line in above[: header.titles]))
    body = Chunk(rest, first.first_line + len(above), first.lines - len(above))
    for chunk in chain([body], chunks):
        if header.written:
            chunk = _without_header(chunk, above[-1], entry)
        if chunk.lines:
            rows = _undo_spreadsheet(parse_rows(chunk, layout), header.separator)
            if chunk.first_line == body.first_line and _counts_days(rows):
                entry.note = _DAYS_NOTE
            yield CONN, plan.finish(rows, entry)


def _counts_days(rows: pl.DataFrame) -> bool:
    """A clock that starts at 0 gives such times too, though seldom from the first row on."""
    times = rows.get_column("ts", default=pl.Series()).cast(pl.Float64, strict=False).drop_nulls()
    return times.len() > 0 and times.is_between(*_DAY_NUMBERS).all()


def _without_header(chunk: Chunk, header: bytes, entry: FileStats) -> Chunk:
    """Files joined end to end repeat their header. Empty lines keep the others' numbers."""
    if header.rstrip() not in chunk.data:
        return chunk
    line = rb"(?m)^(\xef\xbb\xbf)?%b\r?$" % re.escape(header.rstrip(b"\r"))
    data, repeats = re.subn(line, b"", chunk.data)
    entry.skip("repeated header", repeats)
    return Chunk(data, chunk.first_line, chunk.lines)


def _undo_spreadsheet(rows: pl.DataFrame, separator: str) -> pl.DataFrame:
    text = [name for name, kind in rows.schema.items() if kind == pl.String and name != "fault"]
    # An apostrophe is how a cell is kept from being taken for a formula.
    guarded = [name for name in text if rows[name].str.starts_with("'").any()]
    rows = rows.with_columns(pl.col(guarded).str.replace(r"^'([=+\-@\t\r'])", "$1"))
    rows = rows.with_columns(pl.col(name).str.strip_chars(" ") for name in _IDS if name in text)
    if separator == ",":
        return rows
    # In a count, "1,000" may be one or a thousand, so it is left to be refused.
    counts = [name for name in text if name in FLOW and FLOW[name].is_integer()]
    others = [name for name in text if name not in counts]
    return rows.with_columns(
        pl.col(counts).str.replace(r"^\s*(\d+),00?\s*$", "$1"),
        pl.col(others).str.replace(r"^(\s*-?[\d:/ T-]*\d),(\d+([eE][-+]?\d+|Z)?\s*)$", "$1.$2"),
    )
