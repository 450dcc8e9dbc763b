"""The table of results: the partitions' counts added up, and the scores that follow from them."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from flowtactic.attack import TACTICS
from flowtactic.studies.hybrid import paper
from flowtactic.studies.hybrid.partition import Outcome
from flowtactic.training.metrics import Counts, ratio

NOT_ASSESSABLE = "not assessable"
_KEYS = ("protocol", "negatives", "filter", "tactic", "level")
_SCORES = ("precision", "recall", "f1", "accuracy")


def score(outcomes: Sequence[Outcome]) -> pl.DataFrame:
    counts = pl.concat(
        each.counts.with_columns(protocol=pl.lit(each.protocol)) for each in outcomes
    )
    pooled = counts.group_by(_KEYS, maintain_order=True).sum()
    table = pl.DataFrame(map(_scored, pooled.iter_rows(named=True)), infer_schema_length=None)
    table = table.with_columns(pl.col(*_SCORES, "retention", "benign_removal").cast(pl.Float64))
    return table.join(paper.FIGURES, on=("tactic", "level"), how="left", maintain_order="left")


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
