"""The paper's choice among ratios, by Welch's t-test."""

from collections.abc import Mapping

import numpy as np
from scipy import stats

from flowtactic.models.arrays import Floats

LEVEL = 0.10
MEASURES = ("precision", "recall", "f1", "macro_precision")


def p_greater(first: Floats, second: Floats) -> float:
    """One-sided, as the paper's verdicts on its t values imply."""
    if not (np.ptp(first) or np.ptp(second)):
        # With no spread there is no t, and any difference is certain.
        return 0.5 if first[0] == second[0] else float(first[0] < second[0])
    summary = [(each.mean(), each.std(ddof=1), len(each)) for each in (first, second)]
    test = stats.ttest_ind_from_stats(
        *summary[0], *summary[1], equal_var=False, alternative="greater"
    )
    return float(test.pvalue)


def choose(runs: Mapping[float, Floats]) -> float:
    """A larger ratio replaces the best so far if it is better in a measure and worse in none.

    Each ratio has a row for each run, and a column for each measure.
    """
    best, *larger = sorted(runs)
    for ratio in larger:
        p_values = [p_greater(*pair) for pair in zip(runs[ratio].T, runs[best].T, strict=True)]
        if min(p_values) < LEVEL and max(p_values) <= 1 - LEVEL:
            best = ratio
    return best
