"""From tables to incidents. Batch runs, Spark, `watch` and evaluation all call `analyse`."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain

import polars as pl

from flowtactic import words
from flowtactic.addresses import Network, parse_networks
from flowtactic.behaviours.behaviour import Observations
from flowtactic.behaviours.finding import Finding
from flowtactic.config.settings import SENSITIVITIES, Config
from flowtactic.config.suppression import Suppressed, Suppression, covering
from flowtactic.engines.blocks import Blocks
from flowtactic.engines.detection import Detection
from flowtactic.incidents import overlaps, tally
from flowtactic.incidents.building import Builder
from flowtactic.incidents.grouping import Group, by_subject, group, roll_up_leads
from flowtactic.incidents.incident import Incident
from flowtactic.incidents.scoring import Scorer
from flowtactic.logs import CONN, log_types
from flowtactic.models.classifier import Classifier, merge_flagged
from flowtactic.models.model import Model
from flowtactic.progress import Progress, no_progress
from flowtactic.signals.names import Names
from flowtactic.signals.totals import add_up
from flowtactic.signals.traffic import Traffic, describe

log = logging.getLogger(__name__)


def analyse(
    blocks: Blocks,
    home_net: Sequence[Network],
    model: Model,
    config: Config | None = None,
    progress: Progress = no_progress,
    *,
    whole: bool = False,
) -> Detection:
    """`whole` keeps the signals of every channel."""
    config = config or Config()
    progress("Measuring", None)
    traffic = measure(blocks, home_net, model, whole=whole)
    _check_home(traffic)
    summaries = {
        name: kind.total(blocks.logs[name].map(kind.summarise) if name in blocks.logs else ())
        for name, kind in log_types().items()
    }
    progress("Judging", None)
    classifier = Classifier.bind(model, traffic.channels)
    if model.per_flow:
        flagged = merge_flagged(blocks.map(classifier.flagged_flows))
    else:
        flagged = classifier.flagged_channels(traffic.channels)
    names = Names(summaries, traffic)
    observed = Observations(traffic, summaries, names, model, flagged, config.behaviours)
    findings = _find(observed, {*blocks.logs, *[CONN] * bool(traffic.seconds)})
    claims = tally.Claims.of(findings, traffic.heavy_hitters)
    counted = tally.tally_all(blocks.map, findings, claims, traffic)
    builder = Builder(findings, counted, observed, SENSITIVITIES[config.sensitivity])
    incidents, suppressed = _report(builder, config.suppress, observed.broad)
    return Detection(blocks, traffic, Scorer(classifier, claims, incidents), suppressed)


def measure(
    blocks: Blocks, home_net: Sequence[Network], model: Model, *, whole: bool = False
) -> Traffic:
    """The signals of the flows, with what the model learned if this is the same network."""
    totals, site = add_up(blocks.summaries()), model.site
    if site and site.recognises(totals.shards[0].channels()):
        home_net = home_net or parse_networks(model.manifest.home_net)
    elif site:
        site = None
        log.warning(
            "These flows share few addresses with the network that the model learned, "
            "so what was usual there is not used."
        )
    arima = model.manifest.arima != "off"
    return describe(totals, home_net, site, arima=arima, whole=whole or model.per_flow)


def _check_home(traffic: Traffic) -> None:
    if traffic.foreign >= 0.5:
        log.warning(
            "%s of the flows have neither end in the home network, so the busier end was taken "
            "to be at home. Name your addresses with --home-net.",
            words.share(traffic.foreign),
        )


def _find(observed: Observations, logs: set[str]) -> list[Finding]:
    running = [e for e in observed.behaviours.values() if e.enabled and logs.intersection(e.logs)]
    # Most of their tables are too small for Polars to share out among the cores.
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        findings = list(chain(*pool.map(lambda each: list(each.find(observed)), running)))
    for each in running:
        findings = each.review(findings, observed)
    return overlaps.told_apart(overlaps.settle(findings))


def _report(
    builder: Builder, rules: Sequence[Suppression], broad: int
) -> tuple[dict[int, Incident], tuple[Suppressed, ...]]:
    """The incident of each finding that is kept, and the rest.

    Suppressed findings leave before grouping, so they take no lead's place and cast no suspicion.
    """
    hidden: dict[int, tuple[Suppression, ...]] = {}

    def kept(groups: list[Group]) -> dict[int, Incident]:
        shown: dict[int, Incident] = {}
        for each, incident in zip(groups, builder.incidents(groups), strict=True):
            if used := covering(incident, rules):
                by_id = incident.is_alert and any(rule.id for rule in used)
                members = builder.of_first_day(each) if by_id else each.members
                hidden.update(dict.fromkeys(members, used))
            else:
                shown.update(dict.fromkeys(each.members, incident))
        return shown

    # A rule may be for a finding, a destination, or an incident with or without the other rules.
    if rules:
        kept(builder.singles + by_subject(builder.singles) + group(builder.singles, broad))
    rest, shown = builder.singles, None
    while shown is None or len(shown) < len(rest):
        rest = [each for place, each in enumerate(builder.singles) if place not in hidden]
        shown = kept(roll_up_leads(group(rest, broad)))
    groups = group((builder.singles[place] for place in hidden), broad)
    ids, suppressed = {each.id for each in shown.values()}, []
    for each, incident in zip(groups, builder.incidents(groups) if groups else (), strict=True):
        used = tuple(dict.fromkeys(rule for place in each.members for rule in hidden[place]))
        own = replace(incident, id=incident.findings[0].id) if incident.id in ids else incident
        suppressed.append(Suppressed(own, used))
    return shown, tuple(sorted(suppressed, key=lambda each: each.incident.urgency))
