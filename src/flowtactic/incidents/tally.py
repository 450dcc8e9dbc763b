"""The second pass: the flows of each finding, and what they add up to."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import polars as pl

from flowtactic.behaviours.finding import Finding, claims
from flowtactic.signals.flows import DURATION, PORT, TIME, keys, payload
from flowtactic.signals.heavy_hitters import HeavyHitters
from flowtactic.signals.surprise import Surprises
from flowtactic.signals.traffic import Traffic, among

SAMPLE_UIDS = 10
ENDS = ("orig_h", "resp_h", "port", "proto")


@dataclass(frozen=True)
class Claims:
    """Which flows are whose. A flow may be part of several findings."""

    table: pl.DataFrame
    # Of a flow with its `finding`: whether it meets that one's `where`.
    condition: pl.Expr
    heavy_hitters: HeavyHitters

    @classmethod
    def of(cls, findings: Sequence[Finding], heavy_hitters: HeavyHitters) -> "Claims":
        # A behaviour gives many findings the same condition.
        conditions: dict[bytes, tuple[pl.Expr, list[int]]] = {}
        for place, finding in enumerate(findings):
            if (where := finding.where) is not None:
                conditions.setdefault(where.meta.serialize(), (where, []))[1].append(place)
        met = (where | ~pl.col("finding").is_in(places) for where, places in conditions.values())
        condition = pl.all_horizontal(True, *met)
        return cls(claims(findings).unique(), condition, heavy_hitters)

    def flows(self, block: pl.DataFrame) -> pl.DataFrame:
        """For each `finding` and flow of it: the flow's `row` in the block, `source` and sample."""
        flows = block.lazy().with_row_index("row").with_columns(time=TIME, **keys())
        return (
            self.heavy_hitters.stand_in(flows)
            .filter(among(self.table))
            .select(
                *("row", "channel", "source", "time"),
                sent=payload("orig", "resp"),
                received=payload("resp", "orig"),
                duration=DURATION,
            )
            .join(self.table.lazy(), on="channel")
            .filter(pl.col("time").is_between("since", "until"), self.condition)
            .drop("since", "until", "received")
            .collect()
        )


@dataclass(frozen=True)
class Tally:
    # For each finding and channel: flows, start and end, and the ends of one flow.
    channels: pl.DataFrame
    # For each finding, source and surprising bin: flows and bytes sent.
    bins: pl.DataFrame
    # For each finding, its earliest flows' uids.
    samples: pl.DataFrame


Step = Callable[[pl.DataFrame], Tally]


def _tally(block: pl.DataFrame, claims: Claims, surprises: Surprises) -> Tally:
    flows, time = claims.flows(block), pl.col("time")
    channels = flows.group_by("finding", "channel").agg(
        pl.min("row"), end=(time + pl.col("duration")).max(), flows=pl.len(), start=time.min()
    )
    # Text is fetched only for the few rows that need it.
    ends = block.select("orig_h", "resp_h", "orig_p", "resp_p", "proto")[channels["row"]]
    in_bins = flows.lazy().with_columns(bin=surprises.bin_of(time))
    bins = in_bins.filter(among(surprises.table, "bin")).group_by("finding", "source", "bin")
    # No flow after the start of a finding's tenth channel is among its first ten.
    tenth = pl.col("start").sort().get(SAMPLE_UIDS - 1, null_on_oob=True)
    limits = channels.group_by("finding").agg(limit=tenth.fill_null(pl.max("end")))
    limit = pl.col("finding").replace_strict(*limits, return_dtype=pl.Int64)
    early = _earliest(flows.filter(time <= limit))
    return Tally(
        channels.drop("row").hstack(ends.with_columns(port=PORT).select(ENDS)),
        bins.agg(pl.sum("sent"), flows=pl.len()).collect(),
        early.select("finding", "time", block["uid"][early["row"]]),
    )


def tally_all(
    passes: Callable[[Step], Iterable[Tally]],
    findings: Sequence[Finding],
    claims: Claims,
    traffic: Traffic,
) -> Tally:
    """A roll-up may hold most of a log. Its channels' totals are known, so only uids are sought."""
    rolled_up = [place for place, each in enumerate(findings) if not each.hosts]
    known = claims.table.filter(
        pl.col("finding").is_in(rolled_up if claims.heavy_hitters.sample.is_empty() else [])
    ).join(traffic.channels.select("channel", "end", "flows", *ENDS, start="first"), "channel")
    known = known.filter(pl.col("start").rank("min").over("finding") > SAMPLE_UIDS)
    rest = replace(claims, table=claims.table.join(known, ["finding", "channel"], "anti"))
    total = reduce(_add, passes(partial(_tally, claims=rest, surprises=traffic.surprises)))
    return replace(total, channels=pl.concat([total.channels, known[total.channels.columns]]))


def _add(*tallies: Tally) -> Tally:
    channels = pl.concat(each.channels for each in tallies).group_by("finding", "channel")
    bins = pl.concat(each.bins for each in tallies).group_by("finding", "source", "bin")
    return Tally(
        channels.agg(pl.max("end"), pl.sum("flows"), pl.min("start"), pl.first(*ENDS)),
        bins.agg(pl.sum("sent", "flows")),
        _earliest(pl.concat(each.samples for each in tallies)),
    )


def _earliest(flows: pl.DataFrame) -> pl.DataFrame:
    return flows.filter(
        pl.col("time") <= pl.col("time").bottom_k(SAMPLE_UIDS).max().over("finding")
    )
