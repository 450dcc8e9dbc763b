"""`detect`, run on parts of the labelled flows with the protocol rows that belong to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from flowtactic.addresses import Network
from flowtactic.engines.analysis import analyse
from flowtactic.engines.blocks import FEED, Blocks, logs_where
from flowtactic.engines.detection import Detection
from flowtactic.models.model import Model
from flowtactic.signals.flows import TIME


@dataclass(frozen=True)
class Detector:
    model: Model
    home_net: Sequence[Network]
    # On protocol rows, so that other periods and inputs do not show in this one.
    conditions: tuple[pl.Expr, ...] = ()

    def since(self, moment: int) -> "Detector":
        return replace(self, conditions=(*self.conditions, moment <= TIME))

    def until(self, moment: int) -> "Detector":
        return replace(self, conditions=(*self.conditions, moment >= TIME))

    def of_input(self, place: int) -> "Detector":
        return replace(self, conditions=(*self.conditions, pl.col(FEED) == place))

    def run(self, blocks: Blocks, *, whole: bool = False) -> Detection:
        blocks = logs_where(blocks, pl.all_horizontal(True, *self.conditions))
        return analyse(blocks, self.home_net, self.model, whole=whole)
