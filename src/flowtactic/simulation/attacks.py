"""The steps of an intrusion, as labelled flows. Times are epoch seconds."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator

from flowtactic import attack
from flowtactic.attack import Tactic
from flowtactic.simulation.connections import Hosts, Outcome, connections, spread, spreads, timers

_SERVICES = {
    21: "ftp",
    22: "ssh",
    80: "http",
    443: "ssl",
    445: "smb,ntlm",
    3389: "rdp,ssl",
    5985: "http",
}


def _sessions(
    rng: Generator, source: str, target: Hosts, port: int, *tactics: Tactic
) -> Callable[..., pl.DataFrame]:
    """`connections` to the service that is usual on the port. It still takes times and sizes."""
    ends: dict[str, Any] = {"source": source, "target": target, "port": port}
    return partial(connections, rng, **ends, service=_SERVICES.get(port), tactics=tactics)


def scan(
    rng: Generator,
    source: str,
    targets: Sequence[str],
    start: float,
    *,
    ports: Sequence[int],
    pace: float = 0.02,
    proto: str = "tcp",
    tactic: Tactic = attack.DISCOVERY,
) -> pl.DataFrame:
    probe = rng.permutation(len(targets) * len(ports))
    outcomes = [Outcome.SILENT, Outcome.REFUSED, Outcome.HALF_OPEN]
    return connections(
        rng,
        start + rng.exponential(pace, len(probe)).cumsum(),
        source,
        pl.Series(targets).gather(probe // len(ports)),
        np.take(ports, probe % len(ports)),
        proto=proto,
        sent=8,
        outcome=rng.choice(outcomes, len(probe), p=rng.dirichlet([4, 4, 0.5])),
        tactics=(tactic,),
    )


def guessing(
    rng: Generator,
    source: str,
    target: str,
    start: float,
    *,
    port: int = 22,
    tries: int = 120,
    pace: float = 4.0,
    succeeds: bool = False,
) -> pl.DataFrame:
    times = start + spread(rng, pace, 0.25, tries + 1).cumsum()
    guess = _sessions(rng, source, target, port, attack.CREDENTIAL_ACCESS)
    sent = rng.integers(900, 1900) + 16 * rng.integers(2, size=tries)
    received, duration = rng.integers(1600, 3200), spread(rng, 3, 0.3, tries)
    failures = guess(times[:-1], sent=sent, received=received, duration=duration)
    if not succeeds:
        return failures
    log_in = _sessions(rng, source, target, port, attack.CREDENTIAL_ACCESS, attack.LATERAL_MOVEMENT)
    sizes = spreads(rng, 1, sent=(60_000, 0.5), received=(400_000, 0.5), duration=(1200, 0.4))
    return pl.concat([failures, log_in(times[-1], **sizes)])


def callback(
    rng: Generator,
    source: str,
    target: str,
    start: float,
    *,
    seconds: float = 6 * 3600,
    port: int = 443,
    period: float = 60.0,
    jitter: float = 0.25,
    dead: bool = False,
) -> pl.DataFrame:
    _, times = timers(rng, np.array([start]), np.array([start + seconds]), period, jitter)
    # A few responses carry a task, and are larger.
    task_factor = 1 + (rng.random(len(times)) < 0.03) * spread(rng, 8, 1, len(times))
    call = _sessions(rng, source, target, port, attack.COMMAND_AND_CONTROL)
    return call(
        times,
        sent=(rng.integers(200, 1200) + rng.integers(12, size=len(times))) * task_factor,
        received=rng.integers(100, 2500) * task_factor,
        duration=spread(rng, 0.3, 0.3, len(times)),
        outcome=rng.choice([Outcome.SILENT, Outcome.REFUSED]) if dead else Outcome.COMPLETE,
    )


def remote_shell(
    rng: Generator,
    source: str,
    target: str,
    start: float,
    *,
    seconds: float = 3 * 3600,
    port: int = 5552,
) -> pl.DataFrame:
    """A remote-access tool that holds a connection open, and makes another when it drops."""
    durations = seconds * rng.dirichlet(np.ones(rng.integers(1, 5)))
    return connections(
        rng,
        start + durations.cumsum() - durations + 5 * np.arange(len(durations)),
        source,
        target,
        port,
        sent=durations * spread(rng, 60, 1, len(durations)) + 200,
        received=durations * spread(rng, 3, 1, len(durations)) + 40,
        duration=durations,
        outcome=rng.choice([Outcome.COMPLETE, Outcome.RESET], len(durations)),
        tactics=(attack.COMMAND_AND_CONTROL,),
    )


def lateral_movement(
    rng: Generator, source: str, targets: Sequence[str], start: float, *, port: int = 445
) -> pl.DataFrame:
    target = np.repeat(np.arange(len(targets)), rng.integers(1, 4, len(targets)))
    times = start + 120 * (target + rng.random(len(target)))
    move = _sessions(rng, source, pl.Series(targets).gather(target), port, attack.LATERAL_MOVEMENT)
    sizes = spreads(rng, len(times), sent=(150e3, 0.7), received=(12e3, 0.7), duration=(20, 0.7))
    return move(times, **sizes)


def upload(
    rng: Generator, source: str, target: str, start: float, *, size: float = 4e8, port: int = 443
) -> pl.DataFrame:
    parts = size * rng.dirichlet(np.full(rng.integers(1, 7), 5))
    durations = parts / rng.uniform(5e5, 3e6)
    times = start + durations.cumsum() - durations + 2 * np.arange(len(parts))
    send = _sessions(rng, source, target, port, attack.EXFILTRATION)
    return send(times, sent=parts, received=4000 + parts / 2000, duration=durations)


def flood(
    rng: Generator, sources: pl.Series, target: str, start: float, *, count: int = 20_000
) -> pl.DataFrame:
    times = start + 120 * rng.random(count)
    source, tactics = sources.gather(rng.integers(len(sources), size=count)), (attack.IMPACT,)
    return connections(rng, times, source, target, 80, outcome=Outcome.SILENT, tactics=tactics)
