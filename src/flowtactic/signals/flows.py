"""What one flow says, before it is added to any other.

A channel is every flow from one address to one port of another. It is the unit that signals
describe; `columns.py` lists them.
"""

import polars as pl

from flowtactic.schema import SECOND
from flowtactic.signals import ports

_TCP = pl.col("proto") == "tcp"
_UDP = pl.col("proto") == "udp"
_ESTABLISHED = ["S1", "S2", "S3", "SF", "RSTO", "RSTR"]
_EPHEMERAL = 32768
# Letters of `history`: a SYN, its acceptance, and a bad checksum or a gap.
_SYN, _SYN_ACK, _DAMAGED = 1, 2, 4
_LETTERS = {_SYN: {"S"}, _SYN_ACK: {"h"}, _DAMAGED: set("CcGg")}

# A channel's key, modulo this, depends only on its pair of hosts.
BUCKETS = 64
# The bits of `local`.
LOCAL_ORIG, LOCAL_RESP = 1, 2
# A channel's `service` is a place in this list: the logins that Zeek names, after none and other.
SERVICES = (None, "other", *ports.LOGIN_SERVICES)

TIME = pl.col("ts").dt.epoch("us")
DURATION = (pl.col("duration").fill_null(0).clip(0) * SECOND).round().cast(pl.Int64)
# For ICMP, the message type stands in for the port.
PORT = pl.when(pl.col("proto") == "icmp").then("orig_p").otherwise("resp_p").fill_null(0)


def keys() -> dict[str, pl.Expr]:
    return keys_on(PORT)


def keys_on(port: pl.Expr) -> dict[str, pl.Expr]:
    """64-bit hashes that stand for a flow's ends: integers group far faster than text."""
    source, target = pl.col("orig_h").hash(), pl.col("resp_h").hash()
    endpoint = target ^ port.hash(1) ^ pl.col("proto").hash(2)
    bucket = pl.lit(BUCKETS - 1, pl.UInt64)
    return {
        "source": source,
        "target": target,
        "endpoint": endpoint,
        "channel": ((endpoint.hash(3) ^ source) & ~bucket) | ((source ^ target) & bucket),
    }


def payload(side: str, other: str) -> pl.Expr:
    """One side's payload, capped at what the packets seen could have carried or acknowledged."""
    plausible = 2 * pl.col(f"{side}_ip_bytes") + 3000 * pl.col(f"{other}_pkts")
    # Zeek gives no payload size for a lone packet. 28 bytes are the IPv4 and UDP or ICMP headers.
    lone = pl.when(~_TCP).then(pl.col(f"{side}_ip_bytes") - 28 * pl.col(f"{side}_pkts")).clip(0)
    return pl.min_horizontal(pl.coalesce(f"{side}_bytes", lone, 0), plausible, 10**12)


def _service_place(names: str) -> int:
    return max(SERVICES.index(name) if name in SERVICES else 1 for name in names.split(","))


def measure(block: pl.DataFrame) -> pl.LazyFrame:
    """Numbers alone, a row for each flow."""
    # These columns have few distinct values, and a lookup is far cheaper than a search of the text.
    seen = block.lazy().select(pl.col("service", "history").unique().drop_nulls().implode())
    services, histories = seen.collect().row(0)
    places = {names: _service_place(names) for names in services}
    service = pl.col("service").replace_strict(places, default=0, return_dtype=pl.UInt8)
    letters = {
        text: sum(bit for bit, own in _LETTERS.items() if own & {*text}) for text in histories
    }
    history = pl.col("history").replace_strict(letters, default=None, return_dtype=pl.UInt8)
    marks = {"local_orig": LOCAL_ORIG, "local_resp": LOCAL_RESP}
    local = pl.sum_horizontal(pl.col(name).cast(pl.UInt8) * bit for name, bit in marks.items())
    state, service_of, sent, received = map(pl.col, ("conn_state", "service", "sent", "received"))
    orig_p, resp_p = pl.col("orig_p"), pl.col("resp_p")
    established = pl.col("established")
    accepted = (pl.col("history") & _SYN_ACK > 0).fill_null(established)
    syn = (pl.col("history") & _SYN > 0).fill_null(state.ne_missing("OTH"))
    # A late packet from a server opens a flow of its own, backwards.
    from_server = ((orig_p < 1024) & (resp_p >= 1024)) | (
        _TCP & (orig_p < 10000) & (resp_p >= _EPHEMERAL)
    )
    # Where a log has no byte counts, a finished handshake has to stand for a conversation.
    uncounted = pl.col("orig_bytes").is_null() & pl.col("orig_pkts").is_null() & established
    flows = block.lazy().with_columns(
        **keys(),
        time=TIME,
        sent=payload("orig", "resp"),
        received=payload("resp", "orig"),
        duration=DURATION,
        packets=pl.col("orig_pkts").fill_null(1).clip(0, 10**12),
        established=state.is_in(_ESTABLISHED).fill_null(False),
        service=service,
        history=history,
    )
    opened = ~_TCP | syn | accepted
    return flows.select(
        *("source", "endpoint", "channel", "time", "sent", "received", "duration", "packets"),
        "service",
        opened=opened,
        local=local,
        infrastructure=_UDP
        & resp_p.is_in(ports.INFRASTRUCTURE)
        & ((resp_p != 53) | (service_of > 0)),
        answered=(received > 0)
        | pl.when(_TCP).then(accepted).otherwise((pl.col("resp_pkts") > 0).fill_null(established)),
        refused=state.eq_missing("REJ"),
        empty=((sent + received == 0) & ~uncounted) | (_TCP & ~accepted & (received == 0) & syn),
        two_way=(sent > 0) & (received > 0),
        late_replies=((_UDP | (_TCP & ~opened)) & from_server).fill_null(False),
        # Zeek saw every byte from the handshake on, and still recognised no protocol.
        unrecognised=(syn & accepted & (sent > 0) & (service_of == 0))
        & pl.col("missed_bytes").eq_missing(0)
        & (pl.col("history") & _DAMAGED).eq_missing(0),
    )


# Of a channel: the source sent probes but never any payload. Ping counts even when answered.
PROBE = (pl.col("late_replies") == 0) & (
    pl.when(_TCP)
    .then(pl.col("empty") == pl.col("flows"))
    .when(_UDP)
    .then(
        (pl.col("answered") == 0)
        & (pl.col("packets") <= 10 * pl.col("flows"))
        & ~pl.col("port").is_between(*ports.TRACEROUTE)
    )
    .otherwise((pl.col("proto") == "icmp") & pl.col("port").is_in(ports.ICMP_REQUESTS))
)

# Of a channel: it leads to a login prompt, by its port or by the protocol that Zeek recognised.
LOGIN = _TCP & (pl.col("port").is_in(ports.LOGIN.keys()) | (pl.col("service") > 1))
