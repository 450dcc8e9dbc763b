"""Password guessing."""

import math
from dataclasses import dataclass

import polars as pl

from flowtactic import attack, words
from flowtactic.behaviours.behaviour import Behaviour, Observations, setting
from flowtactic.behaviours.finding import (
    Finding,
    Row,
    login_name,
    of_channel,
    port_name,
    strongest_episodes,
)
from flowtactic.behaviours.flow.scan import Scan
from flowtactic.behaviours.weights import ALERT, FAIR, LEAD, LEAD_AT_MOST, STRONG, WEAK, evidence
from flowtactic.schema import HOUR, SECOND
from flowtactic.signals import ports
from flowtactic.signals.direction import INBOUND, INTERNAL, OUTBOUND
from flowtactic.signals.flows import LOGIN, SERVICES
from flowtactic.signals.rhythm import LEAST_FLOWS, episodes, with_channels
from flowtactic.signals.samples import BYTES, TWO_WAY, like_sized
from flowtactic.signals.traffic import among

_TRIES, _PACE, _ALIKE, _LOGIN = map(pl.col, ("among", "pace", "alike", "login"))
_WEB = pl.col("port").is_in(ports.WEB)
_SSH = (pl.col("port") == 22) | (pl.col("service") == SERVICES.index("ssh"))


@dataclass(frozen=True)
class Guessing(Behaviour):
    """Many short sessions of like size: from 8 at a login service, and from 30 on any port."""

    name, label, plot = "guessing", "Password guessing", "sizes"
    tactics, techniques = (attack.CREDENTIAL_ACCESS,), (attack.BRUTE_FORCE,)
    next_step = (
        "Read the authentication log of {target} for this period: which accounts did {source} "
        "try, and did any succeed? A stale saved password looks the same."
    )

    login_bytes: int = setting(16_000, "A refused login is a handshake and a few messages")
    login_seconds: int = setting(150, "Servers hold an idle login for up to two minutes")
    other_bytes: int = setting(64_000, "On other ports, a refusal may be a whole page")
    other_seconds: int = setting(60, "On other ports, nothing waits for a person")
    ssh_bytes: int = setting(400, "A banner check sends less than SSH's key exchange")
    alike_share: float = setting(0.6, "Of the short sessions, those of like size")
    same_share: float = setting(0.8, "From here they are all alike, as a web page's files are not")
    brisk_tries: int = setting(15, "Guesses for an alert, at a brisk pace")
    brisk_seconds: int = setting(30, "The longest gap of a brisk pace")
    slow_tries: int = setting(50, "Guesses for an alert at any pace")
    many_tries: int = setting(100, "Guesses that add weight, and that a web port needs")
    rapid_tries: int = setting(30, "Guesses needed on other ports, or at an outside login")
    rapid_seconds: int = setting(15, "Their longest gap, since programs repeat themselves too")
    web_seconds: int = setting(2, "The same on a web port")
    application_tries: int = setting(200, "Databases and directories get fewer like requests")
    refusal_bytes: int = setting(2000, "A larger answer from one of those is a result")
    job_seconds: int = setting(55, "Scheduled jobs and monitors log in no more often")
    steady_share: float = setting(0.6, "With this many exact gaps, it is a timer")
    standing_hours: int = setting(2, "What began with its host and lasts this long is a program")
    fleet_hosts: int = setting(4, "This many hosts with a standing habit there are a fleet")

    def find(self, observed: Observations) -> list[Finding]:
        guesses = observed.shared(Guessing, Guessing.guesses).filter(~pl.col("background"))
        attempt = {login: self.attempt(login=login) for login in (True, False)}
        rows = guesses.iter_rows(named=True)
        return strongest_episodes(self._guessing(row, attempt[row["login"]]) for row in rows)

    def attempt(self, *, login: bool) -> pl.Expr:
        """Whether a sample could be one guess."""
        size = self.login_bytes if login else self.other_bytes
        seconds = self.login_seconds if login else self.other_seconds
        return TWO_WAY & (size >= BYTES) & (pl.col("duration") <= seconds * SECOND)

    def guesses(self, observed: Observations) -> pl.DataFrame:
        """The episodes that look like guessing, with flags for what speaks against that."""
        seconds, origin = observed.traffic.seconds, observed.traffic.totals.origin
        lasting = min(self.standing_hours * HOUR, 0.9 * seconds * SECOND)

        def standing(first: pl.Expr, last: pl.Expr) -> pl.Expr:
            # A host that does nothing else is no sign that this began with it.
            others = pl.col("source_two_way") - pl.col("two_way")
            since = pl.when(others >= LEAST_FLOWS).then("source_first").otherwise(origin)
            return (first - since < HOUR) & (last - first >= lasting) & (seconds * SECOND >= HOUR)

        start, stop, first, last = map(pl.col, ("start", "stop", "first", "last"))
        unbroken = standing(start, stop) & (stop - start <= 3 * _TRIES * _PACE * SECOND)
        # Every part of a program's unbroken polling is the same program.
        polling = (_PACE.filter(unbroken).min().over("channel") <= 2 * _PACE).fill_null(False)
        timer = (pl.col("steady") >= self.steady_share).fill_null(False)
        scheduled = timer & (pl.col("period") >= self.job_seconds)
        runs = self._episodes(observed).filter(
            pl.when(_LOGIN).then(INBOUND | ~scheduled).otherwise(~polling)
        )
        runs = runs.filter(self._could_be_guesses()).with_columns(
            peers=pl.n_unique("source").over("endpoint"),
            background=INBOUND & observed.shared(Scan, Scan.exposed),
            short_log=seconds * SECOND < HOUR,
        )
        peers, all_day = pl.col("peers"), last - first >= 0.9 * seconds * SECOND
        few = self.many_tries > _TRIES
        habit = standing(first, last) & (peers >= self.fleet_hosts) & few
        broad = (peers >= observed.broad) & (few | ~_LOGIN | standing(first, last))
        slow = (self.job_seconds <= _PACE) | (timer & (self.rapid_seconds < _PACE))
        result = pl.col("median_received") > self.refusal_bytes
        return runs.with_columns(
            standing=standing(first, last),
            fleet=(habit | broad) & ~INBOUND,
            popular=~_LOGIN & (pl.col("endpoint_clients") >= observed.broad),
            # Amid a host's real work there, a script makes short runs of like sessions too.
            incidental=(pl.col("two_way") >= 3 * _TRIES)
            & (pl.when(_LOGIN).then(self.rapid_tries).otherwise(self.many_tries) > _TRIES),
            monitor=~INBOUND & standing(first, last) & all_day & slow,
            application=~(_LOGIN | INBOUND)
            & pl.col("port").is_in(ports.APPLICATION)
            & (result | (self.application_tries > _TRIES)),
        ).filter(_LOGIN | ~(INTERNAL & pl.col("fleet")))

    def _episodes(self, observed: Observations) -> pl.DataFrame:
        sessions = pl.min_horizontal("two_way", "opened")
        # A learned rhythm is the service's, whoever calls, so it cannot vouch for a stranger.
        stranger = (INBOUND | (INTERNAL & LOGIN)) & ~pl.col("usual_pair")
        channels = observed.channels.with_columns(login=LOGIN).filter(
            sessions >= pl.when(_LOGIN).then(LEAST_FLOWS).otherwise(self.rapid_tries),
            _LOGIN | ~OUTBOUND,
            ~pl.col("usual") | stranger,
            proto="tcp",
        )

        at_login = among(channels.filter("login"))
        attempt = (
            pl.when(at_login).then(self.attempt(login=True)).otherwise(self.attempt(login=False))
        )
        runs = observed.traffic.from_samples(
            channels, lambda rows: episodes(rows.filter(attempt), pick=like_sized, steps=False)
        )
        found = with_channels(runs, channels)
        return found.with_columns(_ALIKE * pl.col("count") / _TRIES)

    def _could_be_guesses(self) -> pl.Expr:
        rapid = (self.rapid_tries <= _TRIES) & (self.rapid_seconds >= _PACE)
        web = (self.many_tries <= _TRIES) & (self.web_seconds >= _PACE)
        # Version control and file transfer reach outside servers in small, like sessions too.
        at_login = (~_SSH | (pl.col("median_sent") >= self.ssh_bytes)) & (~OUTBOUND | rapid)
        elsewhere = pl.when(_WEB).then(web & (self.same_share <= _ALIKE)).otherwise(rapid)
        return (self.alike_share <= _ALIKE) & pl.when(_LOGIN).then(at_login).otherwise(elsewhere)

    def _guessing(self, row: Row, attempt: pl.Expr) -> Finding:
        login, tries, pace = login_name(row), row["among"], row["pace"]
        sizes = f"{words.size(row['median_sent'])} out and {words.size(row['median_received'])}"
        brisk = (
            tries >= self.brisk_tries and pace <= self.brisk_seconds
        ) or tries >= self.slow_tries
        where = f"{row['resp_h']} {port_name(row)}"
        return self.finding(
            **of_channel(row),
            where=attempt,
            title=f"{row['orig_h']} seems to guess {f'{login} ' * bool(login)}passwords on {where}",
            evidence=evidence(
                (
                    True,
                    (ALERT if brisk else LEAD) if login else ALERT - WEAK,
                    f"{words.count(tries, 'short session')}, typically {words.span(pace)} apart",
                ),
                (
                    True,
                    WEAK * (row["alike"] >= self.same_share) + WEAK * (tries >= self.many_tries),
                    f"{words.share(row['alike'])} are alike in size, about {sizes} back",
                ),
                (row["popular"], -WEAK, f"{row['endpoint_clients']:,} hosts use this service"),
                (row["incidental"], 0, "Most of its sessions there are not in this run"),
                (row["monitor"], -STRONG, "Its sessions there span the log, as monitoring does"),
                (row["application"], -WEAK - FAIR, "Programs repeat requests to such services too"),
                (
                    row["fleet"],
                    -WEAK - FAIR,
                    f"{words.count(row['peers'] - 1, 'other host')} make such sessions there too",
                ),
                (
                    not login and row["short_log"],
                    -FAIR,
                    "The log is too short to tell this from an application's routine",
                ),
            ),
            ceiling=LEAD_AT_MOST
            if row["monitor"] or row["fleet"] or row["incidental"]
            else math.inf,
        )
