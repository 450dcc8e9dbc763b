"""Findings keep their own destinations through grouping, suppression and export."""

import json
import tomllib

import numpy as np
import polars as pl
import pytest
from traffic import HOUR, NEIGHBOURS, NOON, WORKSTATION, detect, office, rng

import flowtactic
from flowtactic.config.loading import parse_config
from flowtactic.incidents.incident import Incident
from flowtactic.simulation import attacks
from flowtactic.simulation.connections import connections

ME, BUSIER, STRONGER = WORKSTATION, "203.0.113.1", "203.0.113.2"
TWO = [
    attacks.callback(rng(1), ME, BUSIER, NOON, period=20),
    attacks.callback(rng(2), ME, STRONGER, NOON, port=4444),
]


def timer(source, target, port=443):
    times = NOON + 600 * np.arange(30)
    return connections(rng(), times, source, target, port, service="ssl", sent=900, received=4000)


def rule(text):
    return parse_config(f"[[suppress]]\nreason = 'ours'\n{text}", "site.toml")


@pytest.fixture(scope="module")
def merged():
    (alert,) = detect(office(), *TWO).alerts
    return alert


def test_each_finding_has_its_own_destination_and_evidence(merged):
    first, second = merged.to_dict()["findings"]
    assert [(each["target"], each["port"]) for each in (first, second)] == [
        (STRONGER, 4444),
        (BUSIER, 443),
    ]
    assert [each["flow_count"] for each in (second, first)] == [each.height for each in TWO]
    assert any("4444" in each for each in first["evidence"])
    assert not any("4444" in each for each in second["evidence"])
    assert len({merged.id, first["id"], second["id"]}) == 3
    assert Incident.from_dict(merged.to_dict()).to_dict() == merged.to_dict()


def test_an_export_gives_the_destination_that_its_message_names(merged):
    ecs, eve, ocsf = (
        json.loads(flowtactic.export([merged], each)) for each in ("ecs", "eve", "ocsf")
    )
    assert merged.targets[0] == BUSIER
    assert f"{STRONGER} port 4444" in merged.title
    end = {"ip": STRONGER, "port": 4444}
    assert ecs["destination"] == ocsf["evidences"][0]["dst_endpoint"] == end
    assert (eve["dest_ip"], eve["dest_port"]) == (STRONGER, 4444)


@pytest.mark.parametrize("place", [0, 1])
@pytest.mark.parametrize("key", ["target", "id"])
def test_one_of_two_merged_beacons_can_be_suppressed(merged, place, key):
    hidden, other = merged.findings[place], merged.findings[1 - place]
    found = detect(office(), *TWO, config=rule(f"{key} = '{getattr(hidden, key)}'"))
    assert [each.findings for each in found.alerts] == [(other,)]
    assert [each.incident.findings for each in found.suppressed] == [(hidden,)]
    flows = found.flows().filter(resp_h=hidden.target)
    assert flows.select(pl.max("score"), pl.count("incident_id")).row(0) == (0, 0)


def test_suppress_writes_a_rule_for_each_finding_or_for_one(cli, tmp_path, merged):
    (saved := tmp_path / "saved.jsonl").write_text(flowtactic.export([merged], "jsonl"))
    for id, targets in (merged.id, [STRONGER, BUSIER]), (merged.findings[1].id, [BUSIER]):
        config = tmp_path / f"{id}.toml"
        assert (
            cli("suppress", id, "--incidents", saved, "--config", config, "--reason", "x")[0] == 0
        )
        assert [each["target"] for each in tomllib.loads(config.read_text())["suppress"]] == targets


def test_inside_and_outside_destinations_are_never_one_incident():
    scans = (
        attacks.scan(rng(), ME, [to], NOON, ports=range(1, 99)) for to in (BUSIER, NEIGHBOURS[0])
    )
    found = detect(office(), timer(ME, "10.0.0.3", 49670), timer(ME, STRONGER), *scans)
    mine = [each for each in found if ME in each.sources]
    assert sorted((each.behaviour, each.targets[0]) for each in mine) == [
        ("beacon", "10.0.0.3"),
        ("beacon", STRONGER),
        ("scan", NEIGHBOURS[0]),
        ("scan", BUSIER),
    ]
    assert len({each.id for each in mine}) == 4


def test_suppressed_leads_give_up_their_places():
    timers = [timer(f"10.1.0.{100 + n}", f"203.0.113.{n}") for n in range(1, 9)]
    shown = [each.sources[0] for each in detect(*timers) if not each.rolled_up]
    found = detect(*timers, config=rule(f"source = {shown}"))
    assert (len(shown), len(found.suppressed)) == (4, 4)
    assert [(each.rolled_up, each.sources[0] in shown) for each in found] == [(False, False)] * 4


def test_a_rule_for_a_beacon_leaves_the_upload_to_the_same_address():
    flows = TWO[0], attacks.upload(rng(), ME, BUSIER, NOON + HOUR)
    (both,) = detect(office(), *flows).alerts
    assert {each.behaviour for each in both.findings} == {"beacon", "upload"}
    (left,) = detect(office(), *flows, config=rule("behaviour = 'beacon'")).alerts
    assert [each.behaviour for each in left.findings] == ["upload"]


def test_an_id_does_not_hide_another_destination_of_a_later_day():
    (first,) = detect(office(), TWO[1]).alerts
    later = attacks.callback(rng(), ME, BUSIER, NOON + 48 * HOUR)
    found = detect(office(), TWO[1], later, config=rule(f"id = '{first.id}'"))
    assert [each.targets for each in found.alerts] == [(BUSIER,)]
