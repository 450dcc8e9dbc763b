"""A host's calls to one domain at changing outside addresses, joined into one channel."""

import polars as pl

from flowtactic.signals.context import PAIR_KEY
from flowtactic.signals.direction import OUTBOUND
from flowtactic.signals.names import PAIR, Names
from flowtactic.signals.rhythm import LEAST_FLOWS
from flowtactic.signals.samples import SAMPLE, in_order
from flowtactic.signals.traffic import among

_COUNTS = ("flows", "opened", "empty", "two_way", "late_replies", "unrecognised", "sent", "packets")
_SPAN = pl.max("last") - pl.min("first")


def domain_channels(names: Names, most_users: float) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    """The joined channels, each with its `domain` and `members`, and their sorted samples."""
    routes = (
        names.sightings.filter(pl.col("domain").hash().is_duplicated())
        .join(names.users, "domain", "left")
        .with_columns(pl.col("users").fill_null(1))
        .filter(pl.col("users") <= most_users)
        .sort("told", "count", "domain", descending=[True, True, False])
        .unique(PAIR, keep="first")
        .filter(pl.len().over("source", "domain") > 1)
        .select("domain", "users", pair=PAIR_KEY, named=_SPAN.over("source", "domain"))
    )
    if routes.is_empty():
        return None
    traffic, domain = names.traffic, pl.col("domain").hash()
    members = (
        traffic.every_channel(OUTBOUND & among(routes, "pair"))
        .join(routes, "pair")
        .with_columns(member="channel", endpoint=pl.col("endpoint") ^ pl.col("target") ^ domain)
        .with_columns(channel=pl.col("endpoint").hash() ^ pl.col("source"))
    )
    joined = (
        members.group_by("channel")
        .agg(
            pl.first("source", "origin", "endpoint", "orig_h", "domain", "port", "proto"),
            pl.first("direction", "odd_port", "peer_to_peer", "source_first", "named"),
            pl.sum(*_COUNTS),
            pl.min("first"),
            pl.max("last", "service"),
            endpoint_regulars=pl.first("users"),
            members=pl.col("member").sort(),
        )
        .filter(pl.col("members").list.len() > 1, pl.col("flows") >= LEAST_FLOWS)
        # A domain that was visited once does not own all that goes to its shared servers.
        .filter(3 * pl.col("named") >= pl.col("last") - pl.col("first"))
        # A model learns addresses, so it cannot tell whether a domain is new.
        .with_columns(target=domain, destination=domain, first_seen=False)
    )
    keys = members.filter(among(joined)).select("member", "channel")
    samples = pl.concat(
        shard.samples().rename({"channel": "member"}).join(keys, "member").select(SAMPLE)
        for shard in traffic.totals.shards
    )
    return joined, in_order(samples)
