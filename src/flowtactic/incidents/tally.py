"""The second pass: which finding each flow belongs to, and what those flows add up to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl

from flowtactic.behaviours.finding import Finding, claimed
from flowtactic.signals.flows import DURATION, TIME, keys, payload
from flowtactic.signals.surprise import Surprises
from flowtactic.signals.throngs import Throngs

SAMPLE_UIDS = 10
_ALWAYS = (0, np.iinfo(np.int64).max)


@dataclass(frozen=True)
class Claims:
    # One row per claimed channel and finding. `finding` is the place in the sequence of findings.
    table: pl.DataFrame
    throngs: Throngs


def claims_of(findings: Sequence[Finding], throngs: Throngs) -> Claims:
    sizes = [len(finding.channels) for finding in findings]
    windows = np.array([finding.window or _ALWAYS for finding in findings], np.int64).reshape(-1, 2)
    columns = {
        "channel": claimed(findings),
        "finding": np.repeat(np.arange(len(findings), dtype=np.uint32), sizes),
        "since": np.repeat(windows[:, 0], sizes),
        "until": np.repeat(windows[:, 1], sizes),
    }
    return Claims(pl.DataFrame(columns).unique(), throngs)


def assign(block: pl.DataFrame, claims: Claims) -> pl.DataFrame:
    """For each flow that is claimed: its `row`, `channel`, `source`, `time` and one `finding`."""
    flows = claims.throngs.stand_in(block.lazy().select(time=TIME, **keys()).with_row_index("row"))
    owned = (
        flows.join(claims.table.lazy(), on="channel")
        .filter(pl.col("time").is_between("since", "until"))
        .select("row", "channel", "source", "time", "finding")
        .collect()
    )
    contested = claims.table.filter(pl.col("channel").is_duplicated())["channel"]
    if contested.is_empty():
        return owned
    shared = owned["channel"].is_in(contested.implode())
    settled = owned.filter(shared).sort("finding").unique("row", keep="first")
    return pl.concat([owned.filter(~shared), settled])


@dataclass(frozen=True)
class Tally:
    # For each finding and channel: flows, start and end.
    channels: pl.DataFrame
    # For each finding, source and surprising bin: flows and bytes sent.
    bins: pl.DataFrame
    # For each finding, its earliest flows' uids.
    samples: pl.DataFrame


def tally(block: pl.DataFrame, claims: Claims, surprises: Surprises) -> Tally:
    owned = assign(block, claims)
    details = block.select("uid", "duration", sent=payload("orig", "resp"))[owned["row"]]
    flows = owned.hstack(details).lazy()
    channels = flows.with_columns(end=pl.col("time") + DURATION).group_by("finding", "channel")
    bins = flows.with_columns(bin=surprises.bin_of(pl.col("time")))
    bins = bins.join(surprises.table.lazy().select("bin").unique(), on="bin")
    return Tally(
        *pl.collect_all(
            [
                channels.agg(pl.max("end"), flows=pl.len(), start=pl.min("time")),
                bins.group_by("finding", "source", "bin").agg(pl.sum("sent"), flows=pl.len()),
                _earliest(flows.select("finding", "time", "uid").drop_nulls()),
            ]
        )
    )


def merge(tallies: Iterable[Tally]) -> Tally:
    return reduce(_add, tallies)


def _add(*tallies: Tally) -> Tally:
    channels = pl.concat(each.channels for each in tallies).group_by("finding", "channel")
    bins = pl.concat(each.bins for each in tallies).group_by("finding", "source", "bin")
    return Tally(
        channels.agg(pl.max("end"), pl.sum("flows"), pl.min("start")),
        bins.agg(pl.sum("sent", "flows")),
        _earliest(pl.concat(each.samples for each in tallies).lazy()).collect(),
    )


def _earliest(flows: pl.LazyFrame) -> pl.LazyFrame:
    last = pl.col("time").bottom_k(SAMPLE_UIDS).max().over("finding")
    early = flows.filter(pl.col("time") <= last).sort("finding", "time", "uid")
    return early.group_by("finding", maintain_order=True).head(SAMPLE_UIDS)
