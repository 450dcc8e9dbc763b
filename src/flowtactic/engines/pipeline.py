"""From blocks of flows to incidents. Every engine runs these same steps."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

import polars as pl

from flowtactic import words
from flowtactic.addresses import Network, parse_networks
from flowtactic.behaviours import learned
from flowtactic.behaviours.finding import Finding
from flowtactic.behaviours.judge import judge
from flowtactic.config.suppression import Suppression, suppress
from flowtactic.engines.blocks import Blocks
from flowtactic.engines.detection import Detection
from flowtactic.errors import InputError
from flowtactic.incidents import naming, tally
from flowtactic.incidents.grouping import group, roll_up_leads
from flowtactic.incidents.incident import Incident
from flowtactic.incidents.ranking import rank
from flowtactic.incidents.scoring import Scorer
from flowtactic.logs.server_names import with_names
from flowtactic.models.classifier import Classifier, merge_flagged
from flowtactic.models.model import Model
from flowtactic.progress import Progress, no_progress
from flowtactic.signals.names.names import Names, measure_names
from flowtactic.signals.site import Site
from flowtactic.signals.totals import Totals, add_up
from flowtactic.signals.traffic import Traffic, describe

log = logging.getLogger(__name__)


def summarise(blocks: Blocks) -> Totals:
    return add_up(blocks.summaries())


def measure(
    totals: Totals, home_net: Sequence[Network], model: Model, *, whole: bool = False
) -> Traffic:
    home_net, site = setting(totals, home_net, model)
    if model.site and not site:
        log.warning(
            "These flows share few addresses with the network that the model learned, "
            "so what was usual there is not used."
        )
    arima = model.manifest.arima != "off"
    return describe(totals, home_net, site, arima=arima, whole=whole or model.per_flow)


def setting(
    totals: Totals, home_net: Sequence[Network], model: Model
) -> tuple[Sequence[Network], Site | None]:
    """The home network, and what the model learned of it, if this is the same network."""
    if not model.site or not model.site.recognises(totals.shards[0].channels()):
        return home_net, None
    return home_net or parse_networks(model.manifest.home_net), model.site


def names_in(
    batches: Iterable[pl.DataFrame], traffic: Traffic, home_net: Sequence[Network], model: Model
) -> Names | None:
    """What the rows of DNS, TLS and HTTP logs say about the traffic."""
    batches = filter(len, batches)
    if (first := next(batches, None)) is None:
        return None
    home_net, site = setting(traffic.totals, home_net, model)
    again = partial(describe, home_net=home_net, site=site, arima=False)
    return measure_names(chain([first], batches), traffic, home_net, again)


def _name_rows(blocks: Blocks) -> Iterator[pl.DataFrame]:
    def step(field: str, rows: pl.DataFrame) -> pl.DataFrame:
        absent = {"proto": pl.String, "qtype": pl.UInt16, "rcode": pl.UInt16, "answers": pl.String}
        rows = rows.with_columns(
            pl.lit(None, kind).alias(name) for name, kind in absent.items() if name not in rows
        )
        return with_names(rows, field).select(
            *("orig_h", "resp_h", "resp_p", "qtype", "rcode", "name", "answers"),
            pl.col("proto").fill_null("udp"),
            time="first",
            log=pl.lit("DNS" if field == "query" else "TLS"),
        )

    fields = {"dns": "query", "http": "host", "ssl": "server_name", "quic": "server_name"}
    for name in sorted(blocks.logs.keys() & fields):
        yield from blocks.logs[name].map(partial(step, fields[name]))


def run(
    blocks: Blocks,
    home_net: Sequence[Network],
    model: Model,
    progress: Progress = no_progress,
    *,
    whole: bool = False,
    rules: Sequence[Suppression] = (),
) -> Detection:
    if not any(blocks.map(len)):
        raise InputError("nothing was read: found no usable connection log")
    progress("Measuring", None)
    traffic = measure(summarise(blocks), home_net, model, whole=whole)
    check_home(traffic)
    names = names_in(_name_rows(blocks), traffic, home_net, model)
    progress("Judging", None)
    return conclude(blocks, traffic, model, names, rules)


def conclude(
    blocks: Blocks,
    traffic: Traffic,
    model: Model,
    names: Names | None = None,
    rules: Sequence[Suppression] = (),
) -> Detection:
    """An alert that the `rules` suppress is still listed, but casts no suspicion on its host."""
    channels = traffic.channels
    classifier = Classifier.bind(model, channels)
    if model.per_flow:
        flagged = merge_flagged(blocks.map(classifier.flagged_flows))
    else:
        flagged = classifier.flagged_channels(channels)
    judged = learned.corroborate(judge(traffic, names), flagged, channels, model)

    def scored(findings: list[Finding]) -> Scorer:
        findings = learned.with_background(findings, flagged, channels)
        findings += roll_up_leads(learned.find(findings, flagged, channels, model))
        claims = tally.claims_of(findings, traffic.throngs)
        return Scorer(classifier, claims, _incidents(findings, claims, blocks, traffic, names))

    findings = group(judged)
    scorer = scored(findings)
    # Rules match incidents, whose hosts and ports are known only after the tally.
    hidden = {each.incident for each in suppress(scorer.incidents.values(), rules)[1]}
    excused = [each for place, each in enumerate(findings) if scorer.incidents.get(place) in hidden]
    again = group(judged, excused) if excused else findings
    if [each.hints for each in again] != [each.hints for each in findings]:
        scorer = scored(again)
    return Detection(blocks, traffic, scorer)


def _incidents(
    findings: list[Finding],
    claims: tally.Claims,
    blocks: Blocks,
    traffic: Traffic,
    names: Names | None,
) -> dict[int, Incident]:
    tallies = blocks.map(partial(tally.tally, claims=claims, surprises=traffic.surprises))
    counted = tally.merge(tallies)
    if not names:
        return rank(findings, counted, traffic)
    counted = naming.with_queries(counted, findings, claims)
    wider = naming.with_ends(traffic, names)
    return naming.named(rank(findings, counted, wider), findings, counted, wider, names)


def check_home(traffic: Traffic) -> None:
    if traffic.foreign >= 0.5:
        log.warning(
            "%s of the flows have neither end in the home network, so the busier end was taken "
            "to be at home. Name your addresses with --home-net.",
            words.share(traffic.foreign),
        )
