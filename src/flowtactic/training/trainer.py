"""From labelled flows to a calibrated classifier with a threshold for each tactic."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import polars as pl

from flowtactic import words
from flowtactic.addresses import Network
from flowtactic.errors import InputError
from flowtactic.models.archive import Source
from flowtactic.models.calibration import Calibration
from flowtactic.models.encoding import Encoding
from flowtactic.models.gate import Gate
from flowtactic.models.learner import Dataset, FitFunction
from flowtactic.models.model import Manifest, Model, Target
from flowtactic.models.targets import TARGETS, UNKNOWN, mask_of, name_of
from flowtactic.progress import Progress, no_progress
from flowtactic.training import splits, thresholds
from flowtactic.training.examples import ABOUT, examples, with_swap_noise
from flowtactic.training.labelled import TRUTH, Labelled
from flowtactic.training.metrics import Counts, ranking
from flowtactic.training.recipe import Recipe

log = logging.getLogger(__name__)

LEAST_FLOWS = 10
_FITTED_SHARE = 0.8
_MARKS = 16
_GATE_ROWS = 50_000
_ADVICE = {
    "benign": "add ordinary traffic with --benign",
    "malicious": "to learn a network without labels, put --benign before each input",
}


@dataclass(frozen=True)
class TrainingData:
    """Examples to fit on, and later ones on which to calibrate and set thresholds."""

    fitting: pl.DataFrame
    validation: pl.DataFrame
    sources: tuple[Source, ...]
    gate: Gate | None = None


def train(
    flows: Labelled, recipe: Recipe, home_net: Sequence[Network], progress: Progress = no_progress
) -> Model:
    progress("Measuring", None)
    data = prepare(flows, recipe, home_net)
    progress("Training", None)
    model = fit(data, recipe)
    warn_of_too_few(model)
    return model


def warn_of_too_few(model: Model) -> None:
    for target, count in model.manifest.too_few.items():
        log.warning(
            "Too few flows to learn %s: %s, and %s are needed. They still count as attacks.",
            name_of(target),
            count,
            LEAST_FLOWS,
        )


def shortfall(flows: Labelled, advice: Mapping[str, str] | None = None) -> str | None:
    """Why these flows cannot teach a classifier, with the `advice` for the class that lacks."""
    counts = flows.counts()
    for kind, count in (("benign", counts.pop(0, 0)), ("malicious", sum(counts.values()))):
        if count < LEAST_FLOWS:
            have = words.count(count, f"{kind} flow")
            remedy = advice[kind] if advice else f"add an input with flows labelled {kind}"
            return f"the training data has {have}, and {LEAST_FLOWS} are needed; {remedy}"
    return None


def prepare(flows: Labelled, recipe: Recipe, home_net: Sequence[Network]) -> TrainingData:
    if problem := shortfall(flows, _ADVICE):
        raise InputError(problem)
    names = recipe.feature_names(flows)
    earlier, later, _ = splits.by_time(flows, _FITTED_SHARE)
    if not later.counts():
        raise InputError("all flows start at one moment, so none can be set aside for validation")
    fitting, validation = (examples(side, names, home_net) for side in (earlier, later))
    gate = _gate(earlier) if recipe.arima == "gate" else None
    # A learner that sees benign rows alone must find no attack's values among them.
    fitting = with_swap_noise(fitting, recipe.seed) if recipe.names_tactics else fitting
    return TrainingData(fitting, validation, sources_of(flows), gate)


def _gate(flows: Labelled) -> Gate:
    """Fitted on a run of consecutive flows, since a sample has no order to forecast from."""
    tails = flows.blocks.map(
        lambda block: (
            block.select("clock", "draw", "orig_bytes").sort("clock", "draw").tail(_GATE_ROWS)
        )
    )
    return Gate.fit(pl.concat(tails).tail(_GATE_ROWS))


def sources_of(flows: Labelled) -> tuple[Source, ...]:
    marks = pl.col("clock").unique().sort()
    totals = flows.census.group_by("input").agg(pl.sum("flows"), marks).sort("input")
    return tuple(
        Source(
            flows.names[place], count, tuple(clocks[:: len(clocks) // _MARKS + 1]) * flows.placed
        )
        for place, count, clocks in totals.rows()
    )


def fit(data: TrainingData, recipe: Recipe, fit_function: FitFunction | None = None) -> Model:
    fitting, validation = data.fitting, data.validation
    # A column that the inputs never fill can teach nothing.
    names = [name for name in fitting.columns if name not in ABOUT and fitting[name].count()]
    learnable, too_few = (
        _learnable(fitting, validation) if recipe.names_tactics else ([UNKNOWN], {})
    )
    encoding = Encoding.fit(fitting.select(names))
    training, held_out = (_dataset(rows, encoding, learnable) for rows in (fitting, validation))
    balanced = replace(training, weights=class_weights(fitting))
    learner = (fit_function or recipe.fit_function())(balanced, held_out, recipe.seed)
    scores, benign = learner.scores(held_out.matrix), held_out.truth.sum(axis=1) == 0
    targets, figures = [], {}
    for place, target in enumerate(learnable):
        truth, weights = held_out.truth[:, place], held_out.weights
        calibration = Calibration.fit(scores[:, place], truth, weights)
        chances = calibration(scores[:, place])
        threshold = thresholds.choose(
            chances, truth, benign, weights, recipe.budget / len(learnable)
        )
        targets.append(Target(target, calibration, threshold))
        counts = Counts.of(truth, chances >= threshold, weights)
        figures[target] = {
            "flows": float(round(counts.tp + counts.fn)),
            "precision": counts.precision,
            "recall": counts.recall,
            "f1": counts.f1,
            "pr_auc": ranking(truth, chances, weights).pr_auc,
        }
    manifest = Manifest(
        features=tuple(names),
        sources=data.sources,
        validation=figures,
        learner=learner.name,
        encoding=encoding,
        targets=tuple(targets),
        too_few=too_few,
        budget=recipe.budget,
        typical=_typical(fitting.filter(TRUTH == 0).select(names)),
        arima=recipe.arima,
        gate=data.gate,
    )
    return Model(manifest, learner)


def with_manifest(model: Model, **changes: object) -> Model:
    return replace(model, manifest=msgspec.structs.replace(model.manifest, **changes))


def _learnable(fitting: pl.DataFrame, validation: pl.DataFrame) -> tuple[list[str], dict[str, int]]:
    def count(rows: pl.DataFrame, target: str) -> int:
        return int(rows.select(((TRUTH & mask_of([target])) > 0).sum()).item())

    counts = {target: count(fitting, target) + count(validation, target) for target in TARGETS[:-1]}
    named = [
        each for each, flows in counts.items() if flows >= LEAST_FLOWS and count(fitting, each)
    ]
    too_few = {target: flows for target, flows in counts.items() if flows and target not in named}
    nameless = fitting.select(((TRUTH > 0) & ((TRUTH & mask_of(named)) == 0)).any()).item()
    return [*named, *[UNKNOWN] * nameless], too_few


def _dataset(rows: pl.DataFrame, encoding: Encoding, learnable: list[str]) -> Dataset:
    named = mask_of(target for target in learnable if target != UNKNOWN)
    truth = rows.select(
        (
            (TRUTH > 0) & ((TRUTH & named) == 0)
            if target == UNKNOWN
            else (TRUTH & mask_of([target])) > 0
        ).alias(target)
        for target in learnable
    )
    return Dataset(encoding.matrix(rows), truth.to_numpy(), rows["weight"].to_numpy())


def class_weights(rows: pl.DataFrame) -> np.ndarray:
    """Each class weighs as the square root of its size: a rare one is heard, but not above all.

    No row weighs over ten times the median, or one wrong label of a rare class would be learned.
    """
    weight = pl.col("weight") / pl.col("weight").sum().over("truth").sqrt()
    weight = weight.clip(upper_bound=10 * weight.median())
    return rows.select(weight / weight.mean()).to_series().to_numpy()


def _typical(benign: pl.DataFrame) -> dict[str, float | str | None]:
    return benign.select(
        pl.col(name).mode().sort().first()
        if kind == pl.String
        else pl.col(name).cast(pl.Float64).fill_nan(None).quantile(0.5)
        for name, kind in benign.schema.items()
    ).row(0, named=True)
