"""The study's figures."""

from typing import Any

import numpy as np
import polars as pl

from flowtactic.output.document import Figure
from flowtactic.studies.hybrid.bands import Band, Mask
from flowtactic.studies.hybrid.diagnostics import Diagnosis

_MOST_POINTS = 1000


def forecast_plot(band: Band, attack: Mask, x: pl.Series, caption: str) -> Figure:
    """The test values over the forecast and its band. The axis takes the name of `x`."""
    step = -(-len(x) // _MOST_POINTS)
    axis, attack = x.gather_every(step), attack[::step]
    actual, forecast = band.actual[::step].round(3), band.forecast[::step]
    edge = {"x": axis, "mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
    traces: list[dict[str, Any]] = [
        {**edge, "y": (forecast - band.mae).round(3), "showlegend": False},
        {
            **edge,
            "y": (forecast + band.mae).round(3),
            "name": "Forecast ± MAE",
            "fill": "tonexty",
            "fillcolor": "var(--band)",
        },
        {
            "x": axis,
            "y": forecast.round(3),
            "name": "Forecast",
            "mode": "lines",
            "line": {"width": 1, "color": "var(--series-1)"},
        },
    ]
    kinds = (("No attack", ~attack, "circle", 8), ("Attack", attack, "diamond", 2))
    traces += [
        {
            "x": axis.filter(chosen),
            "y": actual[chosen],
            "name": name,
            "mode": "markers",
            "marker": {"size": 4, "symbol": symbol, "color": f"var(--series-{colour})"},
        }
        for name, chosen, symbol, colour in kinds
    ]
    layout = {
        "xaxis": {"title": {"text": x.name}},
        "yaxis": {"title": {"text": "log(1 + orig_bytes)"}},
        "legend": {"traceorder": "normal"},
    }
    thinned = f" One point in {step:,} is drawn." if step > 1 else ""
    return Figure(traces, layout, f"{caption}.{thinned}")


def autocorrelation_plot(diagnosis: Diagnosis, caption: str) -> Figure:
    lags = np.arange(1, len(diagnosis.autocorrelations) + 1)
    bars = {"type": "bar", "x": lags, "y": diagnosis.autocorrelations.round(4), "name": "ACF"}
    span = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "line": {"width": 0}}
    layout = {
        "height": 240,
        "xaxis": {"title": {"text": "Lag"}},
        "yaxis": {"title": {"text": "Autocorrelation"}},
        "shapes": [
            {**span, "y0": -diagnosis.bound, "y1": diagnosis.bound, "fillcolor": "var(--band)"}
        ],
    }
    return Figure([bars], layout, f"{caption}. The band is ±1.96/√n.")


def bar_plot(table: pl.DataFrame, measure: str, caption: str) -> Figure:
    """A group of bars for each row, which the first column names."""
    names, *columns = table.get_columns()
    traces = [{"type": "bar", "x": names, "y": each, "name": each.name} for each in columns]
    return Figure(traces, {"yaxis": {"title": {"text": measure}, "range": [0, 1.02]}}, caption)
