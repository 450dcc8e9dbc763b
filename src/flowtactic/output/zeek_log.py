"""Flows as Zeek's tab-separated conn log."""

from collections.abc import Iterable
from typing import BinaryIO

import polars as pl

from flowtactic.errors import OutputError
from flowtactic.schema import SECOND

_ENDS = {"orig_h": "addr", "orig_p": "port", "resp_h": "addr", "resp_p": "port"}
_TYPES = {"ts": "time", **_ENDS, "proto": "enum", "duration": "interval"}
# In Zeek's own order. Any others follow.
_FIRST = ["ts", "uid", *_ENDS, "proto", "service", "duration", "orig_bytes", "resp_bytes"]
_FIRST += ["conn_state", "local_orig", "local_resp"]
_PREAMBLE = "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n"
# Tells the file from a sensor's, which no output may replace.
_NOTE = "Written by flowtactic."
_ESCAPES = {chr(code): f"\\x{code:02x}" for code in (*range(32), 127)}


def _zeek_type(name: str, kind: pl.DataType) -> str:
    general = "count" if kind.is_integer() else "double" if kind.is_float() else "string"
    return _TYPES.get(name, "bool" if kind == pl.Boolean else general)


def write(blocks: Iterable[pl.DataFrame], stream: BinaryIO, note: str = _NOTE) -> None:
    for number, block in enumerate(blocks):
        if block["ts"].has_nulls():
            raise OutputError(
                "a Zeek log needs times and addresses; write .parquet, .csv or .jsonl"
            )
        block = block.select(*_FIRST, pl.exclude(_FIRST))
        if not number:
            stream.write(_header(block, note).encode())
        time = pl.col("ts").dt.epoch("us")
        text = pl.col(pl.String).str.replace_many(_ESCAPES)
        block.with_columns(
            pl.when(pl.col(pl.String) != "").then(text),
            pl.col(pl.Boolean).replace_strict({True: "T", False: "F"}, return_dtype=pl.String),
            ts=pl.format("{}.{}", time // SECOND, (time % SECOND).cast(pl.String).str.zfill(6)),
        ).write_csv(
            stream,
            include_header=False,
            separator="\t",
            null_value="-",
            quote_style="never",
            float_precision=6,
        )
    # Some readers drop a log's last line unread, since Zeek always ends with this one.
    stream.write(f"#close\t{block.select(pl.max('ts')).item():%Y-%m-%d-%H-%M-%S}\n".encode())


def _header(block: pl.DataFrame, note: str) -> str:
    names = (
        f"id.{name}" if name in _ENDS else name.translate(str.maketrans(_ESCAPES))
        for name in block.columns
    )
    lines = [
        ("path", "conn"),
        ("open", f"{block.select(pl.min('ts')).item():%Y-%m-%d-%H-%M-%S}"),
        ("note", note),
        ("fields", *names),
        ("types", *(_zeek_type(name, kind) for name, kind in block.schema.items())),
    ]
    return _PREAMBLE + "".join("#" + "\t".join(line) + "\n" for line in lines)
