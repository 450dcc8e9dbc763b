"""An attack of each behaviour, and the ways in which it or the logs around it can grow."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl
from hypothesis import strategies as st
from protocol_logs import TXT, as_tsv, asked, encoded, write_conn
from traffic import HOUR, NOON, rng

from flowtactic import attack
from flowtactic.simulation import attacks, variety
from flowtactic.simulation.connections import connections
from flowtactic.simulation.network import FILES, WEB_SERVER, Network, strangers
from flowtactic.simulation.scenario import FIRST_MIDNIGHT, ordinary_day

DAY = 24 * HOUR
HOSTS = [f"10.1.0.{last}" for last in range(10, 22)]


@dataclass(frozen=True)
class Run:
    """One go of an attack: by which host, at which of several targets, and when."""

    seed: int
    host: int = 0
    target: int = 0
    start: float = NOON

    @property
    def rng(self):
        return rng([self.seed, self.host, self.target, int(self.start)])

    @property
    def source(self):
        return HOSTS[self.host]

    @property
    def stranger(self):
        return f"198.51.100.{10 + self.host}"

    @property
    def outside(self):
        return f"203.0.113.{9 + self.target}"

    @property
    def inside(self):
        return f"10.1.7.{self.target}" if self.target else FILES

    def several(self, count, net="10.1"):
        return [f"{net}.{8 + self.target}.{last}" for last in range(1, count + 1)]


def _spraying(run):
    hosts = pl.Series(run.several(30, "203.0"))
    times = run.start + 5 * np.arange(30)
    return connections(run.rng, times, run.source, hosts, 22, sent=1400, received=2800, duration=3)


def _tunnel(run):
    texts = encoded(300, 110, seed=[run.seed, run.host, int(run.start)])
    names = [f"{text}.tunnel{run.target}.net" for text in texts]
    return asked(names, "TXT 2 ok", run.source, run.start, qtype=TXT)


def _made(make, target, **options):
    return lambda run: make(run.rng, run.source, target(run), run.start, **options)


def _inside(run):
    return run.inside


def _outside(run):
    return run.outside


C2, GUESS = attack.COMMAND_AND_CONTROL, attack.CREDENTIAL_ACCESS
# Each has its behaviour, the tactic that it must keep, and its flows or flows and DNS rows.
ATTACKS = {
    "port scan": (
        "scan",
        attack.DISCOVERY,
        _made(attacks.scan, lambda run: [run.inside], ports=range(1, 60)),
    ),
    "sweep": (
        "scan",
        attack.DISCOVERY,
        _made(attacks.scan, lambda run: run.several(20), ports=[445], pace=1),
    ),
    "scan of an outside host": (
        "scan",
        attack.RECONNAISSANCE,
        _made(attacks.scan, lambda run: [run.outside], ports=range(1150, 1200)),
    ),
    "SSH guessing": ("guessing", GUESS, _made(attacks.guessing, _inside, tries=40)),
    "SMB guessing": ("guessing", GUESS, _made(attacks.guessing, _inside, port=445)),
    "break-in": (
        "break_in",
        attack.LATERAL_MOVEMENT,
        _made(attacks.guessing, _inside, succeeds=True),
    ),
    "spraying": ("spraying", GUESS, _spraying),
    "lateral movement": (
        "lateral_movement",
        attack.LATERAL_MOVEMENT,
        _made(attacks.lateral_movement, lambda run: run.several(6)),
    ),
    "beacon": ("beacon", C2, _made(attacks.callback, _outside, seconds=2.5 * HOUR)),
    "retries": (
        "beacon",
        C2,
        _made(attacks.callback, _outside, seconds=HOUR, port=1177, dead=True),
    ),
    "shell": ("long_session", C2, _made(attacks.remote_shell, _outside)),
    "upload": ("upload", attack.EXFILTRATION, _made(attacks.upload, _outside)),
    "SSH upload": ("upload", attack.EXFILTRATION, _made(attacks.upload, _outside, port=22)),
    "flood": (
        "flood",
        attack.IMPACT,
        lambda run: attacks.flood(
            run.rng, pl.Series([run.source]), run.outside, run.start, count=4000
        ),
    ),
    "tunnel": ("dns_tunnel", C2, _tunnel),
    "probes from outside": (
        "internet_scanning",
        attack.RECONNAISSANCE,
        lambda run: attacks.scan(
            run.rng, run.stranger, [WEB_SERVER], run.start, ports=range(1, 60)
        ),
    ),
    "guesses from outside": (
        "internet_guessing",
        GUESS,
        lambda run: attacks.guessing(run.rng, run.stranger, f"10.0.1.{22 + run.target}", run.start),
    ),
}


@cache
def background(day):
    network = Network.build(rng(), len(HOSTS))
    return ordinary_day(rng(day + 9), network, FIRST_MIDNIGHT + day * DAY, 5000)


def _unrelated(make, run, count):
    """Other software on every host, and everyday use of the attack's own targets."""
    generator = rng(count)
    times = FIRST_MIDNIGHT + DAY * generator.random(30)
    sizes = {name: 3000 * generator.lognormal(1, 1, 30) for name in ("sent", "received")}
    visitors = pl.Series(HOSTS[1:]).gather(generator.integers(len(HOSTS) - 1, size=30))
    return [
        *variety.look_alikes(generator, HOSTS[::-1], FIRST_MIDNIGHT),
        connections(generator, times, visitors, run.outside, 443, service="ssl", **sizes),
        connections(generator, times, run.source, run.outside, 443, service="ssl", **sizes),
        connections(generator, times, run.source, strangers(generator, 30), 443, **sizes),
    ]


def _repeats(hours):
    def repeat(make, run, count):
        return [make(replace(run, start=run.start + n * hours * HOUR)) for n in range(1, count + 1)]

    return repeat


GROWTH = {
    "attackers": lambda make, run, count: [make(replace(run, host=n + 1)) for n in range(count)],
    "attackers with other targets": lambda make, run, count: [
        make(replace(run, host=n + 1, target=n + 1)) for n in range(count)
    ],
    "targets": lambda make, run, count: [make(replace(run, target=n + 1)) for n in range(count)],
    "repeats that day": _repeats(3.5),
    "repeats on later days": _repeats(24),
    "repeats on earlier days": _repeats(-24),
    "days of background": lambda make, run, count: [
        background(day) for day in range(-count // 2, count // 2 + 1) if day
    ],
    "unrelated flows": _unrelated,
}
growths = st.lists(
    st.tuples(st.sampled_from(list(GROWTH)), st.integers(1, 4)), min_size=1, max_size=2
)


def tables(parts):
    """The flows and the DNS rows of some parts."""
    pairs = [each if isinstance(each, tuple) else (each, None) for each in parts]
    flows = pl.concat([flows for flows, _ in pairs], how="diagonal")
    return flows, [rows for _, rows in pairs if rows is not None]


def written(folder, parts):
    flows, dns = tables(parts)
    write_conn(folder / "conn.log", flows)
    if dns:
        (folder / "dns.log").write_bytes(as_tsv(*dns))
    return folder


def level(found, name, run):
    """The worst severity with which the attacker is named for the attack's tactic, or -1."""
    behaviour, tactic, _ = ATTACKS[name]
    source = run.stranger if behaviour.startswith("internet") else run.source
    named = (each for each in found if source in each.sources and tactic in each.tactics)
    return max((each.severity.level for each in named), default=-1)
