"""Find attacks in network logs and name their MITRE ATT&CK tactic. `__all__` is the public API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flowtactic import arima as arima
    from flowtactic.api.detection import detect as detect
    from flowtactic.api.detection import read as read
    from flowtactic.api.detection import write_report as write_report
    from flowtactic.api.forecasting import predict_risk as predict_risk
    from flowtactic.api.forecasting import train_forecaster as train_forecaster
    from flowtactic.api.learning import evaluate as evaluate
    from flowtactic.api.learning import train as train
    from flowtactic.api.watching import watch_logs as watch_logs
    from flowtactic.config.loading import load_config as load_config
    from flowtactic.config.settings import Config as Config
    from flowtactic.engines.detection import Detection as Detection
    from flowtactic.errors import FlowtacticError as FlowtacticError
    from flowtactic.errors import InputError as InputError
    from flowtactic.errors import OutputError as OutputError
    from flowtactic.incidents.incident import Incident as Incident
    from flowtactic.incidents.incident import Severity as Severity
    from flowtactic.models.model import Model as Model
    from flowtactic.models.model import load_model as load_model
    from flowtactic.output.records import export as export
    from flowtactic.readers.request import TableMapping as TableMapping
    from flowtactic.training.evaluation.result import Evaluation as Evaluation
    from flowtactic.training.methods.ford_cswv import FordCSWVClassifier as FordCSWVClassifier
    from flowtactic.training.methods.members import member_votes as member_votes
    from flowtactic.training.recipe import Recipe as Recipe

# Imported on first use, so that `flowtactic --help` loads no numerical library.
_MODULES = {
    "api.detection": ("detect", "read", "write_report"),
    "api.forecasting": ("predict_risk", "train_forecaster"),
    "api.learning": ("evaluate", "train"),
    "api.watching": ("watch_logs",),
    "config.loading": ("load_config",),
    "config.settings": ("Config",),
    "engines.detection": ("Detection",),
    "errors": ("FlowtacticError", "InputError", "OutputError"),
    "incidents.incident": ("Incident", "Severity"),
    "models.model": ("Model", "load_model"),
    "output.records": ("export",),
    "readers.request": ("TableMapping",),
    "training.evaluation.result": ("Evaluation",),
    "training.methods.ford_cswv": ("FordCSWVClassifier",),
    "training.methods.members": ("member_votes",),
    "training.recipe": ("Recipe",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = sorted(["arima", *_HOMES])


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> object:
    if name == "arima":
        return import_module("flowtactic.arima")
    if name in _HOMES:
        return getattr(import_module(f"flowtactic.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'flowtactic' has no attribute {name!r}")
