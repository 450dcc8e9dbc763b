"""Suppressions that release 1.0.0 wrote still hide what they hid."""

from pathlib import Path

import pytest
from traffic import NOON, WORKSTATION, detect, intrusion, rng

from flowtactic.simulation import attacks


@pytest.mark.parametrize("name", ["version-1-ids.toml", "version-1-hosts.toml"])
def test_every_incident_is_still_hidden(name):
    flows = [
        intrusion(),
        attacks.callback(rng(1), WORKSTATION, "203.0.113.1", NOON),
        attacks.callback(rng(2), WORKSTATION, "203.0.113.2", NOON, port=4444),
        attacks.upload(rng(3), WORKSTATION, "203.0.113.2", NOON, port=4444),
    ]
    found = detect(*flows, config=Path(__file__).with_name(name))
    assert [each.title for each in found] == []
    assert (
        sum(each.incident.is_alert for each in found.suppressed) == len(detect(*flows).alerts) > 6
    )
