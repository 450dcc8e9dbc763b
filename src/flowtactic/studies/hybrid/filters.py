"""Filters that could stand where ARIMA does. Their settings are the textbook ones, not tuned."""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl
from sklearn.ensemble import IsolationForest

from flowtactic.models.arrays import Floats, Mask
from flowtactic.studies.hybrid.rows import FEATURES, SEED, series_of

# From the training rows and the test rows: which test rows pass.
Filter = Callable[[pl.DataFrame, pl.DataFrame], Mask]
_EITHER_WAY = np.array([-1, 1])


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
