"""The paper's F-scores at ratio 0.1, from its Tables 1 to 31."""

import polars as pl

from flowtactic.studies.resampling.runs import OVER_FIRST, UNDER_FIRST

TACTICS = ("TA0004", "TA0006")

# For k = 3, 5 and 8.
_F1 = {
    ("TA0004", "borderline", OVER_FIRST): (0.880, 0.853, 0.510),
    ("TA0006", "borderline", OVER_FIRST): (0.740, 0.843, 0.670),
    ("TA0004", "svm", OVER_FIRST): (0.977, 0.816, 0.189),
    ("TA0006", "svm", OVER_FIRST): (0.752, 0.852, 0.784),
    ("TA0004", "borderline", UNDER_FIRST): (0.733, 0.772, 0.142),
    ("TA0006", "borderline", UNDER_FIRST): (0.741, 0.728, 0.780),
    ("TA0004", "svm", UNDER_FIRST): (0.816, 0.807, 0.142),
    ("TA0006", "svm", UNDER_FIRST): (0.758, 0.827, 0.726),
}

FIGURES = pl.DataFrame(
    {"tactic": tactic, "method": method, "order": order, "k": k, "ratio": 0.1, "paper_f1": f1}
    for (tactic, method, order), scores in _F1.items()
    for k, f1 in zip((3, 5, 8), scores, strict=True)
)
