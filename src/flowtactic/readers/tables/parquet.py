"""Tables in Parquet or in memory, a slice at a time."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from io import BufferedReader

import polars as pl

from flowtactic.errors import InputError
from flowtactic.logs import CONN
from flowtactic.readers.columns import Rows
from flowtactic.readers.request import Request
from flowtactic.readers.stats import FileStats
from flowtactic.readers.tables.layouts import plan_for
from flowtactic.schema import FEATURE_PREFIXES

MAGIC = b"PAR1"
SLICE_ROWS = 500_000
_TEMPORAL = {"ts": pl.Datetime, "duration": pl.Duration}


def read(stream: BufferedReader, entry: FileStats, request: Request) -> Iterator[Rows]:
    with nullcontext(stream) if stream.seekable() else tempfile.TemporaryFile() as file:
        if file is not stream:
            # The index is at the end, which a pipe reaches last.
            shutil.copyfileobj(stream, file)
        file.seek(0)
        yield from from_table(pl.scan_parquet(file), entry, request)


def from_table(table: pl.LazyFrame, entry: FileStats, request: Request) -> Iterator[Rows]:
    try:
        yield from _slices(table, entry, request)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"the table is damaged, or has a column of no usable type ({cause})"
        ) from error


def _slices(table: pl.LazyFrame, entry: FileStats, request: Request) -> Iterator[Rows]:
    if isinstance(table.collect_schema().get("id"), pl.Struct):
        table = table.unnest("id", separator=".")
    plan = plan_for(table.collect_schema().names(), request)
    height = table.select(pl.len()).collect().item()
    table = table.with_row_index("_row", 1).select(
        *(pl.nth(place + 1).alias(name) for name, place in plan.columns.items()),
        line=pl.col("_row").cast(pl.Int64),
    )
    table = table.with_columns(
        _as_text(name, kind)
        for name, kind in table.collect_schema().items()
        if not _is_usable(name, kind)
    )
    for start in range(0, height, SLICE_ROWS):
        yield CONN, plan.finish(table.slice(start, SLICE_ROWS).collect(), entry)


def _is_usable(name: str, kind: pl.DataType) -> bool:
    if name.startswith(FEATURE_PREFIXES) and kind == pl.Duration:
        return True
    return kind.is_numeric() or kind in (pl.Boolean, pl.String, _TEMPORAL.get(name, pl.String))


def _as_text(name: str, kind: pl.DataType) -> pl.Expr:
    if kind in (pl.List, pl.Array):
        return pl.col(name).cast(pl.List(pl.String)).list.join(",")
    return pl.col(name).cast(pl.String)
