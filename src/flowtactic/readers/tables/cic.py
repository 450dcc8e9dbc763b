"""CICFlowMeter's tables: CIC-IDS2017, CSE-CIC-IDS2018, and the corrected editions of both."""

from collections.abc import Sequence

import polars as pl

from flowtactic.readers import estimates
from flowtactic.readers.estimates import Side, number
from flowtactic.readers.stats import FileStats
from flowtactic.readers.tables.plan import Plan, feature_columns, find_columns
from flowtactic.readers.values import parse_times
from flowtactic.schema import SECOND

_ALWAYS = {
    "_microseconds": "flow_duration",
    "orig_pkts": "total_fwd_packets total_fwd_packet tot_fwd_pkts",
    "resp_pkts": "total_backward_packets total_bwd_packets tot_bwd_pkts",
}
_SOMETIMES = {
    "ts": "timestamp",
    "orig_h": "source_ip src_ip",
    "orig_p": "source_port src_port",
    "resp_h": "destination_ip dst_ip",
    "resp_p": "destination_port dst_port",
    "proto": "protocol",
    "orig_bytes": "total_length_of_fwd_packets total_length_of_fwd_packet totlen_fwd_pkts",
    "resp_bytes": "total_length_of_bwd_packets total_length_of_bwd_packet totlen_bwd_pkts",
    "label_attack": "label",
}
# Only the corrected editions have all of these. The flag counts of the originals are not used.
_CORRECTED = {
    "_syns": "syn_flag_count",
    "_fins": "fin_flag_count",
    "_orig_resets": "fwd_rst_flags",
    "_resp_resets": "bwd_rst_flags",
    "_icmp_type": "icmp_type",
    "_icmp_code": "icmp_code",
}
_DAY_FIRST = r"^\s*(\d{1,2})/(\d{1,2})/(\d{4})"
_CLOCK_NOTE = "its clock has no AM or PM, so 1:00 to 7:59 are read as the afternoon"


def plan(names: Sequence[str]) -> Plan | None:
    found = find_columns(names, _ALWAYS | _SOMETIMES | _CORRECTED)
    if not _ALWAYS.keys() <= found.keys():
        return None
    return Plan(found | feature_columns(names), (_duration, _times, _state))


def _duration(rows: pl.DataFrame, entry: FileStats) -> pl.DataFrame:
    seconds = (number("_microseconds") / SECOND).cast(pl.String)
    return rows.with_columns(duration=pl.coalesce(seconds, pl.col("_microseconds").cast(pl.String)))


def _times(rows: pl.DataFrame, entry: FileStats) -> pl.DataFrame:
    """CICFlowMeter writes the day first. The originals were captured during office hours."""
    if rows.schema.get("ts") != pl.String or not rows["ts"].str.contains(_DAY_FIRST).any():
        return rows
    text = rows["ts"].str.replace(_DAY_FIRST, "$3-$2-$1")
    afternoon = rows["ts"].str.contains(_DAY_FIRST + r" +0?[1-7](:\d\d){1,2}\s*$")
    if afternoon.any():
        entry.note = _CLOCK_NOTE
    times = parse_times(text).dt.epoch("us") + afternoon.cast(pl.Int64) * 12 * 3600 * SECOND
    dated = times.cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    return rows.with_columns(ts=dated.fill_null(text))


def _state(rows: pl.DataFrame, entry: FileStats) -> pl.DataFrame:
    if "proto" not in rows.columns:
        return rows
    code, replies = number("proto"), number("resp_pkts")
    proto = estimates.first_true((code == 6, "tcp"), (code == 17, "udp"), (code >= 0, "other"))
    of_tcp: pl.Expr = pl.when(replies == 0).then(pl.lit("S0"))
    if {*_CORRECTED, "orig_p", "resp_p"} <= {*rows.columns}:
        syns, fins, resets = number("_syns"), number("_fins"), number("_resp_resets")
        # SYNs and FINs are counted for both ends together. The first is the originator's.
        orig = Side(syns > 0, fins > 0, number("_orig_resets") > 0)
        resp = Side((syns > 1) & (replies > resets), fins > 1, resets > 0)
        of_tcp = estimates.tcp_state(orig, resp)
        rows = rows.with_columns(
            pl.when(number("_icmp_type") >= 0).then(number(icmp)).otherwise(port).alias(port)
            for port, icmp in (("orig_p", "_icmp_type"), ("resp_p", "_icmp_code"))
        )
    return rows.with_columns(conn_state=estimates.conn_state(proto, replies > 0, of_tcp))
