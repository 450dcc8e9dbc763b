"""Bins in which the network or a busy home host did far more than its ARIMA forecast."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from flowtactic.schema import MINUTE
from flowtactic.signals.grid import MOST_BINS, Grid, Integers
from flowtactic.signals.totals import Totals
from flowtactic.threads import submit

# In place of a source's key.
NETWORK = 0
# The amount of each measure that counts as one step on the log scale.
MEASURES = {"flows": 1, "sent": 10_000, "targets": 1}

_BUSY_FLOWS = 50
_MOST_HOSTS = 2000
# Hosts times bins: the more hosts, the wider the bins.
_MOST_CELLS = 600_000
_SEARCHED_HOSTS = 3
_LEAST_BINS = 20

_SCHEMA = {
    "source": pl.UInt64,
    "bin": pl.Int64,
    "measure": pl.String,
    "observed": pl.Float64,
    "forecast": pl.Float64,
    # The rise over the forecast, in limits: above 1.
    "surprise": pl.Float64,
}


@dataclass(frozen=True)
class Surprises:
    origin: int
    # Of a bin, in minutes.
    width: int
    # Observed and forecast amounts are per bin.
    table: pl.DataFrame
    # For every bin, the network's connections: observed, forecast and upper limit. Empty for a
    # log too short to forecast.
    network: pl.DataFrame

    def bin_of(self, time: pl.Expr) -> pl.Expr:
        return (time - self.origin) // (self.width * MINUTE)


def find_surprises(
    totals: Totals,
    hosts: pl.DataFrame,
    minutes: Integers,
    learned: pl.DataFrame | None,
    *,
    arima: bool,
) -> Surprises:
    """`learned` holds each host's usual and busiest minute, where a model knows the network."""
    found = [pl.DataFrame(schema=_SCHEMA)]
    network = pl.DataFrame(schema=["bin", "observed", "forecast", "upper"])
    sources = np.append(np.uint64(NETWORK), _busy_hosts(hosts).to_numpy())
    grid = Grid.covering(minutes, min(MOST_BINS, _MOST_CELLS // len(sources)))
    long_enough = len(grid.bins) >= _LEAST_BINS
    if arima and long_enough:
        fits = {
            measure: submit(partial(_surprises, measure, amounts, sources, grid))
            for measure, amounts in _series(totals.minutes, sources, grid).items()
        }
        found += [fit.result()[0] for fit in fits.values()]
        network = fits["flows"].result()[1]
    table = pl.concat(found)
    if arima and learned is not None:
        learned = learned.with_columns(source=pl.col("address").hash())
        if long_enough:
            table = table.join(learned, on=["source", "measure"], how="left")
            table = table.filter(pl.col("observed") > 1.5 * pl.col("peak").fill_null(0))
        else:
            table = _above_learned(totals.minutes, learned)
    return Surprises(totals.origin, grid.width, table.select(list(_SCHEMA)), network)


def _above_learned(minutes: pl.DataFrame, learned: pl.DataFrame) -> pl.DataFrame:
    """A log too short to forecast from is held against the learned baselines instead."""
    observed = pl.col("value").cast(pl.Float64)
    step = pl.col("measure").replace_strict(MEASURES)
    return (
        minutes.unpivot(list(MEASURES), index=["source", "minute"], variable_name="measure")
        .join(learned, on=["source", "measure"])
        .with_columns(
            bin="minute",
            observed=observed,
            forecast="usual",
            surprise=(observed / (pl.col("peak") + step)).log(3),
        )
        .filter(pl.col("surprise") > 1)
    )


def _busy_hosts(hosts: pl.DataFrame) -> pl.Series:
    busy = hosts.filter(pl.col("flows") >= _BUSY_FLOWS)
    return busy.sort("flows", "sent", "source_first", "source", descending=True)["source"][
        :_MOST_HOSTS
    ]


def _series(minutes: pl.DataFrame, sources: np.ndarray, grid: Grid) -> dict[str, np.ndarray]:
    """For each measure, a row for the network and one for each busy host."""
    rows = minutes["source"].replace_strict(sources, np.arange(len(sources)), default=NETWORK)
    cells = rows.to_numpy().astype(np.int64) * len(grid.bins) + grid.place(
        minutes["minute"].to_numpy()
    )
    series = {}
    for measure in MEASURES:
        amounts = np.bincount(cells, minutes[measure].to_numpy(), len(sources) * len(grid.bins))
        series[measure] = amounts = amounts.reshape(len(sources), -1)
        amounts[NETWORK] = amounts.sum(axis=0)
    return series


def _surprises(
    measure: str, amounts: np.ndarray, sources: np.ndarray, grid: Grid
) -> tuple[pl.DataFrame, pl.DataFrame]:
    # Late, so that Numba can load while the log is read.
    from flowtactic.arima.baseline import daily_season, fit_baselines

    values = np.log1p(amounts / MEASURES[measure])
    calendar = grid.calendar()
    season = daily_season(values, *calendar) if calendar else np.zeros((len(values), 1))
    baselines = fit_baselines(values, season, searched=1 + _SEARCHED_HOSTS)
    rise = (values - baselines.forecast) / baselines.limit[:, None]
    rows, places = where = np.nonzero(rise > 1)
    forecast = np.expm1(baselines.forecast[where]) * MEASURES[measure]
    columns = [sources[rows], grid.bins[places], [measure] * len(rows), amounts[where], forecast]
    expected = baselines.forecast[NETWORK]
    whole = {
        "bin": grid.bins,
        "observed": amounts[NETWORK],
        "forecast": np.expm1(expected) * MEASURES[measure],
        "upper": np.expm1(expected + baselines.limit[NETWORK]) * MEASURES[measure],
    }
    return pl.DataFrame([*columns, rise[where]], schema=_SCHEMA, orient="col"), pl.DataFrame(whole)
