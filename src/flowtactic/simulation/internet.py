"""What reaches an office's public servers: visitors, mail, and the internet's background noise."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.random import Generator

from flowtactic import attack
from flowtactic.simulation import attacks, network
from flowtactic.simulation.connections import Outcome, connections, spread
from flowtactic.simulation.network import DAY_SECONDS, strangers

_FAVOURITE_PORTS = [23, 22, 80, 443, 445, 3389, 8080, 1433, 5555, 3306, 5900, 8443, 21, 25, 6379]
# Of each public service: its share of the sessions, host, port, protocol and typical sizes.
_SERVICES = (
    (0.62, network.WEB_SERVER, 443, "ssl", 1500, 25_000),
    (0.13, network.WEB_SERVER, 80, "http", 420, 900),
    (0.15, network.MAIL_SERVER, 25, "smtp,ssl", 18_000, 4200),
    (0.07, network.MAIL_SERVER, 993, "ssl", 1800, 14_000),
    (0.03, network.MAIL_SERVER, 587, "smtp,ssl", 30_000, 4500),
)


def visitors(rng: Generator, midnight: float, count: int) -> Iterator[pl.DataFrame]:
    """About `count` ordinary inbound sessions."""
    for share, server, port, service, sent, received in _SERVICES:
        size = int(share * count) + 1
        people = size // 5 + 1
        person = (people * rng.random(size) ** 2).astype(np.int64)
        arrivals = (rng.normal(0.55, 0.2, people) % 1) * DAY_SECONDS * 0.95
        yield connections(
            rng,
            midnight + arrivals[person] + np.minimum(spread(rng, 20, 2, size), 4000),
            strangers(rng, people).gather(person),
            server,
            port,
            service=service,
            sent=80 + spread(rng, sent, 0.9, size),
            received=120 + spread(rng, received, 1.3, size),
            duration=spread(rng, 3, 1.5, size),
            outcome=rng.choice(6, size, p=[0.82, 0.15, 0, 0, 0.02, 0.01]),
        )


def noise(
    rng: Generator, midnight: float, count: int, exposed: pl.Series
) -> Iterator[pl.DataFrame]:
    """About `count` probes and password guesses from the internet."""
    for proto, share, favourites in (
        ("tcp", 0.7, _FAVOURITE_PORTS),
        ("udp", 0.07, [53, 123, 161, 389, 1900, 5060, 11211]),
        ("icmp", 0.03, [8]),
    ):
        size = int(share * count) + 1
        scanners = size // 4 + 1
        scanner = (scanners * rng.random(size) ** 3).astype(np.int64)
        any_port = (rng.random(scanners) < 0.4)[scanner] & (proto != "icmp")
        outcomes = [Outcome.SILENT, Outcome.REFUSED, Outcome.HALF_OPEN]
        yield connections(
            rng,
            midnight + DAY_SECONDS * rng.random(size),
            strangers(rng, scanners).gather(scanner),
            exposed.gather(rng.integers(len(exposed), size=size)),
            np.where(
                any_port, rng.integers(1, 65536, size), rng.choice(favourites, scanners)[scanner]
            ),
            proto=proto,
            sent=rng.integers(8, 400, size),
            outcome=rng.choice(outcomes, size, p=rng.dirichlet([6, 3, 0.4])),
            tactics=(attack.RECONNAISSANCE,),
        )
    for bot in strangers(rng, min(count // 200, 30)):
        start = midnight + 0.9 * DAY_SECONDS * rng.random()
        tries, pace = int(rng.integers(15, 65)), rng.uniform(3, 100)
        yield attacks.guessing(rng, bot, exposed[-1], start, tries=tries, pace=pace)
