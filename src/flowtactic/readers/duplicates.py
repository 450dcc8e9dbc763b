"""One row per connection or protocol record, however often the inputs repeat it."""

import polars as pl

from flowtactic.logs import CONN, log_types
from flowtactic.schema import SECOND

_TIME = pl.col("ts").dt.epoch("us")
# A uid alone is not enough: Zeek repeats uids from run to run when it is given fixed seeds.
# Formats keep times to different precisions, so a row with a uid is placed only to the second.
_MOMENT = pl.when(pl.col("uid").is_null()).then(_TIME).otherwise(_TIME // SECOND)
# Some tables give times to the minute, so without a uid the sizes have to agree too.
_SIZES = pl.when(pl.col("uid").is_null()).then(
    pl.struct("orig_pkts", "resp_pkts", "orig_bytes", "resp_bytes", pl.col("duration").round(3))
)
# With no uid, no source port and a coarse clock, equal rows are likely to be repeated attempts.
_INDISTINCT = pl.col("uid").is_null() & pl.col("orig_p").is_null() & (_TIME % SECOND == 0)
_ENDS = ("orig_h", "orig_p", "resp_h", "resp_p", "proto")
_CONNECTION = pl.struct("uid", *_ENDS, moment=_MOMENT, sizes=_SIZES)
_CAPTURED = pl.col("still_open").is_null()


def without_repeats(log: str, rows: pl.DataFrame) -> pl.DataFrame:
    """A protocol row repeats another if all its fields do. Further columns keep their lowest."""
    if log == CONN:
        return drop_repeats(rows)
    fields = log_types()[log].schema.names()
    if rows.select(fields).hash_rows().n_unique() == rows.height:
        return rows
    return rows.group_by(fields, maintain_order=True).min()


def drop_repeats(rows: pl.DataFrame) -> pl.DataFrame:
    """Keep each connection's final row, with the labels of all of its rows."""
    if rows["ts"].has_nulls():
        # With no time or addresses, equal rows may well be different connections.
        placeless = rows.filter(pl.col("ts").is_null()).drop("still_open")
        return pl.concat([drop_repeats(rows.drop_nulls("ts")), placeless])
    if 0 < rows["still_open"].null_count() < rows.height:
        rows = _with_logged_uids(rows)
    # Most logs repeat nothing, which one cheap hash can prove.
    rough = rows.select(pl.col("uid").hash() ^ _MOMENT.hash()).to_series()
    if rough.n_unique() == rows.height:
        return rows.drop("still_open")
    ordered = rough.sort()
    suspect = ~_INDISTINCT & rough.is_in(ordered.filter(ordered == ordered.shift()).implode())
    return pl.concat([rows.filter(~suspect), _final_rows(rows.filter(suspect))]).drop("still_open")


def _with_logged_uids(rows: pl.DataFrame) -> pl.DataFrame:
    """A capture's uids are made up, so a flow that a sensor logged too takes the sensor's."""
    start = pl.struct(*_ENDS, second=_TIME // SECOND).hash()
    logged = rows.lazy().filter(~_CAPTURED).group_by(start=start).agg(logged=pl.min("uid"))
    return (
        rows.lazy()
        .with_columns(start=pl.when(_CAPTURED).then(start))
        .join(logged, "start", "left", maintain_order="left")
        .with_columns(uid=pl.coalesce("logged", "uid"))
        .select(rows.columns)
        .collect()
    )


def _final_rows(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(connection=_CONNECTION.hash())
    if "label" in rows.columns:
        names = pl.col(name for name in ("label_tactic", "label_attack") if name in rows.columns)
        merged = names.drop_nulls().str.split(";").explode().unique().sort()
        rows = rows.with_columns(
            pl.col("label").max().over("connection"),  # "malicious" outranks "benign"
            merged.str.join(";").replace("", None).over("connection"),
        )
    if "input" in rows.columns:
        # A flow that two inputs share is the earlier one's.
        first, last = pl.min("input").over("connection"), pl.max("input").over("connection")
        rows = rows.with_columns(input=first, shared=first != last)
    # An open connection's duration runs to the time of writing, so it can exceed the final one.
    # A capture yields to Zeek's final row, but not to the estimates of a format without history.
    # The hash settles ties in a way that does not depend on the order of the rows.
    finality = [
        pl.col("history").is_not_null() & pl.col("still_open").ne_missing(True),
        ~pl.col("still_open"),
        pl.sum_horizontal("orig_pkts", "resp_pkts"),
        pl.col("duration"),
        pl.struct(pl.all()).hash(),
    ]
    return rows.sort(finality).unique("connection", keep="last").drop("connection")
