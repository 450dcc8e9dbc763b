"""A detection as one page."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import polars as pl

from flowtactic import attack, words
from flowtactic.attack import Tactic
from flowtactic.config.suppression import Suppressed
from flowtactic.engines.detection import Detection
from flowtactic.incidents.incident import Incident, Severity
from flowtactic.incidents.stories import stories
from flowtactic.output.document import Table
from flowtactic.output.exports.common import next_step
from flowtactic.output.html.page import render_page
from flowtactic.output.report import details
from flowtactic.output.report.samples import take_samples
from flowtactic.output.report.traffic_plot import traffic_plot
from flowtactic.readers.stats import FileStats, IngestStats
from flowtactic.schema import SECOND

_MOST_ROWS = 300


class Stage(NamedTuple):
    """A tactic in the strip, with its incidents, most urgent first."""

    tactic: Tactic
    incidents: list[Incident]


def render(found: Detection) -> str:
    incidents, alerts, samples = found.incidents, found.alerts, take_samples(found)
    # Protocol logs may reach beyond the flows, or stand alone.
    flows = (found.blocks.origin, *samples.network["last"]) if samples.network.height else ()
    moments = [datetime.fromtimestamp(each // SECOND, UTC) for each in flows]
    moments += [
        edge for each in incidents if not each.flow_count for edge in (each.start, each.end)
    ]
    edges = (min(moments), max(moments)) if moments else ()
    needs = "needs" if len(alerts) == 1 else "need"
    return render_page(
        "report.html",
        title=f"{words.count(len(alerts), 'alert')} {needs} attention" if alerts else "No alerts",
        plots=True,
        scripts=["report.js"],
        styles=["report.css"],
        period=" to ".join(f"{edge:%Y-%m-%d %H:%M}" for edge in edges),
        incidents=incidents,
        alerts=alerts,
        severities={
            severity: sum(each.severity == severity for each in incidents)
            for severity in reversed(Severity)
        },
        stages=[
            Stage(tactic, [each for each in incidents if tactic in each.tactics])
            for tactic in attack.TACTICS.values()
        ],
        traffic=traffic_plot(found.traffic.surprises, samples.network, incidents),
        stories=stories(incidents),
        packed=details.packed_list(incidents),
        parcels=details.packed_details(incidents, samples),
        flow_count=samples.network["flows"].sum(),
        summary=found.summary,
        files=_files(found.blocks.stats),
        suppressed=found.suppressed,
        suppressions=_suppressions(found.suppressed),
        attack_version=attack.VERSION,
        next_step=next_step,
        words=words,
    )


def _capped(rows: Sequence[Sequence[object]], headings: list[str], caption: str) -> Table:
    if len(rows) > _MOST_ROWS:
        caption += f": the first {_MOST_ROWS} of {len(rows):,}"
    return Table(pl.DataFrame(rows[:_MOST_ROWS], headings, orient="row"), caption)


def _files(stats: IngestStats) -> Table:
    rows = [
        # A file's name need not be valid Unicode, which a table's text must be.
        (words.printable(each.name), each.flows, each.broken, words.printable(_remarks(each)))
        for each in stats.files
    ]
    rows.sort(key=lambda row: (not row[3], row[0]))
    return _capped(rows, ["File", "Flows", "Broken rows", "Remarks"], "Files")


def _remarks(entry: FileStats) -> str:
    remarks = [entry.problem, entry.note]
    remarks += [f"line {line}: {cause}" for line, cause in entry.faults]
    skipped = {"other log row": entry.other_rows, **entry.skipped}
    remarks += [f"{words.count(n, noun)} skipped" for noun, n in skipped.items() if n]
    return "; ".join(filter(None, remarks)) or ("" if entry.used else "no rows")


def _suppressions(suppressed: Sequence[Suppressed]) -> Table:
    rows = [
        (
            each.incident.severity.capitalize(),
            each.incident.title,
            each.reason,
            min((f"{rule.until}" for rule in each.rules if rule.until), default="no expiry"),
            each.incident.id,
        )
        for each in suppressed
    ]
    return _capped(rows, ["Severity", "Incident", "Reason", "Until", "Id"], "Suppressed incidents")
