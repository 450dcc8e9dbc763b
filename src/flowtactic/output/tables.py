"""Flow tables as Parquet, CSV, JSON lines or a Zeek log, chosen by the file's ending."""

from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from flowtactic import words
from flowtactic.errors import OutputError
from flowtactic.files import Output, atomic_write
from flowtactic.output import zeek_log

Writer = Callable[[Iterable[pl.DataFrame], BinaryIO], None]

_ISO = "%Y-%m-%dT%H:%M:%S%.6fZ"
# A spreadsheet runs a cell that starts with one of these. The apostrophe itself is guarded too,
# so that reading the file back can undo the guard exactly.
_FORMULA = r"^([=+\-@\t\r'])"
_CONTROLS = {*range(32), *range(127, 160)} - set(b"\t\n\r")
_ESCAPES = {chr(code): f"\\x{code:02x}" for code in sorted(_CONTROLS)}


def guard_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """Also spell out control characters as Zeek does, for whoever prints the file."""
    text = [name for name, kind in table.schema.items() if kind == pl.String]
    risky = table.select(pl.col(text).str.contains(f"{_FORMULA}|[{''.join(_ESCAPES)}]").any())
    guarded = pl.col(name for name in text if risky[name].item())
    return table.with_columns(guarded.str.replace_many(_ESCAPES).str.replace(_FORMULA, "'$1"))


def _parquet(blocks: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    blocks = iter(blocks)
    first = next(blocks)
    source = register_io_source(lambda *_: chain([first], blocks), schema=first.schema)
    try:
        source.sink_parquet(stream)
    except pl.exceptions.ComputeError as error:  # how Polars reports a failed write
        raise OSError(str(error).rpartition("IO error: ")[2]) from error


def _csv(blocks: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    for number, block in enumerate(blocks):
        # An empty text is an empty cell, as a missing value is.
        block = guard_formulas(block).with_columns(
            pl.when(pl.col(pl.String) != "").then(pl.col(pl.String))
        )
        block.write_csv(stream, include_header=not number, datetime_format=_ISO)


def _jsonl(blocks: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    for block in blocks:
        block.with_columns(pl.col(pl.Datetime).dt.to_string(_ISO)).write_ndjson(stream)


_WRITERS: dict[str, Writer] = {
    ".parquet": _parquet,
    ".csv": _csv,
    ".jsonl": _jsonl,
    ".json": _jsonl,
    ".log": zeek_log.write,
}


def writer_for(path: Path, default: Writer | None = None) -> Writer:
    if writer := _WRITERS.get(path.suffix.lower(), default):
        return writer
    endings = words.listing(list(_WRITERS), len(_WRITERS))
    raise OutputError(f"{path}: the name's ending picks the format, and the endings are {endings}")


def write_table(
    blocks: Iterable[pl.DataFrame],
    path: Path,
    writer: Writer | None = None,
    kind: Output = Output.FLOWS,
) -> None:
    writer = writer or writer_for(path)
    with atomic_write(path, kind) as stream:
        writer(blocks, stream)
