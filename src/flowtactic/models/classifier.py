"""A model applied to one log."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from flowtactic.errors import InputError
from flowtactic.models import features
from flowtactic.models.arrays import Floats, Mask
from flowtactic.models.model import Model
from flowtactic.signals.flows import TIME, keys


def feature_rows(
    block: pl.DataFrame, signals: pl.DataFrame | None, names: Sequence[str]
) -> pl.DataFrame:
    """For each flow, its own features and the signals of its channel."""
    for prefix, holder in features.FURTHER.items():
        needed = [name for name in names if name.startswith(prefix)]
        missing = [name for name in needed if name not in block.columns]
        if missing or (
            needed and block.select(pl.all_horizontal(pl.col(needed).is_null()).any()).item()
        ):
            raise InputError(
                f"the model needs features such as {(missing or needed)[0]}, which only {holder} "
                "has; give it that, or train with --features flow,signals"
            )
    if any(name in features.SIGNALS for name in names):
        if signals is None:
            raise InputError("the model needs times and addresses, which this table does not have")
        block = block.with_columns(channel=keys()["channel"])
        block = block.join(signals, on="channel", how="left", maintain_order="left")
    return block.select(names)


@dataclass(frozen=True)
class Classifier:
    model: Model
    # The signals of each channel that the model may judge. None where the input has no addresses.
    signals: pl.DataFrame | None
    # A row for each of those channels, where the model reads nothing else.
    by_channel: Floats | None = None

    @classmethod
    def bind(cls, model: Model, channels: pl.DataFrame | None) -> "Classifier":
        if channels is None:
            return cls(model, None)
        if model.per_flow:
            return cls(model, features.signal_table(channels, model.manifest.features))
        candidates = channels.filter(~pl.col("routine"), ~pl.col("usual"))
        signals = features.signal_table(candidates, model.manifest.features)
        return cls(model, signals, model.probabilities(signals))

    def probabilities(self, block: pl.DataFrame) -> Floats:
        """A row for each flow, before any gate."""
        if self.signals is None or self.by_channel is None:
            return self.model.probabilities(self._rows(block))
        places = self.signals.select("channel").with_row_index("place")
        flows = block.select(channel=keys()["channel"])
        place = flows.join(places, on="channel", how="left", maintain_order="left")["place"]
        with_zeros = np.vstack([self.by_channel, np.zeros(self.by_channel.shape[1])])
        return np.asarray(with_zeros[place.fill_null(len(self.by_channel)).to_numpy()])

    def passes(self, block: pl.DataFrame) -> Mask:
        gate = self.model.manifest.gate
        return gate.passes(block) if gate else np.ones(block.height, bool)

    def predict(self, block: pl.DataFrame) -> pl.DataFrame:
        """Each flow's `score` and `tactics`."""
        return self._verdicts(self.probabilities(block) * self.passes(block)[:, None])

    def flagged_channels(self, channels: pl.DataFrame) -> pl.DataFrame:
        """What `flagged_flows` would merge to, without a pass over the flows."""
        assert self.signals is not None
        assert self.by_channel is not None
        flagged = self.signals.hstack(self._verdicts(self.by_channel)).filter(pl.col("tactics") > 0)
        totals = channels.select("channel", flagged="flows", since="first", until="last")
        return flagged.join(totals, on="channel")

    def flagged_flows(self, block: pl.DataFrame) -> pl.DataFrame:
        """For each channel and verdict: how many flows, when, and the top one's features."""
        verdicts = self.predict(block)
        hit = verdicts["tactics"] > 0
        block = block.filter(hit)
        places = block.select(
            channel=keys()["channel"], flagged=pl.lit(1, pl.UInt32), since=TIME, until=TIME
        ).head(block.height)
        return merge_flagged([places.hstack(verdicts.filter(hit)).hstack(self._rows(block))])

    def _rows(self, block: pl.DataFrame) -> pl.DataFrame:
        return feature_rows(block, self.signals, self.model.manifest.features)

    def _verdicts(self, scores: Floats) -> pl.DataFrame:
        return pl.DataFrame({"score": scores.max(axis=1), "tactics": self.model.verdicts(scores)})


def merge_flagged(tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    flagged = pl.concat(tables)
    counts = ("flagged", "since", "until")
    # The hash settles ties in a way that depends on neither row order nor blocks.
    ranked = flagged.sort("score", pl.struct(pl.exclude("channel", *counts)).hash())
    return ranked.group_by("channel", "tactics").agg(
        pl.sum("flagged"), pl.min("since"), pl.max("until"), pl.exclude(counts).last()
    )
