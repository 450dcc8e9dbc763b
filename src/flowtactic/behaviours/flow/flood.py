"""Floods."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from flowtactic import attack, words
from flowtactic.behaviours.behaviour import Behaviour, Observations, setting
from flowtactic.behaviours.finding import Finding, Row, of_channel, port_name, strongest_episodes
from flowtactic.behaviours.weights import ALERT, CLEAR, LEAD_AT_MOST, SLIGHT, WEAK, evidence
from flowtactic.schema import MINUTE, SECOND
from flowtactic.signals import ports
from flowtactic.signals.direction import INBOUND, INTERNAL, OUTBOUND
from flowtactic.signals.heavy_hitters import SAMPLE_WEIGHT, SAMPLED, weighted_count, weighted_sum
from flowtactic.signals.summary import BURST
from flowtactic.signals.traffic import among

_FLOWS, _MINUTE, _FIRST, _LAST = map(pl.col, ("flows", "minute", "first", "last"))


@dataclass(frozen=True)
class Flood(Behaviour):
    """A surge of connections to one service, or a torrent of packets that nothing answers."""

    name, label, subject, suspect = "flood", "Flood", "target", None
    tactics, techniques = (attack.IMPACT,), (attack.NETWORK_DENIAL, attack.ENDPOINT_DENIAL)
    aspects = frozenset(["repetition", "breadth", "duration"])
    next_step = (
        "Check that {target} still serves its users. Limit the rate upstream of it; the source "
        "addresses may be forged."
    )

    least_rate: int = setting(BURST, "Connections a minute to one service", least=BURST)
    alert_flows: int = setting(3 * BURST, "Fewer trouble no server; if served, this many a minute")
    heavy_rate: int = setting(10 * BURST, "Connections a minute that add weight")
    surge_factor: float = setting(20.0, "A surge is this many times the service's calm rate")
    calm_minutes: int = setting(5, "So much calm ends a burst, and shows a sudden one as a surge")
    packet_rate: int = setting(3000, "Unanswered packets a second; a video stream has fewer")
    least_packets: int = setting(100_000, "And that many in all")
    bulky_bytes: int = setting(400, "A UDP packet this large is no probe")
    sprayed_ports: int = setting(100, "Ports of one host over which such packets are a flood")

    def find(self, observed: Observations) -> Iterator[Finding]:
        bursts = observed.traffic.totals.bursts.filter(self.least_rate <= _FLOWS).sort("minute")
        callers = observed.channels.filter(among(bursts, "endpoint"))
        for (endpoint,), channels in callers.group_by("endpoint"):
            minutes = bursts.filter(endpoint=endpoint)
            yield from strongest_episodes(self._surges(minutes, channels, observed))
        seconds = (pl.col("duration") / SECOND).clip(1)
        torrents = observed.channels.filter(pl.col("packets") >= self.least_packets).filter(
            INBOUND | OUTBOUND,
            pl.col("packets") / seconds >= self.packet_rate,
            # Payload that is acknowledged is an upload.
            (pl.col("proto") != "tcp") | (pl.col("opened") > 0) | (pl.col("sent") == 0),
            received=0,
            answered=0,
        )
        for row in torrents.with_columns(seconds=seconds).iter_rows(named=True):
            sent = f"{words.count(row['packets'], 'packet')} in {words.span(row['seconds'])}"
            yield self._unanswered(row, row["orig_h"], port_name(row), sent)
        yield from self._on_many_ports(observed.channels)

    def _surges(
        self, minutes: pl.DataFrame, callers: pl.DataFrame, observed: Observations
    ) -> Iterator[Finding]:
        service, origin = callers.row(0, named=True), observed.traffic.totals.origin
        calm = observed.traffic.seconds / 60 - minutes.height
        in_bursts = minutes.select(_FLOWS.sum()).item()
        usual = max(callers.select(weighted_sum("flows")).item() - in_bursts, 0) / max(calm, 1)
        runs = minutes.group_by((_MINUTE.diff() > self.calm_minutes).fill_null(True).cum_sum()).agg(
            pl.sum("flows", "answered", "two_way"),
            peak=_FLOWS.max(),
            onset=_FLOWS.head(2).max(),
            length=pl.len(),
            # The minutes on either side hold the flood's ragged ends.
            since=origin + (_MINUTE.min() - 1) * MINUTE,
            until=origin + (_MINUTE.max() + 2) * MINUTE,
        )
        # A regular client is there before and after, at its own slow pace.
        since, until = runs.select(pl.min("since"), pl.max("until")).row(0)
        for run in runs.iter_rows(named=True):
            flows, peak = run["flows"], run["peak"]
            # A working day's load builds up slowly.
            sudden = run["onset"] >= self.alert_flows and run["since"] > origin
            surge = peak >= self.surge_factor * usual and (
                calm >= 4 * run["length"] or (sudden and calm >= self.calm_minutes)
            )
            half_open = service["proto"] == "tcp" and 2 * run["answered"] < flows
            served = 2 * run["two_way"] >= flows
            present = callers.filter(run["until"] >= _FIRST, run["since"] <= _LAST)
            heavy = flows / SAMPLE_WEIGHT.sum() <= _FLOWS
            fleeting = (since <= _FIRST) & (until >= _LAST)
            fast = (pl.col("pace") <= 1).fill_null(flows / 2 <= _FLOWS)
            culprits = present.filter((pl.col("two_way") == 0) | (heavy & (fleeting | fast)))
            busy = served and (service["port"] in ports.LOGIN or peak < self.alert_flows)
            if culprits.height and (surge or half_open) and not busy:
                yield self._surge(run, culprits, usual if surge else None)

    def _surge(self, run: Row, culprits: pl.DataFrame, usual: float | None) -> Finding:
        row, sources = culprits.row(0, named=True), round(culprits["sources_each"].sum())
        several = words.estimate(sources, "source", sources > culprits.height)
        empty = 1 - run["two_way"] / run["flows"]
        return self.finding(
            title=f"{row['orig_h'] if sources == 1 else several} flooded {row['resp_h']} "
            f"{port_name(row)}",
            target=row["resp_h"],
            outside=not culprits.select(INTERNAL.all()).item(),
            port=row["port"],
            proto=row["proto"],
            start=run["since"],
            end=run["until"],
            techniques=(
                attack.ENDPOINT_DENIAL if row["proto"] == "tcp" else attack.NETWORK_DENIAL,
            ),
            evidence=evidence(
                (
                    True,
                    ALERT - CLEAR * (run["peak"] < self.heavy_rate),
                    f"The service got up to {words.count(run['peak'], 'connection')} a minute, "
                    f"for {words.count(run['length'], 'minute')}",
                ),
                (
                    usual is not None,
                    SLIGHT,
                    f"Outside such bursts it got {usual or 0:,.1f} a minute",
                ),
                (empty > 0.5, CLEAR, f"{words.share(empty)} of the burst exchanged no data"),
            ),
            channels=culprits["channel"].to_list(),
            ceiling=math.inf if run["flows"] >= self.alert_flows else LEAD_AT_MOST,
        )

    def _on_many_ports(self, channels: pl.DataFrame) -> Iterator[Finding]:
        """Unanswered UDP that is far larger than a probe, sprayed over the ports of one host."""
        bulky = pl.col("sent") >= self.bulky_bytes * pl.col("packets")
        bulky_udp = channels.filter(bulky, self.least_rate > _FLOWS, answered=0, proto="udp")
        rates = bulky_udp.group_by("target", (_FIRST - _FIRST.min().over("target")) // MINUTE)
        fast = rates.agg(weighted_sum("flows")).filter(self.least_rate <= _FLOWS)
        sprays = (
            bulky_udp.filter(among(fast, "target"))
            .group_by("target")
            .agg(
                pl.first("orig_h", "resp_h", "proto"),
                pl.max("direction", "last"),
                weighted_sum("flows", "sent"),
                _FIRST.min(),
                members="channel",
                ports=pl.n_unique("port"),
                sources=weighted_count(pl.col("source"), "sources_each"),
                sampled=SAMPLED,
            )
        )
        wide = sprays.filter(self.alert_flows <= _FLOWS, pl.col("ports") >= self.sprayed_ports)
        for row in wide.with_columns(port=None, channel=None).iter_rows(named=True):
            several = words.estimate(row["sources"], "source", row["sampled"])
            who = row["orig_h"] if row["sources"] == 1 else several
            sent = (
                f"{words.size(row['sent'])} in {words.span((row['last'] - row['first']) / SECOND)}"
            )
            yield self._unanswered(row, who, "on many UDP ports", sent)

    def _unanswered(self, row: Row, who: str, where: str, sent: str) -> Finding:
        return self.finding(
            **of_channel(row)
            | {"source": None, "channels": row.get("members") or [row["channel"]]},
            title=f"{who} flooded {row['resp_h']} {where}",
            techniques=(attack.NETWORK_DENIAL,),
            evidence=evidence((True, ALERT + WEAK, f"{sent}, and no answer")),
        )
