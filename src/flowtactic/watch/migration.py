"""Bringing state of version 1 up to date."""

import io
import json
import sqlite3
from itertools import count

import polars as pl

from flowtactic.schema import TIME

# Version 1 kept the rows of three logs in one table, with each log's name in one column.
_LOGS = {"DNS": ("dns", "query"), "TLS": ("ssl", "server_name"), "HTTP": ("http", "host")}


def from_version_1(db: sqlite3.Connection) -> None:
    """Split each segment of names into one for each log. Flows stay as they are."""
    numbers = count(db.execute("SELECT coalesce(max(lot), 0) + 1 FROM flows").fetchone()[0])
    old = db.execute("SELECT key, value FROM records WHERE shelf = 'name lots' ORDER BY rowid")
    for key, value in old.fetchall():
        pieces = db.execute("SELECT arrow FROM flows WHERE lot = ?", [int(key)]).fetchall()
        names = pl.concat(pl.read_ipc(arrow) for (arrow,) in pieces).with_columns(
            # Answers from JSON logs were kept as the text of an array.
            pl.col("answers").str.replace_all('", "', ",").str.replace_all(r'^\["|"\]$', ""),
            ts=pl.col("time").cast(TIME),
        )
        for (kind,), rows in names.group_by("log", maintain_order=True):
            (log, field), number = _LOGS[kind], next(numbers)
            rows.drop("time", "log").rename({"name": field}).write_ipc(
                arrow := io.BytesIO(), compression="zstd", compat_level=pl.CompatLevel.oldest()
            )
            segment = json.loads(value) | {"rows": rows.height, "pieces": 1, "log": log}
            record = str(number).encode(), json.dumps(segment).encode()
            db.execute("INSERT INTO flows VALUES (?, ?)", (number, arrow.getvalue()))
            db.execute("INSERT INTO records VALUES ('lots', ?, ?)", record)
        db.execute("DELETE FROM flows WHERE lot = ?", [int(key)])
    db.execute("DELETE FROM records WHERE shelf = 'name lots'")
