"""Days at a simulated office, the first of which holds an intrusion."""

from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
import polars as pl
from numpy.random import Generator

from flowtactic.progress import Progress, no_progress
from flowtactic.simulation import attacks, internet, network
from flowtactic.simulation.network import DAY_SECONDS, Network
from flowtactic.simulation.office import Office

FIRST_MIDNIGHT = datetime(2025, 3, 3, tzinfo=UTC).timestamp()

_HOUR = 3600
_FLOWS_PER_HOST = 2000
_FEWEST_HOSTS, _MOST_HOSTS = 8, 1000
_C2_SERVER, _UPLOAD_SERVER = "203.0.113.66", "192.0.2.140"


def simulate_days(
    flows: int, seed: int, progress: Progress = no_progress
) -> Iterator[pl.DataFrame]:
    """Exactly `flows` labelled flows, a day at a time. Past 1,000 hosts, more flows add days."""
    rng = np.random.default_rng(seed)
    hosts = min(max(flows // _FLOWS_PER_HOST, _FEWEST_HOSTS), _MOST_HOSTS)
    days = -(-flows // (_FLOWS_PER_HOST * _MOST_HOSTS))
    office = Network.build(rng, hosts)
    for number in range(days):
        progress("Simulating", number / days)
        count = (flows + number) // days
        midnight = FIRST_MIDNIGHT + number * DAY_SECONDS
        parts = [] if number else list(intrusion(rng, office, midnight))
        room = max(count - sum(part.height for part in parts), count // 2)
        day = pl.concat([*parts, ordinary_day(rng, office, midnight, room)])
        # Zeek writes a row when its connection ends.
        end = pl.col("ts") + pl.duration(seconds=pl.col("duration").fill_null(0))
        yield _sampled(rng, day, count).sort(end, "uid")


def ordinary_day(rng: Generator, hosts: Network, midnight: float, count: int) -> pl.DataFrame:
    """Exactly `count` flows of work, visitors and the internet's noise."""
    office = Office.open(rng, hosts, midnight)
    public = pl.Series([network.WEB_SERVER, network.MAIL_SERVER, network.GATEWAY])
    parts = [
        *office.routine(),
        *internet.visitors(rng, midnight, count // 25),
        *internet.noise(rng, midnight, count // 40, public),
    ]
    parts += office.browsing(max(count - sum(part.height for part in parts), count // 3))
    return _sampled(rng, pl.concat(parts), count)


def intrusion(rng: Generator, office: Network, midnight: float) -> Iterator[pl.DataFrame]:
    """A beacon, then a scan, a guessed password, lateral movement and exfiltration."""
    victim, *others = rng.permutation(office.workstations.to_numpy())[:25].tolist()
    start = midnight + rng.uniform(9.5, 10.5) * _HOUR
    yield attacks.callback(rng, victim, _C2_SERVER, start, seconds=7 * _HOUR)
    ports = [22, 80, 135, 139, 443, 445, 1433, 3389, 5985, 8080]
    yield attacks.scan(rng, victim, [*network.SERVERS[:4], *others], start + _HOUR, ports=ports)
    yield attacks.guessing(rng, victim, network.FILES, start + 2 * _HOUR, succeeds=True)
    yield attacks.lateral_movement(rng, victim, others[:6], start + 3.5 * _HOUR)
    yield attacks.upload(rng, network.FILES, _UPLOAD_SERVER, start + 5 * _HOUR, size=1.5e9)


def _sampled(rng: Generator, flows: pl.DataFrame, count: int) -> pl.DataFrame:
    return flows[rng.permutation(flows.height)[:count]] if flows.height > count else flows
