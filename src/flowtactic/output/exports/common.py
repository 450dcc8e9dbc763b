"""What the exports share: the product's name, and how techniques belong to tactics."""

from collections.abc import Iterator
from functools import cache
from typing import TypeVar

from flowtactic import attack
from flowtactic.attack import Tactic, Technique
from flowtactic.behaviours import behaviour_of
from flowtactic.incidents.incident import Incident

PRODUCT = "flowtactic"

Value = TypeVar("Value")

# Of the tactics that a technique serves, those that flowtactic finds it in.
_SERVES = {
    "T1595": attack.RECONNAISSANCE,
    "T1078": attack.INITIAL_ACCESS,
    "T1110": attack.CREDENTIAL_ACCESS,
    "T1021": attack.LATERAL_MOVEMENT,
    "T1074": attack.COLLECTION,
    "T1048": attack.EXFILTRATION,
    **dict.fromkeys(["T1018", "T1046"], attack.DISCOVERY),
    **dict.fromkeys(["T1071", "T1095", "T1571"], attack.COMMAND_AND_CONTROL),
    **dict.fromkeys(["T1498", "T1499"], attack.IMPACT),
}
_PARENTS = {
    each.id: each
    for each in (
        Technique("T1021", "Remote Services"),
        attack.APPLICATION_PROTOCOL,
        attack.ALTERNATIVE_PROTOCOL,
    )
}


@cache
def product_version() -> str:
    from importlib.metadata import version

    return version(PRODUCT)


def parent_of(technique: Technique) -> Technique:
    """The technique that a sub-technique is part of, or else the technique itself."""
    parent = technique.id.partition(".")[0]
    return _PARENTS.get(parent, Technique(parent, technique.name))


def pairs(incident: Incident) -> Iterator[tuple[Tactic | None, Technique | None]]:
    """Each technique with the incident's tactic that it serves, and each other tactic alone."""
    serves = {each: _SERVES.get(parent_of(each).id) for each in incident.techniques}
    for tactic in incident.tactics:
        own: list[Technique | None] = [each for each in serves if serves[each] == tactic]
        yield from ((tactic, each) for each in own or [None])
    yield from ((None, each) for each, served in serves.items() if served not in incident.tactics)


def description(incident: Incident) -> str:
    return " ".join(f"{sentence}." for sentence in incident.evidence)


def next_step(incident: Incident) -> str:
    source = incident.sources[0] if incident.source_count == 1 else "the sources"
    target = incident.targets[0] if incident.target_count == 1 else "the targets"
    return behaviour_of(incident.behaviour).next_step.format(source=source, target=target)


def without_empties(record: dict[str, object]) -> dict[str, object]:
    """The schemas want an unknown field left out, not null or empty."""
    cleaned = {
        key: without_empties(value) if isinstance(value, dict) else value
        for key, value in record.items()
    }
    return {key: value for key, value in cleaned.items() if value not in (None, "", [], {})}


def ends(incident: Incident) -> tuple[str | None, str | None]:
    """The source and the target for a schema that has room for one of each: the title's."""
    lead = leading(incident)
    return next(iter(lead.sources), None), next(iter(lead.targets), None)


def leading(incident: Incident) -> Incident:
    """The part of an incident that its title is about."""
    several = len(
        {(each.source, each.target, each.domain, each.port) for each in incident.findings}
    )
    return incident.parts()[0] if several > 1 else incident


def port(incident: Incident) -> int | None:
    return sole(leading(incident).ports)


def sole(values: tuple[Value, ...]) -> Value | None:
    return values[0] if len(values) == 1 else None


def is_tunnel(incident: Incident) -> bool:
    """Its domain is what was asked for, and its target only the resolver."""
    return behaviour_of(incident.behaviour).subject == "query"


def target_name(incident: Incident) -> str | None:
    """The name of the title's target, if it is sure to be that one's."""
    incident = leading(incident) if incident.target_count > 1 else incident
    named = incident.target_count == 1 or incident.targets_named
    return sole(incident.domains) if named and not is_tunnel(incident) else None


def asked_domain(incident: Incident) -> str | None:
    return sole(leading(incident).domains) if is_tunnel(incident) else None


def transport(incident: Incident) -> str | None:
    """IANA's keyword. Zeek has one name for both ICMPs, and a name for none."""
    name = sole(incident.protocols)
    if name == "icmp" and ":" in (ends(incident)[1] or ""):
        return "IPv6-ICMP"
    return name.upper() if name and name != "unknown_transport" else None
