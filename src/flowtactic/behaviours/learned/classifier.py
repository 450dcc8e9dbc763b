"""The classifier's verdicts: as evidence for other findings, and as findings of their own."""

import math
from dataclasses import dataclass, replace

import polars as pl

from flowtactic import attack, words
from flowtactic.attack import Tactic
from flowtactic.behaviours import behaviour_of
from flowtactic.behaviours.behaviour import Behaviour, Observations, setting
from flowtactic.behaviours.finding import Finding, Row, claims, port_name
from flowtactic.behaviours.weights import ALERT, LEAD, LEAD_AT_MOST, WEAK, evidence
from flowtactic.models.explanation import top_signals
from flowtactic.models.model import Model
from flowtactic.models.targets import UNKNOWN, mask_of, name_of, targets_in
from flowtactic.signals.direction import INBOUND, INTERNAL
from flowtactic.signals.traffic import among

_MOST_EXPLAINED = 500
_FLAGGED = pl.col("flagged")


@dataclass(frozen=True)
class Learned(Behaviour):
    """Flows that the classifier flags and no other behaviour explains."""

    name, label, suspect, learned = "learned", "Classifier verdict", None, True
    next_step = (
        "Read the sample flows between {source} and {target}. Only the classifier speaks for "
        "this incident, so look for a second sign before you act."
    )

    probability: float = setting(0.5, "From here a model of your own labels can raise an alert")
    least_flows: int = setting(3, "It flags some benign flows, so one or two are no alert")
    flagged_share: float = setting(0.1, "Nor is a smaller share of the flows")

    def review(self, findings: list[Finding], observed: Observations) -> list[Finding]:
        findings = self._corroborated(findings, observed)
        explained = claims([each for each in findings if each.weight >= LEAD])
        ends = observed.traffic.channels.select(
            *("channel", "flows", "orig_h", "resp_h"),
            service=pl.struct("port", "proto"),
            incoming=INBOUND,
            outside=~INTERNAL,
            host=pl.when(INBOUND).then("resp_h").otherwise("orig_h"),
        )
        rest = observed.flagged.filter(~among(explained)).join(ends, "channel")
        # More inbound probing on a network that gets it all day is the same background.
        noise = {
            mask_of(tactic.id for tactic in each.tactics)
            for each in findings
            if behaviour_of(each.behaviour).background and attack.RECONNAISSANCE in each.tactics
        }
        background = pl.col("incoming") & pl.col("tactics").is_in(noise)
        groups = _per_group(
            rest.filter(~background),
            ["host", "outside", "tactics"],
            observed.model,
            pl.col("channel").alias("channels"),
            pl.sum("flows"),
            pl.min("since"),
            pl.max("until"),
            pl.first("orig_h", "resp_h", "service", "incoming"),
            pl.n_unique("orig_h", "resp_h", "service").name.suffix("_count"),
        ).sort("flagged", "score", "since", "host", "outside", "tactics", descending=True)
        model = observed.model
        return findings + [self._verdict(*each, model) for each in _explained(groups, model)]

    def _corroborated(self, findings: list[Finding], observed: Observations) -> list[Finding]:
        """Add the model's word to each finding whose channels it mostly flags."""
        model, owners = observed.model, claims(findings)
        channels = observed.traffic.channels.select("channel", "flows", "first", "last")
        # The model's reasons are about a whole channel, and may be untrue of a part of it.
        whole = (pl.col("since") <= pl.col("first")) & (pl.col("last") <= pl.col("until"))
        by_finding = owners.join(channels, "channel").group_by("finding")
        totals = by_finding.agg(pl.sum("flows"), whole=whole.all() & (pl.len() == 1))
        flagged = owners["channel", "finding"].join(observed.flagged, "channel")
        agreed = _per_group(flagged, ["finding", "tactics"], model).join(totals, "finding")
        agreed = agreed.filter(pl.col("flows") < 2 * _FLAGGED).sort("finding", "tactics")
        told = _explained(agreed.filter("whole"), model)
        supported = list(findings)
        for row, reasons in [
            *told,
            *((each, "") for each in agreed.filter(whole=False).to_dicts()),
        ]:
            finding, tactics = supported[row["finding"]], _tactics(row)
            sentence = f"The classifier reads this traffic as {_named(row)}{reasons}"
            if not model.manifest.general:
                finding = replace(finding, tactics=tuple(dict.fromkeys(finding.tactics + tactics)))
                weight = ALERT - LEAD if self._convincing(row) else WEAK
                supported[row["finding"]] = finding.with_evidence(weight, sentence)
            elif set(tactics) & set(finding.tactics):
                # A general model reads the same signals as the behaviours: it is no second witness.
                supported[row["finding"]] = finding.with_evidence(0, sentence)
        return supported

    def _convincing(self, row: Row) -> bool:
        several = row["flagged"] >= max(self.least_flows, self.flagged_share * row["flows"])
        return bool(several and row["score"] >= self.probability)

    def _verdict(self, row: Row, reasons: str, model: Model) -> Finding:
        source, target = (
            row[end] if row[f"{end}_count"] == 1 else words.count(row[f"{end}_count"], "host")
            for end in ("orig_h", "resp_h")
        )
        port = f" {port_name(row['service'])}" if row["service_count"] == 1 else ""
        own = not model.manifest.general
        flows = f"{row['flagged']:,} of {words.count(row['flows'], 'flow')}"
        if reasons and len(row["channels"]) > 1:
            flows += f", most surely from {row['orig_h']} to {row['resp_h']} "
            flows += port_name(row["service"])
        return self.finding(
            **{"target" if row["incoming"] else "source": row["host"]},
            title=f"Traffic from {source} to {target}{port} looks like {_named(row)}",
            outside=row["outside"],
            variant=";".join(targets_in(row["tactics"])),
            start=row["since"],
            end=row["until"],
            tactics=_tactics(row),
            evidence=evidence(
                (True, LEAD, f"The classifier flags {flows}{reasons}"),
                (
                    own,
                    ALERT - LEAD if self._convincing(row) else 0,
                    f"Its calibrated probability reaches {words.share(row['score'])}",
                ),
            ),
            channels=row["channels"],
            ceiling=math.inf if own else LEAD_AT_MOST,
        )


def _per_group(
    flagged: pl.DataFrame, keys: list[str], model: Model, *more: pl.Expr
) -> pl.DataFrame:
    """Totals, and the features of the surest verdict."""
    names = model.manifest.features
    order = ("score", "flagged", "since", pl.struct(names).hash(), "channel")
    surest_first = flagged.sort(order, descending=True)
    return surest_first.group_by(keys).agg(_FLAGGED.sum(), pl.first("score", *names), *more)


def _explained(groups: pl.DataFrame, model: Model) -> list[tuple[Row, str]]:
    signals = top_signals(model, groups.head(_MOST_EXPLAINED)) if groups.height else []
    reasons = [f", mainly because: {'; '.join(each)}" if each else "" for each in signals]
    reasons += [""] * (groups.height - len(reasons))
    return list(zip(groups.iter_rows(named=True), reasons, strict=True))


def _tactics(row: Row) -> tuple[Tactic, ...]:
    return tuple(attack.TACTICS[each] for each in targets_in(row["tactics"]) if each != UNKNOWN)


def _named(row: Row) -> str:
    return words.listing([tactic.name for tactic in _tactics(row)], 5) or name_of(UNKNOWN)
