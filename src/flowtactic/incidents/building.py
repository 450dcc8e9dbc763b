"""Groups of findings, with what their flows add up to, as incidents."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import polars as pl

from flowtactic.behaviours import behaviour_of
from flowtactic.behaviours.behaviour import Observations
from flowtactic.behaviours.finding import Finding, Row
from flowtactic.behaviours.weights import ALERT, CRITICAL, HIGH, LEAD, WEAK
from flowtactic.incidents import naming
from flowtactic.incidents.grouping import Group
from flowtactic.incidents.incident import FindingRecord, Incident, Severity, incident_id
from flowtactic.incidents.surprises import caused_surprises
from flowtactic.incidents.tally import ENDS, SAMPLE_UIDS, Tally
from flowtactic.logs import CONN

LISTED_HOSTS = LISTED_FINDINGS = 500
LISTED_PORTS = 100

# In a vast scan or flood, each channel that was kept stands for several.
_EACH = {"orig_h": "sources_each", "resp_h": "targets_each", "port": "ports_each"}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SEVERITIES = (
    (CRITICAL, Severity.CRITICAL),
    (HIGH, Severity.HIGH),
    (ALERT, Severity.MEDIUM),
    (LEAD, Severity.LOW),
)


class Builder:
    def __init__(
        self, findings: Sequence[Finding], tally: Tally, observed: Observations, shift: float
    ) -> None:
        """`shift` is the sensitivity, which is added to each incident's weight."""
        self._findings, self._samples, self._shift = findings, tally.samples, shift
        self._surprises = caused_surprises(findings, tally, observed.traffic.surprises)
        self._channels = _with_ends(findings, tally.channels, observed.traffic.channels)
        self._names = naming.target_names(findings, self._channels, observed.names)
        self.singles = [Group(each, (place,)) for place, each in enumerate(findings)]
        self._known: dict[tuple[int, ...], Row] = {}
        rows = self._totals(self.singles)
        self.records = [self._record(*each) for each in zip(findings, rows, strict=True)]

    def incidents(self, groups: Sequence[Group]) -> list[Incident]:
        """One for each group, in the same order."""
        names = self._of(groups, self._names).group_by("group").agg(*naming.TOTALS)
        named = names.rows_by_key("group", named=True, unique=True)
        return [
            naming.named(
                self._incident(group, row),
                [self._findings[each] for each in group.members],
                named.get(place),
            )
            for place, (group, row) in enumerate(zip(groups, self._totals(groups), strict=True))
        ]

    def of_first_day(self, group: Group) -> list[int]:
        """The findings that an incident's id stands for: not other destinations of later days."""
        day = min(self.records[each].start for each in group.members).date()
        return [
            each
            for each in group.members
            if self.records[each].start.date() == day
            or self._findings[each].hosts == group.lead.hosts
        ]

    def _of(self, groups: Sequence[Group], table: pl.DataFrame) -> pl.DataFrame:
        rows = [(place, each) for place, group in enumerate(groups) for each in group.members]
        members = pl.DataFrame(rows, {"group": pl.UInt32, "finding": pl.UInt32}, orient="row")
        return table.join(members, "finding", maintain_order="left")

    def _totals(self, groups: Sequence[Group]) -> list[Row]:
        if new := [each for each in groups if each.members not in self._known]:
            self._known.update(zip((e.members for e in new), self._added(new), strict=True))
        return [self._known[each.members] for each in groups]

    def _added(self, groups: Sequence[Group]) -> list[Row]:
        # Findings of one incident may share a channel, and its flows count once.
        channels = self._of(groups, self._channels).lazy()
        channels = channels.with_columns(
            pl.max("flows").over("group", "channel")
            * pl.struct("group", "channel").is_first_distinct()
        )
        uid = (
            pl.col("uid")
            .sort_by("time", "uid")
            .drop_nulls()
            .unique(maintain_order=True)
            .head(SAMPLE_UIDS)
        )
        totals = channels.group_by("group").agg(
            pl.sum("flows"), pl.min("start"), pl.max("end"), pl.col("proto").drop_nulls().unique()
        )
        uids = self._of(groups, self._samples).lazy().group_by("group").agg(uid)
        totals = totals.join(uids, on="group", how="left")
        # For ICMP, `port` holds the message type.
        ported = channels.filter(pl.col("proto").is_in(["tcp", "udp"]))
        for end, rows, most in (
            ("orig_h", channels, LISTED_HOSTS),
            ("resp_h", channels, LISTED_HOSTS),
            ("port", ported, LISTED_PORTS),
        ):
            hosts = rows.drop_nulls(end).group_by("group", end)
            hosts_totals = hosts.agg(pl.sum("flows"), pl.min("start"), each=pl.max(_EACH[end]))
            busiest = pl.col(end).sort_by("flows", "start", end, descending=[True, False, False])
            listed = hosts_totals.group_by("group").agg(
                busiest.head(most), pl.sum("each").round().cast(pl.Int64).alias(f"{end}_count")
            )
            totals = totals.join(listed, on="group", how="left")
        lists = pl.col("uid", *_EACH).fill_null([])
        return [*totals.with_columns(lists).fill_null(0).sort("group").collect().to_dicts()]

    def _record(self, finding: Finding, row: Row) -> FindingRecord:
        start, end = _moment(row["start"]), _moment(row["end"])
        subject = (finding.behaviour + finding.variant, *finding.hosts)
        return FindingRecord(
            id=incident_id(start, *subject, f"{finding.proto}/{finding.port}"),
            behaviour=finding.behaviour,
            title=finding.title,
            start=start,
            end=end,
            tactics=finding.tactics,
            source=finding.source or next(iter(row["orig_h"]), None),
            target=finding.target or next(iter(row["resp_h"]), None),
            domain=finding.domain,
            source_count=row["orig_h_count"],
            target_count=row["resp_h_count"],
            port=row["port"][0] if row["port_count"] == 1 else None,
            flow_count=row["flows"],
            uids=tuple(finding.uids[:SAMPLE_UIDS] or row["uid"]),
            evidence=tuple(each.text for each in finding.evidence),
        )

    def _incident(self, group: Group, row: Row) -> Incident:
        lead, start = group.lead, _moment(row["start"])
        # A roll-up has no one host, so it stays a lead and no forecast speaks for it.
        weight = min(round(lead.weight + self._shift * bool(lead.hosts), 2), lead.ceiling)
        surprise = self._surprises.get(group.members[0]) if lead.hosts else None
        # More logs change a forecast, so a surprise ranks an incident but sets no severity.
        room = min((least - weight - 0.01 for least, _ in _SEVERITIES if least > weight), default=1)
        return Incident(
            id=incident_id(start, lead.behaviour + lead.variant, *lead.hosts),
            severity=next((name for least, name in _SEVERITIES if weight >= least), Severity.INFO),
            score=round(1 - 0.5 ** (((weight + min(WEAK, room) * bool(surprise)) / ALERT) ** 2), 3),
            title=lead.title,
            start=start,
            end=_moment(row["end"]),
            tactics=lead.tactics,
            techniques=lead.techniques,
            sources=tuple(row["orig_h"]),
            targets=tuple(row["resp_h"]),
            flow_count=row["flows"],
            evidence=tuple(filter(None, [*(each.text for each in lead.evidence), surprise])),
            uids=tuple(lead.uids[:SAMPLE_UIDS] or row["uid"]),
            behaviour=lead.behaviour,
            source_count=row["orig_h_count"],
            target_count=row["resp_h_count"],
            ports=tuple(row["port"]),
            port_count=row["port_count"],
            protocols=tuple(sorted(row["proto"])),
            rolled_up=not lead.hosts,
            findings=tuple(self.records[each] for each in group.members[:LISTED_FINDINGS]),
            weight=weight,
        )


def _moment(time: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time)


def _with_ends(
    findings: Sequence[Finding], tallied: pl.DataFrame, channels: pl.DataFrame
) -> pl.DataFrame:
    """Each finding's channels. One that rests on another log, or has no flows, has its own ends."""
    # The flows of a heavy hitter may have been counted under the channels that stand for them.
    kept = channels.select("channel", *ENDS, *_EACH.values())
    counted = set(tallied["finding"].unique())
    own = [
        (place, place, each.end, 0, each.start, each.source, each.target, each.port, each.proto)
        for place, each in enumerate(findings)
        if place not in counted or CONN not in behaviour_of(each.behaviour).logs
    ]
    rest = [
        tallied.join(kept, "channel", how="anti"),
        pl.DataFrame(own, tallied.schema, orient="row"),
    ]
    rows = pl.concat([tallied.drop(ENDS).join(kept, "channel"), *rest], how="diagonal")
    return rows.with_columns(pl.col(_EACH.values()).fill_null(1))
