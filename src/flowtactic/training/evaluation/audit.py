"""The leak audit: ways in which the labels can be guessed without recognising any attack."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from flowtactic import words
from flowtactic.models.archive import Source
from flowtactic.models.features import SIGNALS
from flowtactic.schema import HOUR
from flowtactic.training.examples import METADATA
from flowtactic.training.labelled import TRUTH, Labelled
from flowtactic.training.metrics import ranking

# Balanced accuracy from which a rule "nearly gives the label away".
_LEAKING_ACCURACY = 0.95
_NAMED_FEATURES = 5
_DUPLICATE_SHARE = 0.2
_ATTACK = (TRUTH > 0).alias("attack")


class Leak(NamedTuple):
    # "training_data", "shared", "duplicates", "feature" or "clock".
    kind: str
    text: str


def trained_on(flows: Labelled, sources: Sequence[Source]) -> Iterator[Leak]:
    marks = [mark for source in sources for mark in source.marks]
    clock = pl.col("clock")
    # A model stores the sampled times of a large input in whole seconds.
    seen = flows.blocks.map(
        lambda block: block.select(clock.append(clock // 10**6 * 10**6)).filter(clock.is_in(marks))
    )
    met = set(pl.concat(seen)["clock"])
    sizes = dict(flows.flow_counts.group_by("input").agg(pl.sum("flows")).rows())
    inputs = {(flows.names[place], size) for place, size in sizes.items()}
    for source in sources:
        if (
            4 * len(met.intersection(source.marks)) > len(source.marks)
            or (source.name, source.flows) in inputs
        ):
            yield Leak(
                "training_data",
                f"The model was trained on these flows ({source.name}), so the figures say nothing "
                "of its quality. Evaluate on other flows, or without --model to train on a split.",
            )


def shared_flows(flows: Labelled) -> Iterator[Leak]:
    firsts = pl.concat(
        flows.blocks.map(lambda block: block.filter("shared").group_by("input").len())
    )
    for place, count in firsts.group_by("input").sum().sort("input").rows():
        yield Leak(
            "shared",
            f"A later input repeats {words.count(count, 'flow')} of {flows.names[place]}, so they "
            "are not separate networks. Each such flow counts for the earlier input alone.",
        )


def duplicates(trainings: Sequence[pl.DataFrame], tests: Sequence[pl.DataFrame]) -> Iterator[Leak]:
    """Each fold's test rows against its own training rows."""
    own = [name for name in tests[0].columns if name not in (*METADATA, *SIGNALS)]
    row = pl.struct(own or pl.exclude(METADATA)).hash()
    rows = pl.concat(
        test.select(_ATTACK, "weight", copy=row.is_in(training.select(row).to_series().implode()))
        for training, test in zip(trainings, tests, strict=True)
    )
    copied = rows.group_by("attack").agg(pl.col("weight").filter("copy").sum() / pl.sum("weight"))
    for attack, share in copied.sort("attack").rows():
        if share >= _DUPLICATE_SHARE:
            yield Leak(
                "duplicates",
                f"At least {words.share(share)} of the {'attack' if attack else 'benign'} test "
                "flows have an exact copy among the training flows, apart from time and addresses.",
            )


def single_features(rows: pl.DataFrame) -> Iterator[Leak]:
    truth, weights = rows.select(_ATTACK).to_series().to_numpy(), rows["weight"].to_numpy()
    if truth.all() or not truth.any():
        return
    rules = [
        (column.dtype != pl.String, -round(score, 4), rule)
        for column in rows.drop(METADATA, "tcp", "udp", strict=False)
        for score, rule in [max(_rules(column, truth, weights), default=(0, ""))]
        if score >= _LEAKING_ACCURACY
    ]
    # Categories come first: they make the simplest rules.
    for _, score, rule in sorted(rules)[:_NAMED_FEATURES]:
        yield Leak("feature", f'"{rule} means attack" has a balanced accuracy of {-score:.1%}.')
    if (more := len(rules) - _NAMED_FEATURES) > 0:
        yield Leak("feature", f"So do rules on {words.count(more, 'more single feature')}.")


def _rules(
    column: pl.Series, truth: np.ndarray, weights: np.ndarray
) -> Iterator[tuple[float, str]]:
    name = column.name
    if column.dtype == pl.String:
        counts = column.drop_nulls().rename("value").value_counts()
        for value in counts.sort("count", "value", descending=True)["value"][:20]:
            holds = column.eq_missing(value).to_numpy()
            score = (
                np.average(holds[truth], weights=weights[truth])
                + np.average(~holds[~truth], weights=weights[~truth])
            ) / 2
            rule = value.upper() if name == "proto" else f"{name} {value}"
            # A stated category wins over the negation of another that does about as well.
            yield (score, rule) if score >= 0.5 else (1 - score - 0.02, f"not {rule}")
        return
    values = column.cast(pl.Float64).fill_nan(None).fill_null(0).to_numpy()
    curve = ranking(truth, values, weights)
    scores = (1 + curve.tp / curve.tp[-1] - curve.fp / curve.fp[-1]) / 2
    flag = set(curve.thresholds) == {0, 1}
    high, low = scores.argmax(), scores.argmin()
    yield scores[high], name if flag else f"{name} from {curve.thresholds[high]:.6g}"
    yield 1 - scores[low], f"not {name}" if flag else f"{name} under {curve.thresholds[low]:.6g}"


def clock(flows: Labelled) -> Iterator[Leak]:
    flow_counts = flows.flow_counts.drop_nulls("truth")
    span = flow_counts.select(pl.col("clock").max() - pl.col("clock").min()).item()
    width = max(min(span // 50, HOUR), 1)
    slots = flow_counts.group_by(_ATTACK, slot=pl.col("clock") // width).agg(pl.sum("flows"))
    if slots["attack"].n_unique() < 2 or span < 1000:
        return
    shares = slots.with_columns(pl.col("flows") / pl.sum("flows").over("attack"))
    score = shares.group_by("slot").agg(pl.max("flows")).select(pl.sum("flows") / 2).item()
    if score >= _LEAKING_ACCURACY:
        what = "The clock" if flows.has_addresses else "A row's place in the input"
        yield Leak(
            "clock",
            f"{what} alone has a balanced accuracy of {score:.1%}: attacks and benign flows were "
            "recorded apart, so any difference between the recordings can pass for an attack.",
        )
