"""The report's section on which rows the study ran on."""

from collections.abc import Sequence

import polars as pl

from flowtactic import words
from flowtactic.output.document import Section
from flowtactic.readers.stats import IngestStats
from flowtactic.studies.hybrid.rows import BENIGN, SEED
from flowtactic.studies.reporting import LAB_CAVEAT


def _mix(rows: pl.DataFrame, noun: str) -> str:
    return f"{words.count(rows.height, noun)}, {rows.select(BENIGN.sum()).item():,} of them benign"


def rows_used(
    stats: IngestStats,
    labelled: pl.DataFrame,
    partitions: Sequence[pl.DataFrame],
    ordered: pl.DataFrame,
    thinning: int,
) -> Section:
    inputs = words.listing(stats.inputs, 6) or "a table"
    thinned = f" This quick run keeps one flow in {thinning:,}." if thinning > 1 else ""
    recordings = words.count(ordered["recording"].n_unique(), "recording")
    return Section(
        "The rows",
        [
            f"From {inputs}. {stats.summary()} With repeats, the labels cover "
            f"{_mix(labelled, 'row')}, from {labelled['ts'][0]:%Y-%m-%d} to "
            f"{labelled['ts'][-1]:%Y-%m-%d}. {LAB_CAVEAT}",
            f"Published protocol: {_mix(pl.concat(partitions), 'row')}, shuffled with seed {SEED} "
            f"into {len(partitions)} partitions of {partitions[0].height:,}, each split 70/30. "
            "Repeats are kept, so a flow with several tactics is several rows, each a negative "
            "for the others' trees. The test span is forecast once, and its own errors set the "
            "band.",
            f"Sound protocol: {_mix(ordered, 'flow')}, in time order, each once and with all of "
            f"its tactics.{thinned} They form {recordings}, a silence of over a day ending one. "
            "The first 70% of each recording's flows train the models, and the rest test them. "
            "Each flow is forecast from those before it, and training errors set the band.",
        ],
    )
