"""Beacons. Ordinary software beacons all day, so regularity alone makes only a lead."""

from dataclasses import dataclass

import polars as pl

from flowtactic import attack, words
from flowtactic.behaviours.behaviour import Behaviour, Observations, setting
from flowtactic.behaviours.finding import Finding, Row, of_channel, port_name, strongest_episodes
from flowtactic.behaviours.flow import destinations
from flowtactic.behaviours.flow.destinations import LARGE_PINGS, ODD_TCP, OTHER_UDP, TCP
from flowtactic.behaviours.flow.guessing import Guessing
from flowtactic.behaviours.weights import FAIR, LEAD, LEAD_AT_MOST, SLIGHT, WEAK, evidence
from flowtactic.schema import SECOND
from flowtactic.signals.direction import INTERNAL, OUTBOUND
from flowtactic.signals.domain_channels import domain_channels
from flowtactic.signals.prevalence import NEW_FACTOR
from flowtactic.signals.rhythm import LEAST_FLOWS, episodes, with_channels
from flowtactic.signals.samples import untangled
from flowtactic.signals.traffic import LEAST_UPLOAD, among

# Of the gaps between random arrivals, about this share falls within half of their median.
_BY_CHANCE = 0.42
# Windows domain members call these on a timer.
_DOMAIN_PORTS = [53, 88, 135, 139, 389, 445, 636, 3268]

_FLOWS, _GAPS, _ALIKE, _REGULAR = map(pl.col, ("flows", "gaps", "alike", "regular"))
_SILENT = (pl.col("received") == 0).mean().alias("silent")


@dataclass(frozen=True)
class Beacon(Behaviour):
    """Regular calls to one address or domain, with up to 50% jitter, or retries to a dead one."""

    name, label, plot, everyday = "beacon", "Beacon", "gaps", True
    tactics, techniques = (attack.COMMAND_AND_CONTROL,), destinations.CALLBACK_TECHNIQUES
    next_step = (
        "Find the process on {source} that connects to {target}, and look up who owns that "
        "address. If neither is known to you, block the address and isolate the host."
    )

    regular_share: float = setting(0.7, "Of the gaps, those within half of the period")
    significance: float = setting(1.6, "How far past chance that must be; few calls need more")
    alike_share: float = setting(0.5, "Of the calls, those of like size; odd ports need none")
    same_share: float = setting(0.85, "From here the calls are all alike, as idle polls are")
    steady_share: float = setting(0.5, "With fewer exact gaps, the timer has jitter")
    retries: int = setting(20, "Calls that need no rhythm, to a dead server or an odd port")
    dead_share: float = setting(0.9, "With this many empty calls, the server is gone")
    least_seconds: int = setting(60, "A page load repeats itself for less than this")
    brief_seconds: int = setting(600, "So may a video, so a shorter beacon needs an odd port")
    many_calls: int = setting(100, "Calls that add weight; three times as many add more")
    slow_seconds: int = setting(900, "Updaters are this slow, so their number adds nothing")
    polled_hosts: int = setting(5, "A host that polls this many at home is monitoring")
    retried_ports: int = setting(15, "Retries to this many ports of a host are a repeated scan")

    def find(self, observed: Observations) -> list[Finding]:
        traffic, carrier = observed.traffic, self._carrier(observed)
        guessed = INTERNAL & among(observed.shared(Guessing, Guessing.guesses))
        channels = observed.channels.filter(carrier, ~guessed)
        calls = with_channels(traffic.from_samples(channels, self._episodes), channels)
        if moving := domain_channels(observed.names, NEW_FACTOR * observed.broad):
            named = with_channels(self._episodes(moving[1]), moving[0].filter(carrier))
            calls = pl.concat([calls, named.filter("timed")], how="diagonal_relaxed")
        dead = pl.col("dead")
        calls = (
            calls.with_columns(dead=TCP & (pl.col("silent") >= self.dead_share))
            .filter(
                (pl.col("timed") & ((self.alike_share <= _ALIKE) | pl.col("odd_port")))
                | ((self.retries <= _GAPS) & (dead | (ODD_TCP & (self.alike_share <= _ALIKE)))),
                ~(pl.col("peer_to_peer") & dead),
            )
            .with_columns(peers=pl.n_unique("source").over("destination"))
            .filter(
                ~dead | (pl.n_unique("port").over("source", "target", dead) < self.retried_ports),
                OUTBOUND | (pl.n_unique("target").over("origin") < self.polled_hosts),
            )
        )
        if traffic.site:
            calls = calls.filter(~traffic.site.knows_rhythm(calls))
        # An idle poll is small. Large calls count as an upload instead.
        same = ~dead & (self.same_share <= _ALIKE) & (pl.col("median_sent") < LEAST_UPLOAD)
        calls = calls.with_columns(
            same=same, jitter=same & pl.col("timed") & (pl.col("steady") < self.steady_share)
        )
        odd = OUTBOUND & (ODD_TCP | pl.col("jitter") | LARGE_PINGS | (pl.col("port") == 53))
        calls = observed.names.describe(destinations.without_habits(calls, odd, observed))
        return strongest_episodes(self._beacon(r, observed) for r in calls.iter_rows(named=True))

    def _carrier(self, observed: Observations) -> pl.Expr:
        not_dns = (pl.col("port") == 53) & (pl.col("service") == 0) & (pl.col("two_way") > 0)
        protocol = (
            # A flow with no handshake is a keep-alive of a connection that Zeek has timed out.
            (TCP & (pl.col("opened") > (_FLOWS / 2).clip(0, self.many_calls)))
            | OTHER_UDP
            | (not_dns & observed.traffic.names_services)
            | (LARGE_PINGS & pl.col("port").is_in([8, 128]))
        )
        inside = INTERNAL & TCP & ~pl.col("port").is_in(_DOMAIN_PORTS)
        return (_FLOWS >= LEAST_FLOWS) & destinations.FORWARDS & protocol & (OUTBOUND | inside)

    def _episodes(self, samples: pl.DataFrame) -> pl.DataFrame:
        timed = (self.regular_share <= _REGULAR) & (
            (_REGULAR - _BY_CHANCE) * _GAPS.sqrt() >= self.significance
        )
        found = episodes(samples, _SILENT).with_columns(timed=timed)
        clear = pl.col("count").filter("timed").max() >= self.same_share * pl.max("among")
        rest = samples.filter(~among(found.group_by("channel").agg(clear=clear).filter("clear")))
        # Other traffic to the same service is told from the calls by its sizes. Two copies of one
        # implant take turns. Picking flows makes a rhythm likelier, so these must be more regular.
        picked = episodes(rest, _SILENT, pl.first("takes_turns"), pick=untangled).filter(
            pl.col("count") < self.same_share * pl.col("among"),
            self.same_share <= _REGULAR,
            ~pl.col("takes_turns") | ((2 * self.retries <= _GAPS) & (pl.col("pace") >= 1)),
        )
        return pl.concat([found, picked.drop("takes_turns").with_columns(timed=timed)]).filter(
            pl.col("stop") - pl.col("start") >= self.least_seconds * SECOND,
            pl.col("timed") | (self.retries <= _GAPS),
        )

    def _beacon(self, row: Row, observed: Observations) -> Finding:
        count, period, dead, timed = row["count"], row["period"], row["dead"], row["timed"]
        seconds, members = (row["stop"] - row["start"]) / SECOND, row.get("members")
        where = f"{row.get('domain') or row['resp_h']} {port_name(row)}"
        every = f"about every {words.span(period)}" if timed else words.count(count, "time")
        which = f"{count:,} of " * (count < row["among"]) + words.count(row["among"], "connection")
        rhythm = f"; {words.share(row['regular'])} of the gaps are near {words.span(period)}"
        sizes = f"{words.size(row['median_sent'])} out and {words.size(row['median_received'])}"
        calls = (row["gaps"] + 1) * (period <= self.slow_seconds)
        many = WEAK * (calls >= self.many_calls) + SLIGHT * (calls >= 3 * self.many_calls)
        brief = seconds < self.brief_seconds and not row["odd_port"]
        late = words.span((row["first"] - row["source_first"]) / SECOND)
        whole = count == row["flows"]
        signs = evidence(
            (
                True,
                LEAD - WEAK * (not timed) - WEAK * brief + many,
                f"{which} over {words.span(seconds)}{rhythm * timed}",
            ),
            (members and whole, 0, f"They went to {len(members or ()):,} addresses of that domain"),
            (
                dead,
                WEAK if row["odd_port"] else SLIGHT,
                f"{words.share(row['silent'])} got no data back: the server seems to be gone",
            ),
            (
                row["same"],
                WEAK,
                f"{words.share(row['alike'])} repeat the same size, about {sizes} back",
            ),
            (
                row["jitter"],
                FAIR if calls >= self.many_calls else WEAK,
                "The gaps vary at random around the period, as implants do to avoid notice",
            ),
            (not row["old"], SLIGHT, f"The first contact came {late} into the host's activity"),
        )
        return self.finding(
            **of_channel(row) | {"channels": members or [row["channel"]]},
            title=f"{row['orig_h']} {'keeps trying' if dead else 'calls'} {where} {every}",
            domain=row.get("domain"),
            techniques=destinations.callback_techniques(row, observed),
            evidence=signs + destinations.signs(row, observed, "make such calls to"),
            ceiling=LEAD_AT_MOST if brief else destinations.ceiling(row),
        )
