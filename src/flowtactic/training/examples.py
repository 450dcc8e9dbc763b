"""A bounded sample of labelled flows with their features. Every flow of a rare class is kept."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from flowtactic.addresses import Network
from flowtactic.models.classifier import feature_rows
from flowtactic.models.features import SIGNALS, signal_table
from flowtactic.signals.totals import add_up
from flowtactic.signals.traffic import describe
from flowtactic.training.labelled import TRUTH, Labelled

MOST_ROWS = 150_000
_SWAP_SHARE = 0.1

# The columns that are not features. `weight` is how many flows a row stands for.
METADATA = ("input", "truth", "clock", "flow_hash", "weight")


def sampling_rates(counts: Mapping[int, int], most: int) -> dict[int, float]:
    """Share `most` rows evenly among the classes, passing on what the small ones leave."""
    rates = {}
    for done, (truth, flows) in enumerate(sorted(counts.items(), key=lambda item: item[::-1])):
        taken = min(flows, most // (len(counts) - done))
        rates[truth], most = taken / flows, most - taken
    return rates


def examples(
    flows: Labelled, names: Sequence[str], home_net: Sequence[Network], most: int = MOST_ROWS
) -> pl.DataFrame:
    """In time order. Signals come from these flows alone, so that none leaks across a split."""
    signals = None
    if any(name in SIGNALS for name in names):
        totals = add_up(flows.blocks.summaries())
        traffic = describe(totals, home_net, arima="surprise" in names, whole=True)
        signals = signal_table(traffic.channels, names)
    rate = TRUTH.replace_strict(
        sampling_rates(flows.counts(), most), default=0, return_dtype=pl.Float64
    )
    chance = pl.struct("flow_hash", "clock").hash() / 2.0**64

    def sample(block: pl.DataFrame) -> pl.DataFrame:
        chosen = block.filter(chance < rate).with_columns(weight=1 / rate)
        return feature_rows(chosen, signals, names).hstack(chosen.select(METADATA))

    return pl.concat(flows.blocks.map(sample)).sort("clock", "flow_hash", "truth")


def with_swap_noise(rows: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Swap some of each signal's values among the rows.

    All flows of a channel share its signals exactly, so a learner could otherwise memorise an
    attack channel by values that will differ slightly on any other day.
    """
    rng = np.random.default_rng(seed)
    own = np.arange(rows.height)
    return rows.with_columns(
        column.gather(np.where(rng.random(len(own)) < _SWAP_SHARE, rng.permutation(own), own))
        for column in rows
        if column.name in SIGNALS
    )
