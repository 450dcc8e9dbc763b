"""A forecast over time, for a person to read."""

import polars as pl

from flowtactic.forecast.prediction import Prediction
from flowtactic.output.document import Document, Figure, Section, Table, axis, headed, line

_TABLE_ROWS, _PLOT_POINTS = 30, 3000
_STEPS = (1, 5, 10, 30, 60, 300, 600, 1800, 3600, 3 * 3600, 6 * 3600, 86400, 7 * 86400)


def _step(prediction: Prediction, most: int) -> int:
    """The shortest round number of seconds that gives no more than so many rows."""
    seconds = prediction.risk["time"].dt.epoch("s")
    return next((step for step in _STEPS if (seconds // step).n_unique() <= most), _STEPS[-1])


def describe_risk(prediction: Prediction, every: int | None = None) -> Document:
    """`every` is the seconds in a row of the table."""
    model = prediction.model
    shown = prediction.over_time(every or _step(prediction, _TABLE_ROWS))
    plotted = prediction.over_time(_step(prediction, _PLOT_POINTS))
    warnings = [
        f"{each.start:%Y-%m-%d %H:%M:%S} UTC. {'. '.join(each.evidence)}."
        for each in prediction.warnings()
    ]
    time = pl.col("time").dt.to_string("%Y-%m-%d %H:%M:%S")
    columns = {"flows": "Flows", "mean_risk": "Mean", "risk": "Highest"}
    source = pl.col("orig_h").alias("After a flow from")
    table = shown.select(time.alias("From (UTC)"), *headed(columns), source)
    x, level = plotted.select(time).to_series(), model.manifest.warning_level
    traces = [
        line("Highest", x, plotted["risk"]),
        line("Mean", x, plotted["mean_risk"]),
        line("Warning level", [x[0], x[-1]], [level, level], dotted=True),
    ]
    layout = {"xaxis": axis("UTC"), "yaxis": axis("Risk", share=True)}
    sections = [
        Section("Risk over time", Figure(traces, layout), Table(table)),
        Section("Early warnings", *(warnings or [f"The risk never rose to {level:.3f}."])),
    ]
    return Document(model.settings.title, sections)
