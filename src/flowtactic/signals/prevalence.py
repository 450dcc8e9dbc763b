"""When it counts in a host's favour that others do the same: if that is broad, or old."""

import polars as pl

from flowtactic.schema import HOUR

# With fewer home hosts, every destination is rare.
ENOUGH_HOSTS = 3
# Broad is this share of the home hosts, within these bounds.
_BROAD_SHARE, _LEAST_BROAD, _MOST_BROAD = 0.6, 6, 20
# What is new as well as odd needs this many times the hosts to be broad.
NEW_FACTOR = 2.5

# Of a channel: it began with its host's activity, as software that starts with the system does.
OLD = pl.col("first") - pl.col("source_first") < HOUR


def broad(home_hosts: int) -> int:
    """From this many hosts that behave alike, it is the network's habit."""
    return min(max(round(_BROAD_SHARE * home_hosts), _LEAST_BROAD), _MOST_BROAD)
