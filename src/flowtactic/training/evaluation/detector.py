"""`detect`, run on parts of the labelled flows with the names that were logged beside them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from flowtactic.addresses import Network
from flowtactic.engines import pipeline
from flowtactic.engines.blocks import Blocks
from flowtactic.engines.detection import Detection
from flowtactic.models.model import Model
from flowtactic.readers.names.discovery import find_neighbours
from flowtactic.readers.names.rows import read_neighbours
from flowtactic.readers.stats import IngestStats
from flowtactic.spill import Spill, Stored
from flowtactic.training.labelled import lies_in


def held_names(stats: IngestStats, within: Path | None = None) -> list[Stored]:
    """The DNS, TLS and HTTP rows of every input or of one, read once for several runs."""
    own = replace(stats, neighbours=[])
    if within:
        own.files = [each for each in stats.files if lies_in(each.name, within)]
        own.unopened = [each for each in stats.unopened if lies_in(each, within)]
    if not (paths := find_neighbours(own)):
        return []
    held = list(map(Spill().put, read_neighbours(paths, own)))
    stats.neighbours += own.neighbours
    return held


@dataclass(frozen=True)
class Detector:
    model: Model
    home_net: Sequence[Network]
    names: Sequence[Stored] = ()
    # What the time of a name's row must meet, so that other periods do not show in this one.
    periods: tuple[pl.Expr, ...] = ()

    def since(self, moment: int) -> "Detector":
        return replace(self, periods=(*self.periods, pl.col("time") >= moment))

    def until(self, moment: int) -> "Detector":
        return replace(self, periods=(*self.periods, pl.col("time") <= moment))

    def run(self, blocks: Blocks, *, whole: bool = False) -> Detection:
        totals = pipeline.summarise(blocks)
        traffic = pipeline.measure(totals, self.home_net, self.model, whole=whole)
        batches = (rows().filter(True, *self.periods) for rows in self.names)
        names = pipeline.names_in(batches, traffic, self.home_net, self.model)
        return pipeline.conclude(blocks, traffic, self.model, names)
