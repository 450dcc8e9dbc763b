"""The study's figures."""

from typing import Any

import numpy as np
import polars as pl

from flowtactic.models.arrays import Mask
from flowtactic.output.document import Figure, axis, line
from flowtactic.studies.hybrid.bands import Band
from flowtactic.studies.hybrid.diagnostics import Diagnosis

_MOST_POINTS = 1000


def forecast_plot(band: Band, attack: Mask, x: pl.Series, caption: str) -> Figure:
    """The test values over the forecast and its band. The axis takes the name of `x`."""
    step = -(-len(x) // _MOST_POINTS)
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
    layout = {
        "xaxis": axis(x.name),
        "yaxis": axis("log(1 + orig_bytes)"),
        "legend": {"traceorder": "normal"},
    }
    thinned = f" One point in {step:,} is drawn." if step > 1 else ""
    return Figure(traces, layout, f"{caption}.{thinned}")


def autocorrelation_plot(diagnosis: Diagnosis, caption: str) -> Figure:
    lags = np.arange(1, len(diagnosis.autocorrelations) + 1)
    bars = {"type": "bar", "x": lags, "y": diagnosis.autocorrelations.round(4), "name": "ACF"}
    span = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "line": {"width": 0}}
    band = span | {"y0": -diagnosis.bound, "y1": diagnosis.bound, "fillcolor": "var(--band)"}
    layout = {
        "height": 240,
        "xaxis": axis("Lag"),
        "yaxis": axis("Autocorrelation"),
        "shapes": [band],
    }
    return Figure([bars], layout, f"{caption}. The band is ±1.96/√n.")
