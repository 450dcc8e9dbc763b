"""The second pass: the flows of each finding, and what they add up to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import polars as pl

from flowtactic.behaviours.finding import Finding, claims
from flowtactic.signals.flows import DURATION, PORT, TIME, keys, payload
from flowtactic.signals.heavy_hitters import HeavyHitters
from flowtactic.signals.surprise import Surprises

SAMPLE_UIDS = 10
ENDS = ("orig_h", "resp_h", "port", "proto")
_SIZES = ("orig_bytes", "resp_bytes", "orig_pkts", "resp_pkts", "orig_ip_bytes", "resp_ip_bytes")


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
        flows = block.lazy().select(time=TIME, **keys()).with_row_index("row")
        owned = (
            self.heavy_hitters.stand_in(flows)
            .join(self.table.lazy(), on="channel")
            .filter(pl.col("time").is_between("since", "until"))
            .select("row", "channel", "source", "time", "finding")
            .collect()
        )
        samples = block.select(*_SIZES, "proto", "duration")[owned["row"]].select(
            sent=payload("orig", "resp"), received=payload("resp", "orig"), duration=DURATION
        )
        return owned.hstack(samples).filter(self.condition)


@dataclass(frozen=True)
class Tally:
    # For each finding and channel: flows, start and end, and the ends of one flow.
    channels: pl.DataFrame
    # For each finding, source and surprising bin: flows and bytes sent.
    bins: pl.DataFrame
    # For each finding, its earliest flows' uids.
    samples: pl.DataFrame


def tally(block: pl.DataFrame, claims: Claims, surprises: Surprises) -> Tally:
    owned, time = claims.flows(block), pl.col("time")
    flows = owned.with_columns(block["uid"][owned["row"]]).lazy()
    bins = flows.with_columns(bin=surprises.bin_of(time))
    bins = bins.join(surprises.table.lazy().select("bin").unique(), on="bin")
    channels, *rest = pl.collect_all(
        [
            flows.group_by("finding", "channel").agg(
                pl.min("row"),
                end=(time + pl.col("duration")).max(),
                flows=pl.len(),
                start=time.min(),
            ),
            bins.group_by("finding", "source", "bin").agg(pl.sum("sent"), flows=pl.len()),
            _earliest(flows.select("finding", "time", "uid").drop_nulls()),
        ]
    )
    ends = block.select("orig_h", "resp_h", "orig_p", "resp_p", "proto")[channels["row"]]
    return Tally(channels.drop("row").hstack(ends.with_columns(port=PORT).select(ENDS)), *rest)


def merge(tallies: Iterable[Tally]) -> Tally:
    return reduce(_add, tallies)


def _add(*tallies: Tally) -> Tally:
    channels = pl.concat(each.channels for each in tallies).group_by("finding", "channel")
    bins = pl.concat(each.bins for each in tallies).group_by("finding", "source", "bin")
    return Tally(
        channels.agg(pl.max("end"), pl.sum("flows"), pl.min("start"), pl.first(*ENDS)),
        bins.agg(pl.sum("sent", "flows")),
        _earliest(pl.concat(each.samples for each in tallies).lazy()).collect(),
    )


def _earliest(flows: pl.LazyFrame) -> pl.LazyFrame:
    last = pl.col("time").bottom_k(SAMPLE_UIDS).max().over("finding")
    early = flows.filter(pl.col("time") <= last).sort("finding", "time", "uid")
    return early.group_by("finding", maintain_order=True).head(SAMPLE_UIDS)
