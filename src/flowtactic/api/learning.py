"""`train` and `evaluate`."""

from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from flowtactic import words
from flowtactic.addresses import parse_networks
from flowtactic.api.detection import as_model
from flowtactic.config.loading import as_config
from flowtactic.config.settings import Config
from flowtactic.engines.blocks import Feed
from flowtactic.engines.engine import AnyInputs, EngineChoice, choose, each_input
from flowtactic.errors import FlowtacticError
from flowtactic.files import StrPath
from flowtactic.models.model import Model
from flowtactic.progress import Progress, no_progress
from flowtactic.readers.request import Request, TableMapping
from flowtactic.training import adaptation, trainer
from flowtactic.training.evaluation import run
from flowtactic.training.evaluation.result import Evaluation
from flowtactic.training.label_file import read_label_file
from flowtactic.training.labelled import names_of, open_labelled
from flowtactic.training.recipe import Recipe, check_choice
from flowtactic.training.splits import SplitKind


def train(
    labelled: AnyInputs = (),
    *,
    benign: AnyInputs = (),
    home_net: str | Iterable[str] = (),
    recipe: Recipe | None = None,
    base: Model | StrPath | None = None,
    config: Config | StrPath | None = None,
    label_file: StrPath | None = None,
    mapping: TableMapping | None = None,
    strict: bool = False,
    engine: EngineChoice = None,
    master: str | None = None,
    progress: Progress = no_progress,
) -> Model:
    """Train on labelled flows, learn a network from benign ones, or both. `save` the result.

    With `benign` alone, the result is `base` (by default the shipped model) adapted. Attacks
    in `benign` are left out, except those that `config` suppresses.
    """
    labelled, benign, recipe = each_input(labelled), each_input(benign), recipe or Recipe()
    if not labelled and not benign:
        raise FlowtacticError("give labelled flows, or ordinary traffic with --benign, or both")
    if not labelled and (label_file or not recipe.only_adapts):
        raise FlowtacticError("these options need labelled flows; --benign alone adapts a model")
    if labelled and base is not None:
        raise FlowtacticError("--base is for --benign alone; labelled flows train a new model")
    config = as_config(config)
    networks, model, ordinary = config.networks(home_net), as_model(base), None
    if recipe.budget != Recipe.budget and not model.manifest.general:
        raise FlowtacticError("--budget cannot change a base that was trained on your labels")
    rules = read_label_file(Path(label_file)) if label_file else None
    chosen = choose(engine, master, [*labelled, *benign])
    if benign:
        # Beside labelled inputs, a mapping describes those.
        layout = None if labelled else mapping
        request = Request(
            labels=True, features=True, mapping=layout, strict=strict, protocol_logs=True
        )
        blocks = chosen.gather([Feed(benign)], request, progress)
        name = words.listing(names_of(benign))
        ordinary = adaptation.remove_attacks(name, blocks, model, networks, config, progress)
    if labelled:
        also = (ordinary.name, ordinary.blocks) if ordinary else None
        request = Request(mapping=mapping, strict=strict)
        flows = open_labelled(labelled, request, rules, chosen, progress, benign=also)
        model = trainer.train(flows, recipe, networks, progress)
    elif recipe.arima == "off":
        model = model.with_manifest(arima="off")
    return adaptation.adapt(model, ordinary, recipe.budget) if ordinary else model


def evaluate(
    labelled: AnyInputs,
    *,
    model: Model | StrPath | None = None,
    split: SplitKind | None = None,
    home_net: str | Iterable[str] = (),
    recipe: Recipe | None = None,
    label_file: StrPath | None = None,
    mapping: TableMapping | None = None,
    strict: bool = False,
    engine: EngineChoice = None,
    master: str | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """Score a model (a file, or "shipped") on every flow, or else train and test on a split."""
    if not (labelled := each_input(labelled)):
        raise FlowtacticError("give labelled flows to evaluate on")
    check_choice("split", split or "time", get_args(SplitKind))
    if model is not None and (split or recipe not in (None, Recipe())):
        raise FlowtacticError(
            "a given model is tested on every flow; leave out --model to split and train"
        )
    networks, given = parse_networks(home_net), None if model is None else as_model(model)
    rules = read_label_file(Path(label_file)) if label_file else None
    request = Request(mapping=mapping, strict=strict, protocol_logs=True)
    flows = open_labelled(labelled, request, rules, choose(engine, master, labelled), progress)
    if given:
        return run.of_model(flows, given, networks, progress)
    return run.of_recipe(flows, recipe or Recipe(), split or "time", networks, progress)
