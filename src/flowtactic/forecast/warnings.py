"""Rises in risk, as incidents. Each says only what was known at its moment, so it never changes."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date, datetime

import numpy as np
import polars as pl

from flowtactic import attack, words
from flowtactic.behaviours.learned.early_warning import EarlyWarning
from flowtactic.forecast.model import Forecaster, Forecasts
from flowtactic.forecast.settings import Group
from flowtactic.forecast.timeline import in_end_order
from flowtactic.forecast.windows import Windows, rises
from flowtactic.incidents.incident import Incident, Severity, incident_id
from flowtactic.models.arrays import Indices
from flowtactic.schema import TIME

log = logging.getLogger(__name__)

MOST_A_DAY = 10
_UIDS = 5
# Keeps a forecast, which no attack flow yet backs, among the leads.
_HIGHEST_SCORE = 0.4
_MOST_HOSTS = 3
# Each window is copied once for each source in it; this bounds the copies.
_MOST_STEPS = 1_000_000


def early_warnings(
    model: Forecaster,
    flows: pl.DataFrame,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
) -> list[Incident]:
    """The warnings due from `since` up to, but not at, `until`, earliest first.

    A flow counts from its end. For the same answer as on the whole log, `flows` holds all that
    ended from `since - model.history` on. `first_of_each` joins the answers of several spans.
    """
    return warnings_in(model.forecast(flows), since, until)


def early_warnings_by_block(model: Forecaster, blocks: Iterable[pl.DataFrame]) -> list[Incident]:
    """The warnings of a whole log, from blocks of it that are in order of start time."""
    found: list[Incident] = []
    kept: list[pl.DataFrame] = []
    since = None
    for block in blocks:
        if block.is_empty():
            continue
        # No flow of a later block ends before this.
        until = block.select(pl.max("ts")).item()
        flows = in_end_order(pl.concat([*kept, block]))
        found += early_warnings(model, flows, since=since, until=until)
        kept = [flows.filter(pl.col("end").cast(TIME) >= until - model.history).drop("end")]
        since = until
    return first_of_each([*found, *(early_warnings(model, *kept, since=since) if kept else [])])


def warnings_in(
    forecasts: Forecasts, since: datetime | None = None, until: datetime | None = None
) -> list[Incident]:
    model, sequences = forecasts.model, forecasts.sequences
    rows = rises(forecasts.risk >= model.manifest.warning_level, sequences, model.settings)
    moments = pl.Series(sequences.time[rows]).cast(TIME)
    due = np.ones(len(rows), bool)
    if since:
        due &= (moments >= since).to_numpy()
    if until:
        due &= (moments < until).to_numpy()
    if not due.any():
        return []
    return first_of_each(_incidents(forecasts, _flows_behind(forecasts, rows[due])))


def first_of_each(warnings: Iterable[Incident]) -> list[Incident]:
    """Keep each host's first warning of a UTC day, and a day's first ten hosts."""
    distinct: dict[str, Incident] = {}
    for warning in sorted(warnings, key=lambda each: (each.start, each.id)):
        distinct.setdefault(warning.id, warning)
    kept, days = [], Counter[date]()
    for warning in distinct.values():
        days[warning.start.date()] += 1
        if days[warning.start.date()] <= MOST_A_DAY:
            kept.append(warning)
    if dropped := len(distinct) - len(kept):
        log.warning(
            "Left out %s beyond the first %d of a day. The forecaster may not suit this network.",
            words.count(dropped, "early warning"),
            MOST_A_DAY,
        )
    return kept


def _incidents(forecasts: Forecasts, behind: pl.DataFrame) -> Iterator[Incident]:
    flows = forecasts.timeline.select("uid", "resp_h")[behind["place"]]
    rise = behind["rise"].to_numpy()
    grouped = (
        pl.concat([behind, flows], how="horizontal")
        .with_columns(
            moment=pl.Series(forecasts.sequences.time[rise]).cast(TIME),
            risk=forecasts.risk[rise],
            window=rise - forecasts.windows.first[rise] + 1,
        )
        .group_by("rise", maintain_order=True)
        .agg(
            pl.first("moment", "risk", "window", "without"),
            pl.col("orig_h", "resp_h").unique(maintain_order=True),
            pl.col("uid").drop_nulls().head(_UIDS),
            flows=pl.len(),
        )
    )
    settings = forecasts.model.settings
    for row in grouped.iter_rows(named=True):
        sources, moment = row["orig_h"], row["moment"]
        seen = f"the last {words.count(row['window'], 'flow')}"
        if settings.group == Group.PAIR:
            basis = f"{seen} from {sources[0]} to {row['resp_h'][0]}"
        else:
            basis = f"{seen} on the network, {row['flows']:,} of them from {words.listing(sources)}"
        evidence = [
            f"The forecast risk of {settings.subject} within {settings.horizon} rose to "
            f"{words.share(row['risk'])}",
            f"It rests on {basis}",
        ]
        if row["without"] is not None:
            without = words.share(row["without"])
            evidence.append(f"Without the flows of {sources[0]}, the risk would be {without}")
        yield Incident(
            id=incident_id(moment, EarlyWarning.name, settings.tactic or "any", sources[0]),
            severity=Severity.LOW,
            score=round(_HIGHEST_SCORE * row["risk"], 3),
            title=f"Early warning: {settings.subject} may follow traffic from {sources[0]}",
            start=moment,
            end=moment,
            tactics=(attack.TACTICS[settings.tactic],) if settings.tactic else (),
            techniques=(),
            sources=tuple(sources),
            targets=tuple(row["resp_h"]),
            flow_count=row["flows"],
            evidence=tuple(evidence),
            uids=tuple(row["uid"]),
            behaviour=EarlyWarning.name,
            source_count=len(sources),
            target_count=len(row["resp_h"]),
        )


def _flows_behind(forecasts: Forecasts, rows: Indices) -> pl.DataFrame:
    """The flows of the sources that most raised the forecast at each row, strongest first.

    The columns are `rise` (the row), `place` (in the timeline), `orig_h`, and `without`: the risk
    with that source's flows taken out of the window.
    """
    chunk = max(_MOST_STEPS // forecasts.model.settings.window**2, 1)
    pieces = np.split(rows, range(chunk, len(rows), chunk))
    return pl.concat(_attribute(forecasts, piece) for piece in pieces)


def _attribute(forecasts: Forecasts, rows: Indices) -> pl.DataFrame:
    windows = forecasts.windows[rows]
    steps = windows.steps()
    members = pl.DataFrame({"rise": rows.repeat(windows.size), "row": steps.ravel()})
    members = members.filter(pl.col("row") >= 0)
    place = forecasts.sequences.place[members["row"].to_numpy()]
    members = members.with_columns(place=place, orig_h=forecasts.timeline["orig_h"].gather(place))

    sources = members.group_by("rise", "orig_h").agg(latest=pl.max("row"))
    others = (
        sources.join(members, on="rise", suffix="_other")
        .filter(pl.col("orig_h") != pl.col("orig_h_other"))
        .sort("rise", "orig_h", "row")
    )
    cases = others.group_by("rise", "orig_h", maintain_order=True).len()
    lengths = cases["len"].to_numpy().astype(np.int64)
    stops = lengths.cumsum()
    matrix = windows.matrix[others["row"].to_numpy()]
    without = forecasts.model.risk(Windows(matrix, stops - lengths, stops - 1, windows.size))

    drop = pl.col("risk") - pl.col("without").fill_null(0)
    rank = pl.int_range(pl.len()).over("rise")
    named = (
        sources.join(cases.with_columns(without=without), on=["rise", "orig_h"], how="left")
        .join(pl.DataFrame({"rise": rows, "risk": forecasts.risk[rows]}), on="rise")
        .sort("rise", -drop, -pl.col("latest"))
        .filter((rank == 0) | ((rank < _MOST_HOSTS) & (2 * drop > drop.max().abs().over("rise"))))
        .with_columns(rank=rank)
    )
    behind = named.join(members, on=["rise", "orig_h"]).sort("rise", "rank", "row")
    return behind.select("rise", "place", "orig_h", "without")
