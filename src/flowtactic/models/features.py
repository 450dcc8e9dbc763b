"""What a classifier may look at, and how each thing is said in words.

Addresses, uids, absolute time and labels are never among them.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import polars as pl

from flowtactic import words
from flowtactic.schema import SECOND
from flowtactic.signals import ports
from flowtactic.signals.direction import INBOUND, INTERNAL, OUTBOUND
from flowtactic.signals.flows import LOGIN


class Feature(NamedTuple):
    value: pl.Expr
    # Gives None for a value that tells an analyst nothing, such as a direction or a count of zero.
    say: Callable[[Any], str | None] = lambda _: None


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _amount(
    value: pl.Expr | str, template: str, spell: Callable[[Any], str] = _number, above: float = 0
) -> Feature:
    expression = pl.col(value) if isinstance(value, str) else value
    return Feature(expression, lambda n: template.format(spell(n)) if n > above else None)


def _count(name: str, template: str, noun: str, above: int = 0) -> Feature:
    return _amount(name, template, lambda n: words.count(n, noun), above)


def _flag(value: pl.Expr, sentence: str) -> Feature:
    return Feature(value, lambda holds: sentence if holds else None)


def _share(value: pl.Expr | str, template: str) -> Feature:
    """Only a share that is most of the whole describes it."""
    return _amount(value, template, words.share, above=0.5)


def _remainder(value: pl.Expr, template: str) -> Feature:
    """A share that is remarkable when it is low, and is said of the rest."""
    return Feature(value, lambda share: _share(value, template).say(1 - share))


_FLOWS, _PORT, _SENT = pl.col("flows"), pl.col("port"), pl.col("sent")
_RECEIVED = pl.col("received")

# Of the channel that a flow belongs to. Models store these names.
SIGNALS = {
    "inbound": Feature(INBOUND),
    "outbound": Feature(OUTBOUND),
    "internal": Feature(INTERNAL),
    "tcp": Feature(pl.col("proto") == "tcp"),
    "udp": Feature(pl.col("proto") == "udp"),
    "probe": _flag(pl.col("probe"), "every connection was a probe"),
    "login_port": _flag(LOGIN, "the target is a login service"),
    "web_port": _flag(_PORT.is_in(ports.WEB), "the target is a web port"),
    "admin_port": _flag(
        _PORT.is_in(ports.REMOTE_ADMIN.keys()), "the port is one for remote administration"
    ),
    "upkeep_port": _flag(_PORT.is_in(ports.INFRASTRUCTURE), "the port is one for infrastructure"),
    "odd_port": _flag(pl.col("odd_port"), "the target is an uncommon outside port"),
    "connections": _count("flows", "the source made {} to this service", "connection", 1),
    "answered_share": _remainder(pl.col("answered") / _FLOWS, "{} of connections went unanswered"),
    "refused_share": _share(pl.col("refused") / _FLOWS, "{} of connections were refused"),
    "talk_share": _remainder(pl.col("two_way") / _FLOWS, "{} of connections were empty or one-way"),
    "opened_share": _remainder(pl.col("opened") / _FLOWS, "{} of connections began midstream"),
    "stray_share": _share(pl.col("late_replies") / _FLOWS, "{} of connections were late replies"),
    "unnamed_share": _share(
        pl.col("unrecognised") / _FLOWS, "{} of connections used unknown protocols"
    ),
    "mean_sent": _amount(_SENT / _FLOWS, "the source sent {} per connection", words.size, 1),
    "mean_received": _amount(
        _RECEIVED / _FLOWS, "the source received {} per connection", words.size, 1
    ),
    "sent_share": _share(_SENT / (_SENT + _RECEIVED), "{} of the bytes came from the source"),
    "longest": _amount(pl.col("longest") / SECOND, "the longest connection lasted {}", words.span),
    "pace": _amount("pace", "connections were typically {} apart", words.span),
    "regular": _share("regular", "{} of the intervals were near one period"),
    "steady": _share("steady", "{} of the intervals matched one period closely"),
    "alike": _share("alike", "{} of connections were alike in size"),
    "pair_ports": _count("pair_ports", "the source tried {} of this host", "port", 1),
    "pair_probes": _count("pair_probes", "the source probed {} of this host", "port", 1),
    "port_probes": _count("port_probes", "the source probed {} on this port", "host", 1),
    "port_probe_share": _share(
        pl.col("port_probes") / pl.col("port_hosts"),
        "the source only probed {} of its targets on this port",
    ),
    "target_clients": _count("target_clients", "{} in all contacted the target", "host"),
    "endpoint_clients": _count("endpoint_clients", "{} in all used this service", "host"),
    "source_odd_ports": _count("source_odd_ports", "the source used {}", "uncommon port"),
    "source_flow_share": _share(
        _FLOWS / pl.col("source_flows"), "this was {} of the source's connections"
    ),
    "source_sent_share": _share(
        _SENT / pl.col("source_sent"), "this was {} of all that the source sent"
    ),
    "surprise": _flag(pl.col("surprise"), "the source's traffic rose above its forecast"),
}

# Of the flow itself.
FLOW_FEATURES = {
    "duration": _amount("duration", "a connection lasted {}", words.span),
    "orig_bytes": _amount("orig_bytes", "a connection sent {}", words.size),
    "resp_bytes": _amount("resp_bytes", "a connection received {}", words.size),
    "orig_ip_bytes": _amount("orig_ip_bytes", "a connection sent {} with headers", words.size),
    "resp_ip_bytes": _amount("resp_ip_bytes", "a connection received {} with headers", words.size),
    "orig_pkts": _count("orig_pkts", "a connection sent {}", "packet"),
    "resp_pkts": _count("resp_pkts", "a connection received {}", "packet"),
    "resp_p": _amount("resp_p", "the port is {}", "{:.0f}".format),
    "proto": Feature(pl.col("proto")),
    "conn_state": Feature(pl.col("conn_state"), "a connection ended in the state {}".format),
}

# Columns that only some inputs have, by prefix, and what has them.
FURTHER = {"packet_": "a packet capture", "table_": "the kind of table that it was trained on"}


def is_further(name: str) -> bool:
    return name.startswith(tuple(FURTHER))


def is_known(name: str) -> bool:
    return name in SIGNALS or name in FLOW_FEATURES or is_further(name)


def signal_table(channels: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    signals = {name: SIGNALS[name].value.cast(pl.Float32) for name in names if name in SIGNALS}
    return channels.select("channel", **signals)


def in_words(name: str, value: float | str | None) -> str | None:
    """What a feature's value says about the flows, if anything."""
    if value is None or value != value:
        return None
    if feature := SIGNALS.get(name) or FLOW_FEATURES.get(name):
        return feature.say(value)
    return f"{name} is {value if isinstance(value, str) else _number(value)}"
