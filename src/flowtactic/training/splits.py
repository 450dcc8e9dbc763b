"""Dividing labelled flows, so that no flow is on both sides and the second side comes later."""

import logging
from typing import Literal, NamedTuple

import polars as pl

from flowtactic.errors import FlowtacticError
from flowtactic.models.targets import TARGETS
from flowtactic.training.labelled import TRUTH, Labelled, has_target

log = logging.getLogger(__name__)

SplitKind = Literal["time", "network", "random"]

# A class with this many flows must have this share of them on each side.
_ENOUGH_FLOWS, _LEAST_SHARE = 10, 0.05
# The ways to cut, coarsest first. The first that gives each side its share is used.
_CUTS = (
    ((), "by time"),
    (("input",), "by time within each input, since the classes share no period"),
    (("input", "truth"), "by time within each input and class, since the classes share no period"),
)
_FLOWS = pl.col("flows")


class Split(NamedTuple):
    earlier: Labelled
    later: Labelled
    how: str


def by_time(flows: Labelled, share: float) -> Split:
    """About `share` of the labelled flows come before the cut."""
    for groups, reason in _CUTS:
        later, how = _after_cut(flows.flow_counts, groups, share), reason
        if _is_fair(flows.flow_counts, later):
            break
    else:
        log.warning(
            "Most flows of one class start at the same moment, so one side of the split lacks it."
        )
    how = how if flows.has_addresses else how.replace("by time", "in file order")
    return Split(flows.part(~later), flows.part(later), how)


def _after_cut(flow_counts: pl.DataFrame, groups: tuple[str, ...], share: float) -> pl.Expr:
    group = pl.lit(0, pl.Int64)
    for name in groups:
        group = group * (2 << len(TARGETS)) + pl.col(name).cast(pl.Int64).fill_null(-1)
    counted = flow_counts if "truth" in groups else flow_counts.drop_nulls("truth")
    moments = counted.group_by("clock", group=group).agg(_FLOWS.sum()).sort("clock")
    before = _FLOWS.cum_sum() - _FLOWS
    cut = pl.col("clock").filter(before > 0, before + _FLOWS / 2 >= share * _FLOWS.sum()).min()
    cuts = dict(moments.group_by("group").agg(cut).drop_nulls().rows())
    if not cuts:
        return pl.col("clock").is_null()
    start = group.replace_strict(cuts, default=None, return_dtype=pl.Int64)
    return (pl.col("clock") >= start).fill_null(False)


def _is_fair(flow_counts: pl.DataFrame, later: pl.Expr) -> bool:
    sides = flow_counts.group_by("truth", later=later).agg(_FLOWS.sum())
    for members in (TRUTH == 0, *map(has_target, TARGETS)):
        whole, after = (
            sides.filter(members).select(_FLOWS.sum(), after=_FLOWS.filter("later").sum()).row(0)
        )
        if whole >= _ENOUGH_FLOWS and min(after, whole - after) < _LEAST_SHARE * whole:
            return False
    return True


def folds(flows: Labelled, kind: SplitKind, share: float, seed: int = 0) -> list[Split]:
    """Each fold's training and test flows."""
    if kind == "time":
        return [by_time(flows, share)]
    if kind == "random":
        training, test = flows.random_part(0, share, seed), flows.random_part(share, 1, seed)
        return [Split(training, test, "at random")]
    if len(flows.names) < 2:
        raise FlowtacticError("leaving one network out needs two or more inputs, one a network")
    how = "by leaving out each input in turn"
    left_out = (pl.col("input") == place for place in range(len(flows.names)))
    return [Split(flows.part(~each), flows.part(each), how) for each in left_out]
