"""The internet's background scanning."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from flowtactic import attack, words
from flowtactic.behaviours.behaviour import Behaviour, Observations
from flowtactic.behaviours.finding import Finding
from flowtactic.behaviours.flow.scan import TOTALS, Scan, counted, outcome
from flowtactic.behaviours.weights import LEAD, LEAD_AT_MOST, evidence
from flowtactic.signals.direction import INBOUND
from flowtactic.signals.heavy_hitters import weighted_count


@dataclass(frozen=True)
class InternetScanning(Behaviour):
    """All probes from outside as one lead, once `scan.exposed_sources` addresses send them."""

    name, label, plot = "internet_scanning", "Internet background scanning", "probes"
    tactics, techniques = (attack.RECONNAISSANCE,), (attack.ACTIVE_SCANNING,)
    subject, background = "target", True
    next_step = "Nothing is urgent. Check that the open ports of {target} are meant to be public."

    def find(self, observed: Observations) -> Iterator[Finding]:
        # A visitor's spare connection is no probe: it has real sessions too.
        hostile = pl.col("scanned") | (pl.col("answered") == 0) | (pl.col("source_two_way") == 0)
        probes = observed.shared(Scan, Scan.probes).filter(INBOUND, hostile)
        if probes.is_empty() or not observed.shared(Scan, Scan.exposed):
            return
        sources = weighted_count(pl.col("source"), "sources_each")
        row = probes.select(*TOTALS, sources=sources).row(0, named=True)
        tried = probes.filter(pl.col("proto") != "icmp").group_by("port").len()
        top = [
            str(port) for port in tried.sort("len", "port", descending=[True, False])["port"][:5]
        ]
        where = row["resp_h"] if row["hosts"] == 1 else counted(row, "hosts", "host")
        yield self.finding(
            title=f"{counted(row, 'sources', 'outside address')} probed {where}",
            outside=True,
            start=row["first"],
            end=row["last"],
            evidence=evidence(
                (True, LEAD, outcome(row)),
                (top, 0, f"The ports that most of them tried: {words.listing(top, 5)}"),
                (True, 0, "This is the background scanning that every public address gets"),
            ),
            channels=row["channel"],
            ceiling=LEAD_AT_MOST,
        )
