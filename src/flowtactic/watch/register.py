"""What has been said of each incident, and what has to be said next."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import msgspec

from flowtactic.behaviours import tunnels
from flowtactic.config.suppression import Suppression, suppress
from flowtactic.forecast import warnings
from flowtactic.incidents.incident import Incident, Severity, Status
from flowtactic.incidents.kinds import kind_of
from flowtactic.schema import HOUR, SECOND
from flowtactic.watch.state import State, Store
from flowtactic.watch.window import Horizon

# An alert that only grows is written again after this long, and then half as often each time.
_FIRST_REFRESH_SECONDS = 10
_LAST_REFRESH_SECONDS = 3600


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
    # The worst that earlier lines said.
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


class Register:
    def __init__(self, state: State, rules: Sequence[Suppression]) -> None:
        self._entries, self.rules = Store(state, "incidents", _Entry), rules
        try:
            self._said = {id: Incident.from_dict(e.record) for id, e in self._entries.items()}
        except (ValueError, KeyError, TypeError) as error:
            raise state.damaged("an incident cannot be read") from error

    @property
    def incidents(self) -> list[Incident]:
        return list(self._said.values())

    @property
    def standing(self) -> list[dict[str, Any]]:
        """The last record of each incident that has not been withdrawn."""
        return [entry.record for entry in self._entries.values() if not entry.hidden]

    def update(
        self, found: Iterable[Incident], occasion: Occasion, horizon: Horizon, wall_time: float
    ) -> list[Change]:
        """Hold a judgement of the window, most urgent first, against what was said."""
        moment = _Moment(occasion, horizon, wall_time)
        for id, said in self._said.items():
            if not self._entries[id].fading and _micros(said.start) < horizon.fading:
                self._entries[id] = msgspec.structs.replace(self._entries[id], fading=True)
        kept, hidden = suppress(self._under_known_ids(found), self.rules)
        changes = [self._write(each, moment) for each in kept if self._is_due(each, moment)]
        if occasion >= Occasion.REVIEW:
            absent = self._said.keys() - {each.id for each in kept}
            changes += self._without(absent, {each.incident.id for each in hidden}, horizon)
        return changes

    def _under_known_ids(self, found: Iterable[Incident]) -> Iterator[Incident]:
        """An id hashes the first day, which changes as the window slides. The first id stays."""
        distinct: dict[str, Incident] = {}
        for incident in found:
            distinct.setdefault(incident.id, incident)
        orphans = [
            said
            for id, said in self._said.items()
            if id not in distinct and self._entries[id].fading
        ]
        for incident in distinct.values():
            said = self._said.get(incident.id)
            if not said and (kin := [each for each in orphans if _continues(incident, each)]):
                said = max(kin, key=partial(_likeness, incident))
                orphans.remove(said)
            if said and self._entries[said.id].fading:
                incident = _carried_on(incident, said)
            yield incident

    def _is_due(self, incident: Incident, moment: _Moment) -> bool:
        reviewing = moment.occasion >= Occasion.REVIEW
        if _micros(incident.end) < moment.horizon.stale:
            return False
        if not (said := self._said.get(incident.id)) or self._entries[said.id].hidden:
            return reviewing or incident.is_alert or incident.behaviour == warnings.BEHAVIOUR
        if incident.behaviour == warnings.BEHAVIOUR:
            return False
        if (incident.severity, incident.tactics) != (said.severity, said.tactics):
            return reviewing or (incident.is_alert and incident.severity.at_least(said.severity))
        if moment.occasion == Occasion.LAST:
            return incident.to_dict() != said.to_dict()
        if _extent(incident) == _extent(said):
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
        self._said[incident.id] = Incident.from_dict(record)
        self._entries[incident.id] = _Entry(
            record,
            peak=before.peak if before and not worse else incident.severity,
            lines=before.lines + 1 if before else 1,
            wall_time=moment.wall_time,
            log_time=max(moment.horizon.now, _micros(incident.end)),
            fading=fading,
        )
        return Change(incident, "updated" if before else "open", before.peak if before else None)

    def _without(self, ids: set[str], hidden: set[str], horizon: Horizon) -> Iterator[Change]:
        """An incident that is no longer found was a mistake, unless its flows have merely left."""
        for id in sorted(ids):
            said, entry = self._said[id], self._entries[id]
            suppressed = id in hidden or entry.hidden or bool(suppress([said], self.rules)[1])
            mistaken = not (suppressed or entry.fading or said.behaviour == warnings.BEHAVIOUR)
            if mistaken or (suppressed and not entry.hidden):
                yield Change(said, "withdrawn", entry.peak)
                self._entries[id] = msgspec.structs.replace(entry, hidden=True)
            if mistaken or (_micros(said.end) < horizon.over and id not in hidden):
                del self._said[id], self._entries[id]


def _extent(incident: Incident) -> tuple[object, ...]:
    return incident.flow_count, incident.end.replace(microsecond=0), incident.title


def _continues(incident: Incident, said: Incident) -> bool:
    kinds = {(each.behaviour, each.rolled_up) for each in (incident, said)}
    if len(kinds) > 1 or said.behaviour == warnings.BEHAVIOUR:
        return False
    if said.rolled_up:
        return True
    same_source, same_target, same_domain = _shared(incident, said)
    if said.behaviour == tunnels.BEHAVIOUR and (incident.domains or said.domains):
        # A host's tunnels all have its resolver for their target.
        return same_source and same_domain
    # The classifier's verdicts are gathered by host, whoever is at the other end.
    if (subject := kind_of(said).subject) == "pair" and said.behaviour != "learned":
        return same_source and (same_target or same_domain)
    # A long sweep moves on to other targets, and a long flood to other sources.
    unbroken = incident.start <= said.end and incident.is_alert == said.is_alert
    if subject == "target":
        return same_target and (same_source or unbroken)
    return same_source and (same_target or unbroken)


def _shared(incident: Incident, said: Incident) -> tuple[bool, ...]:
    lists = ("sources", "targets", "domains")
    return tuple(not set(getattr(incident, n)).isdisjoint(getattr(said, n)) for n in lists)


def _likeness(incident: Incident, said: Incident) -> tuple[tuple[bool, ...], bool, datetime]:
    return _shared(incident, said), said.tactics == incident.tactics, said.end


def _carried_on(incident: Incident, said: Incident) -> Incident:
    """What is left of an incident in the window, as news of the whole. It can only get worse."""
    goes_on = incident.end.replace(microsecond=0) > said.end and incident.is_alert >= said.is_alert
    if not goes_on and said.severity.at_least(incident.severity):
        return said
    worse = max(incident, said, key=lambda each: (each.severity.level, each.score))
    return replace(
        incident,
        id=said.id,
        start=said.start,
        severity=worse.severity,
        score=worse.score,
        tactics=tuple(dict.fromkeys(said.tactics + incident.tactics)),
        techniques=tuple(dict.fromkeys(said.techniques + incident.techniques)),
    )
