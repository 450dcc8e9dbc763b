"""The network's connections over time, with the forecast and the incidents."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from flowtactic import words
from flowtactic.incidents.incident import Incident, Severity
from flowtactic.output.document import Figure
from flowtactic.schema import MINUTE, TIME
from flowtactic.signals.surprise import Surprises

_MARKED = 200


def traffic_plot(
    surprises: Surprises, counts: pl.DataFrame, incidents: Sequence[Incident]
) -> Figure:
    """`counts` stands in for the observed series where no forecast was made."""
    forecast = surprises.network.height > 0
    series = surprises.network if forecast else counts.select("bin", observed="flows")
    measures = pl.exclude("bin")
    series = series.with_columns((measures / surprises.width).clip(0).round(1)).sort("bin")
    # A row of nulls breaks the lines where the sensor was off.
    silences = series.filter(pl.col("bin").diff(-1) < -1).select(pl.col("bin") + 1)
    series = pl.concat([series, silences], how="diagonal").sort("bin")
    moment = surprises.origin + pl.col("bin") * surprises.width * MINUTE
    times = series.select(moment.cast(TIME).dt.to_string("%Y-%m-%d %H:%M:%S")).to_series()

    def line(name: str, column: str, colour: str, **more: object) -> dict[str, Any]:
        style = {"color": f"var({colour})", "width": 0 if "fill" in more else 1.25}
        return {
            "name": name,
            "x": times,
            "y": series[column],
            "mode": "lines",
            "line": style,
        } | more

    traces = [line("Observed", "observed", "--series-1")]
    caption = "No forecast was made: the log is too short, or the model has ARIMA off."
    if forecast:
        band = line("Expected range", "upper", "--band", fill="tozeroy", fillcolor="var(--band)")
        traces = [band, *traces, line("ARIMA forecast", "forecast", "--series-5")]
        caption = "Traffic above the shaded range is more than the forecast allows for."
    else:
        traces[0]["mode"] = "lines+markers"
    marked = incidents[:_MARKED]
    if len(marked) < len(incidents):
        caption += f" The {words.count(_MARKED, 'most urgent incident')} are marked."
    lanes = [each for each in Severity if any(one.severity == each for one in marked)]
    for severity in lanes:
        traces += _lane(severity, [each for each in marked if each.severity == severity])
    # The band must not flatten the traffic under it.
    peak = pl.max("observed")
    highest = series.select(pl.max("upper").clip(peak, 2 * peak) if forecast else peak).item() or 0
    top = 1 - 0.07 * len(lanes)
    layout = {
        "height": 340 + 22 * len(lanes),
        "hovermode": "closest",
        "showlegend": True,
        "legend": {"traceorder": "normal"},
        "xaxis": {"type": "date", "title": {"text": "UTC"}},
        "yaxis": {
            "title": {"text": "Connections a minute"},
            "domain": [0, top - 0.04 * bool(lanes)],
            "range": [0, 1.05 * highest],
        },
    }
    if lanes:
        layout["yaxis2"] = {
            "domain": [top, 1],
            "type": "category",
            "categoryarray": [each.capitalize() for each in lanes],
            "range": [-0.5, len(lanes) - 0.5],
            "fixedrange": True,
        }
    return Figure(traces, layout, caption)


def _lane(severity: Severity, incidents: Sequence[Incident]) -> list[dict[str, Any]]:
    """A mark where each incident began, and a line for as long as it lasted."""
    colour, name = f"var(--{severity})", severity.capitalize()
    shared = {"yaxis": "y2", "showlegend": False}
    spans = {
        "mode": "lines",
        "x": [edge for each in incidents for edge in (each.start, each.end, None)],
        "y": [name, name, None] * len(incidents),
        "line": {"color": colour, "width": 4},
        "opacity": 0.35,
        "hoverinfo": "skip",
    }
    marks = {
        "mode": "markers",
        "x": [each.start for each in incidents],
        "y": [name] * len(incidents),
        "marker": {"color": colour, "size": 11, "symbol": "diamond"},
        "hovertext": [each.title for each in incidents],
        "hoverinfo": "text",
        "customdata": [each.id for each in incidents],
    }
    return [shared | spans, shared | marks]
