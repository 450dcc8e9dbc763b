"""The flow events of Suricata's EVE log."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from flowtactic.errors import InputError
from flowtactic.logs import CONN
from flowtactic.readers import estimates, json_lines
from flowtactic.readers.chunks import Chunk
from flowtactic.readers.columns import Rows
from flowtactic.readers.estimates import Side, number
from flowtactic.readers.request import Request
from flowtactic.readers.stats import FileStats
from flowtactic.readers.values import parse_times
from flowtactic.schema import SECOND

_KEYS = "event_type flow_id src_ip src_port dest_ip dest_port proto app_proto community_id"
_ICMP_KEYS = "icmp_type icmp_code response_icmp_type"
_OBJECTS = {
    "flow": "start end pkts_toserver pkts_toclient bytes_toserver bytes_toclient",
    "tcp": "tcp_flags_ts tcp_flags_tc",
}
_SCHEMA = dict.fromkeys(f"{_KEYS} {_ICMP_KEYS}".split(), pl.String()) | {
    name: pl.Struct(dict.fromkeys(keys.split(), pl.String)) for name, keys in _OBJECTS.items()
}
# Zeek's names, where they differ.
_SERVICES = {"failed": None, "unknown": None, "tls": "ssl", "dcerpc": "dce_rpc", "krb5": "krb"}
_FIN, _SYN, _RST, _PSH = 1, 2, 4, 8
# Suricata counts whole frames, and does not say of which kind.
_ETHERNET_BYTES = 14


def recognises(head: bytes) -> bool:
    return json_lines.recognises(head) and all(
        re.search(rb'"%b"\s*:' % key, head) for key in (b"event_type", b"timestamp")
    )


def read(chunks: Iterable[Chunk], entry: FileStats, request: Request) -> Iterator[Rows]:
    found = 0
    for chunk in chunks:
        events = json_lines.parse_objects(chunk, _SCHEMA)
        untyped = pl.when(pl.col("event_type").fill_null("") == "").then(pl.lit("no event_type"))
        events = events.with_columns(pl.coalesce("fault", untyped))
        # Alerts carry a flow object too, with the totals so far.
        flows = events.filter(pl.col("event_type").eq("flow") | pl.col("fault").is_not_null())
        entry.other_rows += events.height - flows.height
        found += flows.height
        rows = _raw_rows(flows.unnest(*_OBJECTS))
        yield CONN, rows if request.features else rows.drop("community_id")
    if not found:
        raise InputError("Suricata events, but none of type flow; add flow to the eve-log types")


def _raw_rows(flows: pl.DataFrame) -> pl.DataFrame:
    duration = parse_times(flows["end"]).dt.epoch("us") - parse_times(flows["start"]).dt.epoch("us")
    proto = pl.col("proto")
    ends = {"orig": ("toserver", "tcp_flags_ts"), "resp": ("toclient", "tcp_flags_tc")}
    sizes: dict[str, pl.Expr] = {}
    sides = []
    for side, (way, flags) in ends.items():
        bits = pl.col(flags).str.to_integer(base=16, strict=False).fill_null(0)
        sides.append(Side(*(bits & flag != 0 for flag in (_SYN, _FIN, _RST))))
        packets = number(f"pkts_{way}")
        ip_bytes = (number(f"bytes_{way}") - _ETHERNET_BYTES * packets).clip(0)
        ipv6 = pl.col("src_ip").str.contains(":", literal=True)
        sizes |= {
            f"{side}_pkts": pl.col(f"pkts_{way}"),
            f"{side}_ip_bytes": pl.coalesce(
                ip_bytes.cast(pl.Int64, strict=False).cast(pl.String), f"bytes_{way}"
            ),
            f"{side}_bytes": estimates.payload(ip_bytes, packets, proto, ipv6, bits & _PSH != 0),
        }
    portless = pl.when(~proto.is_in(["tcp", "udp"])).then(pl.lit("0"))
    answered = number("pkts_toclient") > 0
    return flows.with_columns(proto.str.to_lowercase()).select(
        "line",
        "fault",
        "proto",
        "community_id",
        ts="start",
        uid="flow_id",
        orig_h="src_ip",
        orig_p=pl.coalesce("icmp_type", "src_port", portless),
        resp_h="dest_ip",
        resp_p=pl.coalesce("response_icmp_type", "icmp_code", "dest_port", portless),
        service=pl.col("app_proto").replace(_SERVICES),
        duration=duration / SECOND,
        conn_state=estimates.conn_state(proto, answered, estimates.tcp_state(*sides)),
        **sizes,
    )
