"""Labelled rows as the two-class datasets that the studies of classifiers train and test on."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from flowtactic.models.arrays import Floats, Indices, sample
from flowtactic.models.encoding import Encoding
from flowtactic.models.features import FLOW_FEATURES, is_further
from flowtactic.models.learner import Dataset
from flowtactic.progress import Progress
from flowtactic.readers.load import load
from flowtactic.readers.sources import Inputs
from flowtactic.readers.stats import IngestStats
from flowtactic.schema import ALL_LABELS
from flowtactic.training.methods.folds import positions
from flowtactic.training.metrics import Counts, ranking, ratio

PUBLISHED, SOUND = "published", "sound"
ATTACK = pl.col("label") == "malicious"
# A row's most specific label.
KIND = pl.coalesce("label_attack", "label_tactic", "label")


def carries(tactic: str) -> pl.Expr:
    return pl.col("label_tactic").str.contains(tactic, literal=True).fill_null(False)


def read(inputs: Inputs, progress: Progress) -> tuple[pl.DataFrame, IngestStats]:
    """Every row, with the name of its `file`, in time order or else in the order read."""
    rows, stats = load(
        inputs, labels=True, features=True, placeless=True, repeats=True, progress=progress
    )
    places = np.repeat(np.arange(len(stats.files)), [each.flows for each in stats.files])
    lacking = {name: pl.lit(None, kind) for name, kind in ALL_LABELS.items() if name not in rows}
    rows = rows.with_columns(**lacking, file=places)
    return rows.sort("ts", maintain_order=True), stats


def feature_names(rows: pl.DataFrame) -> list[str]:
    """A table's or capture's own features, or else those that any flow has."""
    filled = [column.name for column in rows if column.count()]
    return list(filter(is_further, filled)) or [name for name in filled if name in FLOW_FEATURES]


def datasets(
    sides: Sequence[pl.DataFrame], names: Sequence[str], seen: pl.DataFrame | None = None
) -> list[Dataset]:
    """Categories are those of the rows `seen`, by default the first side's."""
    encoding = Encoding.fit((sides[0] if seen is None else seen).select(names))
    return [
        Dataset(encoding.matrix(rows), rows.select(ATTACK).to_numpy(), np.ones(rows.height))
        for rows in sides
    ]


def _cut(groups: pl.Series, order: Indices, shares: Sequence[float]) -> list[Indices]:
    codes = groups.rank("dense").to_numpy().astype(np.intp)[order]
    # Counted from the middle of each row, a small group rounds to its nearest shares.
    middles = positions(codes) + 0.5 / np.bincount(codes)[codes]
    sides = np.searchsorted(shares, middles)
    return [order[sides == side] for side in range(len(shares) + 1)]


def at_random(rows: pl.DataFrame, share: float, seed: int) -> list[pl.DataFrame]:
    """The papers' split, stratified by class."""
    order = np.random.default_rng(seed).permutation(rows.height)
    return [rows[side] for side in _cut(rows["label"], order, [share])]


def in_order(rows: pl.DataFrame, *shares: float) -> list[pl.DataFrame]:
    """Each kind of row is cut where these shares of it have passed."""
    kinds = rows.select(KIND).to_series()
    return [rows[side] for side in _cut(kinds, np.arange(rows.height), shares)]


def unseen(dataset: Dataset, *earlier: Dataset) -> Dataset:
    """Without the rows whose features are those of an earlier row."""
    known = np.concatenate([each.fingerprints() for each in earlier])
    return dataset.take(~np.isin(dataset.fingerprints(), known))


def subsample(rows: pl.DataFrame, most: int | None, seed: int) -> pl.DataFrame:
    """A random part of at most this many rows, in their order."""
    return rows if most is None or rows.height <= most else rows[sample(rows.height, most, seed)]


def measures(truth: np.ndarray, probabilities: Floats) -> dict[str, float | None]:
    """Of flagging from 0.5 up. Weighted and macro scores take in the benign class as well."""
    attack = Counts.of(truth, probabilities >= 0.5)
    benign = Counts(*attack[::-1])
    weighted = (attack.f1 or 0) * truth.sum() + (benign.f1 or 0) * (~truth).sum()
    return {
        **attack._asdict(),
        "accuracy": attack.accuracy,
        # As in scikit-learn, which the papers use, flagging nothing has precision 0.
        "precision": attack.precision or 0.0,
        "recall": attack.recall,
        "f1": attack.f1,
        "weighted_f1": ratio(weighted, len(truth)),
        "macro_precision": ((attack.precision or 0) + (benign.precision or 0)) / 2,
        "false_alarm_rate": attack.false_alarm_rate,
        "roc_auc": ranking(truth, probabilities).roc_auc if len(truth) else None,
    }
