"""The internet's background guessing."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from flowtactic import attack, words
from flowtactic.behaviours.behaviour import Behaviour, Observations
from flowtactic.behaviours.finding import Finding, login_name, port_name
from flowtactic.behaviours.flow.guessing import Guessing
from flowtactic.behaviours.weights import CLEAR, LEAD, LEAD_AT_MOST, evidence


@dataclass(frozen=True)
class InternetGuessing(Behaviour):
    """All guessing from outside as one lead, on a network that the internet scans."""

    name, label, plot = "internet_guessing", "Internet background guessing", "sizes"
    tactics, techniques = (attack.CREDENTIAL_ACCESS,), (attack.BRUTE_FORCE,)
    subject, background = "target", True
    next_step = (
        "Turn off password logins on {target}, or limit who can reach them. A guess that seems "
        "to succeed is reported as an incident of its own."
    )

    def find(self, observed: Observations) -> Iterator[Finding]:
        guesses = observed.shared(Guessing, Guessing.guesses).filter("background").unique("channel")
        if guesses.is_empty():
            return
        sources, hosts, sessions, start, end = guesses.select(
            pl.n_unique("source", "target"), pl.sum("two_way"), pl.min("first"), pl.max("last")
        ).row(0)
        services = {login_name(row) or port_name(row) for row in guesses.iter_rows(named=True)}
        where = guesses["resp_h"][0] if hosts == 1 else words.count(hosts, "host")
        made = f"They made {words.count(sessions, 'session')} on {words.listing(sorted(services))}"
        yield self.finding(
            title=f"{words.count(sources, 'outside address')} guessed passwords on {where}",
            outside=True,
            start=start,
            end=end,
            evidence=evidence(
                (True, LEAD + CLEAR, f"{made}, with runs of short ones of like size"),
                (True, 0, "Every open login gets this: allow keys only, or limit who can reach it"),
            ),
            channels=guesses["channel"].to_list(),
            ceiling=LEAD_AT_MOST,
        )
