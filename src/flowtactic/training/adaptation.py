"""Learning what is usual on one network, from traffic that has no labels."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from flowtactic import words
from flowtactic.addresses import Network
from flowtactic.config.settings import Config
from flowtactic.engines.analysis import analyse
from flowtactic.engines.blocks import Blocks
from flowtactic.errors import InputError
from flowtactic.incidents.scoring import is_hostile
from flowtactic.models.archive import Source
from flowtactic.models.features import signal_table
from flowtactic.models.model import Model
from flowtactic.progress import Progress, no_progress
from flowtactic.signals.site import Site
from flowtactic.signals.totals import add_up
from flowtactic.signals.traffic import describe
from flowtactic.training.thresholds import budget_floor

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BenignTraffic:
    """Traffic that was given as benign, less the attacks that were found in it."""

    name: str
    blocks: Blocks
    home_net: Sequence[Network]


def remove_attacks(
    name: str,
    blocks: Blocks,
    base: Model,
    home_net: Sequence[Network],
    config: Config,
    progress: Progress = no_progress,
) -> BenignTraffic:
    """Leave out what looks like an attack, unless a suppression says that it is none."""
    # What a model has learned would outlast a rule that expires.
    lasting = tuple(rule for rule in config.suppress if rule.until is None)
    config = Config(suppress=lasting, behaviour=config.behaviour)
    found = analyse(blocks, home_net, base, config, progress)
    if labelled := sum(blocks.map(lambda block: int(_labelled_attacks(block).sum()))):
        log.warning(
            "Left out %s of %s labelled malicious. To learn from them, give it without --benign.",
            words.count(labelled, "flow"),
            words.printable(name),
        )
    attacks = [each for each in found if each.is_alert or is_hostile(each)]
    scorer, ids = found.scorer, [each.id for each in attacks]

    def without_attacks(block: pl.DataFrame) -> pl.DataFrame:
        attack = scorer.membership(block)["incident_id"].is_in(ids).fill_null(False)
        return block.filter(~attack, ~_labelled_attacks(block))

    leads = [each for each in found if each not in attacks]
    leads += [each.incident for each in found.suppressed]
    for heading, incidents in (("Left out, as an attack", attacks), ("Learned as usual", leads)):
        for incident in incidents:
            level = logging.WARNING if incident.is_alert and incident in attacks else logging.INFO
            log.log(level, "%s: %s (%s)", heading, words.printable(incident.title), incident.id)
    if any(each.is_alert for each in attacks):
        log.info("If one of these is your own doing, `flowtactic suppress` it and pass --config.")
    return BenignTraffic(name, blocks.changed(without_attacks), found.traffic.home_net)


def _labelled_attacks(block: pl.DataFrame) -> pl.Series:
    if "label" not in block.columns:
        return pl.repeat(False, block.height, eager=True)
    return block["label"].eq_missing("malicious")


def adapt(model: Model, benign: BenignTraffic, budget: float) -> Model:
    """Add the network's profile to a model, and raise a general one's thresholds to the budget."""
    flows = sum(benign.blocks.map(len))
    if not flows:
        raise InputError(f"every flow of {benign.name} is part of an attack; nothing was learned")
    totals, arima = add_up(benign.blocks.summaries()), model.manifest.arima != "off"
    traffic = describe(totals, benign.home_net, arima=arima, whole=True)
    model = model.with_manifest(home_net=tuple(map(str, benign.home_net)))
    if not model.per_flow and model.manifest.general:
        model = _within_budget(model, traffic.channels, budget)
        sources = (*model.manifest.sources, Source(benign.name, flows))
        model = model.with_manifest(sources=sources, budget=budget)
    return replace(model, site=Site.learn(traffic.channels, traffic.totals.minutes))


def _within_budget(model: Model, channels: pl.DataFrame, budget: float) -> Model:
    scored = channels.filter(~pl.col("routine"))
    probabilities = model.probabilities(signal_table(scored, model.manifest.features))
    weights = scored["flows"].cast(pl.Float64).to_numpy()
    # The budget is a share of all flows, and only some of them were scored.
    scale = float(channels["flows"].sum()) / max(weights.sum(), 1)
    share = budget / len(model.manifest.targets) * scale
    return model.with_min_thresholds(budget_floor(each, weights, share) for each in probabilities.T)
