"""Many kinds of attack and of innocent look-alike, drawn at random, for a classifier to learn."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.random import Generator

from flowtactic import attack
from flowtactic.simulation import attacks
from flowtactic.simulation.connections import Outcome, connections, spread, spreads, timers
from flowtactic.simulation.network import DAY_SECONDS, strangers

_COMMON_PORTS = [21, 22, 23, 25, 53, 80, 110, 135, 139, 143, 443, 445, 993]
_COMMON_PORTS += [1433, 3306, 3389, 5900, 8080]


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _same_subnet(rng: Generator, host: str, count: int) -> list[str]:
    subnet = host.rpartition(".")[0]
    return [f"{subnet}.{last + 1}" for last in rng.permutation(254)[:count]]


def random_attacks(rng: Generator, hosts: Sequence[str], midnight: float) -> Iterator[pl.DataFrame]:
    """One of each kind, from IPv4 home hosts, within the day."""

    def ends_and_start() -> tuple[str, str, float]:
        host, stranger = str(rng.choice(hosts)), strangers(rng, 1)[0]
        return host, stranger, midnight + 0.7 * DAY_SECONDS * rng.random()

    def high_port() -> int:
        return int(rng.integers(1025, 65000))

    source, _, start = ends_and_start()
    ports = rng.permutation(1100)[: int(_log_uniform(rng, 20, 300))].tolist()
    neighbour, pace = _same_subnet(rng, source, 1), _log_uniform(rng, 0.002, 60)
    yield attacks.scan(rng, source, neighbour, start, ports=ports, pace=pace)
    source, _, start = ends_and_start()
    few = rng.choice(_COMMON_PORTS, rng.integers(1, 4), replace=False).tolist()
    swept = _same_subnet(rng, source, int(rng.integers(20, 120)))
    yield attacks.scan(rng, source, swept, start, ports=few, pace=_log_uniform(rng, 0.002, 60))
    source, _, start = ends_and_start()
    yield attacks.scan(rng, source, _same_subnet(rng, source, 80), start, ports=[8], proto="icmp")
    source, stranger, start = ends_and_start()
    yield attacks.scan(rng, source, [stranger], start, ports=ports, tactic=attack.RECONNAISSANCE)
    for _ in range(4):
        source, _, start = ends_and_start()
        target, port = _same_subnet(rng, source, 1)[0], int(rng.choice([21, 22, 22, 3389]))
        tries, pace = int(_log_uniform(rng, 20, 400)), _log_uniform(rng, 0.3, 30)
        yield attacks.guessing(rng, source, target, start, port=port, tries=tries, pace=pace)
        period = _log_uniform(rng, 5, 600)
        yield attacks.callback(
            rng,
            *ends_and_start(),
            seconds=min(period * _log_uniform(rng, 40, 600), 7 * 3600),
            port=int(rng.choice([80, 443, high_port(), high_port()])),
            period=period,
            jitter=rng.uniform(0, 0.5),
            dead=rng.random() < 0.3,
        )
    for _ in range(2):
        ends, seconds = ends_and_start(), _log_uniform(rng, 900, 20_000)
        yield attacks.remote_shell(rng, *ends, seconds=seconds, port=high_port())
        ends, size = ends_and_start(), _log_uniform(rng, 3e7, 3e9)
        yield attacks.upload(rng, *ends, size=size, port=int(rng.choice([22, 443, high_port()])))
    source, _, start = ends_and_start()
    reached = _same_subnet(rng, source, int(rng.integers(5, 15)))
    port = int(rng.choice([22, 445, 3389, 5985]))
    yield attacks.lateral_movement(rng, source, reached, start, port=port)


def look_alikes(rng: Generator, hosts: Sequence[str], midnight: float) -> Iterator[pl.DataFrame]:
    """Ordinary software that fails, repeats itself, uploads or uses odd ports."""
    pool = pl.Series(hosts)

    def some(count: int) -> tuple[np.ndarray, pl.Series, pl.Series]:
        times = midnight + 0.8 * DAY_SECONDS * rng.random(count)
        return times, pool.gather(rng.integers(len(pool), size=count)), strangers(rng, count)

    # File sharing: one host, many peers on any port, and most of them gone.
    for proto in ("tcp", "udp"):
        times, _, peers = some(300)
        ports = rng.choice([6881, 51413, *rng.integers(1025, 65000, 200)], 300)
        sizes = spreads(rng, 300, sent=(400, 2.5), received=(900, 3), duration=(10, 2))
        ends = rng.choice([Outcome.COMPLETE, Outcome.SILENT, Outcome.REFUSED], 300)
        yield connections(rng, times, hosts[0], peers, ports, proto=proto, outcome=ends, **sizes)
    # Timers of every period: updaters, sync clients, keep-alives and a server that is gone.
    for outcome in (*[Outcome.COMPLETE] * 6, Outcome.MIDSTREAM, Outcome.MIDSTREAM, Outcome.SILENT):
        since, sources, targets = some(3)
        period = _log_uniform(rng, 30, 3600)
        until = since + min(period * _log_uniform(rng, 10, 200), 16_000)
        timer, times = timers(rng, since, until, period, rng.choice([0.002, 0.02, 0.1]))
        sigma = rng.choice([0.005, 0.05, 0.5])
        yield connections(
            rng,
            times,
            sources.gather(timer),
            targets.gather(timer),
            rng.choice([443, 443, 443, 80, 993, 5223]),
            service="ssl",
            sent=spread(rng, _log_uniform(rng, 100, 3000), sigma, len(times)),
            received=spread(rng, _log_uniform(rng, 100, 8000), sigma, len(times)),
            duration=spread(rng, _log_uniform(rng, 0.2, 30), 0.4, len(times)),
            outcome=outcome,
        )
    # Attachments, chat, calls, games and remote work.
    for port, proto, service, sent, received, duration in (
        (443, "tcp", "ssl", 2e6, 2e4, 30),
        (443, "tcp", "ssl", 6e4, 1e5, 6000),
        (22, "tcp", "ssh", 3e4, 1e5, 600),
        (rng.integers(1025, 65000, 12), "udp", None, 5e6, 6e6, 1200),
        (rng.integers(1025, 65000, 12), "tcp", "ssl", 3e3, 3e4, 10),
    ):
        times, sources, targets = some(12)
        sizes = spreads(rng, 12, sent=(sent, 1), received=(received, 1), duration=(duration, 0.8))
        yield connections(rng, times, sources, targets, port, proto=proto, service=service, **sizes)
    yield from _service_traffic(rng, pool, midnight)
    # Inside hosts that are switched off, and a colleague's machine.
    for port, switched_on in ((445, False), (9100, False), (22, True), (3389, True)):
        outcome = Outcome.COMPLETE if switched_on else Outcome.SILENT
        times, sources, _ = some(8)
        targets = pl.Series(_same_subnet(rng, hosts[0], 8))
        sizes = spreads(rng, 8, sent=(5e4, 1.5), received=(3e5, 1.5), duration=(300, 1.5))
        yield connections(rng, times, sources, targets, port, outcome=outcome, **sizes)


def _service_traffic(rng: Generator, hosts: pl.Series, midnight: float) -> Iterator[pl.DataFrame]:
    """Polling, remote calls, retries and error messages: quick, alike, and often unanswered."""
    services = [88, 135, 389, 445, 502, 1433, 3306, 5432, 8080, 9100, *rng.integers(1025, 65000, 6)]
    either = [Outcome.COMPLETE, Outcome.SILENT]
    for proto, ports, outcomes, inside in (
        *[("tcp", services, [Outcome.COMPLETE, Outcome.RESET], True)] * 4,
        *[("tcp", services, [Outcome.SILENT, Outcome.REFUSED, Outcome.HALF_OPEN], True)] * 4,
        *[("udp", services[-6:], either, True)] * 4,
        ("udp", [53, 123, 161, 514], either, True),
        *[("icmp", [3, 8, 11], either, inside) for inside in (True, False, False)],
    ):
        source = hosts[int(rng.integers(len(hosts)))]
        servers = int(rng.integers(1, 4))
        targets = (
            pl.Series(_same_subnet(rng, source, servers)) if inside else strangers(rng, servers)
        )
        # In a log, a longer run of similar TCP sessions looks exactly like password guessing.
        outcome = rng.choice(outcomes)
        most = 28 * servers if proto == "tcp" and outcome <= Outcome.RESET else 200
        count, pace = int(_log_uniform(rng, 3, most)), _log_uniform(rng, 0.01, 300)
        gaps = spread(rng, pace, rng.choice([0.01, 0.3, 2]), count)
        sigma = rng.choice([0, 0.1, 0.8])
        yield connections(
            rng,
            midnight + (DAY_SECONDS * rng.random() + gaps.cumsum()) % DAY_SECONDS,
            source,
            targets.gather(np.arange(count) % servers),
            rng.choice(ports),
            proto=proto,
            sent=spread(rng, _log_uniform(rng, 20, 100 if proto == "icmp" else 3000), sigma, count),
            received=spread(rng, _log_uniform(rng, 20, 5000), sigma, count),
            duration=spread(rng, _log_uniform(rng, 0.001, 2), 0.5, count),
            outcome=outcome,
        )
