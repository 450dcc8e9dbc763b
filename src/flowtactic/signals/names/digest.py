"""The neighbours' rows, boiled down to small tables that merge in any order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from flowtactic.domains import with_domains
from flowtactic.schema import DAY, HOUR
from flowtactic.signals.names.caps import lowest
from flowtactic.signals.names.queries import LINK_PORTS, Queries
from flowtactic.spill import Spill, Stored

# Stands for any client of the DNS, since a resolver or a cache may have asked for a host.
ANYONE = 0
# With more domains than this, an address is a proxy's or a shared server's, and gets no name.
MOST_DOMAINS_EACH = 8
_MOST_ADDRESSES = 1024
_BUCKETS = 32
_MERGE_ROWS = 300_000

# `told` is for a name that the client itself gave, in a TLS handshake or an HTTP request.
_KEYS = ("source", "target", "zone", "told")
_TOTALS = (pl.sum("count"), pl.min("first", "domain", "lowest"), pl.max("last", "highest"))


@dataclass(frozen=True)
class Scope:
    """What the conn log makes worth keeping."""

    # In microseconds.
    start: int
    end: int
    # Of some addresses, those at home.
    at_home: Callable[[pl.Series], pl.Series]
    # The `target` of every channel, and whether it was `visited` for anything but DNS.
    targets: pl.DataFrame
    # The `source` and `target` of each channel that may end up in an incident.
    pairs: pl.DataFrame
    # A domain that has this many clients is popular, however many more it has.
    clients: int


@dataclass(frozen=True)
class Digest:
    # The domains of the pairs in scope, and of their targets as ANYONE looked them up.
    pairs: pl.DataFrame
    # For each domain, some of its clients with all the addresses that they had for it.
    routes: pl.DataFrame
    # The targets that any answer named.
    resolved: pl.DataFrame
    # For each hour with answers: its first.
    hours: pl.DataFrame
    # The hosts at home that answer queries.
    resolvers: pl.DataFrame
    queries: Queries

    @property
    def size(self) -> int:
        return sum(map(len, (self.pairs, self.routes, self.resolved, self.queries.marks)))


def digest(batches: Iterable[pl.DataFrame], scope: Scope) -> Digest:
    held: list[Digest] = []
    aside = _Aside()
    for rows in batches:
        held.append(_of_batch(rows, scope))
        if sum(each.size for each in held[1:]) > max(held[0].size, _MERGE_ROWS):
            held = [aside.relieve(_merge(held, scope))]
    whole = _merge(held, scope)
    routes, queries = [], []
    for some_routes, some_queries in aside.buckets(whole, scope):
        queries.append(some_queries.busy())
        zones = pl.concat([whole.pairs["zone"], queries[-1].totals["zone"]])
        routes.append(_telling(some_routes, zones))
    return replace(whole, routes=pl.concat(routes), queries=Queries.merge(queries))


def _telling(routes: pl.DataFrame, zones: pl.Series) -> pl.DataFrame:
    """These domains' routes, and those of any that a client came back to at several addresses."""
    clients = routes.group_by("zone", "source").agg(
        moved=(pl.n_unique("target") > 1) & (pl.min("first") < pl.max("last"))
    )
    zones = pl.concat([zones, clients.filter("moved")["zone"]])
    return routes.filter(pl.col("zone").is_in(zones.implode()))


class _Aside:
    """The tables that grow with the number of domains, on disk once they are large.

    Whether a domain matters is known only at the end, and a cap would let a flood of made-up
    domains push out a tunnel. Each bucket holds all that concerns its domains.
    """

    def __init__(self) -> None:
        self.spill: Spill | None = None
        self.pieces: list[list[list[Stored]]] = [[] for _ in range(_BUCKETS)]

    def relieve(self, digest: Digest) -> Digest:
        tables = digest.routes, digest.queries.totals, digest.queries.marks
        if sum(map(len, tables)) <= _MERGE_ROWS:
            return digest
        self.spill = self.spill or Spill()
        for bucket, pieces in enumerate(self.pieces):
            pieces.append([self.spill.put(each) for each in _bucket(digest, bucket)])
        routes, totals, marks = (each.clear() for each in tables)
        return replace(digest, routes=routes, queries=Queries(totals, marks))

    def buckets(self, rest: Digest, scope: Scope) -> Iterator[tuple[pl.DataFrame, Queries]]:
        if self.spill is None:
            yield rest.routes, rest.queries
            return
        for bucket, pieces in enumerate(self.pieces):
            parts = [_bucket(rest, bucket), *([each() for each in piece] for piece in pieces)]
            routes = _merge_routes([part[0] for part in parts], scope)
            yield routes, Queries.merge([Queries(*part[1:]) for part in parts])


def _bucket(digest: Digest, bucket: int) -> list[pl.DataFrame]:
    tables = digest.routes, digest.queries.totals, digest.queries.marks
    return [each.filter(pl.col("zone") % _BUCKETS == bucket) for each in tables]


def _of_batch(rows: pl.DataFrame, scope: Scope) -> Digest:
    time, is_dns = pl.col("time"), pl.col("log") == "DNS"
    # What strangers ask of our servers says nothing about our hosts.
    home = scope.at_home(rows["orig_h"].unique()).implode()
    rows = rows.filter(
        pl.col("orig_h").is_in(home),
        time.is_between(scope.start - DAY, scope.end + HOUR),
        ~(is_dns & pl.col("resp_p").is_in(LINK_PORTS).fill_null(False)),
    )
    rows = with_domains(rows).with_columns(source=pl.col("orig_h").hash()).with_row_index("row")
    lookups = rows.filter(is_dns)
    answers = (
        lookups.lazy()
        .drop_nulls("answers")
        .select("row", target=pl.col("answers").str.split(","))
        .explode("target")
        .with_columns(pl.col("target").str.strip_chars('[]" ').hash())
        .join(scope.targets.lazy(), on="target")
        .collect()
    )
    seen = ("source", "name", "domain", "time")
    sightings = pl.concat(
        [
            rows.select(seen)[answers["row"]].with_columns(answers["target"], told=False),
            rows.filter(~is_dns).select(*seen, target=pl.col("resp_h").hash(), told=True),
        ]
    ).drop_nulls("name")
    sightings = _added(
        sightings.with_columns(
            zone=pl.col("domain").hash(),
            count=pl.lit(1, pl.Int64),
            **dict.fromkeys(("first", "last"), "time"),
            **dict.fromkeys(("lowest", "highest"), "name"),
        )
    )
    anyone = sightings.filter(~pl.col("told")).join(scope.pairs, on="target", how="semi")
    answered = lookups.drop_nulls("answers")
    led = pl.col("row").is_in(answers.filter("visited")["row"].implode())
    return Digest(
        pl.concat(
            [
                sightings.join(scope.pairs, on=["source", "target"], how="semi"),
                _added(anyone.with_columns(source=pl.lit(ANYONE, pl.UInt64))),
            ]
        ),
        sightings,
        answers.select("target").unique(),
        answered.group_by(hour=time // HOUR).agg(time.min()),
        scope.at_home(answered["resp_h"].unique()).hash().to_frame("source"),
        Queries.of(lookups.filter(time >= scope.start - HOUR).with_columns(led=led)),
    )


def _added(sightings: pl.DataFrame) -> pl.DataFrame:
    return sightings.group_by(_KEYS).agg(*_TOTALS)


def _merge_routes(parts: Sequence[pl.DataFrame], scope: Scope) -> pl.DataFrame:
    routes = _added(lowest(pl.concat(parts), "source", scope.clients, ["zone"]))
    return lowest(routes, "target", _MOST_ADDRESSES, ["zone", "source"])


def _merge(parts: Sequence[Digest], scope: Scope) -> Digest:
    pairs = _added(pl.concat(each.pairs for each in parts))
    return Digest(
        lowest(pairs, "zone", MOST_DOMAINS_EACH + 1, ["source", "target", "told"]),
        _merge_routes([each.routes for each in parts], scope),
        pl.concat(each.resolved for each in parts).unique(),
        pl.concat(each.hours for each in parts).group_by("hour").min(),
        pl.concat(each.resolvers for each in parts).unique(),
        Queries.merge([each.queries for each in parts]),
    )
