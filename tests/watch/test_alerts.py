"""When a line is written, and what it says."""

from dataclasses import replace
from datetime import timedelta

import pytest
from made_incidents import _BEACON as BEACON
from traffic import NOON, STRANGER, WORKSTATION, detect, rng

from flowtactic.config.loading import load_config
from flowtactic.incidents.incident import Severity
from flowtactic.schema import DAY, HOUR, SECOND
from flowtactic.simulation import attacks
from flowtactic.watch.alerts import AlertState, Occasion
from flowtactic.watch.window import Horizon

NOW = int(BEACON.end.timestamp()) * SECOND
WHOLE = Horizon(NOW, 0, 0, 0)
# The beacon's first flows are leaving the window.
SLID = Horizon(NOW + DAY, NOW - HOUR, NOW - HOUR, 0)
LEAD = replace(BEACON, severity=Severity.LOW)
TOMORROW = replace(BEACON, id="next", start=BEACON.end, end=BEACON.end + timedelta(days=1))


@pytest.fixture
def tell(state):
    def tell(*found, occasion=Occasion.REVIEW, horizon=WHOLE, at=0, rules=()):
        # Anew each time, so that all that matters has to be in the state.
        changes = AlertState(state, rules).update(found, (), occasion, horizon, at)
        state.commit()
        return [(each.incident.id, each.status, each.incident.severity) for each in changes]

    return tell


def test_only_a_rising_alert_is_urgent(tell):
    assert tell(LEAD, occasion=Occasion.URGENT) == []
    assert tell(LEAD) == [(BEACON.id, "open", "low")]
    assert tell(BEACON, occasion=Occasion.URGENT) == [(BEACON.id, "updated", "high")]
    assert tell(LEAD, occasion=Occasion.URGENT) + tell(occasion=Occasion.URGENT) == []


def test_an_alert_stays_raised_and_a_lead_does_not(tell, state):
    other = replace(LEAD, id="other", sources=("10.0.0.6",))
    tell(BEACON, other)
    assert tell() == [("other", "withdrawn", "low")]
    weaker = replace(LEAD, flow_count=500, evidence=("Less",))
    assert tell(weaker, at=99) == [(BEACON.id, "updated", "high")]
    assert tell(weaker, occasion=Occasion.LAST) == []
    (standing,) = AlertState(state, ()).standing
    assert standing["evidence"][0] == "Less"
    assert standing["evidence"][1].endswith(f"earlier, on this evidence: {BEACON.evidence[0]}")


def test_an_alert_that_only_grows_is_written_ever_less_often(tell):
    times = [at for at in range(0, 200, 5) if tell(replace(BEACON, flow_count=at), at=at)]
    assert times == [0, 10, 30, 70, 150]
    assert tell(replace(BEACON, flow_count=195), occasion=Occasion.LAST, at=195)


def test_an_id_that_shifts_with_the_evidence_replaces_the_old(tell, state):
    tell(BEACON)
    milder = replace(TOMORROW, severity=Severity.MEDIUM)
    opened, withdrawn = AlertState(state, ()).update([milder], (), Occasion.URGENT, WHOLE, 0)
    assert (opened.incident.id, opened.status, opened.incident.severity) == ("next", "open", "high")
    assert (withdrawn.incident.id, withdrawn.status) == (BEACON.id, "withdrawn")
    assert withdrawn.incident.to_dict()["replaced_by"] == "next"


def test_an_id_that_shifts_with_the_window_does_not(tell):
    tell(BEACON)
    weaker = replace(TOMORROW, severity=Severity.MEDIUM)
    assert tell(weaker, horizon=SLID) == [(BEACON.id, "updated", "high")]
    assert tell(replace(weaker, severity=Severity.LOW), horizon=SLID) + tell(horizon=SLID) == []


def test_another_host_is_not_taken_for_the_one_that_left(tell):
    tell(BEACON)
    other = replace(TOMORROW, sources=("10.0.0.6",))
    assert tell(other, horizon=SLID) == [("next", "open", "high")]


def test_a_suppression_by_id_follows_the_incident(tell, tmp_path):
    tell(BEACON)
    (tmp_path / "c.toml").write_text(f'[[suppress]]\nid = "{BEACON.id}"\nreason = "Ours"\n')
    hiding = {"horizon": SLID, "rules": load_config(tmp_path / "c.toml").suppress}
    assert tell(TOMORROW, **hiding) == [(BEACON.id, "withdrawn", "high")]
    hiding["horizon"] = SLID._replace(over=NOW + 1)
    assert tell(TOMORROW, **hiding) + tell(TOMORROW, **hiding) == []
    assert tell(TOMORROW, horizon=SLID) == [(BEACON.id, "open", "high")]


def test_a_suppression_withdraws_an_incident_whose_flows_have_left(tell, tmp_path):
    tell(BEACON)
    (tmp_path / "c.toml").write_text('[[suppress]]\nbehaviour = "beacon"\nreason = "Ours"\n')
    hiding = {"horizon": SLID, "rules": load_config(tmp_path / "c.toml").suppress}
    assert tell(horizon=SLID) == []
    assert tell(**hiding) + tell(**hiding) == [(BEACON.id, "withdrawn", "high")]


@pytest.mark.parametrize(
    ("behaviour", "field"),
    [("dns_tunnel", "domains"), ("beacon", "targets"), ("upload", "targets")],
)
def test_each_destination_of_one_host_keeps_its_own_id(tell, behaviour, field):
    def going_to(name, incident, id):
        return replace(incident, id=id, behaviour=behaviour, **{field: (name,)})

    tell(*(going_to(name, BEACON, name) for name in "ab"))
    assert tell(going_to("c", TOMORROW, "c"), going_to("b", TOMORROW, "next"), horizon=SLID) == [
        ("c", "open", "high"),
        ("b", "updated", "high"),
    ]


def test_a_beacon_keeps_its_id_when_its_domain_moves(tell):
    tell(replace(BEACON, domains=("moves.net",)))
    moved = replace(TOMORROW, domains=("moves.net",), targets=("203.0.113.10",))
    assert tell(moved, horizon=SLID) == [(BEACON.id, "updated", "high")]


def test_what_is_left_of_old_traffic_opens_nothing(tell):
    assert tell(BEACON, horizon=Horizon(NOW + DAY, NOW + HOUR, NOW + HOUR, 0)) == []


def test_an_incident_is_forgotten_a_window_after_its_end(tell, state):
    tell(BEACON)
    assert tell(horizon=SLID._replace(over=NOW + 1)) == []
    assert AlertState(state, ()).incidents == []


def test_a_suppressed_id_does_not_spread_to_a_new_destination(tell, tmp_path):
    def detected(*targets, day=0):
        start = NOON + day * 86400
        calls = (attacks.callback(rng(), WORKSTATION, each, start, port=4444) for each in targets)
        return detect(*calls).alerts[0]

    tell(first := detected(STRANGER))
    (tmp_path / "c.toml").write_text(f'[[suppress]]\nid = "{first.id}"\nreason = "Ours"\n')
    later = int(NOON + 3 * 86400) * SECOND
    hiding = {
        "horizon": Horizon(later, later, 0, 0),
        "rules": load_config(tmp_path / "c.toml").suppress,
    }
    assert [status for _, status, _ in tell(detected(STRANGER, day=4), **hiding)] == ["withdrawn"]
    both = detected(STRANGER, "203.0.113.1", day=5)
    assert tell(both, **hiding) == [(both.id, "open", both.severity)]
