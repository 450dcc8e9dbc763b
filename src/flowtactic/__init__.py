"""Find attacks in network logs and name their MITRE ATT&CK tactic. `__all__` is the public API."""

from importlib import import_module
from typing import TYPE_CHECKING

from flowtactic.errors import FlowtacticError, InputError, OutputError

if TYPE_CHECKING:
    from flowtactic import arima
    from flowtactic.api.detection import detect, read
    from flowtactic.api.forecasting import predict_risk, train_forecaster
    from flowtactic.api.learning import evaluate, train
    from flowtactic.api.reporting import write_report
    from flowtactic.api.watching import watch_logs
    from flowtactic.config.loading import load_config
    from flowtactic.config.settings import Config
    from flowtactic.engines.detection import Detection
    from flowtactic.incidents.incident import Incident, Severity
    from flowtactic.models.model import Model, load_model
    from flowtactic.output.records import export
    from flowtactic.readers.request import TableMapping
    from flowtactic.training.evaluation.result import Evaluation
    from flowtactic.training.methods.ford_cswv import FordCSWVClassifier
    from flowtactic.training.methods.members import member_votes
    from flowtactic.training.recipe import Recipe

__all__ = [
    "Config",
    "Detection",
    "Evaluation",
    "FlowtacticError",
    "FordCSWVClassifier",
    "Incident",
    "InputError",
    "Model",
    "OutputError",
    "Recipe",
    "Severity",
    "TableMapping",
    "arima",
    "detect",
    "evaluate",
    "export",
    "load_config",
    "load_model",
    "member_votes",
    "predict_risk",
    "read",
    "train",
    "train_forecaster",
    "watch_logs",
    "write_report",
]

# Imported on first use, so that `flowtactic --help` loads no numerical library.
_HOMES = {
    "detect": "api.detection",
    "read": "api.detection",
    "evaluate": "api.learning",
    "train": "api.learning",
    "predict_risk": "api.forecasting",
    "train_forecaster": "api.forecasting",
    "watch_logs": "api.watching",
    "write_report": "api.reporting",
    "Config": "config.settings",
    "load_config": "config.loading",
    "export": "output.records",
    "Detection": "engines.detection",
    "Incident": "incidents.incident",
    "Severity": "incidents.incident",
    "Evaluation": "training.evaluation.result",
    "FordCSWVClassifier": "training.methods.ford_cswv",
    "member_votes": "training.methods.members",
    "Recipe": "training.recipe",
    "Model": "models.model",
    "load_model": "models.model",
    "TableMapping": "readers.request",
}


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> object:
    if name == "arima":
        return import_module("flowtactic.arima")
    if name in _HOMES:
        return getattr(import_module(f"flowtactic.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'flowtactic' has no attribute {name!r}")
