"""The table of results: the partitions' counts added up, and the scores that follow from them."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from flowtactic.attack import TACTICS
from flowtactic.studies.hybrid.partition import Outcome
from flowtactic.training.metrics import Counts, ratio

NOT_ASSESSABLE = "not assessable"
_KEYS = ("protocol", "negatives", "filter", "tactic", "level")
_SCORES = ("precision", "recall", "f1", "accuracy")

# From the paper's Tables 8 and 9: means over its five partitions, with all other rows as
# negatives. Where it found nothing it prints "N/A", which is an F1 of 0.
_PAPER_SCORES = {
    # tactic: baseline F1, filtered F1, end-to-end F1, retention
    "TA0043": (0.8088, 0.9971, 0.9759, 0.958),
    "TA0006": (0.0741, 1.0, 0.0128, 0.0064),
    "TA0005": (0.0, 0.9259, 0.7593, 0.734),
    "TA0007": (0.0, 0.935, 0.711, 0.6343),
    "TA0003": (0.0, 0.8918, 0.801, 0.886),
    "TA0004": (0.0, 0.9202, 0.746, 0.7888),
    "TA0010": (0.0, None, 0.0, 0.0),
}
_PAPER = pl.DataFrame(
    {"tactic": tactic, "level": level, "paper_f1": f1, "paper_retention": retention}
    for tactic, (*scores, retention) in _PAPER_SCORES.items()
    for level, f1 in zip(("baseline", "filtered", "end_to_end"), scores, strict=True)
)


def score(outcomes: Sequence[Outcome]) -> pl.DataFrame:
    counts = pl.concat(
        each.counts.with_columns(protocol=pl.lit(each.protocol)) for each in outcomes
    )
    pooled = counts.group_by(_KEYS, maintain_order=True).sum()
    table = pl.DataFrame(map(_scored, pooled.iter_rows(named=True)), infer_schema_length=None)
    table = table.with_columns(pl.col(*_SCORES, "retention", "benign_removal").cast(pl.Float64))
    return table.join(_PAPER, on=("tactic", "level"), how="left", maintain_order="left")


def _scored(row: Mapping[str, Any]) -> dict[str, object]:
    cells = Counts(*(row[name] for name in Counts._fields))
    # With one class missing from the test rows, a constant verdict would score 100%.
    assessable = row["attacks"] and row["others"]
    return {
        **{key: row[key] for key in _KEYS},
        **cells._asdict(),
        **{name: getattr(cells, name) if assessable else None for name in _SCORES},
        "retention": ratio(row["attacks_passed"], row["attacks"]),
        "benign_removal": ratio(row["benign_removed"], row["benign"]),
        "status": "assessed" if assessable else NOT_ASSESSABLE,
        "tactic_name": TACTICS[row["tactic"]].name,
    }
