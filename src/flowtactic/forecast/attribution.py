"""The hosts behind a forecast: those without whose flows the risk would have been lower."""

import numpy as np
import polars as pl

from flowtactic.forecast.model import Forecaster, Forecasts
from flowtactic.forecast.windows import Windows
from flowtactic.models.arrays import Indices

_MOST_HOSTS = 3
# Each window is copied once for each source in it; this bounds the copies.
_MOST_STEPS = 1_000_000


def flows_behind(model: Forecaster, forecasts: Forecasts, rows: Indices) -> pl.DataFrame:
    """The flows of the sources that most raised the forecast at each row, strongest first.

    The columns are `rise` (the row), `place` (in the timeline), `orig_h`, and `without`: the risk
    with that source's flows taken out of the window.
    """
    chunk = max(_MOST_STEPS // model.settings.window**2, 1)
    pieces = np.split(rows, range(chunk, len(rows), chunk))
    return pl.concat(_attribute(model, forecasts, piece) for piece in pieces)


def _attribute(model: Forecaster, forecasts: Forecasts, rows: Indices) -> pl.DataFrame:
    windows = forecasts.windows[rows]
    steps = windows.steps()
    members = pl.DataFrame({"rise": rows.repeat(windows.size), "row": steps.ravel()})
    members = members.filter(pl.col("row") >= 0)
    place = forecasts.sequences.place[members["row"].to_numpy()]
    members = members.with_columns(place=place, orig_h=forecasts.timeline["orig_h"].gather(place))

    sources = members.group_by("rise", "orig_h").agg(latest=pl.max("row"))
    others = (
        sources.join(members, on="rise", suffix="_other")
        .filter(pl.col("orig_h") != pl.col("orig_h_other"))
        .sort("rise", "orig_h", "row")
    )
    cases = others.group_by("rise", "orig_h", maintain_order=True).len()
    lengths = cases["len"].to_numpy().astype(np.int64)
    stops = lengths.cumsum()
    matrix = windows.matrix[others["row"].to_numpy()]
    without = model.risk(Windows(matrix, stops - lengths, stops - 1, windows.size))

    drop = pl.col("risk") - pl.col("without").fill_null(0)
    rank = pl.int_range(pl.len()).over("rise")
    named = (
        sources.join(cases.with_columns(without=without), on=["rise", "orig_h"], how="left")
        .join(pl.DataFrame({"rise": rows, "risk": forecasts.risk[rows]}), on="rise")
        .sort("rise", -drop, -pl.col("latest"))
        .filter((rank == 0) | ((rank < _MOST_HOSTS) & (2 * drop > drop.max().abs().over("rise"))))
        .with_columns(rank=rank)
    )
    behind = named.join(members, on=["rise", "orig_h"]).sort("rise", "rank", "row")
    return behind.select("rise", "place", "orig_h", "without")
