"""From labelled flows to a calibrated classifier with a threshold for each tactic."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from flowtactic import words
from flowtactic.addresses import Network
from flowtactic.attack import TACTICS
from flowtactic.errors import InputError
from flowtactic.models.archive import Source
from flowtactic.models.calibration import Calibration
from flowtactic.models.encoding import Encoding
from flowtactic.models.gate import Gate
from flowtactic.models.learner import Dataset, FitFunction
from flowtactic.models.model import Manifest, Model, Target
from flowtactic.models.targets import UNKNOWN, name_of
from flowtactic.progress import Progress, no_progress
from flowtactic.training import splits, thresholds
from flowtactic.training.examples import METADATA, examples, with_swap_noise
from flowtactic.training.labelled import TRUTH, Labelled, has_target
from flowtactic.training.metrics import Counts, ranking
from flowtactic.training.recipe import Recipe

log = logging.getLogger(__name__)

LEAST_FLOWS = 10
_FITTED_SHARE = 0.8
_SAMPLED_TIMES = 16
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
        problem = f"{name_of(target)}: {count}, and {LEAST_FLOWS} are needed"
        log.warning("Too few flows to learn %s. They still count as attacks.", problem)


def missing_class(flows: Labelled, advice: Mapping[str, str] | None = None) -> str | None:
    """Why these flows cannot train a classifier, with `advice` for the missing class."""
    counts = flows.counts()
    for kind, count in (("benign", counts.pop(0, 0)), ("malicious", sum(counts.values()))):
        if count < LEAST_FLOWS:
            have = words.count(count, f"{kind} flow")
            remedy = advice[kind] if advice else f"add an input with flows labelled {kind}"
            return f"the training data has {have}, and {LEAST_FLOWS} are needed; {remedy}"
    return None


def prepare(flows: Labelled, recipe: Recipe, home_net: Sequence[Network]) -> TrainingData:
    if problem := missing_class(flows, _ADVICE):
        raise InputError(problem)
    names = recipe.feature_names(flows)
    earlier, later, _ = splits.by_time(flows, _FITTED_SHARE)
    if not later.counts():
        raise InputError("all flows start at one moment, so none can be set aside for validation")
    fitting, validation = (examples(side, names, home_net) for side in (earlier, later))
    gate = _gate(earlier) if recipe.arima == "gate" else None
    # Swapping would put attack values into the benign rows that an anomaly detector learns from.
    fitting = with_swap_noise(fitting, recipe.seed) if recipe.names_tactics else fitting
    return TrainingData(fitting, validation, tuple(_sources(flows)), gate)


def _gate(flows: Labelled) -> Gate:
    """Fitted on a run of consecutive flows, since a sample has no order to forecast from."""
    order = ["clock", "flow_hash"]
    tails = flows.blocks.map(lambda b: b.select(*order, "orig_bytes").sort(order).tail(_GATE_ROWS))
    return Gate.fit(pl.concat(tails).tail(_GATE_ROWS))


def _sources(flows: Labelled) -> Iterator[Source]:
    totals = flows.flow_counts.group_by("input").agg(pl.sum("flows"), pl.col("clock").unique())
    for place, count, times in totals.sort("input").rows():
        sampled = sorted(times)[:: len(times) // _SAMPLED_TIMES + 1] if flows.has_addresses else ()
        yield Source(flows.names[place], count, tuple(sampled))


def fit(data: TrainingData, recipe: Recipe, fit_with: FitFunction | None = None) -> Model:
    fitting, validation = data.fitting, data.validation
    # Columns that are null throughout are left out.
    names = [name for name in fitting.columns if name not in METADATA and fitting[name].count()]
    learnable, too_few = (
        _learnable(fitting, validation) if recipe.names_tactics else ([UNKNOWN], {})
    )
    encoding = Encoding.fit(fitting.select(names))
    training, held_out = (_dataset(rows, encoding, learnable) for rows in (fitting, validation))
    balanced = replace(training, weights=class_weights(fitting))
    learner = fit_with(balanced, recipe.seed) if fit_with else recipe.fit(balanced, held_out)
    scores, benign = learner.scores(held_out.matrix), held_out.truth.sum(axis=1) == 0
    weights, budget = held_out.weights, recipe.budget / len(learnable)
    targets, figures = [], {}
    for target, raw, truth in zip(learnable, scores.T, held_out.truth.T, strict=True):
        calibration = Calibration.fit(raw, truth, weights)
        probabilities = calibration(raw)
        threshold = thresholds.choose(probabilities, truth, benign, weights, budget)
        targets.append(Target(target, calibration, threshold))
        counts = Counts.of(truth, probabilities >= threshold, weights)
        figures[target] = {"flows": float(round(counts.tp + counts.fn)), **counts.scores()}
        figures[target]["pr_auc"] = ranking(truth, probabilities, weights).pr_auc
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


def _learnable(fitting: pl.DataFrame, validation: pl.DataFrame) -> tuple[list[str], dict[str, int]]:
    """The targets to learn, and the counts of the tactics that have too few flows."""
    counting = [has_target(tactic).sum().alias(tactic) for tactic in TACTICS]
    fitted, held_out = (rows.select(counting).row(0, named=True) for rows in (fitting, validation))
    counts = {tactic: fitted[tactic] + held_out[tactic] for tactic in TACTICS}
    named = [tactic for tactic in TACTICS if counts[tactic] >= LEAST_FLOWS and fitted[tactic]]
    too_few = {tactic: flows for tactic, flows in counts.items() if flows and tactic not in named}
    return [*named, UNKNOWN] if fitting.filter(_other_attack(named)).height else named, too_few


def _other_attack(learnable: list[str]) -> pl.Expr:
    return (TRUTH > 0) & ~has_target(*(each for each in learnable if each != UNKNOWN))


def _dataset(rows: pl.DataFrame, encoding: Encoding, learnable: list[str]) -> Dataset:
    columns = (_other_attack(learnable) if id_ == UNKNOWN else has_target(id_) for id_ in learnable)
    truth = rows.select(map(pl.Expr.alias, columns, learnable)).to_numpy()
    return Dataset(encoding.matrix(rows), truth, rows["weight"].to_numpy())


def class_weights(rows: pl.DataFrame) -> np.ndarray:
    """Weigh each class by the square root of its size: a rare one counts, and does not dominate.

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
