"""An incident as an alert in the Elastic Common Schema."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from flowtactic.attack import Tactic, Technique
from flowtactic.behaviours import behaviour_of
from flowtactic.incidents.incident import Incident, Status
from flowtactic.output.exports import common

VERSION = "9.0.0"

# Above info, these are the numbers that Elastic Security gives its own four severities.
_SEVERITIES = (0, 21, 47, 73, 99)
_ACTIONS = {"open": "opened", "updated": "updated", "withdrawn": "withdrawn"}


def render(incident: Incident, status: Status, at: datetime) -> dict[str, Any]:
    source, target = common.ends(incident)
    parts = [each for each in incident.techniques if "." in each.id]
    parents = dict.fromkeys(map(common.parent_of, incident.techniques))
    return common.without_empties(
        {
            "@timestamp": _time(at),
            "ecs": {"version": VERSION},
            "message": incident.title,
            "event": {
                "id": incident.id,
                # A rule that promotes outside alerts must not fire on a withdrawal.
                "kind": "event" if status == "withdrawn" else "alert",
                "category": ["intrusion_detection", "network"],
                "type": ["info"],
                "action": f"incident-{_ACTIONS[status]}",
                "module": common.PRODUCT,
                "dataset": f"{common.PRODUCT}.incident",
                "severity": _SEVERITIES[incident.severity.level],
                "risk_score": incident.score,
                "risk_score_norm": round(100 * incident.score, 1),
                "reason": common.description(incident),
                "start": _time(incident.start),
                "end": _time(incident.end),
                "duration": (incident.end - incident.start) // timedelta(microseconds=1) * 1000,
            },
            "observer": {
                "type": "ids",
                "product": common.PRODUCT,
                "version": common.product_version(),
            },
            "rule": {"id": incident.behaviour, "name": behaviour_of(incident.behaviour).label},
            "threat": {
                "framework": "MITRE ATT&CK",
                "tactic": _named(incident.tactics, "tactics"),
                "technique": {
                    **_named(parents, "techniques"),
                    "subtechnique": _named(parts, "techniques"),
                },
            },
            "source": {"ip": source},
            "destination": {
                "ip": target,
                "port": common.port(incident),
                "domain": common.target_name(incident),
            },
            "dns": {"question": {"registered_domain": common.asked_domain(incident)}},
            "network": {"transport": (common.transport(incident) or "").lower()},
            "related": {
                "ip": list(dict.fromkeys(incident.sources + incident.targets)),
                "hosts": list(incident.domains),
            },
            "labels": {
                "severity": incident.severity.value,
                "flow_count": str(incident.flow_count),
                "source_count": str(incident.source_count),
                "target_count": str(incident.target_count),
                "uids": " ".join(incident.uids),
                "replaced_by": incident.replaced_by,
            },
        }
    )


def _time(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _named(entries: Iterable[Tactic | Technique], page: str) -> dict[str, object]:
    ids = [each.id for each in entries]
    return {
        "id": ids,
        "name": [each.name for each in entries],
        "reference": [f"https://attack.mitre.org/{page}/{each.replace('.', '/')}/" for each in ids],
    }
