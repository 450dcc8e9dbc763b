"""Port scans and sweeps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from flowtactic import attack, words
from flowtactic.behaviours.behaviour import Behaviour, Observations, setting
from flowtactic.behaviours.finding import Finding, Row, port_name
from flowtactic.behaviours.weights import ALERT, LEAD, LEAD_AT_MOST, WEAK, evidence
from flowtactic.schema import DAY, HOUR, SECOND
from flowtactic.signals import ports
from flowtactic.signals.direction import INBOUND, INTERNAL, OUTBOUND
from flowtactic.signals.heavy_hitters import SAMPLE_WEIGHT, SAMPLED, weighted_count, weighted_sum
from flowtactic.signals.traffic import among

# Passive FTP, RPC and media pick their ports above this; scanners start below it.
_SERVICE_PORTS = 10_000

_FLOWS, _PORT, _FIRST, _PROBED = map(pl.col, ("flows", "port", "first", "probed"))
_TCP = pl.col("proto") == "tcp"
_SILENT = _PROBED * (1 - pl.col("answered") / _FLOWS)
_CHATTY = _PORT.is_in(ports.PEER_TO_PEER) | (
    (pl.col("proto") == "udp") & _PORT.is_in(ports.INFRASTRUCTURE - {161})
)
_BUSY_PORT = _CHATTY | _PORT.is_in([80, 443])

# What a set of probes adds up to.
TOTALS = (
    pl.first("orig_h", "resp_h", "port", "proto"),
    weighted_sum("flows", "refused", "answered"),
    pl.min("first"),
    pl.max("last"),
    pl.col("channel").implode(),
    weighted_count(pl.col("target"), "targets_each").alias("hosts"),
    SAMPLED.alias("sampled"),
)


@dataclass(frozen=True)
class Scan(Behaviour):
    """Probes without payload to many ports of a host, or to many hosts, at any pace."""

    name, label, plot, subject = "scan", "Scan", "probes", "source"
    tactics = (attack.DISCOVERY, attack.RECONNAISSANCE)
    techniques = (attack.SERVICE_DISCOVERY, attack.SYSTEM_DISCOVERY, attack.ACTIVE_SCANNING)
    aspects = frozenset(["repetition", "breadth"])
    next_step = (
        "Find out who runs {source}, and whether it is an approved scanner. If it is not, see "
        "which ports answered and what it connected to next."
    )

    lead_probes: int = setting(10, "Ports on one host, or hosts on one port, for a lead", least=4)
    alert_probes: int = setting(15, "The same for an alert")
    outside_hosts: int = setting(
        25, "Browsers meet a few dead servers, so a sweep outside is wider"
    )
    busy_port_hosts: int = setting(200, "The same on web, peer-to-peer and high ports")
    block_side: int = setting(4, "A block of this many ports and hosts each way counts too")
    probed_share: float = setting(0.7, "Of the ports or hosts contacted, those only probed")
    silent_share: float = setting(0.5, "Monitoring checks what is open, and a scan mostly misses")
    rounds: int = setting(12, "What comes back more often, and is mostly answered, is monitoring")
    standing_rounds: int = setting(3, "The same for what was going on when the log began")
    burst_seconds: int = setting(600, "A pause this long ends a burst")
    probe_bytes: int = setting(400, "A larger packet is no probe")
    short_log_seconds: int = setting(1800, "In less, one round of monitoring looks like a sweep")
    exposed_sources: int = setting(10, "Outside scanners a day from which they are background")

    def find(self, observed: Observations) -> Iterator[Finding]:
        probes = observed.shared(Scan, Scan.probes).filter("scanned")
        if observed.shared(Scan, Scan.exposed):
            probes = probes.filter(~INBOUND)
        # Retries to one port, far more than the scan's own, are something else.
        usual = _FLOWS.median().over("source") * self.rounds
        scans = (
            probes.filter(
                (usual >= _FLOWS) | (pl.col("last") - _FIRST <= self.burst_seconds * SECOND)
            )
            .group_by("source", outside=~INTERNAL)
            .agg(
                *TOTALS,
                pl.max("extent"),
                ports=weighted_count(pl.col("endpoint") ^ pl.col("target"), "ports_each"),
                size=SAMPLE_WEIGHT.sum().round(),
            )
        )
        for row in scans.drop_nulls("extent").iter_rows(named=True):
            yield self._scan(row, observed)

    def exposed(self, observed: Observations) -> bool:
        """Whether the network is open to the internet, which probes every address all day."""
        probes = observed.channels.filter(INBOUND, "probe")
        first = probes.group_by("source").agg(_FIRST.min())["first"].sort()
        return bool((first.diff(self.exposed_sources - 1) <= DAY).any())

    def probes(self, observed: Observations) -> pl.DataFrame:
        """The channels that only probed. `scanned` marks those of a scan of some `extent`."""
        probes = observed.channels.filter("probe", ~pl.col("usual"))
        # Inside, the open ports among those probed may have been used afterwards.
        least = pl.when(~OUTBOUND).then(self.block_side).otherwise(self._outside_hosts())
        # On an exposed network, a stranger that only ever probes is background at any extent.
        settled = INBOUND & (pl.col("source_two_way") == 0) & observed.shared(Scan, Scan.exposed)
        doubtful = probes.filter(~settled)
        pairs = among(doubtful.filter(pl.col("pair_probes") >= self.block_side), "pair")
        fans = among(doubtful.filter(pl.col("port_probes") >= least), "fan_out")
        used_later = INTERNAL & (pl.col("empty") > 0) & (pl.col("first_two_way") > _FIRST)
        contacts = observed.traffic.every_channel(pairs | fans).sort("first", "channel")
        small = probes.filter(_TCP | (pl.col("sent") < self.probe_bytes * pl.col("packets")))
        contacts = contacts.with_columns(probed=among(small) | used_later.fill_null(False))
        extents = [self._block()]
        # Over the whole log a slow scan adds up. In a burst, other days' traffic dilutes nothing.
        pause = (_FIRST.diff() > self.burst_seconds * SECOND).fill_null(True)
        for key, extent in (("pair", self._vertical()), ("fan_out", self._horizontal(observed))):
            contacts = contacts.with_columns(pause.cum_sum().over(key).alias(f"{key}_burst"))
            extents += [extent.over(key), extent.over(key, f"{key}_burst")]
        scans = contacts.with_columns(extent=pl.max_horizontal(extents)).filter(
            "probed", pl.col("extent") >= self.lead_probes
        )
        # A scanner's other probes of the same hosts, and of the same ports, are the same scan.
        scanned = among(scans, "pair") | among(scans, "fan_out")
        probes = probes.with_columns(scanned=scanned).filter(pl.col("scanned") | INBOUND)
        return probes.join(scans["channel", "extent"], "channel", how="left")

    def _outside_hosts(self) -> pl.Expr:
        return pl.when(_BUSY_PORT).then(self.busy_port_hosts).otherwise(self.outside_hosts)

    def _vertical(self) -> pl.Expr:
        """How many of a host's ports were probed, if that is a scan."""
        probed = (pl.col("ports_each") * _PROBED).sum()
        services = (_PROBED & (_PORT < _SERVICE_PORTS)).sum() >= self.lead_probes
        scan = (
            (_SILENT.sum() >= self.silent_share * _PROBED.sum())
            & (probed >= self.probed_share * pl.sum("ports_each"))
            & (services | ((_PROBED & _TCP).sum() >= self.busy_port_hosts))
        )
        return pl.when(scan).then(probed)

    def _horizontal(self, observed: Observations) -> pl.Expr:
        """How many hosts were probed on a port, if that is a sweep."""
        probed = (pl.col("targets_each") * _PROBED).sum()
        share, silent = probed / pl.sum("targets_each"), _SILENT.sum() / _PROBED.sum()
        began, ended = (when(pl.when("probed").then(_FIRST)) for when in (pl.Expr.min, pl.Expr.max))
        standing = began < observed.traffic.totals.origin + HOUR
        once = pl.when("probed").then(_FLOWS - pl.col("two_way") * _TCP).mean() <= (
            pl.when(standing).then(self.standing_rounds).otherwise(self.rounds)
        )
        # On a switch only the probes of live hosts are seen, so all may be answered.
        quick = ended - began <= self.burst_seconds * SECOND
        blind = (silent > self.silent_share) | (once & (quick | (2 * silent > self.silent_share)))
        inside = blind & (~_CHATTY.first() | (once & (2 * probed >= self.busy_port_hosts)))
        # A host that is cut off fails to reach hundreds of web servers, but it keeps trying them.
        cut_off = _BUSY_PORT.first() & ~(once & (1 - share <= (1 - self.probed_share) / 3))
        peers = (pl.col("peer_to_peer") | _CHATTY) & (_PORT >= 1024)
        outside = (silent >= self.silent_share) & (probed >= self._outside_hosts().first())
        outside &= ~cut_off & (~peers.any() | (probed >= 5 * self.busy_port_hosts))
        sweep = pl.when(OUTBOUND.first()).then(outside).otherwise(inside)
        return pl.when(sweep & (share >= self.probed_share)).then(probed)

    def _block(self) -> pl.Expr:
        """The same for a few ports on each of a few hosts, where neither count is large."""
        cell = (self.silent_share <= _SILENT) & INTERNAL & _TCP
        cell &= pl.min_horizontal("pair_probes", "port_probes") >= self.block_side
        cells = cell.sum().over("origin")
        return pl.when(cell & (cells >= 2 * self.alert_probes)).then(cells)

    def _scan(self, row: Row, observed: Observations) -> Finding:
        source, size = row["orig_h"], row["size"]
        pings = row["ports"] == 1 and row["proto"] == "icmp"
        where = row["resp_h"] if row["hosts"] == 1 else counted(row, "hosts", "host")
        what = port_name(row) if row["ports"] == 1 else counted(row, "ports", "port")
        inside = attack.SYSTEM_DISCOVERY if pings else attack.SERVICE_DISCOVERY
        span = words.span((row["last"] - row["first"]) / SECOND)
        doubtful = observed.traffic.seconds < self.short_log_seconds
        return self.finding(
            title=f"{source} pinged {where}" if pings else f"{source} scanned {what} on {where}",
            source=source,
            outside=row["outside"],
            start=row["first"],
            end=row["last"],
            tactics=(attack.RECONNAISSANCE if row["outside"] else attack.DISCOVERY,),
            techniques=(attack.ACTIVE_SCANNING if row["outside"] else inside,),
            evidence=evidence(
                (True, ALERT if row["extent"] >= self.alert_probes else LEAD + WEAK, outcome(row)),
                (
                    True,
                    WEAK * (size >= 100) + WEAK * (size >= 1000),
                    f"It tried {counted(row, 'size', 'pair')} of host and port in {span}",
                ),
            ),
            channels=row["channel"],
            ceiling=LEAD_AT_MOST
            if doubtful and row["answered"] >= 0.9 * row["flows"]
            else math.inf,
        )


def counted(row: Row, name: str, noun: str) -> str:
    return words.estimate(row[name], noun, row["sampled"] and row[name] >= 1000)


def outcome(row: Row) -> str:
    flows, refused, answered = row["flows"], row["refused"], row["answered"]
    shares = [(flows - refused - answered, "got no answer"), (refused, "were refused")]
    shares.append((answered, "were answered"))
    parts = [f"{words.share(n / flows)} {what}" for n, what in shares if n >= 0.005 * flows]
    return f"Of {counted(row, 'flows', 'probe')}, {words.listing(parts)}"
