"""The paper's checks on a training series: stationarity and seasonality."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from statsmodels.tsa.stattools import acf, adfuller

from flowtactic.models.arrays import Floats

_LAGS = 50
_LEAST_POINTS = 10
# The test's regression holds a copy of the series for each lag.
MOST_POINTS = 100_000


@dataclass(frozen=True)
class Diagnosis:
    # Of the augmented Dickey-Fuller test. None for a series too short or too flat to test.
    p_value: float | None
    # From lag 1.
    autocorrelations: Floats
    # An autocorrelation beyond this is significant.
    bound: float

    @property
    def stationary(self) -> bool | None:
        return None if self.p_value is None else self.p_value < 0.05

    @property
    def significant_lags(self) -> list[int]:
        return [int(lag) + 1 for lag in np.flatnonzero(np.abs(self.autocorrelations) > self.bound)]

    @property
    def period(self) -> int | None:
        """The spacing of the significant lags, if even. Any two lags are, so it takes three."""
        gaps = np.diff(self.significant_lags)
        return int(gaps[0]) if len(gaps) > 1 and gaps.min() == gaps.max() > 1 else None


def diagnose(series: Floats) -> Diagnosis:
    series = series[-MOST_POINTS:]
    bound = 1.96 / math.sqrt(len(series))
    if len(series) < _LEAST_POINTS or not np.ptp(series):
        return Diagnosis(None, np.empty(0), bound)
    with warnings.catch_warnings():
        # statsmodels warns of a coming API change, and of collinear lags in a flat stretch.
        warnings.simplefilter("ignore")
        # Schwert's rule sets the lags: a search by AIC would fit some sixty regressions, not one.
        p_value = float(adfuller(series, autolag=None)[1])
    correlations = acf(series, nlags=min(_LAGS, len(series) - 1))[1:]
    return Diagnosis(None if math.isnan(p_value) else p_value, correlations, bound)
