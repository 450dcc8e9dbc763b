"""From many findings to few incidents. Findings on one host weigh on each other."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import NamedTuple

from flowtactic import attack, words
from flowtactic.behaviours import behaviour_of
from flowtactic.behaviours.finding import Finding
from flowtactic.behaviours.weights import ALERT, FAIR, LEAD, LEAD_AT_MOST, SLIGHT, WEAK, Evidence

_LEADS_OF_A_KIND = 4
_LONGEST_CHAIN = 3


class Group(NamedTuple):
    # The strongest finding, with what the others add to its title, tactics and evidence.
    lead: Finding
    # Places in the list of findings, strongest first.
    members: tuple[int, ...]


def by_subject(groups: Iterable[Group]) -> list[Group]:
    """Join what one source does with one destination."""
    return _join(groups, _same_subject, _corroborated)


def group(groups: Iterable[Group], broad: int) -> list[Group]:
    """`broad` is the number of hosts from which something is the network's habit."""
    return _join(_with_company(_against_network(by_subject(groups), broad)), _same_kind, _listed)


def _strongest_first(groups: Iterable[Group]) -> list[Group]:
    return sorted(groups, key=lambda each: (-each.lead.weight, each.lead.title, each.lead.evidence))


def _join(
    groups: Iterable[Group],
    key: Callable[[Finding], Hashable],
    combine: Callable[[Finding, list[Finding]], Finding],
) -> list[Group]:
    sets: dict[Hashable, list[Group]] = defaultdict(list)
    for each in _strongest_first(groups):
        sets[key(each.lead)].append(each)
    return [_joined(each, combine) for each in sets.values()]


def _joined(groups: list[Group], combine: Callable[[Finding, list[Finding]], Finding]) -> Group:
    first, *rest = leads = [each.lead for each in groups]
    lead = replace(
        combine(first, rest) if rest else first,
        tactics=tuple(dict.fromkeys(tactic for each in leads for tactic in each.tactics)),
        techniques=tuple(dict.fromkeys(name for each in leads for name in each.techniques)),
    )
    return Group(lead, tuple(place for each in groups for place in each.members))


def _same_subject(finding: Finding) -> Hashable:
    everyday = behaviour_of(finding.behaviour).everyday
    return everyday or finding.behaviour, finding.variant, finding.hosts, finding.outside


def _same_kind(finding: Finding) -> Hashable:
    hosts = finding.hosts if behaviour_of(finding.behaviour).stands_alone else finding.hosts[:1]
    return finding.behaviour, finding.variant, hosts, finding.outside, finding.weight >= ALERT


def _titles(findings: list[Finding], source: str | None = None) -> str:
    return words.listing([each.title.removeprefix(f"{source} ") for each in findings])


def _corroborated(first: Finding, rest: list[Finding]) -> Finding:
    # Calls and an upload to one address are two signs. That either takes long is not a third.
    aspects = {behaviour_of(each.behaviour).aspects - {"duration"} for each in (first, *rest)}
    independent = len(aspects - {frozenset()}) > 1
    return first.with_evidence(FAIR * independent, f"Also: {_titles(rest, first.source)}")


def _listed(first: Finding, rest: list[Finding]) -> Finding:
    listed = first.with_evidence(0, f"Also: {_titles(rest, first.source)}")
    return replace(listed, title=f"{first.title}, and {len(rest):,} more like it")


def _against_network(groups: list[Group], broad: int) -> list[Group]:
    """Discount what is broad here: many hosts do it as strongly, each with another address."""
    strongest: dict[tuple[str, int], dict[str, float]] = defaultdict(dict)
    for finding, _ in groups:
        for end, host in enumerate(finding.hosts):
            weights = strongest[finding.behaviour, end]
            weights[host] = max(finding.weight, weights.get(host, 0))
    ranked = {key: sorted(weights.values()) for key, weights in strongest.items()}

    def discounted(finding: Finding) -> Finding:
        if not behaviour_of(finding.behaviour).everyday:
            return finding
        ends = (ranked[finding.behaviour, end] for end in range(len(finding.hosts)))
        peers = min(len(each) - bisect_left(each, finding.weight - SLIGHT) for each in ends)
        if peers < broad:
            return finding
        discount = min(WEAK * math.log2(peers / 3), finding.weight - LEAD)
        text = f"{words.count(peers - 1, 'other host')} here do the like, with other addresses"
        return finding.with_evidence(-discount, text)

    return [Group(discounted(lead), members) for lead, members in groups]


def _with_company(groups: list[Group]) -> list[Group]:
    """A host that raised an alert of another kind, or was broken into, is less easily excused."""
    alerts: dict[str | None, dict[str, Finding]] = defaultdict(dict)
    for finding, _ in _strongest_first(groups):
        if finding.weight >= ALERT and (end := behaviour_of(finding.behaviour).suspect):
            alerts[getattr(finding, end)].setdefault(finding.behaviour, finding)

    def accompanied(finding: Finding) -> Finding:
        others = [
            each for kind, each in alerts[finding.source].items() if kind != finding.behaviour
        ]
        # A weak lead stays as it is: a compromised host runs its updaters too.
        weak = finding.weight < LEAD_AT_MOST - SLIGHT
        if weak or not (others and finding.source and behaviour_of(finding.behaviour).suspect):
            return finding
        text = f"The same host is in another alert: {others[0].title}"
        reached = {tactic for each in (finding, *others) for tactic in each.tactics}
        if len(others) > 1 and len(reached) > 1:
            chain = [tactic.name for tactic in attack.TACTICS.values() if tactic in reached]
            text = f"The same host's alerts make a chain: {words.listing(chain, len(chain))}"
        return finding.with_evidence(WEAK * min(len(others), _LONGEST_CHAIN), text)

    return [Group(accompanied(lead), members) for lead, members in groups]


def roll_up_leads(groups: list[Group]) -> list[Group]:
    kept: list[Group] = []
    leads: dict[tuple[str, bool], list[Group]] = defaultdict(list)
    for each in _strongest_first(groups):
        lead = each.lead
        (kept if lead.weight >= ALERT else leads[lead.behaviour, lead.outside]).append(each)
    rolled: set[str] = set()
    for (behaviour, outside), same_kind in sorted(leads.items(), reverse=True):
        if len(same_kind) <= _LEADS_OF_A_KIND + 1:
            kept += same_kind
            continue
        lead, members = _joined(same_kind[_LEADS_OF_A_KIND:], _rolled_up)
        variant = f"/{'outside' if outside else 'inside'}" * (behaviour in rolled)
        kept += [*same_kind[:_LEADS_OF_A_KIND], Group(replace(lead, variant=variant), members)]
        rolled.add(behaviour)
    return kept


def _rolled_up(first: Finding, rest: list[Finding]) -> Finding:
    return replace(
        first,
        title=f"{len(rest) + 1:,} weaker {first.behaviour.replace('_', ' ')} leads",
        source=None,
        target=None,
        domain=None,
        evidence=(Evidence(LEAD, f"The strongest: {_titles([first, *rest])}"),),
        ceiling=LEAD,
    )
