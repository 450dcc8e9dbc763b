"""Zeek's JSON lines, with dotted, underscored or nested keys, alone or mixed with other logs."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from flowtactic.readers import columns, json_lines
from flowtactic.readers.chunks import Chunk
from flowtactic.readers.request import Request
from flowtactic.readers.stats import FileStats
from flowtactic.schema import FLOW

ENDS = ("orig_h", "orig_p", "resp_h", "resp_p")
_KEY = re.compile(rb'"([^"\\\n]{1,200})"\s*:')
_DATED = re.compile(rb'"ts"\s*:\s*"')
_NAMED = re.compile(rb'"(query|server_name|uri)"\s*:')
_SAMPLE_BYTES = 1 << 16
# Zeek leaves unset fields out, so a sample of rows cannot be trusted to show every usual key.
_USUAL_KEYS = (
    *FLOW,
    *columns.LABEL_COLUMNS,
    *(f"id{joint}{end}" for end in ENDS for joint in "._"),
    *("community_id", "_path", "@stream"),
)
_IS_CONNECTION = pl.any_horizontal(
    pl.col({*columns.CONN_ONLY, "fault"} - {"history"}).is_not_null(),
    # quic.log has a history too, but no protocol.
    pl.col("history").is_not_null() & pl.col("proto").is_not_null(),
    pl.col("log_type").eq_missing("conn"),
)


def read(chunks: Iterable[Chunk], entry: FileStats, request: Request) -> Iterator[pl.DataFrame]:
    named_open = Path(entry.name).name.startswith(columns.OPEN_LOGS)
    known = {key: columns.flow_name(key) for key in _USUAL_KEYS}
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
        schema["id"] = pl.Struct({end: FLOW[end] for end in ENDS})
        rows = under_flow_names(json_lines.parse_objects(chunk, schema), names)
        if columns.from_research_table(known):
            yield columns.mark_placeless(rows).drop("log_type")
            continue
        connections = rows.filter(_IS_CONNECTION)
        entry.other_rows += rows.height - connections.height
        if connections.height < rows.height and not entry.holds_names:
            entry.holds_names = _NAMED.search(chunk.data) is not None
        timeless += 0 if connections.height else rows["ts"].null_count()
        still_open = pl.col("log_type").is_in(columns.OPEN_LOGS).fill_null(named_open)
        yield connections.with_columns(still_open=still_open).drop("log_type")
    if timeless and timeless == entry.other_rows:
        entry.problem = "JSON, but not a Zeek log: no row has ts"


def under_flow_names(rows: pl.DataFrame, names: dict[str, str]) -> pl.DataFrame:
    spellings: dict[str, list[pl.Series]] = {name: [] for name in names.values()}
    for key, name in names.items():
        spellings[name].append(rows[key])
    for end in ENDS:
        spellings[end].append(rows["id"].struct.field(end))
    return rows.select(
        "line",
        "fault",
        **{
            name: pl.coalesce([each for each in found if each.count()] or found[:1])
            for name, found in spellings.items()
        },
    )
