"""A channel in its context: the fan-out of its source and the rarity of its target."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from flowtactic.schema import DAY
from flowtactic.signals import ports
from flowtactic.signals.direction import INTERNAL, OUTBOUND
from flowtactic.signals.flows import PROBE
from flowtactic.signals.rhythm import LEAST_FLOWS

# A host that takes up this many uncommon ports in a day runs games or file sharing.
_MANY_PORTS = 20
# It comes back to a peer less often than this.
_PEER_FLOWS = 100

PAIR_KEY = pl.col("source") ^ pl.col("target").hash(5)
_WAY = pl.col("direction").to_physical().hash(4)
# Integer keys for the groups that a channel belongs to.
_GROUPS = {
    "origin": pl.col("source") ^ _WAY,
    "destination": pl.col("target") ^ _WAY,
    "pair": PAIR_KEY,
    # One source, one direction, one port: what a sweep holds fixed.
    "fan_out": pl.col("source") ^ _WAY ^ pl.col("endpoint") ^ pl.col("target"),
}
_UNCOMMON = pl.col("proto").is_in(["tcp", "udp"]) & ~pl.col("port").is_in(ports.EVERYDAY)
_TCP = pl.col("proto") == "tcp"
_TARGETS, _PORTS = pl.col("targets_each"), pl.col("ports_each")
# What each channel adds to each group. A pair lies within one shard; the other groups do not.
_SHARES = {
    "origin": {
        **{f"source_{name}": pl.col(name) for name in ("flows", "two_way", "sent")},
        "source_targets": pl.col("first_of_pair"),
    },
    "destination": {
        "target_clients": pl.col("first_of_pair"),
    },
    "fan_out": {"port_hosts": _TARGETS, "port_probes": _TARGETS * pl.col("probe")},
    "endpoint": {
        "endpoint_clients": pl.col("two_way") > 0,
        "endpoint_regulars": pl.col("flows") >= LEAST_FLOWS,
    },
}


def with_groups(channels: pl.DataFrame) -> pl.DataFrame:
    return channels.lazy().with_columns(**_GROUPS, probe=PROBE, uncommon=_UNCOMMON).collect()


@dataclass(frozen=True)
class Context:
    # For each kind of group, its totals over the whole log.
    groups: dict[str, pl.DataFrame]
    # For each source at home: flows, bytes sent, its first time, and its outbound conversations.
    hosts: pl.DataFrame
    # The uncommon ports that a source took up amid many others.
    peer_ports: pl.DataFrame

    def describe(self, channels: pl.DataFrame, shard: pl.DataFrame) -> pl.DataFrame:
        """Add the totals of their groups to some channels of a shard."""
        pairs = (
            shard.lazy().filter(pl.col("pair").is_in(channels["pair"].implode())).group_by("pair")
        )
        sums = pairs.agg(pair_ports=_PORTS.sum(), pair_probes=(_PORTS * pl.col("probe")).sum())
        described = channels.lazy().join(sums, on="pair")
        for group, totals in self.groups.items():
            described = described.join(totals.lazy(), on=group)
        described = described.join(self.peer_ports.lazy(), ["origin", "port", "proto"], "left")
        peer_to_peer = (
            OUTBOUND & pl.col("peer_to_peer").fill_null(False) & (pl.col("flows") < _PEER_FLOWS)
        )
        return described.with_columns(
            peer_to_peer=peer_to_peer, odd_port=OUTBOUND & pl.col("uncommon") & ~peer_to_peer
        ).collect()


def measure_context(shards: Iterable[pl.DataFrame]) -> Context:
    totals: list[pl.DataFrame] = []
    for channels in shards:
        parts = _parts(channels)
        totals = (
            [_merged(pl.concat(pair)) for pair in zip(totals, parts, strict=True)]
            if totals
            else parts
        )
    *sums, odd_ports, hosts = totals
    groups = dict(zip(_SHARES, sums, strict=True))
    counts = odd_ports.filter("in_use").group_by("origin").len("source_odd_ports")
    groups["origin"] = groups["origin"].join(counts, on="origin", how="left").fill_null(0)
    return Context(groups, hosts, _peer_ports(odd_ports))


def _peer_ports(odd_ports: pl.DataFrame) -> pl.DataFrame:
    def within_a_day(counted: pl.Expr) -> pl.Expr:
        first = pl.col("first")
        times = first.filter(counted)
        return times.search_sorted(first + DAY // 2) - times.search_sorted(first - DAY // 2)

    # Calls take many UDP ports, which excuses no TCP port.
    # Nor do many ports of one server.
    in_use = pl.col("in_use") & pl.struct("target", "in_use").is_first_distinct()
    others = pl.when(_TCP).then(within_a_day(in_use & _TCP)).otherwise(within_a_day(in_use))
    many = odd_ports.filter(pl.len().over("origin") >= _MANY_PORTS).sort("first", "port", "proto")
    crowded = many.filter(others.over("origin") >= _MANY_PORTS)
    return crowded.select("origin", "port", "proto", peer_to_peer=True)


def _parts(channels: pl.DataFrame) -> list[pl.DataFrame]:
    rows = channels.with_columns(first_of_pair=pl.col("pair").is_first_distinct()).lazy()
    sums = [
        rows.group_by(group).agg(
            *(share.sum().alias(name) for name, share in shares.items()),
            *([pl.min("first").alias("source_first")] if group == "origin" else []),
        )
        for group, shares in _SHARES.items()
    ]
    in_use = (pl.col("two_way") > 0) | (pl.col("proto") == "udp")
    odd_ports = (
        rows.filter("uncommon", late_replies=0)
        .group_by("origin", "port", "proto")
        .agg(pl.min("first", "target"), in_use=in_use.any())
    )
    hosts = (
        rows.filter(INTERNAL | OUTBOUND)
        .group_by("source")
        .agg(
            pl.sum("flows", "sent"),
            outbound=(OUTBOUND & (pl.col("two_way") > 0)).sum(),
            source_first=pl.min("first"),
        )
    )
    return [query.collect() for query in (*sums, odd_ports, hosts)]


def _merged(parts: pl.DataFrame) -> pl.DataFrame:
    if "port" in parts.columns:
        return parts.group_by("origin", "port", "proto").agg(
            pl.min("first", "target"), pl.any("in_use")
        )
    key, *amounts = parts.columns
    return parts.group_by(key).agg(
        pl.min(name) if name == "source_first" else pl.sum(name) for name in amounts
    )
