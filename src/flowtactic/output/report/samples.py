"""One pass over the flows, for a bounded sample and a time series of each incident."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import polars as pl

from flowtactic.behaviours import behaviour_of
from flowtactic.engines.detection import Detection
from flowtactic.incidents.incident import Incident
from flowtactic.incidents.scoring import Scorer
from flowtactic.schema import MINUTE, SECOND
from flowtactic.signals.flows import DURATION, TIME, payload
from flowtactic.signals.ports import LOGIN

# The most urgent incidents are shown in depth. The rest must leave the page small.
IN_DEPTH = 100
_MANY_FLOWS, _FEW_FLOWS = 400, 24
_STEPS = 60

_COLUMNS = ("uid", "orig_h", "orig_p", "resp_h", "resp_p", "proto", "service", "conn_state")
_WANTED = {
    "incident_id": pl.String,
    "plot": pl.String,
    "most": pl.Int64,
    "start": pl.Int64,
    "step": pl.Int64,
    # The busiest of each.
    "orig_h": pl.String,
    "resp_h": pl.String,
    "port": pl.UInt16,
}
_PLOT = pl.col("plot")
# The flows with the least of this are kept: a beacon's first, since gaps need neighbours, an
# upload's largest, the longest sessions, and otherwise an even spread.
_RANK = (
    pl.when(_PLOT == "gaps")
    .then("time")
    .when(_PLOT == "bytes")
    .then(-pl.col("sent") - pl.col("received"))
    .when(_PLOT == "sessions")
    .then(-pl.col("duration"))
    .otherwise(
        pl.struct("time", "orig_h", "orig_p", "resp_h", "resp_p").hash().reinterpret(signed=True)
    )
)


@dataclass(frozen=True)
class Samples:
    # Flows, by `incident_id` and `rank`. Those that are not `own` are the guesses before a login.
    flows: pl.DataFrame
    # For each incident and step of time: flows, and bytes sent and received.
    activity: pl.DataFrame
    # For each bin of the forecast: all flows, and the time of the last.
    network: pl.DataFrame


def take_samples(found: Detection) -> Samples:
    surprises = found.traffic.surprises
    step = partial(
        _of_block,
        scorer=found.scorer,
        wanted=_wanted(found.incidents),
        origin=surprises.origin,
        width=surprises.width * MINUTE,
    )
    return reduce(_merge, found.blocks.map(step))


def _wanted(incidents: Sequence[Incident]) -> pl.DataFrame:
    rows = [
        (
            each.id,
            behaviour_of(each.behaviour).plot,
            _MANY_FLOWS if place < IN_DEPTH else _FEW_FLOWS,
            int(each.start.timestamp()) * SECOND,
            _step((each.end - each.start).total_seconds()) * SECOND,
            next(iter(each.sources), None),
            next(iter(each.targets), None),
            each.ports[0] if each.ports else None,
        )
        for place, each in enumerate(incidents)
    ]
    return pl.DataFrame(rows, _WANTED, orient="row")


def _step(seconds: float) -> int:
    """A round number of seconds that cuts a span into at most _STEPS parts."""
    round_steps = (1, 5, 15, 60, 300, 900, 1800, 3600, 6 * 3600)
    days = int(seconds / _STEPS / 86400) + 1
    return next((step for step in round_steps if seconds <= step * _STEPS), days * 86400)


def _of_block(
    block: pl.DataFrame, scorer: Scorer, wanted: pl.DataFrame, origin: int, width: int
) -> Samples:
    time, port = pl.col("time"), pl.col("resp_p")
    flows = block.lazy().select(
        *_COLUMNS,
        time=TIME,
        duration=DURATION,
        sent=payload("orig", "resp"),
        received=payload("resp", "orig"),
        answered=pl.col("resp_pkts") > 0,
        row=pl.int_range(pl.len(), dtype=pl.UInt32),
    )
    members = scorer.claims.flows(block).join(scorer.verdicts, "finding")["row", "incident_id"]
    own = flows.join(members.unique().lazy(), "row").drop("row")
    own = own.join(wanted.lazy().drop("orig_h", "resp_h"), on="incident_id")
    logins = wanted.lazy().filter(_PLOT == "login")
    guesses = (
        flows.drop("row")
        .join(logins, on=["orig_h", "resp_h"])
        .filter(time < pl.col("start"), (port == pl.col("port")) | port.is_in(LOGIN.keys()))
    )
    both = pl.concat(
        [
            own.with_columns(own=True),
            guesses.with_columns(own=False),
        ],
        how="diagonal",
    )
    step = pl.col("step")
    steps = own.group_by("incident_id", step, since=time - (time - pl.col("start")) % step)
    return Samples(
        *pl.collect_all(
            [
                _least(both.with_columns(rank=_RANK).drop("plot", "start", "step", "port")),
                steps.agg(pl.sum("sent", "received"), flows=pl.len()),
                flows.group_by(bin=(time - origin) // width).agg(flows=pl.len(), last=time.max()),
            ]
        )
    )


def _merge(one: Samples, other: Samples) -> Samples:
    activity = pl.concat([one.activity, other.activity]).group_by("incident_id", "step", "since")
    network = pl.concat([one.network, other.network]).group_by("bin")
    return Samples(
        _least(pl.concat([one.flows, other.flows]).lazy()).collect(),
        activity.agg(pl.sum("sent", "received", "flows")),
        network.agg(pl.sum("flows"), pl.max("last")),
    )


def _least(flows: pl.LazyFrame) -> pl.LazyFrame:
    sample, rank = ("incident_id", "own"), pl.col("rank")
    near = flows.filter(rank <= rank.bottom_k(_MANY_FLOWS).max().over(sample))
    # Every column breaks ties, so that the order of the rows leaves no trace.
    ordered = near.sort(
        *sample, "rank", "time", *_COLUMNS, "duration", "sent", "received", "answered"
    )
    return ordered.filter(pl.int_range(pl.len()).over(sample) < pl.col("most"))
