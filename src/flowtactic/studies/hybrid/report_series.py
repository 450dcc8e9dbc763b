"""The report's sections and figures on the series and their ARIMA models."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from flowtactic.arima import Fit
from flowtactic.models.arrays import Mask
from flowtactic.output.document import Figure, Section, Table, axes, line
from flowtactic.studies.hybrid.diagnostics import MOST_POINTS, Diagnosis
from flowtactic.studies.hybrid.filters import Band
from flowtactic.studies.hybrid.minutes import LEAST_MINUTES, Recording
from flowtactic.studies.hybrid.partition import Outcome
from flowtactic.training.metrics import Counts

_PLOTTED_RECORDINGS = 3
_PLOTTED_POINTS = 1000


def _model(diagnosis: Diagnosis, fit: Fit) -> dict[str, object]:
    return {
        "ADF p-value": diagnosis.p_value,
        "Stationary": diagnosis.stationary,
        "Significant lags": len(diagnosis.significant_lags),
        "Period": str(diagnosis.period or "none"),
        "Order": str(fit.order),
        "AIC": round(fit.aic),
    }


def models(outcomes: Mapping[str, Outcome]) -> Section:
    table = pl.DataFrame(
        {"Series": name, "Training rows": each.training_rows, "Test rows": len(each.benign)}
        | _model(each.diagnosis, each.fit)
        | {"MAE": each.band.mae}
        for name, each in outcomes.items()
    )
    # One of each protocol: the partitions are alike.
    first, *_, last = outcomes
    figures = [
        _autocorrelation_plot(outcomes[name].diagnosis, f"{name}: training rows")
        for name in (first, last)
    ]
    about = (
        "Each row is one step of the series log(1 + orig_bytes). It is stationary when the "
        "augmented Dickey-Fuller (ADF) test gives p < 0.05. Three or more evenly spaced "
        "significant lags, of 50, give a period m. The paper uses m as the seasonal order "
        "(0, 0, 0, m), which has no terms and so changes no forecast. Both checks read at most "
        f"the last {MOST_POINTS:,} training values. The order has the lowest AIC of the 50 with "
        "p and q from 0 to 4 and d of 0 or 1."
    )
    return Section("Series and models", about, Table(table), *figures, detail=True)


def forecasts(outcomes: Mapping[str, Outcome]) -> Section:
    figures = []
    for name, each in outcomes.items():
        x = pl.Series("Test row", range(len(each.benign)))
        figures.append(_forecast_plot(each.band, ~each.benign, x, f"{name}: ARIMA{each.fit.order}"))
    about = (
        "A row inside the band is dropped before the tree sees it. Shuffled rows have no order "
        "to learn, so their forecast settles on a constant. In time order the forecast follows "
        "the traffic, and so it also follows an attack that repeats one kind of flow."
    )
    return Section("Forecasts", about, *figures, detail=True)


def _start(recording: Recording) -> str:
    return f"{recording.minutes['ts'][0]:%Y-%m-%d}"


def _flagged(recording: Recording) -> dict[str, object]:
    attack = recording.test["attack"]
    row: dict[str, object] = {
        "Recording": _start(recording),
        "Test minutes with an attack": attack.sum(),
        "Test minutes without": (~attack).sum(),
    }
    for protocol, band in recording.bands.items():
        counts = Counts.of(attack, band.outside)
        row[f"Recall, {protocol}"] = counts.recall
        row[f"False-alarm rate, {protocol}"] = counts.false_alarm_rate
    return row


def arima_alone(recordings: Sequence[Recording]) -> Section:
    heading = "ARIMA alone"
    if not recordings:
        reason = f"Not assessable: no recording has traffic in {LEAST_MINUTES} different minutes."
        return Section(heading, reason, detail=True)
    about = (
        "With no tree, and on real time: the series is log(1 + the sum of orig_bytes) in each "
        f"minute, for each recording with traffic in at least {LEAST_MINUTES} minutes. The first "
        "70% of its minutes train the model, and a later minute outside the band is flagged. "
        "Silent minutes count as minutes without an attack. Where the input is a sample of the "
        "traffic, so are these sums."
    )
    fits = [
        {"Recording": _start(each), "Minutes": each.minutes.height}
        | _model(each.diagnosis, each.fit)
        for each in recordings
    ]
    busiest = sorted(recordings, key=lambda each: -each.minutes["flows"].sum())
    figures = []
    for each in busiest[:_PLOTTED_RECORDINGS]:
        attack, x = each.test["attack"].to_numpy(), each.test["ts"].alias("Minute (UTC)")
        for protocol, band in each.bands.items():
            caption = f"The recording from {_start(each)}, {protocol} protocol"
            figures.append(_forecast_plot(band, attack, x, caption))
    flagged = pl.DataFrame(map(_flagged, recordings), infer_schema_length=None)
    models = Table(pl.DataFrame(fits, infer_schema_length=None), "The model of each recording")
    return Section(heading, about, models, Table(flagged, "Minutes flagged"), *figures, detail=True)


def _forecast_plot(band: Band, attack: Mask, x: pl.Series, caption: str) -> Figure:
    """The test values over the forecast and its band. The axis takes the name of `x`."""
    step = -(-len(x) // _PLOTTED_POINTS)
    x, attack = x.gather_every(step), attack[::step]
    actual, forecast = band.actual[::step].round(3), band.forecast[::step]
    low, high = (forecast - band.mae).round(3), (forecast + band.mae).round(3)
    edge = {"x": x, "mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
    traces: list[dict[str, Any]] = [
        edge | {"y": low, "showlegend": False},
        edge | {"y": high, "name": "Forecast ± MAE", "fill": "tonexty", "fillcolor": "var(--band)"},
        line("Forecast", x, forecast.round(3)) | {"line": {"width": 1, "color": "var(--series-1)"}},
    ]
    kinds = (("No attack", ~attack, "circle", 8), ("Attack", attack, "diamond", 2))
    for name, chosen, symbol, colour in kinds:
        marker = {"size": 4, "symbol": symbol, "color": f"var(--series-{colour})"}
        traces.append(line(name, x.filter(chosen), actual[chosen], "markers") | {"marker": marker})
    layout = axes(x.name, "log(1 + orig_bytes)") | {"legend": {"traceorder": "normal"}}
    thinned = f" One point in {step:,} is drawn." if step > 1 else ""
    return Figure(traces, layout, f"{caption}.{thinned}")


def _autocorrelation_plot(diagnosis: Diagnosis, caption: str) -> Figure:
    lags = np.arange(1, len(diagnosis.autocorrelations) + 1)
    bars = {"type": "bar", "x": lags, "y": diagnosis.autocorrelations.round(4), "name": "ACF"}
    span = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "line": {"width": 0}}
    band = span | {"y0": -diagnosis.bound, "y1": diagnosis.bound, "fillcolor": "var(--band)"}
    layout = {"height": 240, **axes("Lag", "Autocorrelation"), "shapes": [band]}
    return Figure([bars], layout, f"{caption}. The band is ±1.96/√n.")
