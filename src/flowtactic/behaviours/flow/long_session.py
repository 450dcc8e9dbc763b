"""Long sessions."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from flowtactic import attack, words
from flowtactic.behaviours.behaviour import Behaviour, Observations, setting
from flowtactic.behaviours.finding import Finding, Row, of_channel, port_name
from flowtactic.behaviours.flow import destinations
from flowtactic.behaviours.flow.destinations import LARGE_PINGS, ODD_TCP, OTHER_UDP, TCP
from flowtactic.behaviours.weights import CLEAR, STRONG, WEAK, evidence
from flowtactic.schema import SECOND
from flowtactic.signals import ports
from flowtactic.signals.direction import INTERNAL, OUTBOUND
from flowtactic.signals.traffic import LEAST_SESSION

# Above these, Windows picks ports for RPC.
_UNASSIGNED = pl.col("port").is_between(1024, 49151) & ~pl.col("port").is_in(
    {*ports.REMOTE_ADMIN, *ports.APPLICATION}
)


@dataclass(frozen=True)
class LongSession(Behaviour):
    """A connection that stays open for an hour, or for minutes on an odd port or protocol."""

    name, label, plot, everyday = "long_session", "Long session", "sessions", True
    tactics, techniques = (attack.COMMAND_AND_CONTROL,), destinations.CALLBACK_TECHNIQUES
    aspects = frozenset(["duration"])
    next_step = (
        "Find the process on {source} that holds the connection to {target}. Remote support "
        "tools and VPNs look like this too: check that it is one that you allow."
    )

    long_seconds: int = setting(3600, "Downloads and calls are mostly shorter", least=3600)
    odd_seconds: int = setting(120, "The same on an odd port or protocol", least=LEAST_SESSION)
    all_day_seconds: int = setting(4 * 3600, "A session this long adds weight")
    reply_bytes: int = setting(20_000, "From here, sending twice what comes back adds weight")

    def find(self, observed: Observations) -> Iterator[Finding]:
        longest, total = pl.col("longest") / SECOND, pl.col("duration") / SECOND
        opaque = (pl.col("unrecognised") > 0) & observed.traffic.names_services
        odd = ODD_TCP | LARGE_PINGS | (OUTBOUND & TCP & opaque & pl.col("port").is_in([80, 443]))
        # A tool that reconnects leaves several shorter sessions.
        long = (longest >= self.long_seconds) | (
            pl.col("odd_port") & (total >= self.long_seconds) & (4 * longest >= self.long_seconds)
        )
        # Inside, shares, databases and terminals stay open all day, but in known protocols.
        private = INTERNAL & opaque & _UNASSIGNED & (pl.col("endpoint_clients") <= 2)
        sessions = observed.channels.filter(
            long | ((odd | private) & (longest >= self.odd_seconds)),
            OUTBOUND | private,
            TCP | OTHER_UDP | LARGE_PINGS,
            pl.col("two_way") > 0,
            destinations.FORWARDS,
        ).with_columns(long=long, peers=pl.n_unique("source").over("destination"))
        sessions = destinations.without_habits(sessions, odd, observed)
        for row in observed.names.describe(sessions).filter(~pl.col("usual_length")).to_dicts():
            yield self._session(row, observed)

    def _session(self, row: Row, observed: Observations) -> Finding:
        sent, received, longest = row["sent"], row["received"], row["longest"] / SECOND
        where = f"{row['resp_h']} {port_name(row)}"
        signs = evidence(
            (
                True,
                (STRONG if row["long"] else CLEAR) + WEAK * (longest >= self.all_day_seconds),
                f"{words.count(row['flows'], 'connection')} sent {words.size(sent)} "
                f"and received {words.size(received)}",
            ),
            (
                sent >= max(2 * received, self.reply_bytes),
                WEAK,
                "The host sent far more than it fetched, as it would when answering commands",
            ),
            (
                row["direction"] == "internal",
                WEAK,
                "At most one other host uses this service, and Zeek recognised no protocol",
            ),
        )
        return self.finding(
            **of_channel(row),
            title=f"{row['orig_h']} stayed connected to {where} for {words.span(longest)}",
            techniques=destinations.callback_techniques(row, observed),
            evidence=signs + destinations.signs(row, observed, "stay connected to"),
            ceiling=destinations.ceiling(row),
        )
