"""Suppressions. They hide a finding, or an incident, only when they account for all of it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import NamedTuple

import msgspec

from flowtactic.config.values import Behaviours, Domains, Ids, Networks, Ports, Tactics, Values
from flowtactic.incidents.incident import Incident, incident_id

CONDITIONS = ("id", "behaviour", "tactic", "address", "source", "target", "port", "domain")

# Stands for the hosts that a cut list leaves out. No range holds it.
_UNLISTED = ""


class Suppression(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Every condition that is given must hold."""

    reason: str
    # The last UTC day that it covers.
    until: date | None = None
    id: Ids = Ids()
    behaviour: Behaviours = Behaviours()
    tactic: Tactics = Tactics()
    # At either end.
    address: Networks = Networks()
    source: Networks = Networks()
    target: Networks = Networks()
    port: Ports = Ports()
    domain: Domains = Domains()

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise ValueError("the reason is blank; say why this is no attack")
        if not any(getattr(self, name) for name in CONDITIONS):
            raise ValueError(f"this would hide everything; give one of {', '.join(CONDITIONS)}")


class Suppressed(NamedTuple):
    incident: Incident
    # More than one where each accounts for some of its hosts.
    rules: tuple[Suppression, ...]

    @property
    def reason(self) -> str:
        return "; ".join(dict.fromkeys(rule.reason for rule in self.rules))


def suppress(
    incidents: Iterable[Incident], rules: Sequence[Suppression]
) -> tuple[list[Incident], list[Suppressed]]:
    """The incidents that are kept and those that are suppressed, each in the order given."""
    kept, suppressed = [], []
    for incident in incidents:
        if used := covering(incident, rules):
            suppressed.append(Suppressed(incident, used))
        else:
            kept.append(incident)
    return kept, suppressed


def _applies(rule: Suppression, incident: Incident) -> bool:
    """Whether all but the conditions on addresses hold."""
    all_ports = incident.port_count <= len(incident.ports) and not (
        set(incident.protocols) - {"tcp", "udp"}
    )
    all_named = incident.target_count == 1 or incident.targets_named
    namesakes = list(_namesakes(incident))
    ids = [incident.id, *(incident_id(incident.start, *each) for each in namesakes)]
    # A callback and an upload are one incident. One's name covers both only with their tactics.
    of_kind = rule.behaviour.holds(incident.behaviour)
    if rule.tactic:
        of_kind |= any(rule.behaviour.holds(each[0]) for each in namesakes)
    elif any(each.tactics != incident.tactics for each in incident.findings):
        of_kind = _all_held(rule.behaviour, [each.behaviour for each in incident.findings])
    return (
        # What goes on past the expiry is news again.
        (rule.until is None or incident.end.date() <= rule.until)
        and (any(map(rule.id.holds, ids)) or _all_held(rule.id, [e.id for e in incident.findings]))
        and (not rule.behaviour or of_kind)
        and _all_held(rule.tactic, [tactic.id for tactic in incident.tactics])
        and _all_held(rule.port, incident.ports if all_ports else ())
        and _all_held(rule.domain, incident.domains if all_named else ())
    )


def _namesakes(incident: Incident) -> Iterator[tuple[str, ...]]:
    """The behaviour and hosts of each finding that, if a little weightier, would name the incident.

    For an alert, that is only a finding on the same hosts, so that no id hides a worse destination.
    """
    if len(incident.findings) > 1 and not incident.rolled_up:
        ends = [(each.source or "", each.domain or each.target or "") for each in incident.findings]
        for each, hosts in zip(incident.findings, ends, strict=True):
            if hosts == ends[0] or not incident.is_alert:
                yield each.behaviour, *hosts


def _all_held(
    condition: Values[str] | Values[range], values: Sequence[str] | Sequence[int]
) -> bool:
    return not condition or (bool(values) and all(map(condition.holds, values)))


def covering(incident: Incident, rules: Sequence[Suppression]) -> tuple[Suppression, ...]:
    """The rules that together cover every pair of source and target, if they do."""
    if not (rules := [rule for rule in rules if _applies(rule, incident)]):
        return ()
    sources = _hosts(incident.sources, incident.source_count)
    targets = _hosts(incident.targets, incident.target_count)
    uncovered = dict.fromkeys(sources, targets)
    used: dict[Suppression, None] = {}
    for rule in rules:
        for these, those in _reach(rule, sources, targets):
            for source in these:
                if uncovered[source] & those:
                    uncovered[source] = uncovered[source] - those
                    used[rule] = None
    return () if any(uncovered.values()) else tuple(used)


def _hosts(listed: Sequence[str], count: int) -> set[str]:
    return {*listed} if 0 < count <= len(listed) else {*listed, _UNLISTED}


def _reach(
    rule: Suppression, sources: set[str], targets: set[str]
) -> Iterator[tuple[set[str], set[str]]]:
    """Sets of sources, each with the targets for which the rule excuses them."""
    these, those = _within(rule.source, sources), _within(rule.target, targets)
    yield _within(rule.address, these), those
    # What many hosts did to an address is about them too. Only `target` hides that.
    if rule.address and len(sources) == 1:
        yield these, _within(rule.address, those)


def _within(networks: Networks, hosts: set[str]) -> set[str]:
    return set(filter(networks.holds, hosts)) if networks else hosts
