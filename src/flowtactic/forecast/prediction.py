"""The result of forecasting on a log."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from flowtactic.forecast.model import Forecaster, Forecasts
from flowtactic.forecast.warnings import warnings_in
from flowtactic.incidents.incident import Incident
from flowtactic.schema import TIME


@dataclass(frozen=True, repr=False)
class Prediction:
    model: Forecaster
    _forecasts: Forecasts
    # What was read and skipped.
    summary: str

    @cached_property
    def risk(self) -> pl.DataFrame:
        """A row for each flow: the `time` of its end, its hosts, and the `risk` from then."""
        timeline, sequences = self._forecasts.timeline, self._forecasts.sequences
        risk = pl.Series(self._forecasts.risk[np.argsort(sequences.place)])
        time = pl.col("end").cast(TIME).alias("time")
        return timeline.select(time, "uid", "orig_h", "resp_h", risk=risk)

    def over_time(self, seconds: int) -> pl.DataFrame:
        """A row for each span that has flows: its highest `risk`, and the hosts of that flow."""
        spans = self.risk.group_by(pl.col("time").dt.truncate(f"{seconds}s"), maintain_order=True)
        return spans.agg(
            pl.col("orig_h", "resp_h").get(pl.col("risk").arg_max()),
            pl.max("risk"),
            mean_risk=pl.mean("risk").round(6),
            flows=pl.len(),
        )

    def warnings(self) -> list[Incident]:
        return warnings_in(self._forecasts)

    def __repr__(self) -> str:
        return f"<Prediction after each of {self.risk.height:,} flows>"
