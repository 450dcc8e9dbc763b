"""What the pipeline needs from an engine: flows, cut into blocks of time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Protocol, TypeVar

import polars as pl

from flowtactic.readers.stats import IngestStats

Result = TypeVar("Result")


class Blocks(Protocol):
    """Each connection is in one block, which `cuts` bounds."""

    @property
    def stats(self) -> IngestStats: ...

    @property
    def origin(self) -> int:
        """The earliest whole second, in microseconds."""

    def map(self, step: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        """Apply a pure function to each block, earliest first."""


@dataclass(frozen=True)
class Derived:
    """Blocks with a change made to each, such as a filter. Those left empty are passed over."""

    base: Blocks
    change: Callable[[pl.DataFrame], pl.DataFrame]

    @property
    def stats(self) -> IngestStats:
        return self.base.stats

    @property
    def origin(self) -> int:
        return self.base.origin

    def map(self, step: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        change = self.change

        def both(block: pl.DataFrame) -> list[Result]:
            changed = change(block)
            return [step(changed)] if changed.height else []

        return chain.from_iterable(self.base.map(both))


def where(blocks: Blocks, condition: pl.Expr) -> Derived:
    return Derived(blocks, lambda block: block.filter(condition))
