"""Each behaviour is found amid an ordinary day, and its innocent look-alike is not."""

import numpy as np
import polars as pl
import pytest
from traffic import HOUR, NEIGHBOURS, NOON, STRANGER, WORKSTATION, about, detect, office, rng

from flowtactic import attack
from flowtactic.simulation import attacks, variety
from flowtactic.simulation.connections import Outcome, connections
from flowtactic.simulation.network import FILES, GATEWAY, WEB_SERVER, strangers
from flowtactic.simulation.scenario import FIRST_MIDNIGHT

ME = WORKSTATION
ALERTS = {
    "port scan": (
        attack.DISCOVERY,
        "T1046",
        lambda r: attacks.scan(r, ME, NEIGHBOURS[:1], NOON, ports=range(1, 200)),
    ),
    "slow sweep": (
        attack.DISCOVERY,
        "T1046",
        lambda r: attacks.scan(r, ME, NEIGHBOURS, NOON - 4 * HOUR, ports=[445], pace=330),
    ),
    "ping sweep": (
        attack.DISCOVERY,
        "T1018",
        lambda r: attacks.scan(r, ME, NEIGHBOURS, NOON, ports=[8], proto="icmp"),
    ),
    "UDP scan": (
        attack.DISCOVERY,
        "T1046",
        lambda r: attacks.scan(r, ME, NEIGHBOURS[:1], NOON, ports=range(1, 100), proto="udp"),
    ),
    "scan of an outside host": (
        attack.RECONNAISSANCE,
        "T1595",
        lambda r: attacks.scan(r, ME, [STRANGER], NOON, ports=range(1, 200)),
    ),
    "IPv6 scan": (
        attack.DISCOVERY,
        "T1046",
        lambda r: attacks.scan(r, "fd00::5", ["fd00::9"], NOON, ports=range(1, 200)),
    ),
    "SSH guessing": (
        attack.CREDENTIAL_ACCESS,
        "T1110",
        lambda r: attacks.guessing(r, ME, FILES, NOON),
    ),
    "guessing on any port": (
        attack.CREDENTIAL_ACCESS,
        "T1110",
        lambda r: attacks.guessing(r, ME, FILES, NOON, port=4711),
    ),
    "jittered beacon": (
        attack.COMMAND_AND_CONTROL,
        "T1071",
        lambda r: attacks.callback(r, ME, STRANGER, NOON, jitter=0.4),
    ),
    "retries to a dead server": (
        attack.COMMAND_AND_CONTROL,
        "T1571",
        lambda r: attacks.callback(r, ME, STRANGER, NOON, port=1177, dead=True),
    ),
    "remote shell": (
        attack.COMMAND_AND_CONTROL,
        "T1571",
        lambda r: attacks.remote_shell(r, ME, STRANGER, NOON),
    ),
    "upload": (attack.EXFILTRATION, "T1048", lambda r: attacks.upload(r, ME, STRANGER, NOON)),
    "SMB fan-out": (
        attack.LATERAL_MOVEMENT,
        "T1021.002",
        lambda r: attacks.lateral_movement(r, ME, NEIGHBOURS[:6], NOON),
    ),
    "WinRM fan-out": (
        attack.LATERAL_MOVEMENT,
        "T1021.006",
        lambda r: attacks.lateral_movement(r, ME, NEIGHBOURS[:6], NOON, port=5985),
    ),
    "flood": (
        attack.IMPACT,
        "T1499",
        lambda r: attacks.flood(r, strangers(r, 5000), WEB_SERVER, NOON),
    ),
}


@pytest.mark.parametrize("name", ALERTS)
def test_one_attack_is_one_alert(name):
    tactic, technique, make = ALERTS[name]
    flows = make(rng(1))
    (alert,) = detect(office(), flows).alerts
    assert tactic in alert.tactics
    assert technique in [each.id for each in alert.techniques]
    assert 0.9 * flows.height <= alert.flow_count <= 1.1 * flows.height
    assert set(alert.uids) & set(flows["uid"])


@pytest.mark.parametrize("seed", range(4))
def test_an_ordinary_day_raises_no_alert_and_rolls_the_internet_up(seed):
    found = detect(office(seed))
    assert not found.alerts
    assert len(found) <= 5
    assert [each.behaviour for each in found].count("internet_scanning") == 1


@pytest.mark.parametrize("seed", range(4))
def test_software_that_resembles_attacks_raises_no_alert(seed):
    hosts = [f"10.1.0.{last}" for last in range(10, 20)]
    assert not detect(office(), *variety.look_alikes(rng(seed), hosts, FIRST_MIDNIGHT)).alerts


def test_guessing_from_outside_is_background_until_it_succeeds():
    failed = attacks.guessing(rng(), STRANGER, GATEWAY, NOON)
    assert not detect(office(), failed).alerts
    (alert,) = detect(
        office(), attacks.guessing(rng(), STRANGER, GATEWAY, NOON, succeeds=True)
    ).alerts
    assert (alert.severity, alert.sources, alert.flow_count) == ("high", (STRANGER,), 1)
    assert attack.INITIAL_ACCESS in alert.tactics


def test_regularity_alone_is_only_a_lead():
    times = NOON + 600 * np.arange(40)
    timer = connections(rng(), times, ME, STRANGER, 443, service="ssl", sent=900, received=4000)
    (lead,) = about(detect(office(), timer), ME, attack.COMMAND_AND_CONTROL)
    assert lead.severity == "low"


def test_keep_alives_and_multicast_are_no_beacons():
    times = NOON + 30 * np.arange(500)
    alive = connections(
        rng(), times, ME, STRANGER, 4444, sent=1, received=1, outcome=Outcome.MIDSTREAM
    )
    group = connections(
        rng(), times, ME, "239.1.2.3", 4444, proto="udp", sent=99, outcome=Outcome.SILENT
    )
    found = detect(office(), alive, group)
    assert not [each for each in found if each.behaviour == "beacon" and ME in each.sources]


def test_a_flood_does_not_hide_a_beacon_to_the_same_service():
    home = {"home_net": "10.0.0.0/8"}
    beacon = attacks.callback(rng(), ME, STRANGER, NOON - 3 * HOUR, port=80)
    flood = attacks.flood(rng(), pl.Series(NEIGHBOURS), STRANGER, NOON)
    behaviours = {each.behaviour for each in detect(office(), beacon, flood, **home)}
    assert {"beacon", "flood"} <= behaviours


def spaced(count, pace, seed=0):
    return NOON - 3 * HOUR + rng(seed).exponential(pace, count).cumsum()


def sessions(times, target, port, sent, received, **options):
    return connections(
        rng(len(times)), times, ME, target, port, sent=sent, received=received, **options
    )


EVERYDAY = {
    "fetches and then a push": lambda: [
        sessions(times := spaced(10, 2000), FILES, 22, 3000, 3500, duration=1),
        sessions(times[-1:] + 900, FILES, 22, 60_000, 4000, duration=2),
    ],
    "queries and then a large result": lambda: [
        sessions(times := spaced(40, 2), FILES, 3306, 400, 900),
        sessions(times[-1:] + 2, FILES, 3306, 400, 90_000),
    ],
    "a burst of Kerberos": lambda: [sessions(spaced(40, 1.5), FILES, 88, 1500, 1600)],
    "a batch of like requests amid varied ones": lambda: [
        sessions(spaced(600, 40), FILES, 5000, *rng().lognormal(9, 1.5, (2, 600))),
        sessions(NOON + np.arange(40) / 4, FILES, 5000, 400, 900),
    ],
    "five users of four file servers": lambda: [
        connections(rng(), [NOON], f"10.1.0.{user}", server, 445, sent=9000, received=90_000)
        for user in range(10, 15)
        for server in NEIGHBOURS[:4]
    ],
    "a small sync each day for weeks": lambda: [
        sessions(NOON + 24 * HOUR * np.arange(20), STRANGER, 443, 16e6, 9000, service="ssl")
    ],
    "a video call": lambda: [
        sessions([NOON], STRANGER, 3480, 3e8, 1e8, proto="udp", duration=1800)
    ],
    "pings to hosts of which some are down": lambda: [
        sessions(
            NOON + 600 * np.arange(60), host, 8, 56, 56, proto="icmp", outcome=2 * (place % 3 == 0)
        )
        for place, host in enumerate(NEIGHBOURS[:30])
    ],
}
HOSTS = [f"10.1.0.{last}" for last in range(12, 16)]
HIDDEN = {
    "one implant on several hosts": lambda: [
        attacks.callback(rng(n), host, STRANGER, NOON, port=4444) for n, host in enumerate(HOSTS)
    ],
    "a worm": lambda: [
        attacks.lateral_movement(rng(n), host, NEIGHBOURS[:20], NOON)
        for n, host in enumerate(HOSTS)
    ],
    "two hosts upload": lambda: [
        attacks.upload(rng(n), host, STRANGER, NOON, size=2e9) for n, host in enumerate(HOSTS[:2])
    ],
    "a shell beside many calls": lambda: [
        attacks.remote_shell(rng(1), ME, STRANGER, NOON),
        sessions(
            spaced(25, 600), strangers(rng(), 25), 40_000 + np.arange(25), 900, 900, proto="udp"
        ),
    ],
    "shells on many ports of one server": lambda: [
        attacks.remote_shell(rng(n), ME, STRANGER, NOON, port=5500 + n) for n in range(25)
    ],
    "an ICMP tunnel": lambda: [
        sessions([NOON], STRANGER, 8, 5e7, 5e7, proto="icmp", duration=9000)
    ],
    "no DNS on its port": lambda: [
        sessions(NOON + 10 * np.arange(2000), STRANGER, 53, 400, 400, proto="udp")
    ],
    "a UDP flood on any port": lambda: [
        sessions(
            spaced(20_000, 0.005),
            STRANGER,
            rng().integers(1024, 65536, 20_000),
            1400,
            0,
            proto="udp",
            outcome=Outcome.SILENT,
        )
    ],
}


@pytest.mark.parametrize("name", EVERYDAY)
def test_everyday_work_raises_no_alert(name):
    assert not detect(office(), *EVERYDAY[name]()).alerts


@pytest.mark.parametrize("name", HIDDEN)
def test_company_and_disguise_do_not_hide_an_attack(name):
    alerts = detect(office(), *HIDDEN[name]()).alerts
    assert [alert for alert in alerts if ME in alert.sources and alert.behaviour != "scan"]


def test_home_net_replaces_the_default():
    scan = attacks.scan(rng(), "198.51.100.7", ["198.51.100.8"], NOON, ports=range(1, 99))
    assert detect(scan, home_net="198.51.100.0/24").alerts[0].tactics == (attack.DISCOVERY,)
    assert detect(scan, home_net="198.51.100.7").alerts[0].tactics == (attack.RECONNAISSANCE,)
    marked = scan.with_columns(local_orig=True, local_resp=True)
    assert detect(marked).alerts[0].tactics == (attack.DISCOVERY,)
