"""Lines of separated fields to raw rows: the part that Zeek's TSV and CSV share."""

import re
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from flowtactic.readers.chunks import Chunk, count_byte
from flowtactic.readers.values import ROUNDED_MARK
from flowtactic.schema import FLOW

# Zeek's usual mark for an empty field, which the later steps know.
EMPTY = "(empty)"

_LINE = pl.col("text")
_NUMBERS = {name: kind for name, kind in FLOW.items() if kind.is_numeric()} | {"ts": pl.Float64()}


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    # Flow-table names and their positions.
    columns: tuple[tuple[str, int], ...]
    quoted: bool = False
    unset: str = "-"
    empty: str = EMPTY


def parse_rows(chunk: Chunk, layout: Layout) -> pl.DataFrame:
    rows = _parse(chunk, layout)
    if layout.empty == EMPTY:
        return rows
    return rows.with_columns(pl.col(pl.String).replace(layout.empty, EMPTY))


def _parse(chunk: Chunk, layout: Layout) -> pl.DataFrame:
    """Parse in the fastest way that the lines allow: straight to numbers, to text, or singly."""
    text: dict[str, pl.DataType] = {str(place): pl.String() for place in range(layout.width)}
    # Only its text shows that a time was rounded. A spreadsheet does that to a whole column, so in
    # Zeek's logs, which are large and seldom edited, a look at the first rows will do.
    rounded = chunk.data.find(ROUNDED_MARK.encode(), 0, None if layout.quoted else 4096) >= 0
    numbers = {
        str(place): _NUMBERS[name]
        for name, place in layout.columns
        if name in _NUMBERS and place < layout.width - 1 and not (rounded and name == "ts")
    }
    # Short lines under a wide header would be padded to gigabytes before they were refused.
    plain = len(layout.separator.encode()) == 1 and len(chunk.data) >= chunk.lines * layout.width
    for types in (text | numbers, text) if plain else ():
        with suppress(pl.exceptions.PolarsError):
            rows = _parse_whole(chunk, layout, types)
            if not _is_regular(rows, chunk, layout):
                break
            return rows.select(
                *(pl.col(str(place)).alias(name) for name, place in layout.columns),
                line=pl.int_range(chunk.first_line, chunk.first_line + chunk.lines),
            )
    return _parse_by_line(chunk, layout)


def _parse_whole(chunk: Chunk, layout: Layout, types: dict[str, pl.DataType]) -> pl.DataFrame:
    return pl.read_csv(
        chunk.data,
        has_header=False,
        schema=types,
        separator=layout.separator,
        quote_char='"' if layout.quoted else None,
        # An unset last field must differ from one that is not there.
        null_values=dict.fromkeys(list(types)[:-1], layout.unset),
    )


def _is_regular(rows: pl.DataFrame, chunk: Chunk, layout: Layout) -> bool:
    """Whether each line is one row. Too many fields raise, but too few just leave nulls."""
    if rows.height != chunk.lines:
        return False
    if not rows.to_series(-1).has_nulls():
        return True
    separators = count_byte(chunk.data, layout.separator)
    if layout.quoted and b'"' in chunk.data:
        quoted = pl.col(pl.String).str.count_matches(layout.separator, literal=True).sum()
        separators -= sum(rows.select(quoted).row(0))
    blank = rows.select(pl.all_horizontal(pl.all().is_null()).any()).item()
    return separators == chunk.lines * (layout.width - 1) and not blank


def _parse_by_line(chunk: Chunk, layout: Layout) -> pl.DataFrame:
    separator = layout.separator
    lines = numbered_lines(chunk).filter(_LINE.str.strip_chars(f' \t\r"{separator}') != "")
    quoted = layout.quoted and b'"' in chunk.data
    if quoted:
        mark = re.escape(separator)
        fields = (_LINE + separator).str.extract_all(rf'(?:"(?:[^"]|"")*"|[^{mark}]*){mark}')
    else:
        fields = _LINE.str.split(separator)
    found = pl.col("fields").list.len()
    odd_quotes = _LINE.str.count_matches('"', literal=True) % 2 == 1
    # A break in the last cell leaves the number of fields right.
    last_open = pl.col("fields").list.last().str.starts_with('"')
    unclosed = odd_quotes & ((found != layout.width) | last_open) if quoted else False

    def field(place: int) -> pl.Expr:
        text = pl.col("fields").list.get(place, null_on_oob=True)
        if quoted:
            text = text.str.strip_suffix(separator).str.replace(r'^"(.*)"$', "$1")
            text = text.str.replace_all('""', '"', literal=True)
        return pl.when(text != layout.unset).then(text)

    fault = (
        pl.when(unclosed)
        .then(pl.lit("a quoted field is not closed; a cell may not hold a line break"))
        .when(found != layout.width)
        .then(pl.format(f"the header has {layout.width} fields and the row {{}}", found))
    )
    columns = (field(place).alias(name) for name, place in layout.columns)
    return lines.with_columns(fields=fields).select(*columns, "line", fault=fault).collect()


def numbered_lines(chunk: Chunk) -> pl.LazyFrame:
    lines = pl.scan_lines(chunk.data, name="text").with_row_index("line")
    return lines.with_columns(pl.col("line").cast(pl.Int64) + chunk.first_line)
