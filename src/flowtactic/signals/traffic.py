"""Every signal of the flows, computed once, for the behaviours and the classifier."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import polars as pl

from flowtactic import addresses
from flowtactic.addresses import Network
from flowtactic.schema import SECOND
from flowtactic.signals import direction, ports, prevalence
from flowtactic.signals.context import Context, measure_context, with_groups
from flowtactic.signals.direction import INBOUND, OUTBOUND
from flowtactic.signals.flows import LOGIN
from flowtactic.signals.grid import Grid
from flowtactic.signals.heavy_hitters import HeavyHitters, find_heavy_hitters
from flowtactic.signals.rhythm import LEAST_FLOWS, rhythms
from flowtactic.signals.samples import ends_of, in_order
from flowtactic.signals.site import Site, with_site
from flowtactic.signals.surprise import Surprises, find_surprises
from flowtactic.signals.totals import Totals
from flowtactic.spill import Stored
from flowtactic.threads import prefetch, submit

# A channel that moves fewer bytes, and has no session of more seconds, may be routine.
LEAST_UPLOAD, LEAST_SESSION = 500_000, 120


@dataclass(frozen=True)
class Traffic:
    totals: Totals
    # The examined channels, or on request all, with `columns.CHANNEL`.
    channels: pl.DataFrame
    # By shard: every channel with its direction and groups, and the sorted samples of the examined.
    shards: list[Stored]
    samples: list[Stored]
    context: Context
    site: Site | None
    surprises: Surprises
    heavy_hitters: HeavyHitters
    home_net: Sequence[Network]
    # The hosts that Zeek marks as local.
    local: pl.Series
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

    @cached_property
    def examined(self) -> pl.DataFrame:
        return self.channels.filter("examined")

    def every_channel(self, condition: pl.Expr) -> pl.DataFrame:
        """Routine ones too, with keys, totals and context. It takes a pass over the shards."""
        shards = (shard() for shard in self.shards)
        return pl.concat(self.context.describe(each.filter(condition), each) for each in shards)

    def from_samples(
        self, channels: pl.DataFrame, step: Callable[[pl.DataFrame], pl.DataFrame]
    ) -> pl.DataFrame:
        """Apply a step to the sorted samples of examined channels. A pair is never split."""
        return pl.concat(step(samples().filter(among(channels))) for samples in self.samples)

    def at_home(self, hosts: pl.Series) -> pl.Series:
        """The distinct ones among these addresses that are at home, or were taken to be."""
        table = hosts.unique().to_frame("host")
        inside = addresses.within(
            pl.lit(addresses.numbers(table["host"])), self.home_net or addresses.PRIVATE
        )
        known = pl.concat([self.local, self.context.hosts["source"]]).implode()
        return table.filter(inside | pl.col("host").hash().is_in(known))["host"]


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

    heavy = find_heavy_hitters(() if whole else raw())
    local = direction.marked_local(() if home_net else raw())
    stored = [
        totals.store(direction.with_direction(heavy.thin(each), home_net, local)) for each in raw()
    ]
    degrees = direction.foreign_degrees(each() for each in stored)

    # A log that fits in memory has one shard, which is then worked out only once.
    @lru_cache(1)
    def directed(shard: Stored) -> pl.DataFrame:
        return with_groups(direction.with_foreign(shard(), degrees))

    context = measure_context(prefetch(map(directed, stored)))
    minutes = totals.minutes["minute"].unique().sort().to_numpy()
    learned = site.baselines if site else None
    fitting = submit(lambda: find_surprises(totals, context.hosts, minutes, learned, arima=arima))
    seconds, home_hosts = Grid.covering(minutes).seconds, int((context.hosts["outbound"] > 0).sum())
    flags = _flags(context, totals.bursts, seconds, home_hosts)
    bursty, kept, samples, counts = among(totals.bursts, "endpoint"), [], [], []
    raw_samples = prefetch(shard.samples() for shard in totals.shards)
    for channels, flows in zip(prefetch(map(directed, stored)), raw_samples, strict=True):
        channels = channels.lazy().with_columns(**flags).collect()
        counts.append(_counts(channels, site))
        chosen = context.describe(channels if whole else channels.filter("examined"), channels)
        timed = chosen.filter("examined", ~INBOUND | (pl.col("two_way") > 0) | bursty)
        flows = in_order(flows.filter(among(timed)))
        repeated = timed.filter(~pl.col("routine"), pl.col("flows") >= LEAST_FLOWS)
        rhythm = rhythms(ends_of(flows.filter(among(repeated))))
        # Storing lets go of the rest of the shard, which these rows' text would hold on to.
        kept.append(totals.store(chosen.join(rhythm, on="channel", how="left")))
        samples.append(totals.store(flows))
    surprises = fitting.result()
    total, foreign, named, outbound, novel = pl.concat(counts).sum().row(0)
    return Traffic(
        totals,
        with_site(_with_surprise(pl.concat(each() for each in kept), surprises), site),
        [partial(directed, each) for each in stored],
        samples,
        context,
        site,
        surprises,
        heavy,
        home_net,
        local,
        seconds,
        home_hosts,
        names_services=named > 0,
        novelty=novel / max(outbound, 1),
        foreign=foreign / max(total, 1),
    )


def among(channels: pl.DataFrame, key: str = "channel") -> pl.Expr:
    return pl.col(key).is_in(channels[key].implode())


def _flags(
    context: Context, bursts: pl.DataFrame, seconds: float, home_hosts: int
) -> dict[str, pl.Expr]:
    """Most channels are routine. Stored models depend on which, so `examined` is a second flag."""

    def above(group: str, count: str, least: float) -> pl.Expr:
        return among(context.groups[group].filter(pl.col(count) > least), group)

    few, directed = pl.col("flows") < LEAST_FLOWS, pl.col("direction") != "none"
    visit = OUTBOUND & above("destination", "target_clients", max(2, home_hosts // 50))
    exchanges = (
        (pl.col("two_way") > 0)
        & (few | visit)
        & (pl.when(INBOUND).then("received").otherwise("sent") < LEAST_UPLOAD)
        & (pl.col("longest") < min(max(seconds / 4, LEAST_SESSION), 3600) * SECOND)
        & ~(
            (OUTBOUND & pl.col("uncommon")) | LOGIN | pl.col("port").is_in(list(ports.REMOTE_ADMIN))
        )
        & (pl.col("proto") != "icmp")
        & ~among(bursts, "endpoint")
    )
    habit = prevalence.NEW_FACTOR * prevalence.broad(home_hosts)
    repeated = ~few & ~above("endpoint", "endpoint_regulars", habit)
    opaque = OUTBOUND & (pl.col("unrecognised") > 0) & (pl.col("longest") >= LEAST_SESSION * SECOND)
    return {
        "routine": ~directed | exchanges,
        "examined": directed & (~exchanges | repeated | opaque),
    }


def _counts(channels: pl.DataFrame, site: Site | None) -> pl.DataFrame:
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
        .with_columns(pl.col("surprise").fill_null(0))
        .drop("bin")
    )
