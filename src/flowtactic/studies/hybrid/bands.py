"""ARIMA's forecast of a series' test span, with a band of one mean absolute error (MAE)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from flowtactic.arima import Fit
from flowtactic.models.arrays import Floats, Mask


@dataclass(frozen=True)
class Band:
    actual: Floats
    forecast: Floats
    mae: float

    @property
    def outside(self) -> Mask:
        return np.abs(self.actual - self.forecast) > self.mae


# From a fit, its series, and which of the series' values it was fitted on.
Forecaster = Callable[[Fit, Floats, Mask], Band]


def forecast_once(fit: Fit, series: Floats, train: Mask) -> Band:
    """As published: no updating, and a width that the test values themselves set."""
    actual = series[~train]
    forecast = fit.ahead(series[train], len(actual))
    return Band(actual, forecast, float(np.abs(actual - forecast).mean()))


def forecast_stepwise(fit: Fit, series: Floats, train: Mask) -> Band:
    """Each value from those before it, with a width set by the training values alone."""
    seen = series[train]
    errors = seen - fit.forecasts(seen, seen[0])
    forecast = fit.forecasts(series, seen[0])[~train]
    return Band(series[~train], forecast, float(np.abs(errors).mean()))
