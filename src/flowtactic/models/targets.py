"""What a classifier can say of a flow: a set of tactics, held as the bits of one number."""

from collections.abc import Iterable

import polars as pl

from flowtactic import attack

# An attack whose tactic is not known.
UNKNOWN = "unknown"
TARGETS = (*attack.TACTICS, UNKNOWN)


def mask_of(targets: Iterable[str]) -> int:
    return sum(1 << TARGETS.index(target) for target in set(targets))


def targets_in(mask: int) -> list[str]:
    return [target for place, target in enumerate(TARGETS) if mask >> place & 1]


def name_of(target: str) -> str:
    return "an attack of no known tactic" if target == UNKNOWN else attack.TACTICS[target].name


def as_text(masks: pl.Series) -> pl.Series:
    """IDs joined by ";". A named tactic leaves no need to say "unknown"."""
    named = {mask: sorted(set(targets_in(mask)) - {UNKNOWN}) for mask in masks.unique()}
    texts = {mask: ";".join(ids) or (UNKNOWN if mask else "") for mask, ids in named.items()}
    return masks.replace_strict(texts, return_dtype=pl.String)


def labelled(flows: pl.DataFrame) -> pl.Series:
    """Each flow's true tactics: 0 for a benign flow, and null for an unlabelled one."""
    label, tactic = pl.col("label"), pl.col("label_tactic")
    masks = {ids: mask_of(ids.split(";")) for ids in flows["label_tactic"].drop_nulls().unique()}
    named = tactic.replace_strict(masks, default=mask_of([UNKNOWN]), return_dtype=pl.UInt32)
    truth = pl.when(label == "malicious").then(named).when(label == "benign").then(0)
    return flows.select(truth=truth.cast(pl.UInt32)).to_series()
