"""Guessing that seems to succeed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import polars as pl

from flowtactic import attack, words
from flowtactic.behaviours.behaviour import Behaviour, Observations, setting
from flowtactic.behaviours.finding import Finding, Row, of_channel, port_name
from flowtactic.behaviours.flow.guessing import Guessing
from flowtactic.behaviours.weights import HIGH, WEAK, evidence
from flowtactic.schema import SECOND
from flowtactic.signals import ports
from flowtactic.signals.direction import INBOUND
from flowtactic.signals.flows import LOGIN
from flowtactic.signals.rhythm import LEAST_FLOWS
from flowtactic.signals.samples import BYTES
from flowtactic.signals.traffic import among

_TIME, _TRIES, _LOGIN = map(pl.col, ("time", "tries", "login"))
_GUESS = pl.col("median_sent") + pl.col("median_received")
# The first and last guess that count for a session: those of the episode since the one before.
_EDGES: tuple[tuple[str, pl.Expr, Literal["forward", "backward"]], ...] = (
    ("first", pl.max_horizontal("start", pl.col("earlier") + 1), "forward"),
    ("last", pl.min_horizontal("stop", _TIME - 1), "backward"),
)
# Each episode is held against each session. The largest is the whole channel, and covers the rest.
_MOST_EPISODES = 32


@dataclass(frozen=True)
class BreakIn(Behaviour):
    """Brisk or long guessing, and then a much larger or longer session from the same source."""

    name, label, plot = "break_in", "Login after guessing", "login"
    tactics = (attack.INITIAL_ACCESS, attack.LATERAL_MOVEMENT, attack.CREDENTIAL_ACCESS)
    techniques = (attack.BRUTE_FORCE, attack.VALID_ACCOUNTS)
    suspect, stands_alone, aspects = "target", True, frozenset(["duration"])
    next_step = (
        "Check on {target} which account logged in from {source} at this time. If its owner does "
        "not recognise the session, isolate the host and change that account's credentials."
    )

    least_tries: int = setting(
        15, "Guesses in a row before it; scripts make fewer", least=LEAST_FLOWS
    )
    known_tries: int = setting(30, "The same from a source that has had real sessions there")
    brisk_seconds: int = setting(60, "Small sessions further apart are a person at work")
    slow_tries: int = setting(50, "Unless there are this many")
    soon_seconds: int = setting(600, "A known source, or one at no login, must get in this soon")
    paced_share: float = setting(0.7, "Of all-day guesses, the gaps near their period")
    size_factor: float = setting(8.0, "A real session is this many times as large as a guess")
    more_bytes: int = setting(15_000, "And larger by this much")
    long_seconds: int = setting(180, "Or it outlasts the time that servers give a login")
    long_bytes: int = setting(2000, "And is larger by this much, as a tarpit's is not")

    def find(self, observed: Observations) -> Iterator[Finding]:
        guesses = observed.shared(Guessing, Guessing.guesses).filter(
            # On a public web server, a large answer after many small ones is just a visit.
            ~(INBOUND & pl.col("port").is_in(ports.WEB)),
            ~pl.col("application"),
            ~pl.col("incidental"),
            ~(pl.col("fleet") & pl.col("standing")),
            # All day, a guessing tool keeps a pace, and a build server logs in as work comes.
            ~pl.col("monitor") | (pl.col("regular") >= self.paced_share),
        )
        if guesses.is_empty():
            return
        channels = observed.channels.filter(among(guesses, "pair"))
        # A password that was guessed on one service may be used on another login.
        doors = channels.filter(LOGIN | among(guesses)).select("channel", "pair", open=LOGIN)
        guessing = observed.configured(Guessing)
        logins = observed.traffic.from_samples(
            doors, partial(self._logins, guessing, guesses, doors)
        )
        first = logins.sort("time", -_TRIES.cast(pl.Int64), "start").unique("pair", keep="first")
        ends = channels.select(
            "channel", "orig_h", "resp_h", "direction", "port", "proto", "first", "last"
        )
        yield from map(self._break_in, first.join(ends, "channel").iter_rows(named=True))

    def _logins(
        self, guessing: Guessing, guesses: pl.DataFrame, doors: pl.DataFrame, samples: pl.DataFrame
    ) -> pl.DataFrame:
        """The real sessions that follow enough guesses, with those `tries` counted."""
        seconds = pl.col("duration") / SECOND
        large = pl.max_horizontal(self.size_factor * _GUESS, _GUESS + self.more_bytes) <= BYTES
        long = seconds >= (self.size_factor * pl.col("median_duration")).clip(self.long_seconds)
        largest = pl.int_range(pl.len()).over("pair") < _MOST_EPISODES
        admin = _LOGIN | pl.col("port").is_in(list(ports.REMOTE_ADMIN))
        runs = guesses.sort(-pl.col("among").cast(pl.Int64), "start", "port").filter(largest)
        runs = runs.select(
            "pair", "start", "stop", "among", "pace", "^median_.*$", guess="channel", admin=admin
        )
        sessions = (
            samples.filter((self.more_bytes <= BYTES) | (seconds >= self.long_seconds))
            .join(doors, "channel")
            .join(runs.with_row_index("run"), "pair")
            .filter(pl.col("open") | (pl.col("channel") == pl.col("guess")))
            .filter(large | (long & (_GUESS + self.long_bytes <= BYTES)))
            .sort("time")
            .with_columns(earlier=_TIME.shift().over("run"))
            .filter(pl.col("start") < _TIME)
        )
        attempt = pl.when("login").then(guessing.attempt(login=True))
        attempts = (
            samples.join(guesses.select("channel", "login").unique(), "channel")
            .filter(attempt.otherwise(guessing.attempt(login=False)))
            .sort("time")
            .select(guess="channel", at=_TIME, number=pl.int_range(pl.len()).over("channel"))
        )
        for edge, moment, way in _EDGES:
            marks = attempts.select("guess", "at", pl.col("at", "number").name.prefix(f"{edge}_"))
            sessions = sessions.with_columns(at=moment).sort("at")
            sessions = sessions.join_asof(
                marks, on="at", by="guess", strategy=way, check_sortedness=False
            )
        known, soon = pl.col("earlier").is_not_null(), self.soon_seconds * SECOND
        return sessions.with_columns(
            tries=pl.col("last_number") - pl.col("first_number") + 1
        ).filter(
            pl.when(known).then(self.known_tries).otherwise(self.least_tries) <= _TRIES,
            (pl.col("pace") <= self.brisk_seconds) | (self.slow_tries <= _TRIES),
            (pl.col("admin") & ~known) | (_TIME - pl.col("last_at") <= soon),
            # At any other service, only a run of guesses that ends in the session is telling.
            pl.col("admin") | (~known & (0.9 * pl.col("among") <= _TRIES)),
        )

    def _break_in(self, row: Row) -> Finding:
        moved = words.size(row["sent"] + row["received"])
        guess = words.size(row["median_sent"] + row["median_received"])
        after = words.span((row["time"] - row["first_at"]) / SECOND)
        entry = attack.INITIAL_ACCESS if row["direction"] == "inbound" else attack.LATERAL_MOVEMENT
        return self.finding(
            **of_channel(row) | {"start": row["time"], "end": row["last"]},
            title=f"{row['orig_h']} seems to have logged in to {row['resp_h']} {port_name(row)} "
            "after guessing",
            tactics=(entry, attack.CREDENTIAL_ACCESS),
            evidence=evidence(
                (
                    True,
                    HIGH,
                    f"A session moved {moved} in {words.span(row['duration'] / SECOND)}; "
                    f"a guess moved {guess} in {words.span(row['median_duration'])}",
                ),
                (
                    True,
                    WEAK,
                    f"It began {after} after the first of {words.count(row['tries'], 'attempt')}",
                ),
            ),
        )
