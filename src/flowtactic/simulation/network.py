"""The addresses of a simulated office. Outside ones lie in ranges that are never routed."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray

DAY_SECONDS = 86_400.0

RESOLVER, CONTROLLER, FILES, BACKUP, MONITOR = (f"10.0.0.{last}" for last in range(2, 7))
# Reached from the internet through the firewall.
WEB_SERVER, MAIL_SERVER, GATEWAY = "10.0.1.80", "10.0.1.25", "10.0.1.22"
SERVERS = (RESOLVER, CONTROLLER, FILES, BACKUP, WEB_SERVER, MAIL_SERVER, GATEWAY)


def numbered(prefix: str, numbers: NDArray[np.int64]) -> pl.Series:
    """Addresses in a /16, leaving out those that end in 0 or 255."""
    number = pl.lit(pl.Series(numbers))
    return pl.select(pl.format(f"{prefix}.{{}}.{{}}", number // 254, number % 254 + 1)).to_series()


def strangers(rng: Generator, count: int) -> pl.Series:
    """Visitors and scanners on the internet."""
    return numbered("198.19", rng.integers(60_000, size=count))


@dataclass(frozen=True)
class Network:
    workstations: pl.Series
    # Servers on the internet, most popular first.
    sites: pl.Series

    @classmethod
    def build(cls, rng: Generator, hosts: int) -> "Network":
        sites = numbered("198.18", rng.permutation(60_000)[: min(60_000, 400 + 30 * hosts)])
        return cls(numbered("10.1", np.arange(hosts) + 9), sites)

    def popular(self, rng: Generator, count: int) -> NDArray[np.int64]:
        """Indices into `sites`, by Zipf's law."""
        return (len(self.sites) ** rng.random(count)).astype(np.int64) - 1
