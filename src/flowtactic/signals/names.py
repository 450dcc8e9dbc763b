"""What protocol logs say about the addresses that home hosts went to."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from flowtactic.logs import Summary, server_names
from flowtactic.schema import HOUR
from flowtactic.signals.direction import OUTBOUND
from flowtactic.signals.traffic import Traffic

PAIR = ["source", "target"]
# With more domains than this, an address is a proxy's or a shared server's, and gets no name.
_MOST_DOMAINS = 8
# A host whose web servers are not mostly in the log resolves out of its sight, as over HTTPS.
_LEAST_SERVERS, _LEAST_SHARE = 10, 0.8
# An answer from before the log began seldom stays in use for this many hours.
_OUTLASTS_CACHES = 6
DNS_PORTS = [53, 853]


@dataclass(frozen=True)
class Names:
    summaries: Mapping[str, Summary]
    traffic: Traffic

    @cached_property
    def clients(self) -> pl.Series:
        """The addresses whose rows count. What strangers ask of our servers says nothing of us."""
        tables = [self._seen, self.summaries["dns"]["encoded"]]
        everyone = pl.concat(each["orig_h"] for each in tables).unique()
        home = self.traffic.at_home(everyone)
        # With no flows to tell where home is, a log of public addresses is taken whole.
        return home if len(home) or self.traffic.home_net or self.traffic.seconds else everyone

    @cached_property
    def resolvers(self) -> pl.Series:
        """Home hosts that answer queries. They repeat their clients' lookups."""
        return self.traffic.at_home(self.summaries["dns"]["hours"]["resp_h"])

    @cached_property
    def _seen(self) -> pl.DataFrame:
        told = [each["server_names"] for each in self.summaries.values() if "server_names" in each]
        tables = [
            self.summaries["dns"]["answers"].drop("encoded"),
            server_names.added(pl.concat(told)),
        ]
        return pl.concat(each.with_columns(told=bool(place)) for place, each in enumerate(tables))

    @cached_property
    def sightings(self) -> pl.DataFrame:
        """By pair and `domain`. `told` is for a name that the client itself gave the server."""
        return (
            self._seen.filter(pl.col("orig_h").is_in(self.clients.implode()))
            .drop_nulls("domain")
            .with_columns(source=pl.col("orig_h").hash(), target=pl.col("address").hash())
        )

    @cached_property
    def users(self) -> pl.DataFrame:
        """For each `domain`, how many home hosts use it. One that was seen once is left out."""
        own = self.sightings.filter(~pl.col("orig_h").is_in(self.resolvers.implode()))
        shared = own.select("domain", "source").filter(pl.col("domain").hash().is_duplicated())
        return shared.group_by("domain").agg(users=pl.n_unique("source"))

    def of(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Each pair's names, from its best witness: the client, its lookups, or anyone's."""
        pairs = pairs.select(PAIR).unique()
        sightings = self.sightings.join(pairs, "target", how="semi")
        own = sightings.join(pairs, PAIR, how="semi").with_columns(own=True)
        answers = sightings.filter(~pl.col("told"))
        answers = answers.group_by("target", "domain", "told").agg(*server_names.TOTALS)
        others = pairs.join(own, PAIR, how="anti").join(answers, "target").with_columns(own=False)
        lowest = pl.col("lowest")
        return (
            pl.concat([own, others], how="diagonal")
            .filter(pl.col("told") == pl.col("told").any().over(PAIR))
            # Another host's lookup says little about a server that several domains share.
            .filter(pl.len().over(PAIR) <= pl.when("own").then(_MOST_DOMAINS).otherwise(1))
            .join(answers.select("target", "domain", confirmed=True), ["target", "domain"], "left")
            .select(
                *(*PAIR, "domain", "told", "own", "count"),
                pl.col("confirmed").fill_null(False),
                name=pl.when(lowest == pl.col("highest")).then(lowest).otherwise("domain"),
            )
        )

    def describe(self, channels: pl.DataFrame) -> pl.DataFrame:
        """Add `told_name`, the `site` that the DNS gives with its `users`, and `looked_up`."""
        if self.sightings.is_empty():
            return channels.with_columns(told_name=None, site=None, users=None, looked_up=None)
        # A client can put any name in a handshake, so only the DNS can vouch for one.
        vouched = pl.when(pl.col("confirmed").all())
        pairs = (
            self.of(channels.filter(OUTBOUND))
            .join(self.users, "domain", how="left")
            .group_by(PAIR)
            .agg(
                told_name=pl.col("name").filter("told").min(),
                site=vouched.then(pl.min("domain")),
                users=vouched.then(pl.col("users").fill_null(0).min()),
            )
        )
        unresolved = self.unresolved.select("channel", "looked_up")
        return channels.join(pairs, PAIR, how="left").join(unresolved, "channel", how="left")

    @cached_property
    def unresolved(self) -> pl.DataFrame:
        """Channels to an address that nobody looked up, where the DNS log would have shown it.

        `looked_up` is the share of the source's web servers that the log does show.
        """
        answers = self.sightings.filter(~pl.col("told"))
        resolved = pl.col("target").is_in(answers["target"].implode())
        # Resolvers are given by address, and calls and games learn their UDP peers from a server.
        by_name = OUTBOUND & (pl.col("proto") == "tcp") & ~pl.col("port").is_in(DNS_PORTS)
        channels = self.traffic.examined.filter(by_name, ~resolved)
        if answers.is_empty():
            return channels.select("channel", *PAIR, looked_up=pl.lit(0.0)).clear()
        web = by_name & pl.col("port").is_in([80, 443]) & (pl.col("two_way") > 0)
        servers = pl.concat(
            each().filter(web).select(PAIR).unique() for each in self.traffic.shards
        )
        covered = (
            servers.group_by("source")
            .agg(resolved=resolved.sum(), looked_up=resolved.mean())
            .filter(pl.col("resolved") >= _LEAST_SERVERS, pl.col("looked_up") >= _LEAST_SHARE)
        )
        logged = self.summaries["dns"]["hours"]
        hours = pl.lit(logged["hour"].unique().sort())

        def hours_logged(since: pl.Expr, until: pl.Expr) -> pl.Expr:
            return hours.search_sorted(until // HOUR, "right") - hours.search_sorted(since // HOUR)

        first, last = pl.col("first"), pl.col("last")
        # A host may arrive with answers in its cache, and a log may begin while they are there.
        watched = pl.max_horizontal("source_first", pl.lit(logged["first"].min()))
        saw_it_begin = (first >= watched + HOUR) & (hours_logged(first - HOUR, first) == 2)
        outlasts = (pl.col("flows") >= _OUTLASTS_CACHES) & (
            hours_logged(first, last) > _OUTLASTS_CACHES
        )
        found = channels.filter(saw_it_begin | outlasts).join(covered, on="source")
        return found.select("channel", *PAIR, "looked_up")
