"""ARIMA alone, on real time: the bytes sent in each minute of each recording."""

from dataclasses import dataclass

import polars as pl

from flowtactic import arima
from flowtactic.studies.hybrid.diagnostics import Diagnosis, diagnose
from flowtactic.studies.hybrid.filters import Band
from flowtactic.studies.hybrid.partition import PUBLISHED, SOUND
from flowtactic.studies.hybrid.rows import BENIGN, IN_TRAINING, RECORDING, series_of

# A recording with traffic in fewer minutes is left out.
LEAST_MINUTES = 60


@dataclass(frozen=True)
class Recording:
    # Every minute's ts, orig_bytes, flows, attack and train.
    minutes: pl.DataFrame
    diagnosis: Diagnosis
    fit: arima.Fit
    # By protocol.
    bands: dict[str, Band]

    @property
    def test(self) -> pl.DataFrame:
        return self.minutes.filter(~pl.col("train"))


def forecast_minutes(rows: pl.DataFrame) -> list[Recording]:
    """`rows` are in time order."""
    busy = rows.group_by(RECORDING.alias("recording"), pl.col("ts").dt.truncate("1m")).agg(
        pl.sum("orig_bytes"), flows=pl.len(), attack=~BENIGN.all()
    )
    recordings = busy.sort("ts").partition_by("recording", include_key=False)
    return [_forecast(each) for each in recordings if each.height >= LEAST_MINUTES]


def _forecast(busy: pl.DataFrame) -> Recording:
    minutes = busy.upsample("ts", every="1m").fill_null(0).fill_null(False)
    minutes = minutes.with_columns(train=IN_TRAINING)
    series, train = series_of(minutes), minutes["train"].to_numpy()
    fit = arima.select(series[train])
    bands = {each.name: each.forecaster(fit, series, train) for each in (PUBLISHED, SOUND)}
    return Recording(minutes, diagnose(series[train]), fit, bands)
