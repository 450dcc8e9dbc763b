"""What has been reported of each incident, and what has to be reported next.

An alert stays raised, and never gets milder. Only a suppression withdraws it, or another alert that
takes over all of its findings.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import msgspec

from flowtactic.behaviours import behaviour_of
from flowtactic.behaviours.learned.early_warning import EarlyWarning
from flowtactic.config.suppression import Suppression, suppress
from flowtactic.incidents.incident import Incident, Severity, Status
from flowtactic.schema import HOUR, SECOND
from flowtactic.watch.state import State, Store
from flowtactic.watch.window import Horizon

# An alert that only grows is written again after this long, and then half as often each time.
_FIRST_REFRESH_SECONDS = 10
_LAST_REFRESH_SECONDS = 3600
_EARLIER = "It keeps the severity that it had earlier, on this evidence: "


class Occasion(IntEnum):
    """Each occasion has all that the ones before it have."""

    # An alert that opens, escalates or resumes.
    URGENT = 1
    # Leads, withdrawals and new counts. They wait, since the next flows often undo them.
    REVIEW = 2
    # Any difference at all, when the watcher stops.
    LAST = 3


class Change(NamedTuple):
    incident: Incident
    status: Status
    # The worst that earlier lines reported.
    peak: Severity | None


class _Entry(msgspec.Struct, frozen=True):
    # As last written.
    record: dict[str, Any]
    peak: Severity
    lines: int
    # When that was, by this machine's clock in seconds and by the log's in microseconds.
    wall_time: float
    log_time: int
    # Its flows are leaving the window, so less evidence no longer means less of an attack.
    fading: bool = False
    # It was withdrawn by a suppression. It is remembered, since that may name its id.
    hidden: bool = False


def _micros(moment: datetime) -> int:
    return round(moment.timestamp() * SECOND)


@dataclass(frozen=True)
class _Moment:
    occasion: Occasion
    horizon: Horizon
    wall_time: float


class AlertState:
    def __init__(self, state: State, rules: Sequence[Suppression]) -> None:
        self._entries, self.rules = Store(state, "incidents", _Entry), rules
        try:
            self._reported = {id: Incident.from_dict(e.record) for id, e in self._entries.items()}
        except (ValueError, KeyError, TypeError) as error:
            raise state.damaged("an incident cannot be read") from error

    @property
    def incidents(self) -> list[Incident]:
        return list(self._reported.values())

    @property
    def standing(self) -> list[dict[str, Any]]:
        """The last record of each incident that has not been withdrawn."""
        return [entry.record for entry in self._entries.values() if not entry.hidden]

    def update(
        self,
        found: Sequence[Incident],
        suppressed: Sequence[Incident],
        occasion: Occasion,
        horizon: Horizon,
        wall_time: float,
    ) -> list[Change]:
        """Hold an analysis of the window, most urgent first, against what was reported."""
        moment = _Moment(occasion, horizon, wall_time)
        for id, reported in self._reported.items():
            if not self._entries[id].fading and _micros(reported.start) < horizon.fading:
                self._entries[id] = msgspec.structs.replace(self._entries[id], fading=True)
        known = list(self._under_known_ids([*found, *suppressed]))
        # A rule may name an id that only this state knows.
        kept, _ = suppress(known[: len(found)], self.rules)
        standing = {each.id: each for each in kept}
        hidden = {each.id for each in known} - standing.keys()
        absent = sorted(self._reported.keys() - standing.keys())
        successors = {
            id: successor for id in absent if (successor := self._successor(id, kept, occasion))
        }
        for id, successor in successors.items():
            if self._is_whole(self._reported[id]):
                standing[successor] = _no_milder(standing[successor], self._reported[id])
        due = (
            e for e in standing.values() if e.id in successors.values() or self._is_due(e, moment)
        )
        changes = [self._write(each, moment) for each in due]
        for id, successor in successors.items():
            gone = replace(self._reported.pop(id), replaced_by=successor)
            changes.append(Change(gone, "withdrawn", self._entries.pop(id).peak))
        if occasion >= Occasion.REVIEW:
            changes += self._without([id for id in absent if id not in successors], hidden, horizon)
        return changes

    def _under_known_ids(self, found: Sequence[Incident]) -> Iterator[Incident]:
        """An id hashes the first day, which changes as the window slides. The first id stays."""
        ids = {each.id for each in found}
        orphans = [
            e for id, e in self._reported.items() if id not in ids and self._entries[id].fading
        ]
        for incident in found:
            reported = self._reported.get(incident.id)
            if not reported and (kin := [each for each in orphans if self._is_kin(incident, each)]):
                reported = max(kin, key=partial(_likeness, incident))
                orphans.remove(reported)
            if reported and self._entries[reported.id].fading:
                incident = _carried_on(incident, reported)
            elif reported and reported.is_alert and self._is_whole(reported):
                incident = _no_milder(incident, reported)
            yield incident

    def _is_kin(self, incident: Incident, reported: Incident) -> bool:
        """A suppressed id must not spread to a destination that it never stood for."""
        if self._entries[reported.id].hidden and not incident.rolled_up:
            return _covers(reported, incident.parts())
        return _continues(incident, reported)

    def _is_whole(self, reported: Incident) -> bool:
        """What a suppressed finding weighed is not passed on."""
        return not (self._entries[reported.id].hidden or suppress(reported.parts(), self.rules)[1])

    def _successor(self, id: str, found: Sequence[Incident], occasion: Occasion) -> str | None:
        """The incident under whose id one that is no longer found goes on."""
        reported = self._reported[id]
        waits = not reported.is_alert and (occasion < Occasion.REVIEW or reported.rolled_up)
        if waits or self._entries[id].hidden:
            return None
        parts, _ = suppress(reported.parts(), self.rules)
        rivals = (e for e in found if e.is_alert >= reported.is_alert and e.start <= reported.end)
        return next((each.id for each in rivals if parts and _covers(each, parts)), None)

    def _is_due(self, incident: Incident, moment: _Moment) -> bool:
        reviewing = moment.occasion >= Occasion.REVIEW
        if _micros(incident.end) < moment.horizon.stale:
            return False
        if not (reported := self._reported.get(incident.id)) or self._entries[reported.id].hidden:
            return reviewing or incident.is_alert or incident.behaviour == EarlyWarning.name
        if incident.behaviour == EarlyWarning.name:
            return False
        if (incident.severity, incident.tactics) != (reported.severity, reported.tactics):
            return reviewing or (
                incident.is_alert and incident.severity.at_least(reported.severity)
            )
        if moment.occasion == Occasion.LAST:
            return incident.to_dict() != reported.to_dict()
        if _extent(incident) == _extent(reported):
            return False
        entry = self._entries[incident.id]
        if max(moment.horizon.now, _micros(incident.end)) - entry.log_time >= HOUR:
            return reviewing or incident.is_alert
        pause = min(_FIRST_REFRESH_SECONDS << min(entry.lines - 1, 20), _LAST_REFRESH_SECONDS)
        return incident.is_alert and abs(moment.wall_time - entry.wall_time) >= pause

    def _write(self, incident: Incident, moment: _Moment) -> Change:
        before, record = self._entries.get(incident.id), incident.to_dict()
        fading = bool(before and before.fading)
        before = None if before and before.hidden else before
        worse = not before or incident.severity.at_least(before.peak)
        self._reported[incident.id] = Incident.from_dict(record)
        self._entries[incident.id] = _Entry(
            record,
            peak=before.peak if before and not worse else incident.severity,
            lines=before.lines + 1 if before else 1,
            wall_time=moment.wall_time,
            log_time=max(moment.horizon.now, _micros(incident.end)),
            fading=fading,
        )
        return Change(incident, "updated" if before else "open", before.peak if before else None)

    def _without(self, ids: Iterable[str], hidden: set[str], horizon: Horizon) -> Iterator[Change]:
        """A lead that is no longer found was a mistake, unless its flows have merely left."""
        for id in ids:
            reported, entry = self._reported[id], self._entries[id]
            covered = (
                suppress([reported], self.rules)[1] or not suppress(reported.parts(), self.rules)[0]
            )
            suppressed = id in hidden or entry.hidden or bool(covered)
            stays = reported.is_alert or entry.fading or reported.behaviour == EarlyWarning.name
            mistaken = not (suppressed or stays)
            if mistaken or (suppressed and not entry.hidden):
                yield Change(reported, "withdrawn", entry.peak)
                self._entries[id] = msgspec.structs.replace(entry, hidden=True)
            if mistaken or (_micros(reported.end) < horizon.over and id not in hidden):
                del self._reported[id], self._entries[id]


def _extent(incident: Incident) -> tuple[object, ...]:
    return incident.flow_count, incident.end.replace(microsecond=0), incident.title


def _covers(incident: Incident, parts: Iterable[Incident]) -> bool:
    own = [incident, *incident.parts()]
    return all(any(_continues(each, part) for each in own) for part in parts)


def _continues(incident: Incident, reported: Incident) -> bool:
    kinds = {(each.behaviour, each.rolled_up) for each in (incident, reported)}
    if len(kinds) > 1 or reported.behaviour == EarlyWarning.name:
        return False
    if reported.rolled_up:
        return True
    same_source, same_target, same_domain = _shared(incident, reported)
    behaviour = behaviour_of(reported.behaviour)
    if behaviour.subject == "query" and (incident.domains or reported.domains):
        # A host's tunnels all have its resolver for their target.
        return same_source and same_domain
    # The classifier's verdicts are gathered by host, whoever is at the other end.
    if behaviour.subject in ("pair", "query") and not behaviour.learned:
        return same_source and (same_target or same_domain)
    # A long sweep moves on to other targets, and a long flood to other sources.
    unbroken = incident.start <= reported.end and incident.is_alert == reported.is_alert
    if behaviour.subject == "target":
        return same_target and (same_source or unbroken)
    return same_source and (same_target or unbroken)


def _shared(incident: Incident, reported: Incident) -> tuple[bool, ...]:
    lists = ("sources", "targets", "domains")
    return tuple(not set(getattr(incident, n)).isdisjoint(getattr(reported, n)) for n in lists)


def _likeness(incident: Incident, reported: Incident) -> tuple[tuple[bool, ...], bool, datetime]:
    return _shared(incident, reported), reported.tactics == incident.tactics, reported.end


def _carried_on(incident: Incident, reported: Incident) -> Incident:
    """What is left of an incident in the window, as news of the whole. It can only get worse."""
    goes_on = (
        incident.end.replace(microsecond=0) > reported.end
        and incident.is_alert >= reported.is_alert
    )
    if not goes_on and reported.severity.at_least(incident.severity):
        return reported
    return replace(_no_milder(incident, reported), id=reported.id, start=reported.start)


def _no_milder(incident: Incident, reported: Incident) -> Incident:
    """The incident with the severity, and the evidence for it, that it has already had."""
    if incident.severity.at_least(reported.severity) and {*reported.tactics} <= {*incident.tactics}:
        return incident
    worse = max(incident, reported, key=lambda each: each.severity.level)
    if not any(each.startswith(_EARLIER) for each in reported.evidence):
        reported = replace(reported, evidence=(f"{_EARLIER}{'; '.join(reported.evidence)}",))
    return replace(
        incident,
        severity=worse.severity,
        score=worse.score,
        evidence=incident.evidence + reported.evidence[-1:] * (worse is not incident),
        tactics=tuple(dict.fromkeys(reported.tactics + incident.tactics)),
        techniques=tuple(dict.fromkeys(reported.techniques + incident.techniques)),
    )
