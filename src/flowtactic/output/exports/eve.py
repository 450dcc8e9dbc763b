"""An incident as an alert in Suricata's EVE log."""

import zlib
from datetime import datetime
from typing import Any

from flowtactic.behaviours import behaviour_of
from flowtactic.incidents.incident import Incident, Status
from flowtactic.output.exports import common

# From info to critical. In Suricata, 1 is the worst.
_SEVERITIES = (4, 3, 2, 1, 1)
_LABELS = ("Informational", "Minor", "Major", "Major", "Critical")
_REVISIONS = {"open": 1, "updated": 2, "withdrawn": 3}
# The top tenth of the signature ids that are kept for local use.
_FIRST_SID, _SIDS = 1_900_000, 100_000


def render(incident: Incident, status: Status, at: datetime) -> dict[str, Any]:
    source, target = common.ends(incident)
    level = 0 if status == "withdrawn" else incident.severity.level
    return common.without_empties(
        {
            "timestamp": _time(at),
            # Viewers group events by it. 52 bits survive a JavaScript number.
            "flow_id": int(incident.id[:13], 16),
            "event_type": "alert",
            "src_ip": source,
            "dest_ip": target,
            "dest_port": common.port(incident),
            "proto": common.transport(incident),
            "alert": {
                "action": "allowed",
                "gid": 1,
                "signature_id": _FIRST_SID + zlib.crc32(incident.behaviour.encode()) % _SIDS,
                "rev": _REVISIONS[status],
                "signature": incident.title,
                "category": behaviour_of(incident.behaviour).label,
                "severity": _SEVERITIES[level],
                # As in rules, every value is a list of text, and ATT&CK's names have no spaces.
                "metadata": {
                    "incident_id": [incident.id],
                    "status": [status],
                    "replaced_by": [incident.replaced_by] if incident.replaced_by else None,
                    "severity": [incident.severity.value],
                    "signature_severity": [_LABELS[level]],
                    "behaviour": [incident.behaviour],
                    "mitre_tactic_id": [each.id for each in incident.tactics],
                    "mitre_tactic_name": [_word(each.name) for each in incident.tactics],
                    "mitre_technique_id": [each.id for each in incident.techniques],
                    "mitre_technique_name": [_word(each.name) for each in incident.techniques],
                    "evidence": list(incident.evidence),
                    "flow_count": [str(incident.flow_count)],
                    "sources": list(incident.sources),
                    "targets": list(incident.targets),
                    "domains": list(incident.domains),
                    "uids": list(incident.uids),
                },
            },
            "flow": {"start": _time(incident.start), "end": _time(incident.end)},
        }
    )


def _time(moment: datetime) -> str:
    return moment.isoformat(timespec="microseconds").replace("+00:00", "+0000")


def _word(name: str) -> str:
    return name.replace(" ", "_")
