"""Choosing an ARIMA order by exact-likelihood AIC."""

import math
import sys
from dataclasses import dataclass, field
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from flowtactic.arima import likelihood
from flowtactic.arima.likelihood import LAGS, MEAN, SIZE, Array
from flowtactic.arima.starts import autocovariances, regression_start
from flowtactic.errors import FlowtacticError

Order = tuple[int, int, int]

# (Tolerance in log likelihood, most steps) for every order, and for the best few.
_SEARCH, _POLISH = (3e-3, 80), (1e-5, 300)
_POLISHED = 4
_POINTS_PER_TERM = 4
# Keeps the likelihood of a constant series finite.
_LEAST_SPREAD = 1e-150


@dataclass(frozen=True)
class Fit:
    """A fitted model. As in statsmodels, d = 0 has a mean and d = 1 has no drift."""

    order: Order
    aic: float
    mean: float
    # Of the one-step errors.
    variance: float
    _params: Array = field(repr=False, compare=False)

    @property
    def ar(self) -> Array:
        return self._model()[: self.order[0]]

    @property
    def ma(self) -> Array:
        return self._model()[LAGS : LAGS + self.order[2]]

    def _model(self) -> Array:
        model, scratch = np.zeros((2, MEAN + LAGS * LAGS))
        likelihood.describe(self._params, model, scratch)
        return model

    def forecasts(self, values: Array, level: float, limit: float = math.inf) -> Array:
        """Forecast each value from those before it. With d = 1 the first forecast is `level`.

        A value more than `limit` above both its forecast and the level is left out of later ones.
        """
        start = level if self.order[1] else self.mean
        rows = np.array(values, np.float64, ndmin=2)
        return self.forecast_rows(rows, np.array([start], float), np.array([limit], float))[0]  # type: ignore[no-any-return]

    def forecast_rows(self, rows: Array, levels: Array, limits: Array) -> Array:
        """The same for other series, each around a level of its own."""
        return likelihood.forecast_steps(rows, self._model(), levels, self.order[1], limits)

    def ahead(self, values: Array, steps: int) -> Array:
        """Forecast the `steps` values that follow these, all at once and without updating."""
        unseen = np.append(values, np.full(steps, np.inf))
        return self.forecasts(unseen, float(values[0]), sys.float_info.max)[len(values) :]


@cache
def _free(order: Order) -> Array:
    p, d, q = order
    return np.array([*(k < p for k in range(LAGS)), *(k < q for k in range(LAGS)), d == 0], float)


class _Differenced:
    """A series differenced d times and scaled, so that one optimiser suits any unit."""

    def __init__(self, values: Array, d: int) -> None:
        self.centre = 0.0 if d else float(values.mean())
        series = np.diff(values) if d else values - self.centre
        self.spread = math.sqrt(np.square(series).mean())
        self.series = series / max(self.spread, _LEAST_SPREAD)

    def fit(self, order: Order, start: Array, effort: tuple[float, int]) -> Fit:
        params = start.copy()
        score, variance = likelihood.maximise(self.series, params, _free(order), *effort)
        score -= len(self.series) * math.log(max(self.spread, _LEAST_SPREAD))
        aic = 2 * (order[0] + order[2] + 2 - order[1] - score)
        mean = self.centre + float(params[MEAN]) * self.spread
        return Fit(order, aic, mean, variance * self.spread**2, params)


def _constant(values: Array) -> Fit | None:
    if np.ptp(values) > _LEAST_SPREAD:
        return None
    aic = 4 + len(values) * (math.log(2 * math.pi * _LEAST_SPREAD**2) + 1)
    return Fit((0, 0, 0), aic, float(values[0]), 0.0, np.zeros(SIZE))


def select(values: ArrayLike) -> Fit:
    """Fit every order with p 0-4, d 0-1 and q 0-4, and return the fit with the lowest AIC.

    Missing values (NaN) are dropped. A short series tries only orders with four points a term.

    >>> walk = np.random.default_rng(0).normal(size=300).cumsum()
    >>> select(walk).order[1]
    1
    """
    series = _checked(values)
    if constant := _constant(series):
        return constant
    views = [_Differenced(series, d) for d in (0, 1)]
    fits = [fit for d, view in enumerate(views) for fit in _fit_orders(view, d)]
    best = sorted(fits, key=_aic)[:_POLISHED]
    return min((views[fit.order[1]].fit(fit.order, fit._params, _POLISH) for fit in best), key=_aic)


def _aic(fit: Fit) -> float:
    return fit.aic


def _checked(values: ArrayLike) -> Array:
    try:
        series = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise FlowtacticError(f"an ARIMA series must hold numbers: {error}") from error
    if series.ndim != 1:
        raise FlowtacticError(f"an ARIMA series has one dimension, not {series.ndim}")
    series = series[~np.isnan(series)]
    if not series.size or np.abs(series).max() > 1e150:
        raise FlowtacticError("an ARIMA series needs at least one value, and none beyond 1e150")
    return series


def _fit_orders(view: _Differenced, d: int) -> list[Fit]:
    covariances = autocovariances(view.series)
    fits: dict[tuple[int, int], Fit] = {}
    for p, q in product(range(LAGS + 1), repeat=2):
        if (p + q + d) * _POINTS_PER_TERM > len(view.series):
            continue
        fit = view.fit((p, d, q), regression_start(covariances, p, q), _SEARCH)
        # A model must fit at least as well as one that it contains, or it sits at a local optimum.
        smaller = [fits[key] for key in ((p - 1, q), (p, q - 1)) if key in fits]
        if smaller and (nested := min(smaller, key=_aic)).aic + 2 < fit.aic:
            fit = view.fit((p, d, q), nested._params, _SEARCH)
        fits[p, q] = fit
    return list(fits.values())
