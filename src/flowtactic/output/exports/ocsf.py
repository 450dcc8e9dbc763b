"""An incident as an OCSF Detection Finding."""

from datetime import datetime
from typing import Any

from flowtactic import attack
from flowtactic.attack import Tactic, Technique
from flowtactic.behaviours import behaviour_of
from flowtactic.incidents.incident import Incident, Status
from flowtactic.output.exports import common

VERSION = "1.5.0"

_CLASS = 2004
_SEVERITIES = ("Informational", "Low", "Medium", "High", "Critical")
# The activity, and the finding's status.
_LIFE = {
    "open": ((1, "Create"), (1, "New")),
    "updated": ((2, "Update"), (1, "New")),
    "withdrawn": ((3, "Close"), (4, "Resolved")),
}
_HOSTNAME, _ADDRESS = 1, 2
_BEHAVIOURAL, _LEARNING, _OTHER = 2, 4, 99
_UNMAPPED = ("sources", "source_count", "targets", "target_count", "ports", "port_count", "uids")


def render(incident: Incident, status: Status, at: datetime) -> dict[str, Any]:
    (activity_id, activity), (state_id, state) = _LIFE[status]
    if incident.replaced_by:
        # It is not resolved: it goes on under the other id.
        state_id, state = _OTHER, "Replaced"
    start, end, time = (round(e.timestamp() * 1000) for e in (incident.start, incident.end, at))
    source, target = common.ends(incident)
    withdrawn, record = status == "withdrawn", incident.to_dict()
    learned = behaviour_of(incident.behaviour).learned
    detail = "Suppressed, or a lead that is no longer found"
    detail = f"It goes on as {incident.replaced_by}" if incident.replaced_by else detail
    named = "query" if common.is_tunnel(incident) else "dst_endpoint"
    evidence = {
        "src_endpoint": {"ip": source},
        "dst_endpoint": {
            "ip": target,
            "port": common.port(incident),
            "hostname": common.target_name(incident),
        },
        "query": {"hostname": common.asked_domain(incident)},
    }
    return common.without_empties(
        {
            "category_uid": 2,
            "category_name": "Findings",
            "class_uid": _CLASS,
            "class_name": "Detection Finding",
            "activity_id": activity_id,
            "activity_name": activity,
            "type_uid": 100 * _CLASS + activity_id,
            "type_name": f"Detection Finding: {activity}",
            "status_id": state_id,
            "status": state,
            "status_detail": detail if withdrawn else None,
            "time": time,
            "start_time": start,
            "end_time": end,
            "severity_id": incident.severity.level + 1,
            "severity": _SEVERITIES[incident.severity.level],
            "is_alert": incident.is_alert and not withdrawn,
            "risk_score": round(100 * incident.score),
            "message": incident.title,
            "count": incident.flow_count,
            "metadata": {
                "version": VERSION,
                "product": {
                    "name": common.PRODUCT,
                    "vendor_name": common.PRODUCT,
                    "version": common.product_version(),
                },
            },
            "finding_info": {
                "uid": incident.id,
                "title": incident.title,
                "desc": common.description(incident),
                "first_seen_time": start,
                "last_seen_time": end,
                "analytic": {
                    "uid": incident.behaviour,
                    "name": behaviour_of(incident.behaviour).label,
                    "type_id": _LEARNING if learned else _BEHAVIOURAL,
                },
                "attacks": [_attack(*pair) for pair in common.pairs(incident)],
            },
            "evidences": [common.without_empties(dict(evidence))],
            "observables": [
                {"name": f"evidences.{name}", "type_id": kind, "value": value}
                for name, kind, values in (
                    ("src_endpoint.ip", _ADDRESS, incident.sources),
                    ("dst_endpoint.ip", _ADDRESS, incident.targets),
                    (f"{named}.hostname", _HOSTNAME, incident.domains),
                )
                for value in values
            ],
            "remediation": {"desc": common.next_step(incident)},
            "unmapped": {
                name: record.get(name) for name in (*_UNMAPPED, "findings", "replaced_by")
            },
        }
    )


def _attack(tactic: Tactic | None, technique: Technique | None) -> dict[str, object]:
    parent = technique and common.parent_of(technique)
    parts = {"tactic": tactic, "technique": parent}
    if technique and "." in technique.id:
        parts["sub_technique"] = technique
    named = {key: {"uid": part.id, "name": part.name} for key, part in parts.items() if part}
    return {"version": attack.VERSION, **named}
