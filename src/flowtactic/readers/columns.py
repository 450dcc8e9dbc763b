"""The names that Zeek, its exporters and UWF give to the columns of the flow table.

A reader yields `Rows`: a log's name, and "raw rows" of it. These have the log's columns under
their schema's names, as text or in any fitting type, with `line`, and optionally `fault` (why the
row is broken). Raw flows may also have `still_open` and `placeless`.
`still_open` is null in a capture's rows, and only there: its connections may outlast it.
"""

import re
from collections.abc import Collection, Iterable, Iterator

import polars as pl

from flowtactic import words
from flowtactic.errors import InputError
from flowtactic.logs import CONN, log_types
from flowtactic.readers.request import Request
from flowtactic.schema import FEATURE_PREFIXES, FLOW, TABLE_PREFIX

Rows = tuple[str, pl.DataFrame]

# When and between whom. A placeless row has none of these.
PLACE = ("ts", "orig_h", "resp_h")
REQUIRED = (*PLACE, "resp_p", "proto")
# Many Zeek logs have the required columns; only connection records have one of these.
CONN_ONLY = ("conn_state", "history", "orig_pkts", "orig_ip_bytes")
LABEL_COLUMNS = ("label", "label_binary", "label_tactic", "label_attack")
MOST_COLUMNS = 2000
# Logs that repeat a connection while it lasts.
OPEN_LOGS = ("open_conn", "conn_long")

_NAMES = {name: name for name in (*FLOW, *LABEL_COLUMNS, "community_id")} | {
    alias: name
    for name, aliases in {
        "orig_h": "id_orig_h src src_ip src_ip_zeek",
        "orig_p": "id_orig_p src_port src_port_zeek",
        "resp_h": "id_resp_h dst dst_ip dest_ip dest_ip_zeek",
        "resp_p": "id_resp_p dst_port dest_port dest_port_zeek",
        "proto": "protocol",
        "label_tactic": "mitre_attack_tactics",
        "label_attack": "detailed_label detailedlabel det_label",
    }.items()
    for alias in aliases.split()
}


def as_conn(frames: Iterable[pl.DataFrame]) -> Iterator[Rows]:
    return ((CONN, rows) for rows in frames)


def limit_width(width: int) -> None:
    if width > MOST_COLUMNS:
        raise InputError(f"{width:,} columns are over the limit of {MOST_COLUMNS:,}")


def plain(name: str) -> str:
    """A column's name without its letter case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def flow_name(name: str) -> str | None:
    name = plain(name)
    return name if name.startswith(FEATURE_PREFIXES) else _NAMES.get(name)


def wanted(name: str, request: Request) -> bool:
    if name in LABEL_COLUMNS:
        return request.labels
    is_feature = name == "community_id" or name.startswith(FEATURE_PREFIXES)
    return request.features or not is_feature


def match_columns(names: Iterable[str]) -> dict[str, int]:
    """Map each flow-table name to the position of the first column that holds it."""
    found: dict[str, int] = {}
    for position, name in enumerate(map(flow_name, names)):
        if name:
            found.setdefault(name, position)
    return found


def holds_connections(names: Collection[str]) -> bool:
    return any(name in names for name in CONN_ONLY)


def log_paths() -> dict[str, str]:
    """The protocol log that each #path stands for."""
    return {prefix + name: name for name in log_types() for prefix in ("", "open_")}


def signatures() -> list[tuple[str, tuple[str, ...]]]:
    """Each protocol log with a group of fields that identifies it, the most specific first."""
    groups = ((log.name, group) for log in log_types().values() for group in log.recognised_by)
    return sorted(groups, key=lambda each: (-len(each[1]), each[0]))


def require_columns(names: Collection[str], advice: str = "") -> None:
    missing = [name for name in REQUIRED if name not in names]
    if not holds_connections(names):
        missing.append("conn_state")
    if missing:
        raise InputError(f"not a connection log: no column for {words.listing(missing, 6)}{advice}")


def from_research_table(names: Iterable[str]) -> bool:
    """Whether these are the columns of a research table that we converted."""
    return any(name.startswith(TABLE_PREFIX) for name in names)


def mark_placeless(rows: pl.DataFrame) -> pl.DataFrame:
    """For a research table that we converted, whose rows may or may not have had a place."""
    unset = pl.col(PLACE).cast(pl.String).fill_null("") == ""
    return rows.with_columns(placeless=pl.all_horizontal(unset))


def why_placeless(missing: Iterable[str]) -> str:
    return (
        f"the table has no {words.listing(list(missing), 5)}, and detect follows hosts over time, "
        "so it needs times, addresses and ports; train and evaluate take such tables"
    )
