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

_ENDS = ("orig_h", "orig_p", "resp_h", "resp_p")
_KEY = re.compile(rb'"([^"\\\n]{1,200})"\s*:')
_DATED = re.compile(rb'"ts"\s*:\s*"')
_PATH_KEYS = ("_path", "@stream")
_SAMPLE_BYTES = 1 << 16
# Zeek leaves unset fields out, so a sample of rows cannot be trusted to show every usual key.
_USUAL_KEYS = (
    *FLOW,
    *columns.LABEL_COLUMNS,
    *(f"id{joint}{end}" for end in _ENDS for joint in "._"),
    *("community_id", *_PATH_KEYS),
)
_IS_CONNECTION = pl.any_horizontal(
    pl.col({*columns.CONN_ONLY, "fault"} - {"history"}).is_not_null(),
    # Other logs have a history too, but no protocol.
    pl.col("history").is_not_null() & pl.col("proto").is_not_null(),
    pl.col("log_type").eq_missing("conn"),
)


def read(chunks: Iterable[Chunk], entry: FileStats, request: Request) -> Iterator[Rows]:
    named_open = Path(entry.name).name.startswith(columns.OPEN_LOGS)
    known = {key: columns.flow_name(key) for key in _USUAL_KEYS}
    # Each key costs time, so those of protocol logs are parsed only once such a row has been met.
    further: dict[str, pl.DataType] = {}
    timeless = 0
    for chunk in chunks:
        seen = map(bytes.decode, dict.fromkeys(_KEY.findall(chunk.data, 0, _SAMPLE_BYTES)))
        known |= {key: name for key in seen if (name := columns.flow_name(key))}
        columns.limit_width(len(known))
        names = {
            key: name
            for key, name in known.items()
            if name and (name == "log_type" or columns.wanted(name, request))
        }
        dated = _DATED.search(chunk.data, 0, _SAMPLE_BYTES) is not None
        types = {**FLOW, "ts": pl.String() if dated else pl.Float64()}
        schema = {key: types.get(name, pl.String()) for key, name in names.items()}
        schema["id"] = pl.Struct({end: FLOW[end] for end in _ENDS})
        parsed = json_lines.parse_objects(chunk, further | schema)
        rows = _under_flow_names(parsed, names)
        if columns.from_research_table(known):
            yield CONN, columns.mark_placeless(rows).drop("log_type")
            continue
        declared = pl.col("log_type").is_in(list(columns.log_paths())).fill_null(False)
        is_conn = rows.select(_IS_CONNECTION & ~declared).to_series()
        still_open = pl.col("log_type").is_in(columns.OPEN_LOGS).fill_null(named_open)
        if is_conn.any():
            yield CONN, rows.filter(is_conn).with_columns(still_open=still_open).drop("log_type")
        else:
            timeless += rows["ts"].null_count()
        entry.other_rows += rows.height - int(is_conn.sum())
        if request.protocol_logs and not is_conn.all():
            if not further:
                further = _protocol_schema()
                parsed = json_lines.parse_objects(chunk, further | schema)
            for log, own in _protocol_rows(parsed.filter(~is_conn), rows.filter(~is_conn)):
                entry.other_rows -= own.height
                yield log, own
    if timeless and timeless == entry.other_rows:
        entry.problem = "JSON, but not a Zeek log: no row has ts"


def _protocol_fields() -> set[str]:
    declared = {name for log in log_types().values() for name in log.fields}
    return declared.union(*(group for _, group in columns.signatures()))


def _protocol_schema() -> dict[str, pl.DataType]:
    flat: dict[str, pl.DataType] = {}
    nested: dict[str, dict[str, pl.DataType]] = defaultdict(dict)
    for name in sorted(_protocol_fields()):
        flat[name] = flat[name.replace(".", "_")] = pl.String()
        outer, dot, inner = name.partition(".")
        if dot:
            nested[outer][inner] = pl.String()
    return {outer: pl.Struct(inner) for outer, inner in nested.items()} | flat


def _protocol_rows(parsed: pl.DataFrame, common: pl.DataFrame) -> Iterator[Rows]:
    records = [key for key, kind in parsed.schema.items() if kind == pl.Struct]
    flat = parsed.drop(records)
    nested = parsed.select(records).unnest(records, separator=".")

    def field(name: str) -> pl.Expr:
        found = (
            each.get_column(key, default=None)
            for each, key in ((flat, name), (flat, name.replace(".", "_")), (nested, name))
        )
        return pl.coalesce(*(each.cast(pl.String) for each in found if each is not None), None)

    rows = common.select(*COMMON, "line").with_columns(
        field(name).alias(name) for name in _protocol_fields() - COMMON.keys()
    )
    path = pl.lit(parsed.select(pl.coalesce(_PATH_KEYS)).to_series())
    recognised = pl.coalesce(
        pl.when(pl.col(name).is_not_null() for name in group).then(pl.lit(log))
        for log, group in columns.signatures()
    )
    named = path.replace_strict(columns.log_paths(), default=None)
    logs = rows.select(pl.when(path.is_null()).then(recognised).otherwise(named)).to_series()
    for log in logs.unique().drop_nulls().sort():
        own, fields = rows.filter(logs == log), log_types()[log].fields
        yield log, own.select(*COMMON, "line", *(_joined(own[name]) for name in fields))


def _joined(text: pl.Series) -> pl.Series:
    """Arrays, which Polars has spelt as `["a", "b"]` or `[1, 2]`, as Zeek's TSV spells them."""
    if text.dtype != pl.String or not text.str.starts_with("[").any():
        return text
    value = pl.first()
    strings = value.str.strip_prefix('["').str.strip_suffix('"]')
    return (
        text.to_frame()
        .select(
            pl.when(value.str.starts_with('["'), value.str.ends_with('"]'))
            .then(strings.str.replace_many({'", "': ",", ",": r"\x2c", r"\"": '"'}, leftmost=True))
            .when(value.str.contains(r"^\[(([\d.e+-]+|true|false)(, )?)*\]$"))
            .then(value.str.replace_all(r"[\[\] ]", ""))
            .otherwise(value)
        )
        .to_series()
    )


def _under_flow_names(rows: pl.DataFrame, names: dict[str, str]) -> pl.DataFrame:
    spellings: dict[str, list[pl.Series]] = {name: [] for name in names.values()}
    for key, name in names.items():
        spellings[name].append(rows[key])
    for end in _ENDS:
        spellings[end].append(rows["id"].struct.field(end))
    return rows.select(
        "line",
        "fault",
        **{
            name: pl.coalesce([each for each in found if each.count()] or found[:1])
            for name, found in spellings.items()
        },
    )
