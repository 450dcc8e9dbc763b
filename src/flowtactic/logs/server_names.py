"""The names by which clients knew the addresses that they went to."""

import polars as pl

from flowtactic.domains import with_domains
from flowtactic.logs import Summary

# The limits of a name in DNS, and of its spelling with every byte escaped.
_LONGEST_NAME, _LONGEST_SPELLING = 253, 1024

KEYS = ("orig_h", "address", "domain")
# `lowest` and `highest` are the same if the client used only one name under the domain.
TOTALS = (pl.sum("count"), pl.min("first", "lowest"), pl.max("last", "highest"))


def with_names(rows: pl.DataFrame, field: str) -> pl.DataFrame:
    """Add `name`, which is null unless the field holds a host name, with its `domain`."""
    # Anyone can choose a name, so only a host name's characters stay, and the rest become ?.
    text = (
        pl.col(field)
        .str.head(_LONGEST_SPELLING)
        .str.to_lowercase()
        .str.replace(r"\.?:[0-9]{1,5}$", "")
        .str.replace_all(r"\\+x[0-9a-f]{2}|[^a-z0-9._-]", "?")
        .str.strip_chars(".")
    )
    name, time = pl.col("name"), pl.col("ts").dt.epoch("us")
    # An address in a Host header is no name, and neither is a single label.
    dotted = name.str.contains(".", literal=True) & ~name.str.contains(r"^[0-9.]*$|\.\.")
    named = (
        rows.lazy()
        .with_columns(name=text, first=time, last=time, count=pl.lit(1, pl.Int64))
        .with_columns(pl.when(dotted, name.str.len_bytes() <= _LONGEST_NAME).then(name))
        .with_columns(lowest=name, highest=name)
    )
    return with_domains(named.collect())


def summarise(rows: pl.DataFrame, field: str) -> Summary:
    """For a log in which the client itself names the server."""
    named = with_names(rows, field).drop_nulls("name")
    return merge({"server_names": named.with_columns(address="resp_h")})


def merge(summary: Summary) -> Summary:
    return {"server_names": added(summary["server_names"])}


def added(rows: pl.DataFrame, *counts: str) -> pl.DataFrame:
    """A row for each of the `KEYS`. Grouping text is slow, so only repeated keys are grouped."""
    rows = rows.select(*KEYS, "count", "first", "lowest", "last", "highest", *counts)
    repeated = rows.select(pl.struct(KEYS).hash().is_duplicated()).to_series()
    totals = rows.filter(repeated).group_by(KEYS).agg(*TOTALS, *map(pl.sum, counts))
    return pl.concat([rows.filter(~repeated), totals])
