"""Filters that could stand where ARIMA does. Their settings are the textbook ones, not tuned."""

from collections.abc import Callable

import numpy as np
import polars as pl
from sklearn.ensemble import IsolationForest

from flowtactic.studies.hybrid.bands import Mask
from flowtactic.studies.hybrid.rows import FEATURES, SEED, series_of

# From the training rows and the test rows: which test rows pass.
Filter = Callable[[pl.DataFrame, pl.DataFrame], Mask]


def _outside(test: pl.DataFrame, low: float, high: float) -> Mask:
    values = series_of(test)
    return (values < low) | (values > high)


def _mean(train: pl.DataFrame, test: pl.DataFrame) -> Mask:
    values = series_of(train)
    error = np.abs(values - values.mean()).mean()
    return _outside(test, values.mean() - error, values.mean() + error)


def _z_score(train: pl.DataFrame, test: pl.DataFrame) -> Mask:
    values = series_of(train)
    return _outside(test, values.mean() - 3 * values.std(), values.mean() + 3 * values.std())


def _iqr(train: pl.DataFrame, test: pl.DataFrame) -> Mask:
    low, high = np.percentile(series_of(train), [25, 75])
    return _outside(test, low - 1.5 * (high - low), high + 1.5 * (high - low))


def _percentile(train: pl.DataFrame, test: pl.DataFrame) -> Mask:
    return _outside(test, *np.percentile(series_of(train), [2.5, 97.5]))


def _isolation_forest(train: pl.DataFrame, test: pl.DataFrame) -> Mask:
    seen, unseen = (np.log1p(rows.select(FEATURES).to_numpy()) for rows in (train, test))
    return np.asarray(IsolationForest(random_state=SEED).fit(seen).predict(unseen) < 0)


RIVALS: dict[str, Filter] = {
    "mean": _mean,
    "z_score": _z_score,
    "iqr": _iqr,
    "percentile": _percentile,
    "isolation_forest": _isolation_forest,
}
