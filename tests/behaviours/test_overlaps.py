"""Every behaviour sees all the traffic, and what each says is true of its own flows."""

import numpy as np
import polars as pl
import pytest
from traffic import HOUR, NEIGHBOURS, NOON, STRANGER, WORKSTATION, detect, office, rng

from flowtactic import attack
from flowtactic.simulation import attacks
from flowtactic.simulation.connections import connections
from flowtactic.simulation.network import FILES

ME = WORKSTATION


def mine(*flows):
    return {each.behaviour: each for each in detect(office(), *flows) if ME in each.sources}


def test_a_few_probes_do_not_erase_retries_to_the_same_host():
    retries = attacks.callback(rng(), ME, STRANGER, NOON, port=1177, dead=True)
    found = mine(retries, attacks.scan(rng(), ME, [STRANGER], NOON, ports=range(1, 12)))
    assert (found["beacon"].weight, found["beacon"].flow_count) == (
        mine(retries)["beacon"].weight,
        360,
    )
    assert (found["scan"].weight, found["scan"].flow_count) == (2.5, 11)


def test_small_sessions_do_not_erase_an_upload_on_the_same_channel():
    upload = attacks.upload(rng(), ME, STRANGER, NOON, size=5e9, port=22)
    found = mine(upload, attacks.guessing(rng(), ME, STRANGER, NOON + 2 * HOUR, tries=40))
    assert {name: (each.tactics, each.flow_count) for name, each in found.items()} == {
        "upload": ((attack.EXFILTRATION,), upload.height),
        "guessing": ((attack.CREDENTIAL_ACCESS,), 40),
    }
    assert found["upload"].is_alert


def test_an_hourly_scan_is_one_scan_and_no_beacon():
    starts = NOON + HOUR * np.arange(-11, 11)
    found = mine(*(attacks.scan(rng(), ME, [STRANGER], at, ports=range(1, 99)) for at in starts))
    assert [(name, each.is_alert) for name, each in found.items()] == [("scan", True)]


@pytest.mark.parametrize("port", [22, 445])
def test_refused_logins_on_several_hosts_are_no_lateral_movement(port):
    found = mine(*(attacks.guessing(rng(), ME, host, NOON, port=port) for host in NEIGHBOURS[:5]))
    assert [(name, len(each.findings)) for name, each in found.items()] == [("guessing", 5)]


@pytest.mark.parametrize("seed", [0, 1], ids=["same size", "another size"])
def test_a_second_implant_on_the_same_channel_does_not_hide_the_first(seed):
    first = attacks.callback(rng(), ME, STRANGER, NOON)
    assert mine(first, attacks.callback(rng(seed), ME, STRANGER, NOON + 21))["beacon"].is_alert


def test_attempts_are_counted_from_the_first_guess_and_not_from_a_probe():
    probe = attacks.scan(rng(), ME, [FILES], NOON - HOUR, ports=[22])
    guesses = attacks.guessing(rng(), ME, FILES, NOON, succeeds=True)
    found = mine(probe, guesses)
    minutes = round((guesses["ts"].max() - guesses["ts"].min()).total_seconds() / 60)
    assert (
        f"It began {minutes} minutes after the first of 120 attempts" in found["break_in"].evidence
    )
    assert found["guessing"].evidence[0].startswith("120 short sessions")
    assert (found["guessing"].flow_count, found["break_in"].flow_count) == (120, 1)


@pytest.mark.parametrize(("pace", "surprising"), [(30, False), (1, True)])
def test_a_surprise_must_be_large_and_sets_no_severity(pace, surprising):
    times = NOON - 10 * HOUR + 600 * np.arange(130)
    quiet = connections(rng(), times, "10.1.0.200", FILES, 993, sent=900, received=9000)
    guesses = attacks.guessing(rng(), "10.1.0.200", FILES, NOON, pace=pace)
    (alert,) = detect(office(), quiet, guesses).alerts
    assert any("the forecast was" in each for each in alert.evidence) == surprising
    assert alert.weight == 5


def test_downloads_from_the_same_server_are_no_part_of_an_upload():
    upload = attacks.upload(rng(), ME, STRANGER, NOON)
    download = connections(rng(), [NOON + 60], ME, STRANGER, 443, sent=1e6, received=5e9)
    alert = mine(upload, download.with_columns(service=pl.lit("ssl")))["upload"]
    assert (alert.is_alert, alert.flow_count) == (True, upload.height)
    assert alert.title.startswith(f"{ME} sent 400 MB")
