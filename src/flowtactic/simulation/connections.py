"""Rows that read as Zeek would have logged them, made an array at a time."""

from enum import IntEnum
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from flowtactic.attack import Tactic
from flowtactic.schema import FLOW, LABELS, SECOND, TIME

Hosts = str | pl.Series
Floats = NDArray[np.float64]

_SEGMENT = 1400
_UID_LETTERS = np.frombuffer(
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", np.uint8
)


class Outcome(IntEnum):
    COMPLETE = 0
    RESET = 1
    SILENT = 2
    REFUSED = 3
    # The server accepted, and the client reset at once.
    HALF_OPEN = 4
    # The handshake was missed, as with the keep-alives of an old connection.
    MIDSTREAM = 5


# For each outcome: conn_state, history, and each side's packets that carry no payload.
_TCP = (
    ("SF", "ShADadFf", 4, 3),
    ("RSTO", "ShADadR", 3, 2),
    ("S0", "S", 1, 0),
    ("REJ", "Sr", 1, 1),
    ("RSTO", "ShR", 2, 1),
    ("OTH", "DadA", 1, 1),
)
_UDP = (("SF", "Dd", 0, 0),) * 2 + (("S0", "D", 0, 0),) * 4
_ICMP = (("OTH", None, 0, 0),) * 6
_SHAPES = {"tcp": (_TCP, 52), "udp": (_UDP, 28), "icmp": (_ICMP, 28)}


def connections(
    rng: Generator,
    times: ArrayLike,
    source: Hosts,
    target: Hosts,
    port: ArrayLike,
    *,
    proto: str = "tcp",
    service: str | None = None,
    sent: ArrayLike = 0,
    received: ArrayLike = 0,
    duration: ArrayLike = 0.0,
    outcome: ArrayLike = Outcome.COMPLETE,
    tactics: tuple[Tactic, ...] = (),
) -> pl.DataFrame:
    """One labelled flow for each time, in epoch seconds. For ICMP, `port` is the message type."""
    starts = np.atleast_1d(np.asarray(times, np.float64))
    count = len(starts)
    ports, outcomes, out, back = (
        np.broadcast_to(each, count).astype(np.int64) for each in (port, outcome, sent, received)
    )
    shapes, header = _SHAPES[proto]
    states, histories, orig_extra, resp_extra = zip(*shapes, strict=True)
    has_payload = (outcomes <= Outcome.RESET) | (outcomes == Outcome.MIDSTREAM)
    out, back = out * (has_payload | (proto != "tcp")), back * has_payload
    segments_out, segments_back = -(-out // _SEGMENT), -(-back // _SEGMENT)
    acked = proto == "tcp"
    orig_pkts = np.maximum(
        np.take(orig_extra, outcomes) + segments_out + acked * segments_back // 2, 1
    )
    resp_pkts = np.take(resp_extra, outcomes) + segments_back + acked * segments_out // 2
    durations = np.where(has_payload, duration, rng.uniform(1e-5, 1e-3, count)).round(6)
    uids = _UID_LETTERS[rng.integers(len(_UID_LETTERS), size=(count, 18), dtype=np.uint8)]
    uids[:, 0] = ord("C")
    multi_packet = pl.Series(orig_pkts + resp_pkts > 1)
    columns: dict[str, pl.Expr | pl.Series] = {
        "ts": pl.Series((starts * SECOND).astype(np.int64)).cast(TIME),
        "uid": pl.Series(uids.view("S18").ravel()),
        "orig_h": pl.lit(source),
        "orig_p": pl.Series(ports if proto == "icmp" else rng.integers(32768, 61000, count)),
        "resp_h": pl.lit(target),
        "resp_p": pl.Series(ports * (proto != "icmp")),
        "proto": pl.lit(proto),
        "service": pl.when(pl.Series((out > 0) & (outcomes != Outcome.MIDSTREAM))).then(
            pl.lit(service)
        ),
        "duration": pl.when(multi_packet).then(pl.Series(durations)),
        "orig_bytes": pl.when(multi_packet).then(pl.Series(out)),
        "resp_bytes": pl.when(multi_packet).then(pl.Series(back)),
        "conn_state": pl.Series(states).gather(outcomes),
        "history": pl.Series(histories, dtype=pl.String).gather(outcomes),
        "missed_bytes": pl.lit(0),
        "orig_pkts": pl.Series(orig_pkts),
        "orig_ip_bytes": pl.Series(out + header * orig_pkts),
        "resp_pkts": pl.Series(resp_pkts),
        "resp_ip_bytes": pl.Series(back + header * resp_pkts),
        "local_orig": pl.lit(None),
        "local_resp": pl.lit(None),
        "label": pl.lit("malicious" if tactics else "benign"),
        "label_tactic": pl.lit(";".join(sorted(tactic.id for tactic in tactics)) or None),
    }
    return pl.select(each.alias(name) for name, each in columns.items()).cast(
        pl.Schema(FLOW | LABELS)
    )


def spread(rng: Generator, median: ArrayLike, sigma: float, count: int) -> Floats:
    """Sizes and durations: log-normal around a median."""
    return np.asarray(median, np.float64) * rng.lognormal(0, sigma, count)


def spreads(rng: Generator, count: int, **columns: tuple[ArrayLike, float]) -> dict[str, Any]:
    """Arguments for `connections`, each spread around its own median by its own sigma."""
    return {name: spread(rng, *each, count) for name, each in columns.items()}


def timers(
    rng: Generator, since: Floats, until: Floats, period: ArrayLike, jitter: float = 0.0
) -> tuple[NDArray[np.int64], Floats]:
    """The ticks of several timers, as each tick's timer and its time."""
    periods = np.broadcast_to(period, len(since))
    ticks = np.maximum((until - since) // periods, 0).astype(np.int64)
    timer = np.repeat(np.arange(len(since)), ticks)
    gaps = periods[timer] * (1 + rng.uniform(-jitter, jitter, len(timer)))
    elapsed = np.append(0, gaps.cumsum())
    phase = (rng.random(len(since)) * periods)[timer]
    return timer, since[timer] + phase + elapsed[:-1] - elapsed[(ticks.cumsum() - ticks)[timer]]
