"""The paper's choice among ratios, by Welch's t-test."""

from collections.abc import Mapping

import numpy as np
from scipy import stats

from flowtactic.models.calibration import Floats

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
    """From the smallest ratio up, one takes over that is better in a measure and worse in none.

    Each ratio has a row for each run, and a column for each measure.
    """
    best, *larger = sorted(runs)
    for ratio in larger:
        chances = [p_greater(*pair) for pair in zip(runs[ratio].T, runs[best].T, strict=True)]
        if min(chances) < LEVEL and max(chances) <= 1 - LEVEL:
            best = ratio
    return best
