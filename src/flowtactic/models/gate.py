"""The published ARIMA filter: only a flow whose size is far from the forecast is classified."""

import msgspec
import numpy as np
import polars as pl

from flowtactic.models.arrays import Mask

_SIZE = pl.col("orig_bytes").fill_null(0).cast(pl.Float64).log1p()
# A forecast that is never updated has settled long before this.
_STEPS = 1000


class Gate(msgspec.Struct, frozen=True):
    order: tuple[int, int, int]
    # Both are of log1p(orig_bytes). The error is the mean absolute one on training rows.
    forecast: float
    error: float

    @classmethod
    def fit(cls, flows_in_time_order: pl.DataFrame) -> "Gate":
        from flowtactic.arima import select

        sizes = flows_in_time_order.select(_SIZE).to_series().to_numpy(writable=True)
        fit = select(sizes)
        error = np.abs(sizes - fit.forecasts(sizes, sizes[0])).mean()
        return cls(fit.order, float(fit.ahead(sizes, _STEPS)[-1]), float(error))

    def passes(self, flows: pl.DataFrame) -> Mask:
        return flows.select((_SIZE - self.forecast).abs() > self.error).to_series().to_numpy()
