"""Forecasts and upper limits for many series of traffic, robust to the attacks in them.

Series are on a log scale, so a limit is a factor. Only rises count.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flowtactic.arima.likelihood import Array
from flowtactic.arima.search import Fit, select

# A limit is this many deviations of the training residuals, but always between the two factors.
_DEVIATIONS = 3.5
_LEAST_LIMIT, _MOST_LIMIT = math.log(3), math.log(100)
# The upper quartile of a normal variable's distance from its mean, in deviations.
_QUARTILE = 1.15
# With more surprises than this share, the first fit has partly learned them.
_REFIT_SHARE = 0.03


@dataclass(frozen=True)
class Baselines:
    # One row per series, one column per bin.
    forecast: Array
    # How far above its forecast a value may lie.
    limit: Array


def fit_baselines(values: Array, season: Array, searched: int) -> Baselines:
    """Search orders for the first `searched` rows. Each other row borrows the model that suits it.

    `season` is the part of each value that the time of day explains.
    """
    active = values > 0
    ceiling = np.median(values, axis=1, keepdims=True) + _MOST_LIMIT
    training, values = np.minimum(values, ceiling + season) - season, values - season
    levels = np.median(training, axis=1)
    own = range(min(searched, len(values)))
    fits = [_search(training[row], values[row], active[row], levels[row]) for row in own]
    unlimited = np.full(len(values), math.inf)
    best, errors = np.zeros(len(values), np.int64), np.empty_like(values)
    least = unlimited.copy()
    for place, fit in enumerate(fits):
        trial = np.abs(training - fit.forecast_rows(training, levels, unlimited))
        cost = np.einsum("ij,ij->i", trial, trial)
        cost[: len(fits)] = np.where(np.arange(len(fits)) == place, -1, math.inf)
        better = cost < least
        best[better], least[better], errors[better] = place, cost[better], trial[better]
    limit, forecast = _limits(errors, active), np.empty_like(values)
    for place, fit in enumerate(fits):
        rows = best == place
        forecast[rows] = fit.forecast_rows(values[rows], levels[rows], limit[rows])
    return Baselines(np.maximum(forecast + season, 0), limit)


def _search(training: Array, values: Array, active: NDArray[np.bool], level: float) -> Fit:
    fit = select(training)
    errors = np.abs(training - fit.forecasts(training, level))
    limit = float(_limits(errors[None], active[None])[0])
    surprising = values - fit.forecasts(values, level, limit) > limit
    return select(training[~surprising]) if surprising.mean() > _REFIT_SHARE else fit


def _limits(errors: Array, active: NDArray[np.bool]) -> Array:
    # Empty bins are easy to forecast, and would make every ordinary burst a surprise.
    ranked = np.sort(np.where(active, errors, math.inf), axis=1)
    quartile = ranked[np.arange(len(ranked)), 3 * active.sum(axis=1) // 4]
    return np.asarray(np.clip(_DEVIATIONS * quartile / _QUARTILE, _LEAST_LIMIT, _MOST_LIMIT))


def daily_season(values: Array, day: NDArray[np.int64], slot: NDArray[np.int64]) -> Array:
    """For each bin, the median at that time of day on the other days, less the overall median.

    The bin's own day is left out, so that an attack does not enter its own season. A series
    that the time of day does not explain gets no season.
    """
    calendar = np.full((len(values), day.max() + 1, slot.max() + 1), np.nan)
    calendar[:, day, slot] = values
    ranked = np.sort(calendar, axis=1)
    days = np.bincount(slot)[slot]
    middle = np.maximum(days - 2, 0) // 2
    lower, upper = ranked[:, middle, slot], ranked[:, np.minimum(middle + 1, days - 1), slot]
    level = np.median(values, axis=1, keepdims=True)
    season = np.where(days > 1, np.where(values > lower, lower, upper) - level, 0.0)
    helps = np.abs(values - level - season).sum(axis=1) < 0.9 * np.abs(values - level).sum(axis=1)
    return np.asarray(season * helps[:, None])
