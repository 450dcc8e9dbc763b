"""Uploads. They are weighed by a day's size, since a share shrinks as the logs grow."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from flowtactic import attack, words
from flowtactic.behaviours.behaviour import Behaviour, Observations, setting
from flowtactic.behaviours.finding import Finding, Row, of_channel, port_name
from flowtactic.behaviours.flow import destinations
from flowtactic.behaviours.flow.destinations import FORWARDS
from flowtactic.behaviours.weights import CLEAR, LEAD_AT_MOST, WEAK, evidence
from flowtactic.schema import DAY, SECOND
from flowtactic.signals import ports
from flowtactic.signals.direction import INBOUND, INTERNAL, OUTBOUND
from flowtactic.signals.traffic import LEAST_UPLOAD

# This many unanswered packets are a flood.
_TORRENT = 100_000
_GIVEN = pl.col("given")


@dataclass(frozen=True)
class Upload(Behaviour):
    """Data that a host sends out, gathers on another host, or lets an outside client pull."""

    name, label, plot, everyday = "upload", "Unusual upload", "bytes", True
    tactics = (attack.EXFILTRATION, attack.COLLECTION)
    techniques = (attack.ALTERNATIVE_PROTOCOL, attack.DATA_STAGED)
    aspects = frozenset(["bytes"])
    next_step = (
        "Find out what moved between {source} and {target}, and which account moved it. If it "
        "is no backup or sync that you know, block the outside address and keep the host's logs."
    )

    least_bytes: int = setting(LEAST_UPLOAD, "Less is a request", least=LEAST_UPLOAD)
    notable_bytes: int = setting(5_000_000, "More than a photo: a lead")
    large_bytes: int = setting(25_000_000, "More than a mail server takes: it adds weight")
    bulk_bytes: int = setting(100_000_000, "To a rare address, an alert; inside, a lead")
    huge_bytes: int = setting(200_000_000, "To any outside address, an alert")
    ratio: float = setting(2.0, "A connection uploads if it sends this many times what it gets")
    peer_share: float = setting(0.1, "Another host does the like if it sends this much as much")
    store_hosts: int = setting(3, "A server at home that this many send to is a backup store")

    def find(self, observed: Observations) -> Iterator[Finding]:
        pulled = INBOUND & ~pl.col("port").is_in(ports.WEB)
        for ways, out, back in ((~INBOUND, "sent", "received"), (pulled, "received", "sent")):
            lopsided = pl.col(out) > self.ratio * pl.col(back)
            moves = self._moves(observed, ways, lopsided, out, back)
            ordered = _GIVEN.sort()
            alike = (pl.len() - ordered.search_sorted(_GIVEN * self.peer_share)).over("endpoint")
            moves = moves.with_columns(peers=alike).filter(
                OUTBOUND | (self.bulk_bytes <= pl.col("daily")),
                ~INTERNAL | (pl.col("peers") < self.store_hosts),
                ~pl.col("usual_volume"),
            )
            odd = destinations.ODD_TCP | (pl.col("peers") < observed.broad)
            moves = observed.names.describe(destinations.without_habits(moves, odd, observed))
            yield from (self._upload(row, lopsided, observed) for row in moves.to_dicts())

    def _moves(
        self, observed: Observations, ways: pl.Expr, lopsided: pl.Expr, out: str, back: str
    ) -> pl.DataFrame:
        """Only the lopsided flows count, so that downloads from the same server hide nothing."""
        torrent = (
            (pl.col("answered") == 0) & (pl.col("proto") == "udp") & (pl.col("packets") >= _TORRENT)
        )
        channels = observed.channels.filter(
            ways, pl.col(out) >= self.least_bytes, FORWARDS, ~torrent
        )
        time, before = pl.col("time"), pl.col(out).cum_sum() - pl.col(out)
        flows = observed.traffic.from_samples(
            channels,
            lambda samples: (
                samples.filter(lopsided)
                .group_by("channel")
                .agg(
                    given=pl.sum(out),
                    daily=(
                        pl.col(out).cum_sum() - before.gather(time.search_sorted(time - DAY))
                    ).max(),
                    taken=pl.sum(back),
                    count=pl.len(),
                    start=time.min(),
                    stop=time.max(),
                    until=(time + pl.col("duration")).max(),
                )
            ),
        )
        # Name lookups, logging and the like have no samples, and go by their totals.
        totals = {"given": out, "daily": out, "taken": back, "count": "flows"}
        totals |= {"start": "first", "stop": "last", "until": "end"}
        return (
            channels.join(flows, "channel", how="left")
            .with_columns(pl.col(name).fill_null(pl.col(total)) for name, total in totals.items())
            .filter(self.least_bytes <= _GIVEN, self.ratio * pl.col("taken") <= _GIVEN)
        )

    def _upload(self, row: Row, lopsided: pl.Expr, observed: Observations) -> Finding:
        given, direction = row["given"], row["direction"]
        verb, way = ("pulled", "from") if direction == "inbound" else ("sent", "to")
        steps = [(self.least_bytes, CLEAR), (self.notable_bytes, CLEAR), (self.large_bytes, WEAK)]
        steps += [(self.bulk_bytes, CLEAR), (self.huge_bytes, WEAK)]
        datagrams, staged = row["proto"] == "udp" and row["port"] != 53, direction == "internal"
        signs = evidence(
            (
                True,
                sum(weight for size, weight in steps if row["daily"] >= size),
                f"{words.count(row['count'], 'connection')} in "
                f"{words.span((row['until'] - row['start']) / SECOND)}; "
                f"{words.size(row['taken'])} went the other way",
            ),
            (row["daily"] < given, 0, f"At most {words.size(row['daily'])} went within a day"),
            (datagrams, -WEAK, "Calls and VPNs also send over UDP"),
        )
        # In a call, the other side sends too.
        call = datagrams and 10 * row["taken"] >= given
        return self.finding(
            **of_channel(row),
            where=lopsided,
            title=f"{row['orig_h']} {verb} {words.size(given)} {way} {row['resp_h']} "
            f"{port_name(row)}",
            tactics=(attack.COLLECTION if staged else attack.EXFILTRATION,),
            techniques=(attack.DATA_STAGED if staged else attack.ALTERNATIVE_PROTOCOL,),
            evidence=signs + destinations.signs(row, observed, "make such uploads to"),
            ceiling=LEAD_AT_MOST if call else destinations.ceiling(row),
        )
