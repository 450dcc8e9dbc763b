"""What the analysis needs from an engine: a table for each log, cut into blocks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeVar

import polars as pl

from flowtactic.readers.stats import IngestStats
from flowtactic.signals import summary

Result = TypeVar("Result")
Change = Callable[[pl.DataFrame], pl.DataFrame]

# In a condition on protocol rows: the place of the row's feed among those that were gathered.
FEED = "_feed"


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


class Derived(Blocks):
    """The same logs, with a change made to each block of flows."""

    def __init__(self, base: Blocks, change: Change) -> None:
        super().__init__(Changed(base.flows, change), base.logs, base.stats, base.origin)


def where(blocks: Blocks, condition: pl.Expr) -> Blocks:
    return Derived(blocks, lambda block: block.filter(condition))


def logs_where(blocks: Blocks, condition: pl.Expr) -> Blocks:
    """The same flows, with only the protocol rows that meet a condition."""
    logs = {name: table.where(condition) for name, table in blocks.logs.items()}
    return Blocks(blocks.flows, logs, blocks.stats, blocks.origin)
