"""Stored rows, in segments. Each holds rows of one log and hour, and leaves the window whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import msgspec
import polars as pl
from msgspec.structs import replace

from flowtactic.engines.blocks import Result, Table
from flowtactic.logs import CONN, log_types
from flowtactic.readers.duplicates import without_repeats
from flowtactic.schema import HOUR
from flowtactic.watch.state import State, Store

# A live log comes a few rows at a time, and each piece has to be read back.
_MOST_PIECES = 32
# Each block has a fixed cost.
_BLOCK_ROWS = 200_000


class Segment(msgspec.Struct, frozen=True):
    # The log's time when it was last added to.
    time: int
    rows: int = 0
    pieces: int = 0
    log: str = CONN


class Segments:
    def __init__(self, state: State, rows_each: int) -> None:
        self._state, self.rows_each = state, rows_each
        self._store = Store(state, "lots", Segment)

    def all(self) -> dict[int, Segment]:
        """By number, in the order in which they were last added to."""
        return {int(key): segment for key, segment in self._store.items()}

    def add(self, log: str, rows: pl.DataFrame, time: int) -> int:
        """Add to a segment of this hour, and return its number."""
        segments = self.all()
        # Not just the latest: two sensors whose clocks differ would begin one at every turn.
        roomy = (
            (number, each)
            for number, each in segments.items()
            if (each.log, each.time // HOUR) == (log, time // HOUR) and each.rows < self.rows_each
        )
        number, old = next(roomy, (max(segments, default=-1) + 1, Segment(time)))
        self._state.add_rows(number, rows)
        self._store[str(number)] = Segment(time, old.rows + rows.height, old.pieces + 1, log)
        return number

    def read(self, number: int) -> pl.DataFrame:
        """The rows that have been committed. A log's fields may differ between releases."""
        return pl.concat(self._state.rows(number), how="diagonal_relaxed")

    def compact(self) -> None:
        """Join the stored pieces of each segment that has many. Call it after a commit."""
        for number, segment in self.all().items():
            if segment.pieces > _MOST_PIECES:
                rows = self.read(number)
                self._state.drop_rows(number)
                self._state.add_rows(number, rows.rechunk())
                self._store[str(number)] = replace(segment, pieces=1)

    def drop(self, number: int) -> Segment:
        self._state.drop_rows(number)
        return self._store.pop(str(number))


@dataclass(frozen=True)
class StoredLog(Table):
    """A protocol log's committed rows. They stay on disk, and are read at each analysis."""

    log: str
    segments: Segments

    def map(self, step: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        schema = log_types()[self.log].schema
        # In order of time, so that repeated rows meet in one block.
        own = sorted((e.time, n) for n, e in self.segments.all().items() if e.log == self.log)
        parts: list[pl.DataFrame] = []
        for place, (_, number) in enumerate(own, 1):
            parts.append(self.segments.read(number))
            if sum(map(len, parts)) >= _BLOCK_ROWS or place == len(own):
                rows = pl.concat([schema.to_frame(), *parts], how="diagonal_relaxed", rechunk=True)
                rows, parts = rows.select(schema.names()).cast(schema, strict=False), []
                yield step(without_repeats(self.log, rows))
