"""A day of ordinary work: browsing, name lookups, updaters, file shares, backups and monitoring."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray

from flowtactic.simulation import network
from flowtactic.simulation.connections import Floats, Outcome, connections, spread, spreads, timers
from flowtactic.simulation.network import DAY_SECONDS, Network

_HOUR = 3600.0
# Of each updater or agent: the share of hosts that run it, its period, port and sizes.
_AGENTS = (
    (1.0, 3600, 443, 900, 4800),
    (0.7, 900, 443, 1500, 6200),
    (0.4, 300, 443, 2100, 5400),
    (0.3, 1800, 80, 210, 350),
    (0.02, 600, 443, 1200, 3900),
)


@dataclass(frozen=True)
class Office:
    rng: Generator
    network: Network
    midnight: float
    # When each workstation is switched on and off.
    arrives: Floats
    leaves: Floats

    @classmethod
    def open(cls, rng: Generator, network: Network, midnight: float) -> "Office":
        hosts = len(network.workstations)
        arrives = midnight + _HOUR * rng.normal(8.3, 0.7, hosts)
        return cls(rng, network, midnight, arrives, arrives + _HOUR * rng.uniform(7.5, 10, hosts))

    def routine(self) -> Iterator[pl.DataFrame]:
        """Everything but browsing."""
        yield from self._infrastructure()
        yield from self._agents()
        yield from self._shares()
        yield from self._monitoring()

    def browsing(self, count: int) -> Iterator[pl.DataFrame]:
        """Exactly `count` flows: page loads, each a burst of lookups and fetches."""
        rng, hosts = self.rng, self.network.workstations
        pages = count // 12 + 1
        activity = rng.lognormal(0, 0.6, len(hosts))
        user = rng.choice(len(hosts), pages, p=activity / activity.sum())
        opened = self._at_work(user)
        # A page is spread over a few servers.
        sites = self.network.popular(rng, 3 * pages).reshape(pages, 3)
        page = rng.integers(pages, size=count)
        times, source = opened[page] + rng.exponential(1.5, count), hosts.gather(user[page])
        target = self.network.sites.gather(sites[page, rng.integers(3, size=count)])
        kind = rng.choice(4, count, p=[0.38, 0.5, 0.05, 0.07])
        lookups = kind == 0
        yield connections(
            rng,
            times[lookups],
            source.filter(lookups),
            network.RESOLVER,
            53,
            proto="udp",
            service="dns",
            sent=rng.integers(28, 70, lookups.sum()),
            received=rng.integers(60, 300, lookups.sum()),
            duration=spread(rng, 0.01, 1.2, lookups.sum()),
        )
        fetches = ((443, "tcp", "ssl"), (80, "tcp", "http"), (443, "udp", "quic,ssl"))
        for number, (port, proto, service) in enumerate(fetches, 1):
            chosen = kind == number
            size = int(chosen.sum())
            yield connections(
                rng,
                times[chosen],
                source.filter(chosen),
                target.filter(chosen),
                port,
                proto=proto,
                service=service,
                sent=300 + spread(rng, 1400, 1.0, size),
                received=200 + spread(rng, 9000, 1.8, size),
                duration=np.minimum(spread(rng, 6, 1.7, size), 900),
                outcome=rng.choice(6, size, p=[0.8, 0.15, 0.01, 0.005, 0.015, 0.02]),
            )

    def _at_work(self, host: NDArray[np.int64]) -> Floats:
        # Busiest in mid-morning and mid-afternoon.
        share = (self.rng.beta(2, 2, len(host)) + self.rng.integers(2, size=len(host))) / 2
        return self.arrives[host] + share * (self.leaves - self.arrives)[host]

    def _infrastructure(self) -> Iterator[pl.DataFrame]:
        rng, hosts = self.rng, self.network.workstations
        for period, target, port, service, sent, received in (
            (1024, self.network.sites[40], 123, "ntp", 48, 48),
            (900, "239.255.255.250", 1900, None, 700, 0),
            (1800, "224.0.0.251", 5353, "dns", 90, 0),
        ):
            host, times = timers(rng, self.arrives, self.leaves, period, 0.01)
            yield connections(
                rng,
                times,
                hosts.gather(host),
                target,
                port,
                proto="udp",
                service=service,
                sent=sent,
                received=received,
                duration=0.03,
                outcome=Outcome.COMPLETE if received else Outcome.SILENT,
            )
        host, times = timers(rng, self.arrives, self.leaves, 1800, 0.2)
        link_local = pl.Series([f"fe80::{number + 16:x}" for number in range(len(hosts))])
        source = link_local.gather(host)
        yield connections(rng, times, source, "ff02::2", 133, proto="icmp", outcome=Outcome.SILENT)

    def _agents(self) -> Iterator[pl.DataFrame]:
        rng, hosts = self.rng, self.network.workstations
        for place, (share, period, port, sent, received) in enumerate(_AGENTS):
            users = np.arange(len(hosts))[-max(1, round(share * len(hosts))) :]
            user, times = timers(rng, self.arrives[users], self.leaves[users], period, 0.005)
            source, target = hosts.gather(users[user]), self.network.sites[-1 - place]
            service = "ssl" if port == 443 else "http"
            sizes = spreads(
                rng, len(times), sent=(sent, 0.02), received=(received, 0.02), duration=(0.4, 0.4)
            )
            yield connections(rng, times, source, target, port, service=service, **sizes)
        # Push notifications keep one connection open all day.
        target, times = self.network.sites[-10], self.arrives + 40
        sizes = spreads(rng, len(hosts), sent=(9000, 0.4), received=(30_000, 0.6))
        sizes["duration"] = self.leaves - self.arrives - 40
        yield connections(rng, times, hosts, target, 5228, service="ssl", **sizes)

    def _shares(self) -> Iterator[pl.DataFrame]:
        rng, hosts = self.rng, self.network.workstations
        for target, port, service, each, sent, received in (
            (network.CONTROLLER, 88, "krb_tcp", 12, 1600, 1700),
            (network.CONTROLLER, 389, "ldap_tcp", 8, 2400, 5000),
            (network.FILES, 445, "smb,gssapi,krb", 10, 20_000, 200_000),
            (network.MAIL_SERVER, 993, "ssl", 15, 2500, 30_000),
        ):
            host = rng.integers(len(hosts), size=each * len(hosts))
            times, source = self._at_work(host), hosts.gather(host)
            sizes = spreads(
                rng, len(host), sent=(sent, 0.8), received=(received, 1.2), duration=(3, 1.5)
            )
            yield connections(rng, times, source, target, port, service=service, **sizes)
        # The servers are backed up at night.
        servers = pl.Series([each for each in network.SERVERS if each != network.BACKUP])
        times = self.midnight + _HOUR * rng.uniform(1, 3, len(servers))
        sizes = spreads(rng, len(times), sent=(2e9, 0.4), received=(2e6, 0.4), duration=(900, 0.4))
        yield connections(rng, times, servers, network.BACKUP, 873, **sizes)

    def _monitoring(self) -> Iterator[pl.DataFrame]:
        monitored = pl.Series(network.SERVERS)
        since = np.full(len(monitored), self.midnight)
        for port, proto, period, size in ((8, "icmp", 600, 56), (9100, "tcp", 900, 4000)):
            host, times = timers(self.rng, since, since + DAY_SECONDS, period)
            yield connections(
                self.rng,
                times,
                network.MONITOR,
                monitored.gather(host),
                port,
                proto=proto,
                service="http" if proto == "tcp" else None,
                sent=min(size, 180),
                received=size,
                duration=0.004,
            )
