"""The exact Gaussian likelihood of an ARMA(p, q) model with p, q <= 4, and its maximiser.

A Kalman filter costs a matrix update per point. Here the series is filtered once as if its past
were zero, and the unknown past, which enters only the first four points, is integrated out as a
four-term regression. One backward pass gives the gradient.

A parameter vector holds four AR angles, four MA angles and the mean. The sines of the angles are
partial autocorrelations, so every vector is a stationary, invertible model, and a zero angle
drops its term.

All kernels that call each other live in this file: Numba's cache is renewed file by file.
"""

import math

import numpy as np
from numpy.typing import NDArray

from flowtactic.kernels import jit

Array = NDArray[np.float64]

LAGS = 4
MEAN = 2 * LAGS
SIZE = MEAN + 1
BOUND = 0.999999
# Zeros on each side of a work row, so that no lag needs a bounds check.
_PAD = 2 * LAGS
_NUDGE = 1e-6

# A call that is not inlined binds to one copy of its code on the run that compiles and to another
# on later runs, and the two may round differently.
kernel = jit(forceinline=True, fastmath={"contract"})


@jit(forceinline=True, fastmath={"contract", "reassoc"})
def _dot(left: Array, left_at: int, right: Array, right_at: int, length: int) -> float:
    left, right = left[left_at : left_at + length], right[right_at : right_at + length]
    total = 0.0
    for t in range(len(left)):
        total += left[t] * right[t]
    return total


@kernel
def _add_lag(model: Array, at: int, lag: int, partial: float) -> None:
    """One Durbin-Levinson step on the coefficients that start at `model[at]`."""
    for i in range((lag + 1) // 2):
        low, high = model[at + i], model[at + lag - 1 - i]
        model[at + i], model[at + lag - 1 - i] = low - partial * high, high - partial * low
    model[at + lag] = partial


@kernel
def describe(params: Array, model: Array, scratch: Array) -> None:
    """Fill `model` with the AR and MA coefficients, then the 4 x 4 covariance of the past."""
    rho, gamma, weights, variance = scratch[:8], scratch[8:12], scratch[12:17], 1.0
    rho[0] = weights[0] = 1.0
    for k in range(2 * LAGS - 1):
        partial = BOUND * math.sin(params[k]) if k < LAGS else 0.0
        rho[k + 1] = partial * variance
        for i in range(min(k, LAGS)):
            rho[k + 1] += model[i] * rho[k - i]
        if k < LAGS:
            variance *= 1 - partial * partial
            _add_lag(model, 0, k, partial)
            _add_lag(model, LAGS, k, BOUND * math.sin(params[LAGS + k]))
    for k in range(LAGS):
        weights[k + 1] = model[LAGS + k] = -model[LAGS + k]
    for k in range(LAGS):
        total = 0.0
        for i in range(LAGS + 1):
            for j in range(LAGS + 1):
                total += weights[i] * weights[j] * rho[abs(k + i - j)]
        gamma[k] = total / variance
    # The AR-filtered start of the series is the past plus the first innovations.
    for a in range(LAGS):
        for b in range(a + 1):
            total = 0.0
            for i in range(a + 1):
                left = -model[i - 1] if i else 1.0
                for j in range(b + 1):
                    total += left * (-model[j - 1] if j else 1.0) * gamma[abs(a - i - b + j)]
            for j in range(b + 1):
                total -= weights[a - j] * weights[b - j]
            model[MEAN + LAGS * a + b] = model[MEAN + LAGS * b + a] = total


@kernel
def _divide(row: Array, model: Array, start: int, step: int, length: int, floor: float) -> int:
    """Divide a row by the MA polynomial in place. Stop once it has decayed below `floor`."""
    t1, t2, t3, t4 = model[LAGS], model[LAGS + 1], model[LAGS + 2], model[LAGS + 3]
    v1 = v2 = v3 = v4 = 0.0
    for t in range(length):
        at = np.uint64(start + step * t)
        # The newest term comes last, so that only one operation waits for it.
        v1, v2, v3, v4 = row[at] - t4 * v4 - t3 * v3 - t2 * v2 - t1 * v1, v1, v2, v3
        row[at] = v1
        if t % 32 == 31 and abs(v1) + abs(v2) + abs(v3) + abs(v4) < floor:
            return t + 1
    return length


@kernel
def _convolve(into: Array, row: Array, at: int, taps: Array, length: int) -> None:
    """Subtract from `into` the row's values at `at` and the three before, times the taps."""
    into, now, one = into[_PAD : _PAD + length], row[at:], row[at - 1 :]
    two, three = row[at - 2 :], row[at - 3 :]
    k0, k1, k2, k3 = taps[0], taps[1], taps[2], taps[3]
    for t in range(len(into)):
        into[t] -= k0 * now[t] + k1 * one[t] + k2 * two[t] + k3 * three[t]


@kernel
def _copy(into: Array, row: Array, less: float) -> None:
    for t in range(len(row)):
        into[t] = row[t] - less


@kernel
def _invert(matrix: Array) -> float:
    """Reduce the 4 x 8 matrix [A | I] to [I | inverse of A], and return log |det A|."""
    determinant = 1.0
    for column in range(LAGS):
        best = column
        for row in range(column, LAGS):
            if abs(matrix[row, column]) > abs(matrix[best, column]):
                best = row
        pivot = matrix[best, column]
        determinant *= abs(pivot)
        for k in range(2 * LAGS):
            matrix[best, k], matrix[column, k] = matrix[column, k], matrix[best, k] / pivot
        for row in range(LAGS):
            factor = matrix[row, column] if row != column else 0.0
            for k in range(2 * LAGS):
                matrix[row, k] -= factor * matrix[column, k]
    return math.log(determinant)


@kernel
def _evaluate(
    series: Array, params: Array, free: Array, gradient: Array, rows: Array, small: Array
) -> tuple[float, float]:
    """Return -log likelihood and the innovation variance, and fill the gradient of the former."""
    n = len(series)
    centred, residual, adjoint, impulse, twice = rows[0], rows[1], rows[2], rows[3], rows[4]
    model, nudged, scratch, slope = small[0], small[1], small[2], small[3]
    gram, spread, seen, past, pull = small[4], small[5], small[6], small[7], small[8]
    system = small[9].reshape(LAGS, 2 * LAGS)

    describe(params, model, scratch)
    _copy(centred[_PAD:], series, params[MEAN])
    _copy(residual, centred, 0.0)
    _convolve(residual, centred, _PAD - 1, model, n)
    _divide(residual, model, _PAD, 1, n, -1.0)

    # The past reaches the residuals through the MA impulse response, which soon dies out.
    impulse[_PAD] = 1.0
    reach = min(n, _divide(impulse, model, _PAD, 1, n, 1e-9) + LAGS)
    for a in range(LAGS):
        seen[a] = _dot(impulse, _PAD - a, residual, _PAD, reach)
        for b in range(a + 1):
            gram[LAGS * a + b] = gram[LAGS * b + a] = _dot(
                impulse, _PAD - a, impulse, _PAD - b, reach
            )
    for a in range(LAGS):
        for b in range(LAGS):
            system[a, LAGS + b] = 1.0 if a == b else 0.0
            system[a, b] = system[a, LAGS + b] + _dot(model, MEAN + LAGS * a, gram, LAGS * b, LAGS)
    log_det = _invert(system)
    for a in range(LAGS):
        for b in range(LAGS):
            spread[LAGS * a + b] = _dot(system[a], LAGS, model, MEAN + LAGS * b, LAGS)
        past[a] = _dot(spread, LAGS * a, seen, 0, LAGS)
    for a in range(LAGS):
        pull[a] = seen[a] - _dot(gram, LAGS * a, past, 0, LAGS)
    _convolve(residual, impulse, _PAD, past, reach)
    variance = (_dot(residual, _PAD, residual, _PAD, n) + _dot(pull, 0, past, 0, LAGS)) / n

    # The slope with respect to each entry of `model`, then by the chain rule to each parameter.
    _copy(adjoint, residual, 0.0)
    _divide(adjoint, model, _PAD + n - 1, -1, n, -1.0)
    _copy(twice, impulse[: _PAD + reach], 0.0)
    _divide(twice, model, _PAD, 1, reach, -1.0)
    level = total = _dot(adjoint, _PAD, rows[5], _PAD, n)
    for a in range(LAGS):
        total -= adjoint[_PAD + a]
        level -= model[a] * total
        slope[a] = -_dot(adjoint, _PAD, centred, _PAD - 1 - a, n) / variance
        slope[LAGS + a] = -_dot(adjoint, _PAD, residual, _PAD - 1 - a, n) / variance
    for b in range(LAGS):
        for lag in range(1, 2 * LAGS):
            product = _dot(twice, _PAD - lag, impulse, _PAD - b, reach)
            for a in range(max(0, lag - LAGS), min(LAGS, lag)):
                slope[LAGS + lag - a - 1] -= spread[LAGS * a + b] * product
        for a in range(LAGS):
            weight = -pull[a] * pull[b] / variance
            for k in range(LAGS):
                weight += gram[LAGS * a + k] * system[k, LAGS + b]
            slope[MEAN + LAGS * a + b] = weight / 2
    for t in range(_PAD + reach):
        impulse[t] = 0.0
    for k in range(MEAN):
        gradient[k] = 0.0
        if free[k]:
            kept = params[k]
            params[k] += _NUDGE
            describe(params, nudged, scratch)
            params[k] = kept
            for i in range(MEAN + LAGS * LAGS):
                gradient[k] += slope[i] * (nudged[i] - model[i]) / _NUDGE
    gradient[MEAN] = -free[MEAN] * level / variance

    cost = (n * (math.log(2 * math.pi * variance) + 1) + log_det) / 2
    # A determinant below one is rounding error: several roots have met on the unit circle.
    return (cost if log_det > -1e-6 and math.isfinite(cost) else math.inf), variance


@kernel
def maximise(
    series: Array, params: Array, free: Array, tolerance: float, steps: int
) -> tuple[float, float]:
    """Improve `params` in place by BFGS, moving those where `free` is 1.

    Returns the log likelihood and the innovation variance. The series should have unit variance.
    """
    n = len(series)
    rows, small = np.zeros((6, n + 2 * _PAD)), np.zeros((10, 2 * LAGS * LAGS))
    vectors, inverse = np.zeros((6, SIZE)), np.zeros((SIZE, SIZE))
    gradient, trial, moved = vectors[0], vectors[1], vectors[2]
    step, change, image = vectors[3], vectors[4], vectors[5]
    _copy(rows[5], rows[0], -1.0)
    cost, variance = _evaluate(series, params, free, gradient, rows, small)
    # In these angles each AR term carries an information of n, whatever its value.
    for i in range(SIZE):
        inverse[i, i] = free[i] / n
    gain, calm = math.inf, 0
    for _ in range(steps if cost < math.inf else 0):
        length = 1.0
        for i in range(SIZE):
            step[i] = -_dot(inverse[i], 0, gradient, 0, SIZE)
            length = min(length, 0.5 / abs(step[i]))
        descent = _dot(step, 0, gradient, 0, SIZE)
        calm = calm + 1 if -descent < tolerance and gain < tolerance else 0
        if calm == 2 or not descent < 0:
            break
        for _ in range(12):
            for i in range(SIZE):
                trial[i] = params[i] + length * step[i]
            new_cost, new_variance = _evaluate(series, trial, free, moved, rows, small)
            if new_cost <= cost + 1e-4 * length * descent:
                break
            parabola = -descent * length / (2 * (new_cost - cost - descent * length))
            length *= min(0.5, max(0.1, parabola))
        else:
            break
        gain, cost, variance = cost - new_cost, new_cost, new_variance
        for i in range(SIZE):
            step[i], change[i] = trial[i] - params[i], moved[i] - gradient[i]
            params[i], gradient[i] = trial[i], moved[i]
        curvature = _dot(step, 0, change, 0, SIZE)
        for i in range(SIZE):
            image[i] = _dot(inverse[i], 0, change, 0, SIZE)
        stretch = 1 + _dot(change, 0, image, 0, SIZE) / curvature
        for i in range(SIZE):
            for j in range(SIZE):
                if curvature > 1e-12:
                    update = stretch * step[i] * step[j] - step[i] * image[j] - image[i] * step[j]
                    inverse[i, j] += update / curvature
                else:  # no minimum along this line yet, so lengthen the steps
                    inverse[i, j] *= 2
    return -cost, variance


@kernel
def forecast_steps(rows: Array, model: Array, levels: Array, d: int, limits: Array) -> Array:
    """One-step forecasts of each row.

    A value that lies more than the limit above both its forecast and the row's level is
    ignored as an outlier. Without the second test, a quiet start would keep the forecast low.
    """
    forecasts = np.empty(rows.shape)
    for row in range(len(rows)):
        level = levels[row]
        x1 = x2 = x3 = x4 = e1 = e2 = e3 = e4 = 0.0
        for t in range(rows.shape[1]):
            older = model[3] * x4 + model[7] * e4 + model[2] * x3 + model[6] * e3
            expected = older + model[1] * x2 + model[5] * e2 + model[0] * x1 + model[4] * e1
            forecasts[row, t] = level + expected
            error = rows[row, t] - level - expected
            error = 0.0 if min(error, rows[row, t] - levels[row]) > limits[row] else error
            x1, x2, x3, x4, e1, e2, e3, e4 = expected + error, x1, x2, x3, error, e1, e2, e3
            level += d * x1
    return forecasts
