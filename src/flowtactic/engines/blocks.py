"""What an engine is given to read, and what it gives back: each log's table, cut into blocks."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import polars as pl

from flowtactic.files import StrPath
from flowtactic.readers.stats import IngestStats
from flowtactic.signals import summary

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Result = TypeVar("Result")
Change = Callable[[pl.DataFrame], pl.DataFrame]

# In a condition on protocol rows: the place of the row's feed among those that were gathered.
FEED = "_feed"
Input: TypeAlias = "StrPath | pl.DataFrame | DataFrame"
# Changes a batch of flows, knowing how many were read before it.
Numbering = Callable[[pl.DataFrame, int], pl.DataFrame]


class Table(ABC):
    @abstractmethod
    def map(self, step: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        """Apply a pure function to each block."""

    def where(self, condition: pl.Expr) -> "Table":
        return Changed(self, lambda block: block.filter(condition))


@dataclass(frozen=True)
class Changed(Table):
    """A table with a change made to each block. Blocks that the change empties are skipped."""

    base: Table
    change: Change

    def map(self, step: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        # Only this closure travels to Spark's executors, so it must not hold the table.
        change = self.change

        def both(block: pl.DataFrame) -> list[Result]:
            changed = change(block)
            return [step(changed)] if changed.height or not block.height else []

        return chain.from_iterable(self.base.map(both))


@dataclass(frozen=True)
class ProtocolTable(Table):
    """Its rows have a `FEED` column, which conditions see and steps do not."""

    base: Table

    def map(self, step: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        return self.base.map(lambda block: step(block.drop(FEED)))

    def where(self, condition: pl.Expr) -> Table:
        return ProtocolTable(self.base.where(condition))


@dataclass
class Blocks:
    # Each connection is in one block, which `cuts` bounds. With no flows, one block is empty.
    flows: Table
    # The protocol logs that have rows. Their blocks are cut anywhere, and come in any order.
    logs: Mapping[str, Table]
    stats: IngestStats
    # The earliest whole second of the flows, in microseconds.
    origin: int

    def map(self, step: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        """Apply a pure function to each block of flows, earliest first."""
        return self.flows.map(step)

    def summaries(self) -> Iterable[summary.Summary]:
        return self.map(partial(summary.summarise, origin=self.origin))

    def changed(self, change: Change) -> "Blocks":
        """The same logs, with a change made to each block of flows."""
        return Blocks(Changed(self.flows, change), self.logs, self.stats, self.origin)

    def where(self, condition: pl.Expr) -> "Blocks":
        return self.changed(lambda block: block.filter(condition))

    def logs_where(self, condition: pl.Expr) -> "Blocks":
        """The same flows, with only the protocol rows that meet a condition."""
        logs = {name: table.where(condition) for name, table in self.logs.items()}
        return Blocks(self.flows, logs, self.stats, self.origin)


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


def with_columns_of(columns: pl.DataFrame, tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([columns, *tables], how="diagonal_relaxed")
