"""Labelled flows, with the columns by which they are split and sampled."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from flowtactic.engines.blocks import Blocks, Feed, Input
from flowtactic.engines.engine import LOCAL, Engine
from flowtactic.errors import InputError
from flowtactic.files import StrPath
from flowtactic.models import features, targets
from flowtactic.progress import Progress, no_progress
from flowtactic.readers.request import Request
from flowtactic.schema import LABELS, SECOND
from flowtactic.signals.flows import TIME
from flowtactic.training.label_file import LabelRule, apply_labels, warn_of_unused

TRUTH = pl.col("truth")
_IDENTITY = ("ts", "uid", "orig_h", "resp_h", "orig_p", "resp_p")
# Past this many flows, splits fall between seconds, which keeps `flow_counts` small.
_MOST_EXACT_FLOWS = 500_000
# Keys of the counter that is filled during reading. Its other keys are column names.
_BATCHES, _LABELLED, _COVERED = "batches", "labelled flows", "covered by "


@dataclass(frozen=True)
class Labelled:
    # Each flow also has `input` (an index into `names`), `shared` (a later input repeats it),
    # `truth` (a mask of tactics), `clock` (its time, or else its row number) and `flow_hash`.
    blocks: Blocks
    names: tuple[str, ...]
    # Whether every flow has a time and addresses.
    has_addresses: bool
    # The packet and table columns that every input has.
    extra_columns: tuple[str, ...]
    # Counts of `flows` by input, truth and clock.
    flow_counts: pl.DataFrame

    def part(self, condition: pl.Expr) -> "Labelled":
        """The flows that meet a condition on input, truth and clock."""
        counts = self.flow_counts.filter(condition)
        return replace(self, blocks=self.blocks.where(condition), flow_counts=counts)

    def random_part(self, low: float, high: float, seed: int) -> "Labelled":
        """A random part of the flows: those whose hash, scaled from 0 to 1, lies in this range."""
        share = (pl.col("flow_hash").hash(seed) % 10_000) / 10_000
        blocks = self.blocks.where(share.is_between(low, high, "left"))
        return replace(self, blocks=blocks, flow_counts=_flow_counts(blocks, self.has_addresses))

    def counts(self) -> dict[int, int]:
        """Labelled flows by truth."""
        labelled = self.flow_counts.drop_nulls("truth")
        return dict(labelled.group_by("truth").agg(pl.sum("flows")).rows())


def has_target(*ids: str) -> pl.Expr:
    """Whether a flow is labelled with any of these."""
    return (TRUTH & targets.mask_of(ids)) > 0


def lies_in(path: StrPath, given: StrPath) -> bool:
    """Whether a file is this input, or was found under it. Links are not followed."""
    return Path(os.path.abspath(path)).is_relative_to(os.path.abspath(given))  # noqa: PTH100


def names_of(inputs: Sequence[Input]) -> list[str]:
    """Only each path's last part, since a model may be shared. Equal names are numbered."""
    names = [
        Path(e).resolve().name if isinstance(e, str | os.PathLike) else "a table" for e in inputs
    ]
    counts = Counter(names)
    return [
        f"{name} (input {number})" if counts[name] > 1 else name
        for number, name in enumerate(names, 1)
    ]


def open_labelled(
    inputs: Sequence[Input],
    request: Request | None = None,
    rules: list[LabelRule] | None = None,
    engine: Engine = LOCAL,
    progress: Progress = no_progress,
    benign: tuple[str, Blocks] | None = None,
) -> Labelled:
    names, totals = names_of(inputs), Counter[str]()

    def finish(name: str, counts: Counter[str]) -> None:
        if not counts[_LABELLED]:
            raise InputError(
                f"{name} has no labels. Name its label column with --label, or label it "
                "with --label-file. To train on ordinary traffic, put --benign before each input"
            )
        totals.update(counts)

    count = partial(_count, rules or [])
    feeds = [
        Feed([given], partial(_of_input, place, rules), count, partial(finish, names[place]))
        for place, given in enumerate(inputs)
    ]
    if benign:
        names.append(benign[0])
        ordinary = benign[1].changed(partial(_of_input, len(inputs), []))
        feeds.append(Feed(ordinary, count=partial(_count, []), finish=totals.update))
    request = replace(request or Request(), labels=True, features=True, placeless=True)
    blocks = engine.gather(feeds, request, progress, _with_clock)
    warn_of_unused(rule for rule in rules or () if not totals[_COVERED + rule.place])
    filled = {name for name, batches in totals.items() if batches == totals[_BATCHES]}
    extra = tuple(sorted(filter(features.is_further, filled)))
    has_addresses = "ts" in filled
    # Equal rows of a table without addresses hash alike, so that a split keeps them together.
    digest = pl.struct(_IDENTITY if has_addresses else (*features.FLOW_FEATURES, *extra)).hash()
    blocks = blocks.changed(lambda b: b.with_columns(targets.labelled(b), flow_hash=digest))
    counts = _flow_counts(blocks, has_addresses)
    return Labelled(blocks, tuple(names), has_addresses, extra, counts)


def _of_input(place: int, rules: list[LabelRule] | None, batch: pl.DataFrame) -> pl.DataFrame:
    batch = batch if rules is None else apply_labels(batch, rules)
    return batch.with_columns(input=pl.lit(place, pl.UInt32), shared=False)


def _count(rules: list[LabelRule], batch: pl.DataFrame) -> Counter[str]:
    """One for each column that the batch fills, and its labelled and covered flows."""
    counts = Counter([_BATCHES, *filter(features.is_further, batch.columns)])
    counts["ts"] = not batch["ts"].has_nulls()
    counts[_LABELLED] = batch["label"].count() if "label" in batch.columns else 0
    counts.update({_COVERED + rule.place: batch.select(rule.covers.sum()).item() for rule in rules})
    return counts


def _with_clock(batch: pl.DataFrame, row: int) -> pl.DataFrame:
    missing = {name: pl.lit(None, kind) for name, kind in LABELS.items() if name not in batch}
    return batch.with_columns(**missing, clock=TIME.fill_null(pl.int_range(row, row + pl.len())))


def _flow_counts(blocks: Blocks, has_addresses: bool) -> pl.DataFrame:
    grain = SECOND if has_addresses and blocks.stats.flows > _MOST_EXACT_FLOWS else 1
    clock = pl.col("clock") // grain * grain
    counts = blocks.map(lambda block: block.group_by("input", "truth", clock).len("flows"))
    schema = {"input": pl.UInt32, "truth": pl.UInt32, "clock": pl.Int64, "flows": pl.UInt32}
    return pl.concat([pl.DataFrame(schema=schema), *counts]).cast({"flows": pl.Int64})
