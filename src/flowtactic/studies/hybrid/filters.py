"""The filters that stand before the trees: ARIMA's band, and others with textbook settings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.ensemble import IsolationForest

from flowtactic.arima import Fit
from flowtactic.models.arrays import Floats, Mask
from flowtactic.studies.hybrid.rows import FEATURES, SEED, series_of

# From the training rows and the test rows: which test rows pass.
Filter = Callable[[pl.DataFrame, pl.DataFrame], Mask]
_EITHER_WAY = np.array([-1, 1])


@dataclass(frozen=True)
class Band:
    """ARIMA's forecast of a series' test span, give or take one mean absolute error (MAE)."""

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


def _outside(bounds: Callable[[Floats], Iterable[float]]) -> Filter:
    """The filter that passes what lies outside bounds that the training values set."""

    def passes(train: pl.DataFrame, test: pl.DataFrame) -> Mask:
        (low, high), values = bounds(series_of(train)), series_of(test)
        return (values < low) | (values > high)

    return passes


def _iqr(values: Floats) -> Floats:
    quartiles = np.percentile(values, [25, 75])
    return np.asarray(quartiles + _EITHER_WAY * 1.5 * np.ptp(quartiles))


def _isolation_forest(train: pl.DataFrame, test: pl.DataFrame) -> Mask:
    seen, unseen = (np.log1p(rows.select(FEATURES).to_numpy()) for rows in (train, test))
    return np.asarray(IsolationForest(random_state=SEED).fit(seen).predict(unseen) < 0)


ALTERNATIVES: dict[str, Filter] = {
    "mean": _outside(lambda x: x.mean() + _EITHER_WAY * np.abs(x - x.mean()).mean()),
    "z_score": _outside(lambda x: x.mean() + _EITHER_WAY * 3 * x.std()),
    "iqr": _outside(_iqr),
    "percentile": _outside(lambda x: np.percentile(x, [2.5, 97.5])),
    "isolation_forest": _isolation_forest,
}
