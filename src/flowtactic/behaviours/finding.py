"""What a behaviour reports: who, where and when, with weighted evidence."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from flowtactic.attack import Tactic, Technique
from flowtactic.behaviours.weights import LEAD, Evidence
from flowtactic.signals import ports
from flowtactic.signals.flows import SERVICES

Row = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True, eq=False)
class Finding:
    behaviour: str
    title: str
    # The ends that stay the same when it recurs. A scan has no target, and a roll-up has neither
    # and claims its channels whole.
    source: str | None = None
    target: str | None = None
    # A destination that is known by name. `target` is then only the way there, if it is given.
    domain: str | None = None
    # Whether it crosses the edge of the home network.
    outside: bool = False
    port: int | None = None
    proto: str | None = None
    # When its first and last rows began, in microseconds.
    start: int
    end: int
    tactics: tuple[Tactic, ...]
    techniques: tuple[Technique, ...]
    evidence: tuple[Evidence, ...]
    # The most that it can weigh.
    ceiling: float = math.inf
    # Tells apart findings of one behaviour on the same hosts.
    variant: str = ""
    # Some of its connections. Without these, its first flows are listed.
    uids: Sequence[str] = ()
    # Its flows, if it has any: those of these channels, in its span, whose samples meet `where`.
    channels: Sequence[int] = ()
    where: pl.Expr | None = field(default=None, repr=False)

    @property
    def weight(self) -> float:
        return min(round(sum(each.weight for each in self.evidence), 2), self.ceiling)

    @property
    def hosts(self) -> tuple[str, ...]:
        """What identifies it."""
        return tuple(filter(None, [self.source, self.domain or self.target]))

    def with_evidence(self, weight: float, text: str) -> "Finding":
        return replace(self, evidence=(*self.evidence, Evidence(weight, text)))


def strength(finding: Finding) -> tuple[object, ...]:
    """A key that sorts the weightiest first, and of those the widest."""
    size = len(finding.channels)
    return -finding.weight, -size, finding.start - finding.end, finding.title, finding.evidence


def strongest_episodes(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each subject: its strongest episode, over the span of them all."""
    subjects: dict[object, list[Finding]] = {}
    for each in sorted(findings, key=strength):
        subjects.setdefault((each.hosts, each.port, each.proto), []).append(each)
    joined = []
    for best, *others in subjects.values():
        others = [each for each in others if each.weight >= LEAD]
        start = min(each.start for each in (best, *others))
        end = max(each.end for each in (best, *others))
        if (start, end) != (best.start, best.end):
            best = best.with_evidence(0, "That is the strongest episode; there is more like it")
        channels = sorted({key for each in (best, *others) for key in each.channels})
        joined.append(replace(best, start=start, end=end, channels=channels))
    return joined


def claims(findings: Sequence[Finding]) -> pl.DataFrame:
    """A row for each channel of each finding. `finding` is its place in the sequence."""
    sizes = [len(each.channels) for each in findings]
    keys = (np.asarray(each.channels, np.uint64) for each in findings)
    return pl.DataFrame(
        {
            "channel": np.concatenate([np.empty(0, np.uint64), *keys]),
            "finding": np.repeat(np.arange(len(findings), dtype=np.uint32), sizes),
            "since": np.repeat(np.array([each.start for each in findings], np.int64), sizes),
            "until": np.repeat(np.array([each.end for each in findings], np.int64), sizes),
        }
    )


def of_channel(row: Row) -> dict[str, Any]:
    """The fields of a finding about one channel, or about one episode of it."""
    return {
        "source": row["orig_h"],
        "target": row["resp_h"],
        "outside": row["direction"] != "internal",
        "port": row["port"],
        "proto": row["proto"],
        "start": row.get("start", row["first"]),
        "end": row.get("stop", row["last"]),
        "channels": [row["channel"]],
    }


def port_name(row: Row) -> str:
    """Such as "port 443", "UDP port 53" or "ICMP"."""
    if row["proto"] in ("tcp", "udp"):
        return f"{'UDP ' if row['proto'] == 'udp' else ''}port {row['port']}"
    return "ICMP" if row["proto"] == "icmp" else "another IP protocol"


def login_name(row: Row) -> str | None:
    return ports.LOGIN_SERVICES.get(SERVICES[row["service"]] or "") or ports.LOGIN.get(row["port"])
