"""A few guesses at each of many hosts."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from flowtactic import attack, words
from flowtactic.behaviours.behaviour import Behaviour, Observations, setting
from flowtactic.behaviours.finding import Finding, port_name
from flowtactic.behaviours.weights import ALERT, WEAK, evidence
from flowtactic.signals.direction import OUTBOUND
from flowtactic.signals.flows import LOGIN
from flowtactic.signals.samples import BYTES, TWO_WAY


@dataclass(frozen=True)
class Spraying(Behaviour):
    """Small sessions at the logins of many outside hosts."""

    name, label, plot, subject = "spraying", "Password spraying", "hosts", "source"
    tactics, techniques = (attack.CREDENTIAL_ACCESS,), (attack.BRUTE_FORCE,)
    aspects = frozenset(["repetition", "breadth"])
    next_step = (
        "Find the process on {source} that makes these logins. Worms and bots spread this way, "
        "so block the port outbound until you know."
    )

    least_hosts: int = setting(20, "People log in to fewer outside hosts than this")
    session_bytes: int = setting(8000, "A larger session does real work")

    def find(self, observed: Observations) -> Iterator[Finding]:
        sessions = pl.col("two_way")
        tried = observed.channels.filter(
            OUTBOUND, LOGIN, sessions > 0, self.session_bytes * sessions >= BYTES
        )
        by_port = tried.group_by("fan_out").agg(
            pl.first("orig_h", "port", "proto"),
            sessions.sum(),
            pl.min("first_two_way"),
            pl.max("last"),
            "channel",
            hosts=pl.len(),
            size=BYTES.sum() / sessions.sum(),
        )
        for row in by_port.filter(pl.col("hosts") >= self.least_hosts).iter_rows(named=True):
            hosts = words.count(row["hosts"], "outside host")
            made = f"{words.count(row['two_way'], 'session')} of {words.size(row['size'])}"
            yield self.finding(
                title=f"{row['orig_h']} tried to log in to {hosts} on {port_name(row)}",
                source=row["orig_h"],
                outside=True,
                port=row["port"],
                start=row["first_two_way"],
                end=row["last"],
                evidence=evidence((True, ALERT + WEAK, f"{made} on average, too small for work")),
                channels=row["channel"],
                where=TWO_WAY,
            )
