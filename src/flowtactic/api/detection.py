"""`read`, `detect` and `write_report`."""

from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from flowtactic.behaviours.learned.early_warning import EarlyWarning
from flowtactic.config.loading import as_config
from flowtactic.config.settings import Config
from flowtactic.config.suppression import suppress
from flowtactic.engines.analysis import analyse
from flowtactic.engines.blocks import Feed
from flowtactic.engines.detection import Detection
from flowtactic.engines.engine import AnyInputs, EngineChoice, choose, each_input
from flowtactic.files import Output, StrPath, check_output, write_file
from flowtactic.models.model import SHIPPED, Model, load_model
from flowtactic.progress import Progress, no_progress
from flowtactic.readers.load import load
from flowtactic.readers.request import Request, TableMapping
from flowtactic.readers.sources import Inputs
from flowtactic.schema import in_time_order
from flowtactic.threads import submit

if TYPE_CHECKING:
    from flowtactic.forecast.model import Forecaster


def read(
    inputs: Inputs, *, mapping: TableMapping | None = None, strict: bool = False
) -> pl.DataFrame:
    """Read files, folders or "-" into one flow table in time order, with any labels."""
    flows, _ = load(
        inputs, labels=True, features=True, placeless=True, mapping=mapping, strict=strict
    )
    return in_time_order(flows)


def as_model(model: Model | StrPath | None) -> Model:
    if isinstance(model, Model):
        return model
    return load_model(SHIPPED if model in (None, "shipped") else model or "")


def detect(
    inputs: AnyInputs,
    *,
    home_net: str | Iterable[str] = (),
    model: Model | StrPath | None = None,
    config: Config | StrPath | None = None,
    forecast: "Forecaster | StrPath | None" = None,
    mapping: TableMapping | None = None,
    strict: bool = False,
    engine: EngineChoice = None,
    master: str | None = None,
    progress: Progress = no_progress,
) -> Detection:
    """Find the incidents in files, folders, "-" or a Polars or Spark table of flows.

    `engine` is "local", "spark" or a Spark session, and `master` is where a new session runs.
    """
    config = as_config(config)
    networks, given = config.networks(home_net), each_input(inputs)
    own = None if model is None else as_model(model)
    forecaster = None if forecast is None else as_forecaster(forecast)
    further = bool(own and own.reads_further_columns) or bool(forecaster and forecaster.reads_table)
    request = Request(
        features=further, mapping=mapping, strict=strict, protocol_logs=True, flowless=True
    )
    gather = choose(engine, master, given).gather
    loading = submit(lambda: _warmed(own))
    blocks = gather([Feed(given)], request, progress)
    classifier = loading.result()
    found = analyse(blocks, networks, classifier, config, progress)
    if forecaster and config.behaviours[EarlyWarning.name].enabled:
        from flowtactic.forecast.warnings import early_warnings_by_block

        progress("Forecasting", None)
        warnings = early_warnings_by_block(forecaster, found.blocks.map(pl.DataFrame.clone))
        kept, hidden = suppress(warnings, config.suppress)
        found = replace(found, early_warnings=tuple(kept), suppressed=(*found.suppressed, *hidden))
    return found


def _warmed(model: Model | None) -> Model:
    """Importing XGBoost and Numba takes half a second of one core, which reading leaves free."""
    import_module("flowtactic.arima.baseline")
    import_module("flowtactic.kernels").warm_up()
    return model or load_model()


def as_forecaster(forecast: "Forecaster | StrPath") -> "Forecaster":
    from flowtactic.forecast.model import Forecaster

    return forecast if isinstance(forecast, Forecaster) else Forecaster.load(forecast)


def write_report(found: Detection, path: StrPath) -> None:
    """Write what `detect` found as one HTML file that works offline."""
    from flowtactic.output.report.page import render

    check_output(Path(path), Output.REPORT)
    write_file(Path(path), Output.REPORT, render(found).encode())
