"""`detect`, run on parts of the labelled flows with the protocol rows that belong to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from flowtactic.addresses import Network
from flowtactic.engines.analysis import analyse
from flowtactic.engines.blocks import Blocks
from flowtactic.engines.detection import Detection
from flowtactic.incidents.scoring import Scorer
from flowtactic.models.model import Model
from flowtactic.schema import DAY, SECOND
from flowtactic.signals.flows import DURATION, TIME
from flowtactic.training.labelled import TRUTH

# Seconds after the first attack flow. Each costs a run, so there are few.
_CHECKS = (10, 60, 300, 1800, 4 * 3600, 86_400)


@dataclass(frozen=True)
class Detector:
    model: Model
    home_net: Sequence[Network]
    # On protocol rows, so that other periods and inputs do not show in this one.
    conditions: tuple[pl.Expr, ...] = ()

    def where(self, condition: pl.Expr) -> "Detector":
        return replace(self, conditions=(*self.conditions, condition))

    def run(self, blocks: Blocks, *, whole: bool = False) -> Detection:
        blocks = blocks.logs_where(pl.all_horizontal(True, *self.conditions))
        return analyse(blocks, self.home_net, self.model, whole=whole)


def first_alert(blocks: Blocks, attacks: pl.DataFrame, detector: Detector) -> float | None:
    """Seconds within which an alert follows the first flow of the attacks that raise one.

    The detector is run on only what had been logged by then.
    """
    began = attacks.filter("alert", TRUTH > 0).select(pl.min("first")).item()
    if began is None:
        return None
    for seconds in _CHECKS:
        now = began + seconds * SECOND
        logged = blocks.where((TIME + DURATION).is_between(began - DAY, now))
        if _has_true_alert(logged, detector.where(now >= TIME).run(logged).scorer):
            return seconds
    last = max(blocks.map(lambda block: block.select((TIME + DURATION).max()).item()))
    return float((last - began) / SECOND)


def _has_true_alert(blocks: Blocks, scorer: Scorer) -> bool:
    return any(blocks.map(lambda block: scorer.membership(block.filter(TRUTH > 0))["alert"].any()))
