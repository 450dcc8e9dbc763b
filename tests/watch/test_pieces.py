"""However the logs arrive, the watcher ends with every alert of `detect`, and takes none back."""

import shutil

import polars as pl
import pytest
from growth import ATTACKS, GROWTH, Run, background, growths, tables
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from protocol_logs import as_json
from traffic import HOUR, NOON, STRANGER, WORKSTATION, rng
from watch.sensor import END, Sensor, as_log, standing

import flowtactic
from flowtactic.incidents.incident import Severity
from flowtactic.output.records import RENDERERS
from flowtactic.simulation import attacks


def check(sensor):
    lines = sensor.lines()
    last = standing(lines)
    for alert in flowtactic.detect(sensor.logs).alerts:
        assert Severity(last[alert.id]["severity"]).at_least(alert.severity)
    for place, line in enumerate(lines):
        id, severity = line["id"], Severity(line["severity"])
        if severity.at_least(Severity.MEDIUM):
            for later in lines[place:]:
                id = later.get("replaced_by", id) if later["id"] == id else id
            assert Severity(last[id]["severity"]).at_least(severity)


@pytest.mark.parametrize("first", list(ATTACKS)[::2])
@settings(max_examples=2, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(growth=growths, seed=st.integers(0, 99), in_order=st.booleans())
def test_two_attacks_in_any_pieces(tmp_path_factory, first, growth, seed, in_order):
    names = list(ATTACKS)
    parts, run = [background(0)], Run(seed)
    for name in (first, names[(names.index(first) + 1) % len(names)]):
        make = ATTACKS[name][2]
        # The window holds four days.
        parts += [
            make(run),
            *(p for way, n in growth[:1] for p in GROWTH[way](make, run, min(n, 2))),
        ]
    flows, dns = tables(parts)
    sensor = Sensor(tmp_path_factory.mktemp("pieces"))
    cuts = sorted([0, flows.height, *rng(seed).integers(1, flows.height, 2)])
    order = range(3) if in_order else rng(seed).permutation(3)
    for turn, piece in enumerate(order):
        sensor.append(as_log(flows.sort(END)[cuts[piece] : cuts[piece + 1]]), f"conn.{turn}.log")
        if dns:
            sensor.append(as_json(pl.concat(dns).gather_every(3, piece)), "dns.log")
        sensor.once()
    check(sensor)


def test_an_alert_whose_first_day_arrives_late_names_its_new_id(sensor):
    for day in (0, -1):
        calls = attacks.callback(rng(), WORKSTATION, STRANGER, NOON + day * 24 * HOUR, port=4444)
        sensor.append(as_log(calls))
        sensor.once()
    first, opened, withdrawn = sensor.lines()
    assert (withdrawn["id"], withdrawn["replaced_by"]) == (first["id"], opened["id"])
    gone = flowtactic.Incident.from_dict(withdrawn)
    gone = flowtactic.Incident(**vars(gone) | {"replaced_by": opened["id"]})
    ocsf, ecs, eve = (
        RENDERERS[each](gone, "withdrawn", gone.end) for each in ("ocsf", "ecs", "eve")
    )
    assert (ocsf["status"], ocsf["unmapped"]["replaced_by"]) == ("Replaced", opened["id"])
    assert (
        [ecs["labels"]["replaced_by"]] == eve["alert"]["metadata"]["replaced_by"] == [opened["id"]]
    )
    check(sensor)


def test_a_third_host_withdraws_no_alert(sensor, data):
    for piece in sorted((data / "situations/watch-third-host").iterdir()):
        shutil.copy(piece, sensor.logs)
        sensor.once()
    alerts = [line for line in sensor.lines() if line["severity"] != "low"]
    assert "withdrawn" not in [line["status"] for line in alerts]
    assert len(standing(alerts)) == 2
    check(sensor)


def test_what_is_left_of_a_partly_suppressed_alert_goes_on_at_its_own_severity(sensor, tmp_path):
    strong = attacks.callback(rng(1), WORKSTATION, STRANGER, NOON, port=4444)
    sensor.append(as_log(strong, attacks.callback(rng(2), WORKSTATION, "203.0.113.1", NOON)))
    sensor.once()
    (config := tmp_path / "c.toml").write_text("[[suppress]]\nport = 4444\nreason = 'ours'")
    sensor.once(config=config)
    both, rest, withdrawn = sensor.lines()
    assert (both["severity"], rest["severity"]) == ("high", "medium")
    assert (withdrawn["id"], withdrawn["replaced_by"]) == (both["id"], rest["id"])
    assert rest["targets"] == ["203.0.113.1"]
