"""The paper's sweeps, each a change of one setting from W = 50, T = 1 and all features."""

from typing import NamedTuple

from msgspec.structs import replace

from flowtactic.forecast.settings import Effort, Group, Learner, Settings, Span

REFERENCE = Settings(learner=Learner.ATTENTION)
SAME_FLOW = "same-flow classifier"
SAME_FLOW_F1 = 0.85
FOLDS = 5


class Case(NamedTuple):
    sweep: str
    name: str
    settings: Settings
    paper_f1: float | None = None
    paper_roc_auc: float | None = None


class Budget(NamedTuple):
    effort: Effort
    # How many of the five folds the published protocol runs.
    folds: int
    # Only the first so many flows are used; None uses all.
    flows: int | None = None


QUICK = Budget(Effort(epochs=3, patience=2, batch=32, windows=2000), folds=1, flows=20_000)
STANDARD = Budget(Effort(epochs=15, patience=4, batch=32, windows=5000), folds=1)
PAPER = Budget(Effort(epochs=40, patience=5, batch=32, run=1, windows=None), folds=FOLDS)

_WINDOWS = {1: 0.72, 25: 0.77, 100: 0.83, 200: 0.83}
_HORIZONS = {10: 0.85, 20: 0.91, 30: 0.93}
_FEATURES = {15: 0.81, 10: 0.76}
_ABLATIONS = {Learner.CNN: 0.71, Learner.LSTM: 0.77, Learner.CNN_LSTM: 0.81}
_SLOW = ("W = 100", "W = 200", "T = 30", "15 features")


def cases(seed: int, *, quick: bool) -> list[Case]:
    base = replace(REFERENCE, seed=seed)
    trees = replace(base, learner=Learner.TREES)
    every = [Case("reference", "W = 50, T = 1", base, 0.83, 0.88)]
    for window, f1 in _WINDOWS.items():
        every.append(Case("window", f"W = {window}", replace(base, window=window), f1))
    for t, f1 in _HORIZONS.items():
        every.append(Case("horizon", f"T = {t}", replace(base, horizon=Span(t)), f1))
    for count, f1 in _FEATURES.items():
        every.append(Case("features", f"{count} features", replace(base, features=count), f1))
    every.append(Case("grouping", "trained by pair", replace(base, group=Group.PAIR), None, 0.85))
    for learner, f1 in _ABLATIONS.items():
        every.append(Case("architecture", str(learner), replace(base, learner=learner), f1))
    every.append(Case("labels", "with past labels", base))
    # Not in the paper: what is left once the order within each second is shuffled.
    every.append(Case("shuffled", "shuffled, T = 1", base))
    for t in _HORIZONS:
        every.append(Case("shuffled", f"shuffled, T = {t}", replace(trees, horizon=Span(t))))
    return [case for case in every if not (quick and case.name.endswith(_SLOW))]
