"""An incident, as every output shows it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from flowtactic import attack
from flowtactic.attack import Tactic, Technique

# A live run reports an incident when it opens, and again under the same id when it changes.
Status = Literal["open", "updated", "withdrawn"]


class Severity(StrEnum):
    INFO = "info"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"

    @property
    def level(self) -> int:
        """From 0 for info to 4 for critical."""
        return list(Severity).index(self)

    def at_least(self, other: "Severity") -> bool:
        return self.level >= Severity(other).level


def incident_id(start: datetime, *subject: str) -> str:
    return hashlib.sha256(" ".join([*subject, f"{start:%Y-%m-%d}"]).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class FindingRecord:
    """One finding of an incident, with its own destination and evidence."""

    id: str
    behaviour: str
    title: str
    start: datetime
    end: datetime
    tactics: tuple[Tactic, ...]
    # Of several, the busiest.
    source: str | None
    target: str | None
    # Where the destination is a name.
    domain: str | None
    source_count: int
    target_count: int
    # If there is exactly one.
    port: int | None
    flow_count: int
    uids: tuple[str, ...]
    evidence: tuple[str, ...]


@dataclass(frozen=True)
class Incident:
    # A hash of the behaviour, the hosts and the UTC day on which it began.
    id: str
    severity: Severity
    # From 0 to 1, for ranking. It is not a probability.
    score: float
    title: str
    start: datetime
    end: datetime
    tactics: tuple[Tactic, ...]
    techniques: tuple[Technique, ...]
    # Busiest first. A long list is cut; the counts are whole.
    sources: tuple[str, ...]
    targets: tuple[str, ...]
    flow_count: int
    evidence: tuple[str, ...]
    # The first few flows.
    uids: tuple[str, ...]
    behaviour: str
    source_count: int
    target_count: int
    # The targets' TCP and UDP ports, busiest first, and cut like the hosts.
    ports: tuple[int, ...] = ()
    port_count: int = 0
    protocols: tuple[str, ...] = ()
    # The targets' names, where logs beside the conn log give them.
    domains: tuple[str, ...] = ()
    # Whether `domains` names every one of several targets. Only then can a domain suppress them.
    targets_named: bool = False
    # It gathers unrelated hosts, such as the internet's scanners or the weaker leads of a kind.
    rolled_up: bool = False
    # Strongest first. The title and the evidence are the first one's.
    findings: tuple[FindingRecord, ...] = ()
    # In a line of `watch` that withdraws it: the id under which it goes on.
    replaced_by: str | None = None
    # Of the evidence behind the severity. Not in the record.
    weight: float | None = None

    @property
    def is_alert(self) -> bool:
        return self.severity.at_least(Severity.MEDIUM)

    @property
    def period(self) -> str:
        same_day = self.start.date() == self.end.date()
        end = f"{self.end:%H:%M}" if same_day else f"{self.end:%Y-%m-%d %H:%M}"
        return f"{self.start:%Y-%m-%d %H:%M} to {end} UTC"

    @property
    def urgency(self) -> tuple[int, float, int, datetime, str]:
        """A key that sorts the most urgent first."""
        return -self.severity.level, -self.score, -self.flow_count, self.start, self.id

    def parts(self) -> list["Incident"]:
        """Each finding as an incident of its own, under the finding's id."""
        if len(self.findings) < 2:
            return [replace(self, id=each.id) for each in self.findings] or [self]
        shared = {each.name for each in fields(Incident)} & {*FindingRecord.__annotations__}
        return [
            replace(
                self,
                **{name: getattr(each, name) for name in shared},
                sources=tuple(filter(None, [each.source])),
                targets=tuple(filter(None, [each.target])),
                ports=self.ports if each.port is None else (each.port,),
                port_count=self.port_count if each.port is None else 1,
                domains=tuple(filter(None, [each.domain])),
                targets_named=bool(each.domain),
                rolled_up=False,
                findings=(each,),
            )
            for each in self.findings
        ]

    def to_dict(self) -> dict[str, Any]:
        """The record that `--format jsonl` prints."""
        record = {name: _plain(getattr(self, name)) for name in RECORD_FIELDS}
        replaced = {"replaced_by": self.replaced_by} if self.replaced_by else {}
        return record | {"attack_version": attack.VERSION} | replaced

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "Incident":
        """Read a record back. Anything else raises a ValueError, KeyError or TypeError."""
        import msgspec

        def paired(fields: Mapping[str, Any]) -> dict[str, Any]:
            lists = (name for name in ("tactics", "techniques") if name in fields)
            return {**fields, **{n: [(e["id"], e["name"]) for e in fields[n]] for n in lists}}

        known = paired({name: record[name] for name in RECORD_FIELDS if name in record})
        known["findings"] = list(map(paired, known.get("findings", ())))
        try:
            return msgspec.convert(known, cls)
        except msgspec.ValidationError as error:
            raise ValueError(str(error)) from error


RECORD_FIELDS = tuple(
    each.name for each in fields(Incident) if each.name not in ("replaced_by", "weight")
)


def _plain(value: object) -> Any:
    match value:
        case Tactic() | Technique():
            return value._asdict()
        case FindingRecord():
            return {name: _plain(each) for name, each in vars(value).items()}
        case tuple():
            return list(map(_plain, value))
        case datetime():
            return f"{value:%Y-%m-%dT%H:%M:%SZ}"
    return value.value if isinstance(value, Severity) else value
