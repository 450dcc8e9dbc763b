"""Incidents for a person at a terminal: alerts, then the top leads, then what was read."""

import textwrap
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from flowtactic import words
from flowtactic.incidents.incident import Incident, Severity

TOP_LEADS = 5
_WIDEST = 100
_MARGIN = 10
_COLOURS = {
    Severity.CRITICAL: "bold magenta",
    Severity.HIGH: "bold red",
    Severity.MEDIUM: "bold yellow",
    Severity.LOW: "cyan",
    Severity.INFO: "dim",
}


def show(incidents: Sequence[Incident], summary: str, console: Console) -> None:
    width = max(min(console.width, _WIDEST), 40) if console.is_terminal else 80
    console.print(Text("\n").join(_lines(incidents, summary, width)), soft_wrap=True)


def _lines(incidents: Sequence[Incident], summary: str, width: int) -> Iterator[Text]:
    alerts = [incident for incident in incidents if incident.is_alert]
    leads = [incident for incident in incidents if not incident.is_alert]
    top = f"The top {TOP_LEADS} of " if len(leads) > TOP_LEADS else ""
    sections = [(words.count(len(alerts), "alert") if alerts else "No alerts", alerts)]
    if leads:
        heading = f"{top}{words.count(len(leads), 'lead')} (weaker signs, for when there is time)"
        sections.append((heading, leads[:TOP_LEADS]))
    for heading, shown in sections:
        yield from (Text(heading, "bold underline"), Text())
        for incident in shown:
            yield from _incident(incident, width)
    closing = f"--format jsonl lists every lead. {summary}" if top else summary
    yield from map(Text, _wrapped(closing, width))


def _incident(incident: Incident, width: int) -> Iterator[Text]:
    margin = " " * _MARGIN
    first, *rest = _wrapped(incident.title, width - _MARGIN)
    severity = incident.severity.upper().ljust(_MARGIN)
    yield Text.assemble((severity, _COLOURS[incident.severity]), (first, "bold"))
    yield from (Text(margin + line, "bold") for line in rest)
    tactics = ", ".join(f"{tactic.name} ({tactic.id})" for tactic in incident.tactics)
    techniques = ", ".join(technique.id for technique in incident.techniques)
    facts = [
        ": ".join(filter(None, [tactics or "No known tactic", techniques])),
        f"{incident.period}, {words.count(incident.flow_count, 'flow')}, id {incident.id}",
    ]
    if incident.source_count > 1:
        facts.append(f"Busiest: {', '.join(incident.sources[:3])}")
    if incident.domains:
        facts.append(f"Known as {words.listing(incident.domains)}")
    if len(incident.findings) > 1 and not incident.rolled_up:
        ids = (f"{each.id} ({each.domain or each.target})" for each in incident.findings)
        facts.append(f"Findings: {words.listing(list(ids))}")
    for fact in facts:
        yield from (Text(line, "dim") for line in _wrapped(fact, width, margin, margin))
    for sentence in incident.evidence:
        yield from map(Text, _wrapped(sentence, width, f"{margin}- ", f"{margin}  "))
    yield Text()


def _wrapped(text: str, width: int, first: str = "", later: str = "") -> list[str]:
    return textwrap.wrap(
        words.printable(text),
        width,
        initial_indent=first,
        subsequent_indent=later,
        break_on_hyphens=False,
    )
