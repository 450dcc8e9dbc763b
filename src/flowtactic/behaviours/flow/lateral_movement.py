"""Fan-out over the protocols of remote administration."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from flowtactic import attack, words
from flowtactic.behaviours.behaviour import Behaviour, Observations, setting
from flowtactic.behaviours.finding import Finding, Row
from flowtactic.behaviours.flow.guessing import Guessing
from flowtactic.behaviours.weights import ALERT, CLEAR, LEAD, WEAK, evidence
from flowtactic.schema import DAY, HOUR, SECOND
from flowtactic.signals import ports
from flowtactic.signals.direction import INTERNAL
from flowtactic.signals.prevalence import NEW_FACTOR, OLD
from flowtactic.signals.samples import BYTES, TWO_WAY
from flowtactic.signals.traffic import among

_TECHNIQUES = {
    "SMB": attack.ADMIN_SHARES,
    "RDP": attack.REMOTE_DESKTOP,
    "SSH": attack.SSH,
    "WinRM": attack.WINRM,
}
_FIRST, _CLIENTS = pl.col("first_two_way"), pl.col("endpoint_clients")


def _within(span: int) -> pl.Expr:
    """For each row of a group, how many began in the span from its own start."""
    return _FIRST.sort().search_sorted(_FIRST + span, "right") - _FIRST.sort().search_sorted(_FIRST)


@dataclass(frozen=True)
class LateralMovement(Behaviour):
    """SMB, RDP, SSH or WinRM sessions from one host on several others that are no servers."""

    name, label, plot, subject = "lateral_movement", "Lateral movement", "hosts", "source"
    tactics, techniques = (attack.LATERAL_MOVEMENT,), tuple(_TECHNIQUES.values())
    aspects = frozenset(["breadth"])
    next_step = (
        "Ask whether an administrator was working from {source}. If not, see which account logged "
        "in on {target}, and look there for new services and scheduled tasks."
    )

    lead_hosts: int = setting(3, "Hosts reached for a lead")
    quick_hosts: int = setting(4, "Hosts reached within an hour for an alert")
    many_hosts: int = setting(10, "Hosts for an alert at any pace; within an hour, it is a worm")
    session_bytes: int = setting(2500, "Less is a banner or a negotiation, unless from a worm")
    server_users: int = setting(3, "A host is a server if this many, or 2%, go only there")
    standing_hours: int = setting(
        6, "A management host returns in this many hours of its first day"
    )
    guessed_tries: int = setting(15, "A host that got this many guesses was not reached by them")
    short_log_seconds: int = setting(1800, "In less, one round of monitoring looks like a worm")

    def find(self, observed: Observations) -> Iterator[Finding]:
        # Refused logins reach nothing.
        guesses = observed.shared(Guessing, Guessing.guesses).filter(
            pl.col("login") | ~pl.col("short_log"),
            pl.col("among") >= self.guessed_tries,
            2 * pl.col("among") > pl.col("two_way"),
        )
        sessions = observed.channels.filter(
            INTERNAL,
            ~among(guesses),
            pl.col("port").is_in(list(ports.REMOTE_ADMIN)),
            pl.col("two_way") > 0,
            NEW_FACTOR * observed.broad > _CLIENTS,
            ~pl.col("usual_pair"),
            proto="tcp",
        )
        since = pl.col("time") - pl.min("time")
        visits = (since.filter(since < DAY) / HOUR).round().n_unique()
        hours = observed.traffic.from_samples(
            sessions, lambda rows: rows.filter(TWO_WAY).group_by("channel").agg(hours=visits)
        )
        standing = (pl.col("hours") >= self.standing_hours) & (
            _FIRST - pl.col("source_first") <= DAY / pl.col("hours")
        )
        worm = _within(HOUR).max().over("fan_out") >= self.many_hosts
        worm &= observed.traffic.seconds >= self.short_log_seconds
        sessions = (
            sessions.join(hours, "channel")
            .filter(~standing, (standing.sum() < self.many_hosts).over("source"))
            .filter(worm | ((self.session_bytes <= BYTES) & (observed.broad > _CLIENTS)))
        )
        # Others that fan out may be infected too, unless they fetch files, or began the day so.
        fetches = (pl.col("received") > pl.col("sent")) & pl.col("port").is_in([139, 445])
        user = fetches | (OLD & (pl.col("source_targets") > pl.len().over("source")))
        fans_out = pl.n_unique("target").over("source") >= self.lead_hosts
        user, sessions = pl.col("user"), sessions.filter(fans_out).with_columns(user=user)
        sessions = sessions.filter(
            _CLIENTS - (~user).sum().over("endpoint") - user
            < max(self.server_users, observed.home_hosts // 50)
        )
        reached = sessions.group_by("source", "target").agg(
            pl.first("orig_h"), pl.sum("sent"), pl.max("last"), _FIRST.min(), "port", "channel"
        )
        by_source = reached.group_by("source").agg(
            pl.first("orig_h"),
            pl.sum("sent"),
            pl.max("last"),
            _FIRST.min(),
            pl.col("port", "channel").explode(),
            hosts=pl.len(),
            span=_FIRST.max() - _FIRST.min(),
            in_an_hour=_within(HOUR).max(),
        )
        yield from map(
            self._fan_out, by_source.filter(pl.col("hosts") >= self.lead_hosts).to_dicts()
        )

    def _fan_out(self, row: Row) -> Finding:
        protocols = sorted({ports.REMOTE_ADMIN[port] for port in row["port"]})
        hosts, quick = row["hosts"], row["in_an_hour"]
        over = words.listing(protocols, len(protocols))
        alert = quick >= self.quick_hosts or hosts >= self.many_hosts
        return self.finding(
            title=f"{row['orig_h']} opened {over} sessions on {words.count(hosts, 'host')}",
            source=row["orig_h"],
            start=row["first_two_way"],
            end=row["last"],
            techniques=tuple(_TECHNIQUES[name] for name in protocols),
            evidence=evidence(
                (
                    True,
                    ALERT if alert else LEAD + CLEAR * (quick >= self.lead_hosts),
                    f"It first reached them within {words.span(row['span'] / SECOND)}, "
                    f"and sent them {words.size(row['sent'])}",
                ),
                (
                    True,
                    WEAK * (quick >= self.many_hosts),
                    "They are no servers: few hosts use them that do not also fan out",
                ),
                (len(protocols) > 1, WEAK, "It used more than one way in"),
            ),
            channels=row["channel"],
            where=TWO_WAY,
        )
