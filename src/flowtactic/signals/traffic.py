"""Every signal, computed once, for the behaviours, the classifier and the explanations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from flowtactic.addresses import Network
from flowtactic.schema import SECOND
from flowtactic.signals import direction, ports
from flowtactic.signals.context import Context, survey, with_groups
from flowtactic.signals.direction import INBOUND, OUTBOUND
from flowtactic.signals.flows import LOGIN
from flowtactic.signals.grid import Grid
from flowtactic.signals.rhythm import LEAST_FLOWS, rhythms
from flowtactic.signals.site import Site, with_site
from flowtactic.signals.surprise import Surprises, find_surprises
from flowtactic.signals.throngs import Throngs, find_throngs
from flowtactic.signals.totals import Totals
from flowtactic.signals.traces import capped
from flowtactic.spill import Stored
from flowtactic.threads import prefetch, submit

# Less than this is no upload.
LEAST_UPLOAD = 500_000


@dataclass(frozen=True)
class Traffic:
    totals: Totals
    # One row per channel: its totals, direction, context, rhythm and surprise. The `plain` ones
    # count in the context of the others, and are here only on request.
    channels: pl.DataFrame
    # Of the TCP conversations that are not plain.
    traces: pl.DataFrame
    surprises: Surprises
    throngs: Throngs
    # How long the sensor was watching.
    seconds: float
    # Home hosts that used the internet: the more there are, the more rarity means.
    home_hosts: int
    # False for a log with no service column, or a sensor with no protocol analysers.
    names_services: bool
    # The share of outbound channels whose target is new to a model that learned this network.
    novelty: float
    # The share of flows with neither end at home.
    foreign: float


def long_session(seconds: float) -> float:
    """Long is judged against the log: a ten-minute capture cannot hold an hour's session."""
    return max(120, min(3600, seconds / 4))


def few_clients(home_hosts: int) -> int:
    """A destination that no more home hosts than this use is rare."""
    return max(2, home_hosts // 50)


def describe(
    totals: Totals,
    home_net: Sequence[Network] = (),
    site: Site | None = None,
    *,
    arima: bool = True,
    whole: bool = False,
) -> Traffic:
    """`whole` keeps every channel, at a cost in time and memory."""

    def raw() -> Iterator[pl.DataFrame]:
        return prefetch(shard.channels() for shard in totals.shards)

    throngs = find_throngs(() if whole else raw())
    local = direction.marked_local(() if home_net else raw())
    stored = [
        totals.store(direction.with_direction(throngs.thin(each), home_net, local))
        for each in raw()
    ]
    degrees = direction.foreign_degrees(each() for each in stored)

    # Two passes over a log that fits in memory place its one shard only once.
    @lru_cache(1)
    def place(shard: Stored) -> pl.DataFrame:
        return with_groups(direction.with_foreign(shard(), degrees))

    context = survey(prefetch(map(place, stored)))
    minutes = totals.minutes["minute"].unique().sort().to_numpy()
    learned = site.baselines if site else None
    fitting = submit(lambda: find_surprises(totals, context.hosts, minutes, learned, arima=arima))
    seconds, home_hosts = Grid.covering(minutes).seconds, int((context.hosts["outings"] > 0).sum())
    plain = _plain(context, totals.crowds, seconds, home_hosts)
    kept, traces, tallies = [], [], []
    for channels, trace in zip(
        prefetch(map(place, stored)),
        prefetch(shard.traces() for shard in totals.shards),
        strict=True,
    ):
        channels = channels.lazy().with_columns(plain=plain).collect()
        tallies.append(_tally(channels, site))
        chosen = context.describe(
            channels if whole else channels.filter(~pl.col("plain")), channels
        )
        timed = chosen.filter(
            ~pl.col("plain"), ~INBOUND | (pl.col("talks") > 0) | _crowded(totals.crowds)
        )
        trace = capped(trace.filter(pl.col("channel").is_in(timed["channel"].implode())), timed)
        # Storing lets go of the rest of the shard, which these rows' text would hold on to.
        kept.append(totals.store(chosen.join(rhythms(timed, trace), on="channel", how="left")))
        traces.append(
            trace.join(timed.filter(pl.col("talks") > 0, proto="tcp"), "channel", how="semi")
        )
    surprises = fitting.result()
    flows, foreign, named, outbound, novel = pl.concat(tallies).sum().row(0)
    channels = with_site(_with_surprise(pl.concat(each() for each in kept), surprises), site)
    return Traffic(
        totals,
        channels,
        pl.concat(traces),
        surprises,
        throngs,
        seconds,
        home_hosts,
        names_services=named > 0,
        novelty=novel / max(outbound, 1),
        foreign=foreign / flows,
    )


def _crowded(crowds: pl.DataFrame) -> pl.Expr:
    return pl.col("endpoint").is_in(crowds["endpoint"].unique().implode())


def _plain(context: Context, crowds: pl.DataFrame, seconds: float, home_hosts: int) -> pl.Expr:
    """Ordinary exchanges, which no behaviour could hold against anyone. Most channels are plain."""
    destinations = context.groups["destination"]
    popular = destinations.filter(pl.col("target_clients") > few_clients(home_hosts))["destination"]
    few = pl.col("flows") < LEAST_FLOWS
    visit = OUTBOUND & pl.col("destination").is_in(popular.implode())
    given = pl.when(INBOUND).then("received").otherwise("sent")
    return (pl.col("direction") == "none") | (
        (pl.col("talks") > 0)
        & (few | visit)
        & (given < LEAST_UPLOAD)
        & (pl.col("longest") < long_session(seconds) * SECOND)
        & ~(
            (OUTBOUND & pl.col("uncommon"))
            | LOGIN
            | pl.col("port").is_in(ports.REMOTE_ADMIN.keys())
        )
        & (pl.col("proto") != "icmp")
        & ~_crowded(crowds)
    )


def _tally(channels: pl.DataFrame, site: Site | None) -> pl.DataFrame:
    flows = pl.col("flows").cast(pl.Int64)
    return channels.select(
        flows.sum(),
        foreign=flows.filter("foreign").sum(),
        named=((pl.col("service") > 0) & (pl.col("proto") == "tcp")).sum(),
        outbound=OUTBOUND.sum(),
        novel=site.first_seen().sum() if site else 0,
    )


def _with_surprise(channels: pl.DataFrame, surprises: Surprises) -> pl.DataFrame:
    peaks = surprises.table.group_by("source", "bin").agg(pl.max("surprise"))
    return (
        channels.with_columns(bin=surprises.bin_of(pl.col("first")))
        .join(peaks, on=["source", "bin"], how="left")
        .with_columns(pl.col("surprise").fill_null(0), busy=pl.col("busy") * pl.col("flows"))
        .drop("bin")
    )
