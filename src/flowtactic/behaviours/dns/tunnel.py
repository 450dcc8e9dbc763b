"""DNS tunnels.

Content networks use encoded names too, but hosts then connect to the answers. Reputation services
do, but are asked about a hash or an address, and answer with a verdict.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from flowtactic import attack, words
from flowtactic.behaviours.behaviour import Behaviour, Observations, setting
from flowtactic.behaviours.finding import Finding, Row
from flowtactic.behaviours.weights import CLEAR, LEAD_AT_MOST, STRONG, WEAK, evidence
from flowtactic.logs import dns
from flowtactic.schema import SECOND
from flowtactic.signals.flows import keys_on
from flowtactic.signals.names import DNS_PORTS
from flowtactic.signals.prevalence import ENOUGH_HOSTS

_SHOWN_CHARACTERS = 40
# Security products whose lookups are tunnels in all but intent.
_VENDORS = [
    *("sophosxl.net", "e5.sk", "eset.rs", "mcafee.com", "trendmicro.com", "avast.com"),
    *("cymru.com", "spamhaus.net", "spamhaus.org", "senderbase.org", "barracudabrts.com"),
    "mailshell.net",
]
_QUERIES, _DOMAIN, _SOURCE = map(pl.col, ("queries", "domain", "orig_h"))


@dataclass(frozen=True)
class DnsTunnel(Behaviour):
    """Many different names under one domain, which spell data and lead nowhere."""

    name, label, logs, subject = "dns_tunnel", "DNS tunnel", ("dns",), "query"
    tactics = (attack.COMMAND_AND_CONTROL, attack.EXFILTRATION)
    techniques = (attack.DNS, attack.ALTERNATIVE_PROTOCOL)
    aspects = frozenset(["repetition", "breadth", "bytes", "duration"])
    next_step = (
        "Read the names that {source} asked for in dns.log, and find the process that asks. If "
        "the domain belongs to no product that you use, block it at the resolver."
    )

    least_names: int = setting(30, "Different names that seem to carry data")
    many_names: int = setting(100, "Names that add weight; a sign holds for this many, or half")
    bulk_names: int = setting(1000, "Names that add more")
    exfiltrated_characters: int = setting(100_000, "In long names; they hold half as many bytes")
    hash_characters: int = setting(48, "Room for a SHA-1 and a tag, as reputation services get")
    refused_share: float = setting(0.9, "Such services refuse this many queries, or give a verdict")
    verdict_share: float = setting(0.02, "And give a verdict at least this often")
    visited_share: float = setting(0.2, "If hosts connect to this many answers, it serves content")

    def find(self, observed: Observations) -> Iterator[Finding]:
        askers = self._askers(observed)
        length, visited = pl.col("characters") / _QUERIES, pl.col("visited") / _QUERIES
        refused = (pl.col("nxdomain") + pl.col("verdicts")) / _QUERIES >= self.refused_share
        reputation = (refused & (pl.col("verdicts") / _QUERIES >= self.verdict_share)) | (
            (pl.col("answered") / _QUERIES < 1 - self.refused_share)
            & (length <= self.hash_characters)
        )
        suspects = askers.with_columns(
            peers=pl.len().over("place"), served=visited >= self.visited_share
        ).filter(
            pl.col("names") >= self.least_names,
            ~_DOMAIN.is_in(_VENDORS),
            self._holds("full") | ~(reputation | pl.col("served")),
            # Search lists append made-up domains to ordinary names, which then fail.
            (_DOMAIN != "") | self._holds("answered"),
        )
        signs = ("long", "full", "raw", "data_answers")
        suspects = suspects.with_columns(self._holds(each).alias(f"is_{each}") for each in signs)
        yield from (self._tunnel(row, observed) for row in suspects.iter_rows(named=True))

    def _holds(self, count: str) -> pl.Expr:
        """A number is enough, so that a tunnel's idle polls dilute nothing."""
        return pl.col(count) >= pl.min_horizontal(_QUERIES / 2, self.many_names)

    def _askers(self, observed: Observations) -> pl.DataFrame:
        names, summary = observed.names, observed.summaries["dns"]
        queries = dns.encoded_queries(summary).filter(_SOURCE.is_in(names.clients.implode()))
        inside = pl.col("resp_h").is_in(observed.traffic.at_home(queries["resp_h"]).implode())
        blatant = self._holds("raw") | (self._holds("full") & self._holds("data_answers"))
        # A host may use several resolvers, and a made-up domain is one server's.
        place = pl.when(_DOMAIN == "").then("resp_h").otherwise(_DOMAIN)
        relay = pl.col("relay")
        askers = (
            # At home, a made-up domain is usually an internal zone.
            queries.filter((_DOMAIN != "") | ~inside | blatant)
            .with_columns(channel=keys_on(pl.col("resp_p"))["channel"], inside=inside)
            .sort("queries", "resp_h", "resp_p", "proto", descending=True)
            .group_by("orig_h", place=place)
            .agg(
                pl.col(*dns.COUNTS, "names").sum(),
                pl.first("domain", "resp_h", "resp_p", "proto", "inside", "uid"),
                pl.min("first", "lowest"),
                pl.max("last"),
                "channel",
            )
            .with_columns(relay=_SOURCE.is_in(names.resolvers.implode()))
            # Where the log shows a query on both sides of the resolver, its client is the source.
            .filter(
                ~relay | (pl.col("names").filter(~relay).sum() < pl.col("names") / 2).over("place")
            )
        )
        answers = summary["answers"].filter(pl.col("encoded") > 0)
        visit = (pl.col("two_way") > 0) & ~pl.col("port").is_in(DNS_PORTS)
        targets = [each().filter(visit)["target"].unique() for each in observed.traffic.shards]
        targets.append(names.sightings.filter("told")["target"])
        visited = (
            answers.filter(pl.col("address").hash().is_in(pl.concat(targets).implode()))
            .group_by("orig_h", "domain")
            .agg(visited=pl.sum("encoded"))
        )
        askers = askers.join(visited, ["orig_h", "domain"], "left")
        return askers.join(names.users, "domain", "left").fill_null(0)

    def _tunnel(self, row: Row, observed: Observations) -> Finding:
        source, names, queries, domain = row["orig_h"], row["names"], row["queries"], row["domain"]
        volume = row["long_characters"] * names / queries
        leaves = row["is_long"] and volume >= self.exfiltrated_characters
        broad = max(row["peers"], row["users"]) >= observed.broad
        rare = not (broad or row["relay"]) and observed.home_hosts >= ENOUGH_HOSTS
        number = f"{names:,}" if names < dns.SKETCH else f"About {float(f'{names:.2g}'):,.0f}"
        head, example = row["lowest"].removesuffix(domain), row["lowest"]
        if len(head) > _SHOWN_CHARACTERS:
            example = f"{head[:_SHOWN_CHARACTERS]}...{domain}"
        share = {name: words.share(row[name] / queries) for name in dns.COUNTS}
        signs = evidence(
            (
                True,
                STRONG + WEAK * (names >= self.many_names) + CLEAR * (names >= self.bulk_names),
                f"{number} different names in {words.span((row['last'] - row['first']) / SECOND)}, "
                f"such as {example}",
            ),
            (
                row["is_long"],
                WEAK + WEAK * row["is_full"] + WEAK * leaves,
                f"{share['long']} of the queries are long, with "
                f"{row['long_characters'] / max(row['long'], 1):.0f} characters on average",
            ),
            (
                row["is_data_answers"],
                CLEAR,
                f"{share['data_answers']} were answered with TXT, NULL or other records that can "
                "carry data back",
            ),
            (row["is_raw"], CLEAR, "Ordinary software asks for no NULL or private records"),
            (
                rare and names >= self.many_names,
                WEAK,
                "No other home host asks for such names there"
                if row["peers"] == 1
                else f"Only {row['peers']} home hosts ask for such names there",
            ),
            (broad, -CLEAR, "Many home hosts use this domain, as they would a product's"),
            (row["served"], -WEAK, "Hosts connect to the addresses in the answers"),
            (row["relay"], 0, f"{source} is a resolver: its own log can tell which client asked"),
        )
        # Short names that fetch nothing may well be tokens for tracking or measurement.
        doubtful = broad or row["served"] or not (row["is_data_answers"] or row["is_long"])
        return self.finding(
            title=f"{source} seems to tunnel through DNS to {row['place']}",
            source=source,
            target=row["resp_h"],
            domain=domain or None,
            outside=bool(domain) or not row["inside"],
            port=row["resp_p"],
            proto=row["proto"],
            # A query may follow the start of its connection.
            start=row["first"] - SECOND,
            end=row["last"],
            tactics=self.tactics[: 1 + leaves],
            techniques=self.techniques[: 1 + leaves],
            evidence=signs,
            ceiling=LEAD_AT_MOST if doubtful else math.inf,
            uids=row["uid"],
            channels=row["channel"],
        )
