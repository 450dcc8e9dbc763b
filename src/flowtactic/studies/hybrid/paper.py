"""The paper's figures: means over its five partitions, with all other rows as negatives."""

import polars as pl

# F1 from its Tables 8 and 9. Where it found nothing it prints "N/A", which is an F1 of 0.
_FIGURES = {
    # tactic: baseline F1, filtered F1, end-to-end F1, retention
    "TA0043": (0.8088, 0.9971, 0.9759, 0.958),
    "TA0006": (0.0741, 1.0, 0.0128, 0.0064),
    "TA0005": (0.0, 0.9259, 0.7593, 0.734),
    "TA0007": (0.0, 0.935, 0.711, 0.6343),
    "TA0003": (0.0, 0.8918, 0.801, 0.886),
    "TA0004": (0.0, 0.9202, 0.746, 0.7888),
    "TA0010": (0.0, None, 0.0, 0.0),
}

FIGURES = pl.DataFrame(
    {"tactic": tactic, "level": level, "paper_f1": f1, "paper_retention": retention}
    for tactic, (*scores, retention) in _FIGURES.items()
    for level, f1 in zip(("baseline", "filtered", "end_to_end"), scores, strict=True)
)
