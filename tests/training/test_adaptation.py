import numpy as np
import polars as pl
import pytest
from traffic import NEIGHBOURS, NOON, STRANGER, WORKSTATION, about, detect, office, records, rng

import flowtactic
from flowtactic import attack
from flowtactic.output.tables import write_table
from flowtactic.simulation import attacks
from flowtactic.simulation.connections import connections

VENDOR = "198.51.100.20"


def updater(target=VENDOR, period=600):
    times = NOON + period * np.arange(40)
    return connections(
        rng(), times, WORKSTATION, target, 443, service="ssl", sent=900, received=4000
    )


def backup(size=4e8):
    return attacks.upload(rng(), "10.0.0.5", VENDOR, NOON, size=size).drop("^label.*$")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "site.model"
    flowtactic.train(benign=[office(), updater(), backup(5e6)]).save(path)
    return flowtactic.load_model(path)


def leads(found):
    return about(found, WORKSTATION, attack.COMMAND_AND_CONTROL)


def test_a_known_updater_stops_being_a_lead_even_at_a_new_address(site):
    for target in (VENDOR, "198.51.100.21"):
        assert leads(detect(office(), updater(target)))
        assert not leads(detect(office(), updater(target), model=site))


def test_a_new_rhythm_to_a_known_address_is_still_found(site):
    assert leads(detect(office(), updater(period=45), model=site))


@pytest.mark.parametrize(
    ("regular", "intruder"), [(VENDOR, STRANGER), (WORKSTATION, NEIGHBOURS[1])]
)
def test_a_learned_rhythm_at_a_login_does_not_hide_another_source_s_guessing(regular, intruder):
    def logins(source, count, received=2000):
        times = NOON + 10 * np.arange(count)
        return connections(
            rng(), times, source, "10.0.0.77", 22, service="ssh", sent=1200, received=received
        )

    model = flowtactic.train(benign=[office(), logins(regular, 40, received=90_000)])
    found = detect(office(), logins(intruder, 200), model=model)
    assert any(each.behaviour.endswith("guessing") and intruder in each.sources for each in found)


def test_a_usual_upload_passes_and_a_far_larger_one_does_not(site):
    assert about(detect(office(), backup(7e6)), "10.0.0.5", attack.EXFILTRATION)
    assert not about(detect(office(), backup(7e6), model=site), "10.0.0.5", attack.EXFILTRATION)
    assert about(detect(office(), backup(9e8), model=site), "10.0.0.5", attack.EXFILTRATION)


def test_a_first_seen_destination_is_evidence(site):
    flows = (office(), updater(STRANGER, 200))
    (before,), (after,) = leads(detect(*flows)), leads(detect(*flows, model=site))
    assert after.score > before.score
    assert any("never contacted" in line for line in after.evidence)


def test_an_attack_in_the_benign_input_is_reported_and_not_learned(cli, tmp_path):
    implant = attacks.callback(rng(), WORKSTATION, STRANGER, NOON, port=4444)
    write_table([pl.concat([office(), implant]).drop("^label.*$")], log := tmp_path / "conn.log")
    code, _, messages = cli("train", "--benign", log, "-o", tmp_path / "m")
    assert code == 0
    assert f"Left out, as an attack: {WORKSTATION} calls {STRANGER}" in messages
    assert STRANGER not in flowtactic.load_model(tmp_path / "m").site.addresses["address"]
    assert leads(flowtactic.detect(log, model=tmp_path / "m").alerts)


def test_on_another_network_what_was_learned_is_not_used(site, cli, tmp_path):
    scan = attacks.scan(
        rng(),
        "172.16.0.5",
        [each.replace("10.1", "172.16") for each in NEIGHBOURS],
        NOON,
        ports=[22],
    )
    site.save(tmp_path / "m")
    write_table([scan], log := tmp_path / "conn.log")
    assert "share few addresses" in cli("detect", log, "--model", tmp_path / "m")[2]
    assert records(detect(scan, model=site))[0]["id"] == records(detect(scan))[0]["id"]


def test_a_log_too_short_to_forecast_is_held_against_the_learned_baseline(site):
    scan = attacks.scan(rng(), WORKSTATION, NEIGHBOURS, NOON, ports=range(1, 21))
    assert not any("forecast" in line for line in detect(scan).alerts[0].evidence)
    assert any("forecast" in line for line in detect(scan, model=site).alerts[0].evidence)


def test_labelled_attacks_in_the_benign_input_are_counted(cli, tmp_path):
    flows = updater().with_columns(label=pl.lit("malicious"))
    write_table([office().filter(label="benign"), flows], log := tmp_path / "conn.log")
    assert "Left out 40 flows" in cli("train", "--benign", log, "-o", tmp_path / "m")[2]
    assert VENDOR not in flowtactic.load_model(tmp_path / "m").site.addresses["address"]


def test_a_table_of_benign_flows_is_read_by_its_mapping(cli, tmp_path):
    office().drop("^label.*$").rename({"orig_h": "Who"}).write_csv(log := tmp_path / "flows.csv")
    assert cli("train", "--benign", log, "--column", "orig_h=Who", "-o", tmp_path / "m")[0] == 0
    assert WORKSTATION in flowtactic.load_model(tmp_path / "m").site.addresses["address"]


def test_a_base_is_neither_ignored_nor_replaced(site, cli, tmp_path):
    with pytest.raises(flowtactic.FlowtacticError, match="--base is for --benign alone"):
        flowtactic.train(office(), base=site)
    site.save(base := tmp_path / "m")
    assert "also an input" in cli("train", "--benign", "-", "--base", base, "-o", base)[2]
