"""What an engine is given to read."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import polars as pl

from flowtactic.engines.blocks import Blocks, Change
from flowtactic.files import StrPath

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Input: TypeAlias = "StrPath | pl.DataFrame | DataFrame"
# Changes a batch of flows, knowing how many were read before it.
Numbering = Callable[[pl.DataFrame, int], pl.DataFrame]


@dataclass(frozen=True)
class Feed:
    """Inputs that are read together, or else flows that the same engine gathered earlier."""

    source: "Sequence[Input] | Blocks"
    # These two are pure functions of a batch of flows, since they run wherever it is read.
    change: Change = lambda batch: batch
    count: Callable[[pl.DataFrame], Counter[str]] = lambda batch: Counter()
    # Given the sum of the counts, once all is read.
    finish: Callable[[Counter[str]], None] = lambda counts: None


def unnumbered(batch: pl.DataFrame, row: int) -> pl.DataFrame:
    return batch


def as_batch(block: pl.DataFrame) -> pl.DataFrame:
    return block.with_columns(still_open=False)
