"""ARIMA surprise as a line of evidence."""

from collections.abc import Sequence

import polars as pl

from flowtactic import words
from flowtactic.behaviours import behaviour_of
from flowtactic.behaviours.finding import Finding, Row
from flowtactic.incidents.tally import Tally
from flowtactic.signals.surprise import NETWORK, Surprises

# The least rise a minute that is worth a word, however quiet the forecast was.
_LEAST_RISE = {"flows": 10, "targets": 10, "sent": 1_000_000}


def caused_surprises(
    findings: Sequence[Finding], tally: Tally, surprises: Surprises
) -> dict[int, str]:
    """For each finding, a sentence on the greatest surprise that its own flows caused."""
    everyone = tally.bins.group_by("finding", "bin").agg(pl.sum("sent", "flows"))
    everyone = everyone.with_columns(source=pl.lit(NETWORK, pl.UInt64))
    measure, rise = pl.col("measure"), pl.col("observed") - pl.col("forecast")
    targets = pl.min_horizontal("flows", pl.col("channels") * surprises.width)
    own = pl.when(measure == "sent").then("sent").when(measure == "flows").then("flows")
    # Bytes speak for the moving of data, and counts for everything else.
    moves = [
        n for n, each in enumerate(findings) if behaviour_of(each.behaviour).aspects == {"bytes"}
    ]
    caused = (
        pl.concat([tally.bins, everyone], how="diagonal")
        .join(surprises.table, on=["source", "bin"])
        .join(tally.channels.group_by("finding").len("channels"), "finding")
        .filter(
            (measure == "sent") == pl.col("finding").is_in(moves),
            rise >= measure.replace_strict(_LEAST_RISE, return_dtype=pl.Int64) * surprises.width,
            own.otherwise(targets) >= rise / 2,
        )
        .sort(pl.col("source") != NETWORK, pl.col("surprise").round(6), "observed", measure, "bin")
        .unique("finding", keep="last")
    )
    return {row["finding"]: _sentence(row, surprises.width) for row in caused.to_dicts()}


def _sentence(row: Row, width: int) -> str:
    observed, forecast = row["observed"] / width, row["forecast"] / width
    who = "The network reached" if row["source"] == NETWORK else "The host reached"
    if row["measure"] == "sent":
        # A connection's bytes all count in the bin where it began.
        sent, usual = words.size(row["observed"]), words.size(row["forecast"])
        within = "one minute" if width == 1 else words.count(width, "minute")
        return f"Connections begun within {within} sent {sent}; the forecast was {usual}"
    noun = "connection" if row["measure"] == "flows" else "distinct target"
    expected = f"{forecast:,.0f}" if forecast >= 1 else "under 1"
    over = f" over {words.count(width, 'minute')}" * (width > 1)
    return f"{who} {words.count(observed, noun)} a minute{over}; the forecast was {expected}"
