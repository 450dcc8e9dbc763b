"""What the page's script shows of each incident, packed so that thousands fit in one file."""

import base64
import gzip
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl

from flowtactic import words
from flowtactic.behaviours import behaviour_of
from flowtactic.behaviours.finding import Row
from flowtactic.incidents.incident import Incident
from flowtactic.output.exports.common import next_step
from flowtactic.output.html.plots import plot_data
from flowtactic.output.report import filters
from flowtactic.output.report.incident_plots import outcome, plot_of
from flowtactic.output.report.samples import IN_DEPTH, Samples
from flowtactic.schema import SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MANY_ROWS, _FEW_ROWS = 12, 3
_PARCEL = 100
# A log may hold a text of any length.
_LONGEST_CELL = 80


def packed_list(incidents: Sequence[Incident]) -> str:
    """What the list shows and searches."""
    return _pack([_entry(each, place) for place, each in enumerate(incidents)])


def packed_details(incidents: Sequence[Incident], samples: Samples) -> Iterator[str]:
    """The rest, in parcels that the page unpacks only when an incident is opened."""
    flows = _by_incident(samples.flows)
    activity = _by_incident(samples.activity.sort("since"))
    for first in range(0, len(incidents), _PARCEL):
        parcel = enumerate(incidents[first : first + _PARCEL], first)
        yield _pack(
            {
                each.id: _detail(each, place, flows.get(each.id, []), activity.get(each.id, []))
                for place, each in parcel
            }
        )


def _pack(value: object) -> str:
    """JSON, gzipped and in Base64, which also keeps markup out of the page."""
    text = json.dumps(value, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _by_incident(table: pl.DataFrame) -> Mapping[str, Sequence[Row]]:
    return table.rows_by_key("incident_id", named=True)


def _shown(texts: Iterable[str]) -> list[str]:
    return [each if each.isprintable() else words.printable(each) for each in texts]


def _entry(incident: Incident, place: int) -> dict[str, Any]:
    listed = None if place < IN_DEPTH else filters.LISTED
    return {
        "id": incident.id,
        "parcel": place // _PARCEL,
        "severity": incident.severity.value,
        "title": words.printable(incident.title),
        "kind": behaviour_of(incident.behaviour).label,
        "start": f"{incident.start:%Y-%m-%d %H:%M:%S}",
        "tactics": incident.tactics,
        "techniques": incident.techniques,
        "sources": _shown(incident.sources[:listed]),
        "targets": _shown(incident.targets[:listed]),
        "domains": _shown(incident.domains[:listed]),
        "ports": incident.ports[:listed],
        "flowCount": incident.flow_count,
        "evidence": _shown(incident.evidence),
    }


def _detail(
    incident: Incident, place: int, sample: Sequence[Row], activity: Sequence[Row]
) -> dict[str, Any]:
    plot, chosen = plot_of(incident, sample, activity), filters.select(incident)
    rows = [flow for flow in sample if flow["own"]]
    if (
        behaviour_of(incident.behaviour).plot == "probes"
    ):  # the few probes that were answered matter most
        rows.sort(key=lambda flow: outcome(flow) != "Answered" or flow["proto"] == "icmp")
    rows = rows[: _MANY_ROWS if place < IN_DEPTH else _FEW_ROWS]
    return {
        "period": incident.period,
        "sourceCount": incident.source_count,
        "targetCount": incident.target_count,
        "portCount": incident.port_count,
        "nextStep": words.printable(next_step(incident)),
        "plot": plot_data(plot),
        "caption": plot.caption,
        "flows": [_cells(flow) for flow in sorted(rows, key=lambda flow: flow["time"])],
        "filters": {
            "Wireshark": filters.wireshark(chosen),
            "Zeek": filters.zeek_tsv(chosen),
            "Zeek JSON": filters.zeek_json(chosen),
        },
        "filtered": len(chosen.sources),
    }


def _cells(flow: Row) -> list[str]:
    def end(side: str) -> str:
        host, port = flow[f"{side}_h"], flow[f"{side}_p"]
        if port is None or flow["proto"] not in ("tcp", "udp"):
            return str(host)
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

    cells = [
        f"{_EPOCH + timedelta(microseconds=flow['time']):%m-%d %H:%M:%S}",
        end("orig"),
        end("resp"),
        " ".join(filter(None, [flow["proto"], flow["service"]])),
        flow["conn_state"] or "",
        f"{flow['duration'] / SECOND:,.1f}",
        f"{flow['sent']:,}",
        f"{flow['received']:,}",
        flow["uid"] or "",
    ]
    return _shown(
        each if len(each) <= _LONGEST_CELL else f"{each[:_LONGEST_CELL]}…" for each in cells
    )
