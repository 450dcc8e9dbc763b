"""Where findings explain the same flows in the same way, the weightier ones stand."""

from dataclasses import replace

import polars as pl

from flowtactic.behaviours import behaviour_of
from flowtactic.behaviours.finding import Finding, claims, strength
from flowtactic.behaviours.weights import ALERT, LEAD
from flowtactic.logs import CONN
from flowtactic.schema import MINUTE

# Of a finding's channels, and of its time on each.
_COVERED = 0.9
# An episode may take in a stray flow at either end.
_STRAY_TIME = 2 * MINUTE


def settle(findings: list[Finding]) -> list[Finding]:
    """The findings that weigh enough and are not explained by others, strongest first."""
    findings = sorted((each for each in findings if each.weight >= LEAD), key=strength)
    table = claims(findings)
    table = table.filter(pl.col("channel").is_duplicated())
    since, until = pl.col("since"), pl.col("until")
    common = pl.min_horizontal(until, "until_right") - pl.max_horizontal(since, "since_right")
    least = pl.min_horizontal(_COVERED * (until - since), until - since - _STRAY_TIME)
    covers = (
        table.join(table, "channel")
        .filter(pl.col("finding_right") < pl.col("finding"), common >= least.clip(0))
        .group_by("finding", "finding_right")
        .agg("channel")
    )
    rivals = covers.rows_by_key("finding")
    kept: dict[int, Finding] = {}
    for place, finding in enumerate(findings):
        # Whatever else goes on in a connection is reason enough for a mere lead's duration.
        aspects = behaviour_of(finding.behaviour).aspects
        aspects -= {"duration"} if finding.weight < ALERT else set()
        covered = {
            channel
            for rival, channels in rivals.get(place, ())
            if rival in kept and aspects <= behaviour_of(kept[rival].behaviour).aspects
            for channel in channels
        }
        # The flows of a finding from another log are only its means, and may carry several.
        own = CONN not in behaviour_of(finding.behaviour).logs
        if own or not covered or len(covered) < _COVERED * len(finding.channels):
            kept[place] = finding
    return list(kept.values())


def told_apart(findings: list[Finding]) -> list[Finding]:
    """Where a host does the same inside and outside, the later of the two gets another id."""
    sides: dict[object, bool] = {}
    for each in sorted(findings, key=lambda each: (each.start, each.outside)):
        sides.setdefault((each.behaviour, each.variant, each.hosts), each.outside)
    return [
        each
        if each.outside == sides[each.behaviour, each.variant, each.hosts]
        else replace(each, variant=f"{each.variant}/{'outside' if each.outside else 'inside'}")
        for each in findings
    ]
