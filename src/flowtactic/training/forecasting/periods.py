"""Labelled flows, cut by time into periods that share no flow."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from flowtactic.forecast.settings import Settings, Span
from flowtactic.forecast.timeline import is_attack
from flowtactic.forecast.windows import Examples, Quantised, Sequences, Windows, count_within
from flowtactic.models.arrays import Floats, Indices, Mask
from flowtactic.schema import HOUR

_TRAINING, _VALIDATION = 0.55, 0.15


def cuts(flows: int) -> tuple[slice, slice, slice]:
    """The rows for training, validation and testing."""
    first, second = round(flows * _TRAINING), round(flows * (_TRAINING + _VALIDATION))
    return slice(0, first), slice(first, second), slice(second, flows)


@dataclass(frozen=True)
class Period:
    """Each array has an entry for each row of `sequences`."""

    timeline: pl.DataFrame
    settings: Settings
    sequences: Sequences
    windows: Windows
    attack: Mask
    labelled: Mask
    # The last row of the horizon, and whether an attack flow comes by then.
    reach: Indices
    truth: Mask
    # False in the gap at either end, and where the horizon holds unlabelled flows only.
    scored: Mask

    @classmethod
    def of(
        cls, timeline: pl.DataFrame, matrix: Quantised, settings: Settings, rows: slice
    ) -> "Period":
        timeline = timeline[rows]
        sequences = Sequences.of(timeline, settings.group)
        verdicts = is_attack(timeline, settings.tactic).gather(sequences.place)
        attack, labelled = verdicts.fill_null(False).to_numpy(), verdicts.is_not_null().to_numpy()
        following = np.arange(len(sequences)) + 1
        reach, whole = sequences.span_after(settings.horizon)
        truth = count_within(attack, following, reach) > 0
        known = (reach < following) | (count_within(labelled, following, reach) > 0)
        # With the last horizon of the period before, this makes a gap of W + T.
        settled = sequences.place >= (settings.window - 1 if rows.start else 0)
        windows = sequences.windows(matrix[rows], settings)
        scored = whole & known & settled
        return cls(timeline, settings, sequences, windows, attack, labelled, reach, truth, scored)

    @property
    def examples(self) -> Examples:
        return Examples(self.windows, self.truth).take(self.scored)

    @property
    def single_flows(self) -> Examples:
        """Each flow alone, with its own label: the task of an ordinary classifier."""
        rows = self.windows.last
        return Examples(Windows(self.windows.matrix, rows, rows, 1), self.attack)

    @property
    def hours(self) -> float:
        """The time that was watched. A pause longer than the memory counts as that long."""
        pauses = np.diff(np.sort(self.sequences.time[self.scored])) / HOUR
        return float(pauses.clip(max=self.settings.memory / 3600).sum())

    def share_before(self, flags: Mask, span: Span) -> Floats:
        """The share of flags in the span that ends with each row."""
        first, last = self.sequences.span_before(span), self.windows.last
        return count_within(flags, first, last) / (last - first + 1)
