"""Zeek's JSON lines, with dotted, underscored or nested keys, alone or mixed with other logs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from flowtactic.logs import COMMON, CONN, log_types
from flowtactic.readers import columns, json_lines
from flowtactic.readers.chunks import Chunk
from flowtactic.readers.columns import Rows
from flowtactic.readers.request import Request
from flowtactic.readers.stats import FileStats
from flowtactic.schema import FLOW

_KEY = re.compile(rb'"([^"\\\n]{1,200})"\s*:')
_DATED = re.compile(rb'"ts"\s*:\s*"')
_SAMPLE_BYTES = 1 << 16
# Joins the key of an object to a key inside it. No key that is looked for holds one.
_INSIDE = "\\"
_ID = {end: f"id.{end}" for end in ("orig_h", "orig_p", "resp_h", "resp_p")}
_IS_CONNECTION = pl.any_horizontal(
    pl.col({*columns.CONN_ONLY, "fault"} - {"history"}).is_not_null(),
    # Other logs have a history too, but no protocol.
    pl.col("history").is_not_null() & pl.col("proto").is_not_null(),
    pl.col("_path").eq_missing(CONN),
)


# For each column, the keys that may hold it.
_Keys = dict[str, list[str]]


def read(chunks: Iterable[Chunk], entry: FileStats, request: Request) -> Iterator[Rows]:
    named_open = Path(entry.name).name.startswith(columns.OPEN_LOGS)
    # Zeek leaves unset fields out, so a sample of rows cannot be trusted to show every usual key.
    usual = (*FLOW, *columns.LABEL_COLUMNS, "community_id")
    known = {name: [name, *(_spellings(_ID[name]) if name in _ID else ())] for name in usual}
    # Each key costs time, so those of protocol logs are parsed only once such a row has been met.
    protocol: _Keys = {}
    timeless = 0
    for chunk in chunks:
        for key in map(bytes.decode, dict.fromkeys(_KEY.findall(chunk.data, 0, _SAMPLE_BYTES))):
            if (name := columns.flow_name(key)) and key not in known.setdefault(name, []):
                known[name].append(key)
        columns.limit_width(sum(map(len, known.values())))
        keys = {name: each for name, each in known.items() if columns.wanted(name, request)}
        keys["_path"] = ["_path", "@stream"]
        rows = _select(parsed := _parse(chunk, keys, protocol), keys)
        if columns.from_research_table(known):
            yield CONN, columns.mark_placeless(rows)
            continue
        declared = pl.col("_path").is_in(list(columns.log_paths())).fill_null(False)
        is_conn = rows.select(_IS_CONNECTION & ~declared).to_series()
        entry.other_rows += rows.height - int(is_conn.sum())
        if is_conn.any():
            still_open = pl.col("_path").is_in(columns.OPEN_LOGS).fill_null(named_open)
            yield CONN, rows.filter(is_conn).with_columns(still_open=still_open)
        else:
            timeless += rows["ts"].null_count()
        if request.protocol_logs and not is_conn.all():
            if not protocol:
                parsed = _parse(chunk, keys, protocol := _protocol_keys())
            common = {name: keys[name] for name in (*COMMON, "_path")}
            for log, own in _by_log(_select(parsed.filter(~is_conn), protocol | common)):
                entry.other_rows -= own.height
                yield log, own
    if timeless and timeless == entry.other_rows:
        entry.problem = "JSON, but not a Zeek log: no row has ts"


def _spellings(field: str) -> list[str]:
    return list(dict.fromkeys([field, field.replace(".", "_"), field.replace(".", _INSIDE, 1)]))


def _protocol_keys() -> _Keys:
    groups = (g for log in log_types().values() for g in (log.fields, *log.recognised_by))
    return {field: _spellings(field) for group in groups for field in group}


def _parse(chunk: Chunk, flow: _Keys, protocol: _Keys) -> pl.DataFrame:
    dated = _DATED.search(chunk.data, 0, _SAMPLE_BYTES)
    types = {**FLOW, "ts": pl.String() if dated else pl.Float64()}
    flat = {key: pl.String() for keys in protocol.values() for key in keys} | {
        key: types.get(name, pl.String()) for name, keys in flow.items() for key in keys
    }
    nested: dict[str, dict[str, pl.DataType]] = defaultdict(dict)
    for key in [key for key in flat if _INSIDE in key]:
        outer, inner = key.split(_INSIDE)
        nested[outer][inner] = flat.pop(key)
    schema = flat | {outer: pl.Struct(inner) for outer, inner in nested.items()}
    return json_lines.parse_objects(chunk, schema).unnest(*nested, separator=_INSIDE)


def _select(parsed: pl.DataFrame, keys: _Keys) -> pl.DataFrame:
    def first_set(spellings: list[str]) -> pl.Expr:
        found = [key for key in spellings if key in parsed]
        return pl.coalesce([key for key in found if parsed[key].count()] or found[:1] or None)

    return parsed.select("line", "fault", **{name: first_set(each) for name, each in keys.items()})


def _by_log(rows: pl.DataFrame) -> Iterator[Rows]:
    recognised = pl.coalesce(
        pl.when(pl.col(name).is_not_null() for name in group).then(pl.lit(log))
        for log, group in columns.signatures()
    )
    named = pl.col("_path").replace_strict(columns.log_paths(), default=None)
    logs = rows.select(pl.when(pl.col("_path").is_null()).then(recognised).otherwise(named))
    for log in logs.to_series().unique().drop_nulls().sort():
        own, fields = rows.filter(logs.to_series() == log), log_types()[log].fields
        yield log, own.select(*COMMON, "line", *(_joined(own[name]) for name in fields))


def _joined(values: pl.Series) -> pl.Expr:
    """Arrays, which Polars has spelt as `["a", "b"]` or `[1, 2]`, as Zeek's TSV spells them."""
    text = pl.col(values.name)
    if values.dtype != pl.String or not values.str.starts_with("[").any():
        return text
    strings = text.str.strip_prefix('["').str.strip_suffix('"]')
    return (
        pl.when(text.str.starts_with('["'), text.str.ends_with('"]'))
        .then(strings.str.replace_many({'", "': ",", ",": r"\x2c", r"\"": '"'}, leftmost=True))
        .when(text.str.contains(r"^\[(([\d.e+-]+|true|false)(, )?)*\]$"))
        .then(text.str.replace_all(r"[\[\] ]", ""))
        .otherwise(text)
    )
