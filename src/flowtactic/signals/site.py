"""What is usual on one network, as learned from its own ordinary traffic.

Its tables hold addresses as text, since the hashes of a run may change with a library's release.
"""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from flowtactic.schema import SECOND
from flowtactic.signals.direction import INBOUND, OUTBOUND
from flowtactic.signals.flows import LOGIN, keys_on
from flowtactic.signals.surprise import MEASURES

_ENDS = {"orig_h": pl.String, "resp_h": pl.String, "proto": pl.String, "port": pl.UInt16}
# As model files name them.
_RENAMED = {"two_way": "talks", "median_sent": "usual_sent", "median_received": "usual_received"}
_AMOUNTS = (
    "flows",
    "talks",
    "sent",
    "received",
    "longest",
    "period",
    "usual_sent",
    "usual_received",
)
TABLES = {
    "channels": pl.Schema({**_ENDS, **dict.fromkeys(_AMOUNTS, pl.Float64)}),
    "addresses": pl.Schema({"address": pl.String}),
    # For each home host and measure, a typical busy minute and the busiest.
    "baselines": pl.Schema(
        {"address": pl.String, "measure": pl.String, "usual": pl.Float64, "peak": pl.Float64}
    ),
}
_MOST_CHANNELS = 500_000
# Up to this many times what was learned is no change.
_GROWTH = 5

_FLAGS = ("usual", "usual_rhythm", "usual_length", "usual_volume", "usual_pair", "first_seen")


@dataclass(frozen=True)
class Site:
    channels: pl.DataFrame
    addresses: pl.DataFrame
    baselines: pl.DataFrame

    @classmethod
    def learn(cls, channels: pl.DataFrame, minutes: pl.DataFrame) -> "Site":
        flows = pl.col("flows")
        # Of the internet's visitors, only those who log in are worth remembering.
        own = channels.filter(
            pl.col("direction") != "none", ~INBOUND | (LOGIN & (pl.col("two_way") > 0))
        )
        mean_gap = (pl.col("last") - pl.col("first")) / SECOND / (flows - 1)
        effort = flows + pl.col("sent") // 100_000 + pl.col("longest") // (60 * SECOND)
        kept = own.sort(-effort, *_ENDS).head(_MOST_CHANNELS)
        kept = kept.with_columns(
            period=pl.col("period").fill_null(pl.when(flows > 1).then(mean_gap))
        )
        addresses = pl.concat([own["orig_h"], own["resp_h"]]).unique().sort()
        hosts = own.filter(~INBOUND).select("source", address="orig_h").unique()
        baselines = (
            minutes.join(hosts, on="source")
            .with_columns(pl.col(list(MEASURES)).cast(pl.Float64))
            .unpivot(list(MEASURES), index="address", variable_name="measure")
            .group_by("address", "measure")
            .agg(usual=pl.median("value"), peak=pl.max("value"))
        )
        return cls(
            kept.rename(_RENAMED).select(TABLES["channels"].names()).cast(TABLES["channels"]),
            addresses.to_frame("address"),
            baselines.sort("address", "measure"),
        )

    @cached_property
    def learned(self) -> pl.DataFrame:
        names = {stored: name for name, stored in _RENAMED.items()}
        amounts = (pl.col(each).alias(f"{names.get(each, each)}_then") for each in _AMOUNTS)
        return self.channels.select("port", "proto", *amounts, **keys_on(pl.col("port")))

    def knows_rhythm(self, rows: pl.DataFrame) -> pl.Expr:
        """Whether the channel of a row with a `period` called like this before."""
        timed = rows.drop_nulls("period")
        # An updater is the same on every host, and its server's address may change from day to day.
        periods = self.learned.select("endpoint", pl.col("period_then").round_sig_figs(1)).unique()
        same_server = timed.join(periods, on="endpoint").filter(_within("period", 2))
        same_calls = timed.join(
            self.learned.drop_nulls("median_sent_then"), on=["source", "port", "proto"]
        ).filter(
            pl.col("two_way") > 0,
            *(_within(name, 1.1) for name in ("period", "median_sent", "median_received")),
        )
        known = pl.concat([same_server["channel"], same_calls["channel"]])
        return pl.col("channel").is_in(known.implode())

    def first_seen(self) -> pl.Expr:
        return OUTBOUND & ~pl.col("resp_h").is_in(self.addresses["address"].implode())

    def recognises(self, channels: pl.DataFrame) -> bool:
        """Whether a log seems to come from the network that was learned."""
        known = pl.col("orig_h", "resp_h").is_in(self.addresses["address"].implode())
        flows = pl.col("flows")
        return bool(
            channels.select(flows.filter(pl.any_horizontal(known)).sum() >= flows.sum() / 10).item()
        )


def _within(name: str, factor: float) -> pl.Expr:
    return ((pl.col(name) + 1) / (pl.col(f"{name}_then") + 1)).is_between(1 / factor, factor)


def with_site(channels: pl.DataFrame, site: Site | None) -> pl.DataFrame:
    """Add flags for the ways in which each channel is as it was, and `first_seen`."""
    if site is None:
        return channels.with_columns(**dict.fromkeys(_FLAGS, False))
    learned = site.learned
    longest = learned.group_by("endpoint").agg(longest_there=pl.max("longest_then"))

    def modest(name: str) -> pl.Expr:
        return pl.col(name) <= _GROWTH * pl.col(f"{name}_then")

    rhythm, length, volume = (pl.col(f"usual_{way}") for way in ("rhythm", "length", "volume"))
    return (
        channels.join(learned.select("channel", "^.*_then$"), on="channel", how="left")
        .join(longest, on="endpoint", how="left")
        .with_columns(
            usual_rhythm=site.knows_rhythm(channels),
            usual_length=pl.col("longest") <= _GROWTH * pl.col("longest_there"),
            usual_volume=pl.when(INBOUND).then(modest("received")).otherwise(modest("sent")),
            usual_pair=pl.col("two_way_then") > 0,
            first_seen=site.first_seen(),
        )
        .with_columns(usual=rhythm | (modest("flows") & length & volume))
        .select(*channels.columns, pl.col(_FLAGS).fill_null(False))
    )
