"""Warnings against onsets: the first attack flows after a quiet spell."""

from typing import NamedTuple

import numpy as np

from flowtactic.forecast.timeline import START
from flowtactic.forecast.windows import rises
from flowtactic.models.arrays import Floats, Indices, Mask
from flowtactic.schema import SECOND
from flowtactic.training.forecasting.periods import Period
from flowtactic.training.metrics import ratio

# Six a day.
FALSE_WARNINGS_AN_HOUR = 0.25
_LEVELS = 200


class Onsets(NamedTuple):
    onsets: int
    # Those that came within the horizon of a warning.
    warned: int
    # The median, from the warning to the first packet. Negative if the flow had already begun.
    lead_seconds: float | None
    false_warnings: int
    false_warnings_an_hour: float | None


def _warnings(period: Period, high: Mask) -> Indices:
    rows = rises(high, period.sequences, period.settings)
    return rows[period.scored[rows]]


def score_onsets(period: Period, high: Mask) -> Onsets:
    """Only a rise is a warning, so a forecast that is always high warns of nothing."""
    sequences, warnings = period.sequences, _warnings(period, high)
    onsets = rises(period.attack, sequences, period.settings)
    onsets = onsets[sequences.place[onsets] >= period.settings.window]
    earliest = np.append(warnings, len(sequences))[period.reach[warnings].searchsorted(onsets)]
    warned = earliest < onsets
    starts = period.timeline.select(START).to_series().to_numpy()[sequences.place[onsets[warned]]]
    leads = (starts - sequences.time[earliest[warned]]) / SECOND
    false = int((~period.truth[warnings]).sum())
    lead = float(np.median(leads)) if len(leads) else None
    return Onsets(len(onsets), len(leads), lead, false, ratio(false, period.hours))


def warning_level(period: Period, risk: Floats, threshold: float) -> float:
    """Lower the level from the top toward the threshold, for as long as false warnings are rare."""
    high, allowed = risk[risk >= threshold], FALSE_WARNINGS_AN_HOUR * period.hours
    if not len(high):
        return threshold
    level = round(float(high.max()) + 1e-6, 6)
    for lower in np.unique(np.quantile(high, np.linspace(0, 1, _LEVELS), method="lower"))[::-1]:
        if (~period.truth[_warnings(period, risk >= lower)]).sum() > allowed:
            break
        level = float(lower)
    return level
