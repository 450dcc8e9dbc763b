"""A trained forecaster, and its file."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import ClassVar

import polars as pl

from flowtactic.files import StrPath
from flowtactic.forecast import features, learners
from flowtactic.forecast.features import Feature
from flowtactic.forecast.settings import Settings
from flowtactic.forecast.timeline import in_end_order
from flowtactic.forecast.windows import Sequences, Windows
from flowtactic.models import archive
from flowtactic.models.arrays import Floats
from flowtactic.models.calibration import Calibration
from flowtactic.progress import Progress, no_progress
from flowtactic.schema import TABLE_PREFIX


class ForecastManifest(archive.Manifest, frozen=True, kw_only=True):
    KIND: ClassVar[str] = "forecaster"

    settings: Settings
    encoding: tuple[Feature, ...]
    calibration: Calibration
    # The risk from which the answer is "yes": it gave the best F1 on validation flows.
    threshold: float
    # The risk from which a rise is a warning: it gave few false ones on validation flows.
    warning_level: float

    def __post_init__(self) -> None:
        if not self.encoding or any(not e.values and e.low >= e.high for e in self.encoding):
            raise ValueError("the features have no scale")


@dataclass(frozen=True)
class Forecasts:
    """A forecast at the end of each flow. `windows` and `risk` follow the rows of `sequences`."""

    model: "Forecaster"
    timeline: pl.DataFrame
    sequences: Sequences
    windows: Windows
    risk: Floats


@dataclass(frozen=True, repr=False)
class Forecaster:
    manifest: ForecastManifest
    scorer: learners.Scorer

    @property
    def settings(self) -> Settings:
        return self.manifest.settings

    @property
    def history(self) -> timedelta:
        """A forecast or warning depends on no flow that ended longer ago than this."""
        # A warning depends on earlier forecasts, those on their windows, and those on the features.
        return timedelta(seconds=2 * self.settings.memory, microseconds=features.LOOKBACK)

    @property
    def reads_table(self) -> bool:
        """Whether it needs a data set's own columns, which Zeek logs lack."""
        return any(name.startswith(TABLE_PREFIX) for name in self.manifest.features)

    def risk(self, windows: Windows, progress: Progress = no_progress) -> Floats:
        return calibrated(self.manifest.calibration, self.scorer.score(windows, progress))

    def forecast(self, flows: pl.DataFrame, progress: Progress = no_progress) -> Forecasts:
        timeline = in_end_order(flows.select(pl.exclude("^label.*$")))
        sequences = Sequences.of(timeline, self.settings.group)
        matrix = features.encode(timeline, self.manifest.encoding)
        windows = sequences.windows(matrix, self.settings)
        return Forecasts(self, timeline, sequences, windows, self.risk(windows, progress))

    def save(self, path: StrPath) -> None:
        archive.write_archive(Path(path), self.manifest, self.scorer.parts())

    @classmethod
    def load(cls, path: StrPath) -> "Forecaster":
        manifest, parts = archive.read_archive(Path(path), ForecastManifest)
        width = sum(each.width for each in manifest.encoding)
        with archive.unpacking(Path(path)):
            load = learners.implementation(manifest.settings.learner).load
            return cls(manifest, load(parts, manifest.settings, width))

    def __repr__(self) -> str:
        settings = self.settings
        return f"<Forecaster: {settings.subject} within {settings.horizon}, by {settings.learner}>"


def calibrated(calibration: Calibration, scores: Floats) -> Floats:
    return calibration(scores).round(6)
