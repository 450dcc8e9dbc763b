"""Training and testing on each fold, or testing a given model."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from flowtactic import words
from flowtactic.addresses import Network
from flowtactic.engines.blocks import FEED
from flowtactic.errors import InputError
from flowtactic.models import boosted
from flowtactic.models.classifier import Classifier
from flowtactic.models.model import Model
from flowtactic.progress import Progress
from flowtactic.signals.direction import INBOUND
from flowtactic.signals.flows import TIME
from flowtactic.training import splits, trainer
from flowtactic.training.evaluation import audit, scores
from flowtactic.training.evaluation.detector import Detector, first_alert
from flowtactic.training.evaluation.outcome import Evaluator, Outcome
from flowtactic.training.evaluation.result import Evaluation
from flowtactic.training.examples import METADATA, examples
from flowtactic.training.labelled import Labelled
from flowtactic.training.recipe import Recipe

log = logging.getLogger(__name__)

TRAINING_SHARE = 0.7
_TREE_FEATURES = ("duration", "orig_bytes", "resp_bytes", "orig_ip_bytes", "resp_ip_bytes")
_AUDITED_ROWS = 60_000


@dataclass(frozen=True)
class _Test:
    outcome: Outcome
    seconds: float = 0.0
    delay: float | None = None


def of_model(
    flows: Labelled, model: Model, home_net: Sequence[Network], progress: Progress
) -> Evaluation:
    progress("Testing", None)
    test = _test(flows, Detector(model, home_net))
    rows = examples(flows, Recipe().feature_names(flows), home_net, _AUDITED_ROWS)
    trained_on = audit.trained_on(flows, model.manifest.sources)
    leaks = [*trained_on, *audit.single_features(rows), *audit.clock(flows)]
    return _conclude(flows, [test], model, "none: the given model is tested on every flow", leaks)


def of_recipe(
    flows: Labelled,
    recipe: Recipe,
    kind: splits.SplitKind,
    home_net: Sequence[Network],
    progress: Progress,
) -> Evaluation:
    tests, fitted, held_out = [], [], []
    folds = splits.folds(flows, kind, TRAINING_SHARE, recipe.seed)
    for number, (earlier, later, _) in enumerate(folds):
        problem = trainer.missing_class(earlier) or (
            not later.counts() and "no other flow is left to test on"
        )
        if problem and kind != "network":
            raise InputError(f"{problem}. To score an existing model, name it with --model")
        if problem:
            name = words.printable(flows.names[number])
            log.warning("Not tested on %s: without it, %s", name, problem)
            continue
        progress("Training and testing", number / len(folds))
        data = trainer.prepare(earlier, recipe, home_net)
        model = trainer.fit(data, recipe)
        trainer.warn_of_too_few(model)
        detector = Detector(model, home_net)
        if kind == "network":
            detector = detector.where(pl.col(FEED) == number)
        else:
            detector = detector.where(TIME.ge(later.flow_counts["clock"].min()))
        tests.append(_test(later, detector, _tree(data, recipe)))
        fitted.append(data.fitting)
        held_out.append(examples(later, recipe.feature_names(flows), home_net, _AUDITED_ROWS))
    if not tests:
        raise InputError("no input could be left out: the others must hold benign and attack flows")
    leaks = [
        *(audit.shared_flows(flows) if kind == "network" else ()),
        *audit.duplicates(fitted, held_out),
        *audit.single_features(pl.concat(held_out)),
        *audit.clock(flows),
    ]
    return _conclude(flows, tests, model, folds[0].how, leaks)


def _tree(data: trainer.TrainingData, recipe: Recipe) -> Model | None:
    """The published model's kind: a depth-5 tree on a flow's five sizes."""
    names = [name for name in _TREE_FEATURES if name in data.fitting and data.fitting[name].count()]
    if not names:
        return None
    fitting, validation = (
        rows.select(*names, *METADATA) for rows in (data.fitting, data.validation)
    )
    fit_function = partial(boosted.fit, trees=1, depth=5, rate=1, columns=1)
    sizes = trainer.TrainingData(fitting, validation, data.sources)
    return trainer.fit(sizes, Recipe(budget=1, seed=recipe.seed), fit_function)


def _test(flows: Labelled, detector: Detector, tree: Model | None = None) -> _Test:
    baseline = Classifier.bind(tree, None) if tree else None
    if not flows.has_addresses:
        evaluator = Evaluator(Classifier.bind(detector.model, None), baseline)
        return _Test(Outcome.total(list(flows.blocks.map(evaluator.evaluate))))
    found = detector.run(flows.blocks, whole=True)
    inbound = found.traffic.channels.filter(INBOUND)["channel"]
    evaluator = Evaluator(found.scorer.classifier, baseline, found.scorer, inbound)
    outcome = Outcome.total(list(flows.blocks.map(evaluator.evaluate)))
    delay = first_alert(flows.blocks, outcome.attacks, detector)
    return _Test(outcome, found.traffic.seconds, delay)


def _conclude(
    flows: Labelled, tests: list[_Test], model: Model, split: str, leaks: list[audit.Leak]
) -> Evaluation:
    outcome = Outcome.total([test.outcome for test in tests])
    gated, incidents = model.manifest.gate is not None, None
    if flows.has_addresses:
        days = sum(test.seconds for test in tests) / 86_400
        delays = [test.delay for test in tests if test.delay is not None]
        incidents = scores.incident_scores(outcome.attacks, days, max(delays, default=None))
    return Evaluation(
        split=split,
        inputs=list(scores.per_input(outcome.cells, flows.names)),
        tactics=scores.per_tactic(outcome, gated),
        methods=scores.per_method(outcome.cells),
        incidents=incidents,
        gate=scores.gate_effect(outcome.cells) if gated else None,
        leaks=[leak._asdict() for leak in leaks],
        read=flows.blocks.stats.summary(),
    )
