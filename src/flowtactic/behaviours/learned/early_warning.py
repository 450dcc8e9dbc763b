"""Early warnings. A forecaster gives them, after the analysis."""

from dataclasses import dataclass

from flowtactic.behaviours.behaviour import Behaviour


@dataclass(frozen=True)
class EarlyWarning(Behaviour):
    """A rise in the risk that the model given as --forecast predicts."""

    name, label, subject, learned = "early_warning", "Early warning", "source", True
    next_step = (
        "Watch what {source} does next. This is a forecast, and no attack has been seen yet."
    )
