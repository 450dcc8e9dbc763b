"""Time to first alert, measured by running the detector on only what had been logged by then."""

import polars as pl

from flowtactic.engines.blocks import Blocks, where
from flowtactic.incidents.scoring import Scorer
from flowtactic.schema import DAY, SECOND
from flowtactic.signals.flows import DURATION, TIME
from flowtactic.training.evaluation.detector import Detector
from flowtactic.training.labelled import TRUTH

# Seconds after the first attack flow. Each costs a run, so there are few.
_CHECKS = (10, 60, 300, 1800, 4 * 3600, 86_400)


def first_alert(blocks: Blocks, attacks: pl.DataFrame, detector: Detector) -> float | None:
    """Seconds within which an alert follows the first flow of the attacks that raise one."""
    began = attacks.filter("alert", TRUTH > 0).select(pl.min("first")).item()
    if began is None:
        return None
    for seconds in _CHECKS:
        now = began + seconds * SECOND
        logged = where(blocks, (TIME + DURATION).is_between(began - DAY, now))
        if _has_true_alert(logged, detector.until(now).run(logged).scorer):
            return seconds
    last = max(blocks.map(lambda block: block.select((TIME + DURATION).max()).item()))
    return float((last - began) / SECOND)


def _has_true_alert(blocks: Blocks, scorer: Scorer) -> bool:
    return any(blocks.map(lambda block: scorer.membership(block.filter(TRUTH > 0))["alert"].any()))
