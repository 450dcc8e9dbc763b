"""Names for an incident's targets."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from flowtactic import words
from flowtactic.behaviours import behaviour_of
from flowtactic.behaviours.finding import Finding, Row
from flowtactic.incidents.incident import Incident
from flowtactic.signals.names import PAIR, Names

MOST_NAMES = 20
# Among more targets, as in a scan, the few that have a name would only mislead.
_FEW_TARGETS = 5

TOTALS = (
    pl.col("name", "domain").unique(maintain_order=True).head(MOST_NAMES + 1),
    pl.n_unique("resp_h").alias("targets"),
    pl.col("sure", "confirmed").all(),
)


def target_names(findings: Sequence[Finding], channels: pl.DataFrame, names: Names) -> pl.DataFrame:
    """The names of each finding's targets, the most used first."""
    pairs = channels.select(
        "finding", "resp_h", source=pl.col("orig_h").hash(), target=pl.col("resp_h").hash()
    )
    pairs = pairs.filter(pl.col("target").is_in(names.sightings["target"].implode())).unique()
    # The DNS speaks against a name that a client gave, so no suppression should go by it.
    known = names.of(pairs).join(names.unresolved, PAIR, how="anti")
    meant = pl.lit(pl.Series([each.domain for each in findings], dtype=pl.String))
    meant = meant.gather(pl.col("finding"))
    return (
        pairs.join(known, PAIR)
        .filter(meant.is_null() | (meant == pl.col("domain")))
        .sort("count", "name", "resp_h", descending=[True, False, False])
        .with_columns(sure=pl.col("told") | pl.col("own"))
    )


def named(incident: Incident, findings: Sequence[Finding], row: Row | None) -> Incident:
    """`row` holds the `TOTALS` of its targets' names."""
    own = tuple(dict.fromkeys(each.domain for each in findings if each.domain))
    if incident.rolled_up:
        return incident
    # The name of a tunnel's resolver is beside the point.
    if behaviour_of(incident.behaviour).subject == "query" or not row:
        return replace(incident, domains=own, targets_named=all(each.domain for each in findings))
    whole = row["targets"] == incident.target_count or all(each.domain for each in findings)
    found = row["name"] if len(row["name"]) <= MOST_NAMES else row["domain"]
    # A cut list would let a suppression pass over the names that it leaves out.
    if len(found) > MOST_NAMES or (incident.target_count > _FEW_TARGETS and not whole):
        return incident
    listed = words.listing(found)
    if not row["confirmed"]:
        sentence = f"The client asked for {listed} over TLS or HTTP"
    elif row["sure"]:
        sentence = f"The DNS log gives the name{'s' * (len(found) > 1)} {listed}"
    else:
        sentence = f"Another host's lookup of {listed} led there"
    return replace(
        incident,
        domains=tuple(found),
        targets_named=whole and incident.target_count > 1,
        evidence=(*incident.evidence, sentence),
    )
