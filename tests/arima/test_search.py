import subprocess
import sys
import warnings

import numpy as np
import pytest
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.arima_process import arma_generate_sample

import flowtactic
from flowtactic.arima import select


def series(seed, points=300):
    rng = np.random.default_rng(seed)
    ar = np.poly(rng.uniform(-0.8, 0.8, rng.integers(1, 3)))
    ma = np.poly(rng.uniform(-0.7, 0.7, rng.integers(1, 3)))
    values = arma_generate_sample(ar, ma, points, distrvs=rng.standard_normal)
    return 5 + (values.cumsum() if seed % 3 == 0 else values)


def in_statsmodels(fit, values):
    mean = [] if fit.order[1] else [fit.mean]
    return ARIMA(values, order=fit.order).filter([*mean, *fit.ar, *fit.ma, fit.variance])


@pytest.mark.parametrize("seed", range(12))
def test_statsmodels_gives_the_chosen_fit_the_same_aic(seed):
    fit = select(values := series(seed))
    assert fit.aic == pytest.approx(in_statsmodels(fit, values).aic, abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_statsmodels_fits_no_small_order_better(seed):
    values = series(seed)
    with warnings.catch_warnings(action="ignore"):
        orders = [(p, d, q) for p in range(3) for d in range(2) for q in range(2)]
        best = min(ARIMA(values, order=order).fit().aic for order in orders)
    assert select(values).aic <= best + 0.1


@pytest.mark.parametrize("seed", [1, 3])
def test_forecasts_agree_with_statsmodels(seed):
    fit = select(values := series(seed, 2000))
    oracle = in_statsmodels(fit, values)
    assert fit.ahead(values, 20) == pytest.approx(oracle.forecast(20), abs=0.1)
    assert fit.forecasts(values, values[0])[-50:] == pytest.approx(
        oracle.fittedvalues[-50:], abs=0.1
    )


def test_the_unit_of_measure_does_not_change_the_order():
    assert select(series(4) * 1e9).order == select(series(4)).order


@pytest.mark.parametrize(
    "values", [[3], [1, 2], [7] * 50, [0] * 200 + [9], [1, np.nan, 2, 5, np.nan, 3], range(100)]
)
def test_short_constant_empty_and_gapped_series_get_a_fit(values):
    assert np.isfinite(select(values).aic)


@pytest.mark.parametrize("values", [[], [np.inf, 1], [[1, 2], [3, 4]], ["a"]])
def test_what_is_no_series_is_refused(values):
    with pytest.raises(flowtactic.FlowtacticError, match="ARIMA series"):
        select(values)


@pytest.mark.slow
def test_the_run_that_compiles_says_so_and_gives_what_later_runs_give(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    code = (
        "import logging, numpy as np, flowtactic; logging.basicConfig(level='INFO');"
        "counts = np.random.default_rng(1).poisson(3, 1400) * np.sin(np.arange(1400) / 99) ** 2;"
        "print(flowtactic.arima.select(np.log1p(counts)))"
    )
    first, later = (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert first.stdout == later.stdout
    assert ("Compiling" in first.stderr, "Compiling" in later.stderr) == (True, False)
