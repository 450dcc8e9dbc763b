"""The window's flows in blocks of time. A block keeps its summary until its rows change."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import polars as pl

from flowtactic.engines import cuts
from flowtactic.engines.blocks import Blocks, Result, Table
from flowtactic.engines.cuts import SECOND_OF
from flowtactic.readers.duplicates import drop_repeats
from flowtactic.readers.stats import IngestStats
from flowtactic.schema import FLOW, SECOND
from flowtactic.signals import summary
from flowtactic.signals.summary import Summary

BLOCK_ROWS = 200_000
_MOST_CHUNKS = 16


@dataclass
class _Block:
    # Its first second. The first block also takes whatever is earlier.
    start: int
    # The flow columns, `still_open` and `segment`.
    rows: pl.DataFrame
    summary: Summary | None = None

    @property
    def flows(self) -> pl.DataFrame:
        return self.rows.select(FLOW.names())


@dataclass
class LiveFlows(Table):
    # The earliest whole second of all time, so that minutes stay put as the window slides.
    origin: int = 0
    _blocks: list[_Block] = field(default_factory=list)

    def __len__(self) -> int:
        return sum(block.rows.height for block in self._blocks)

    def map(self, step: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        return map(step, [block.flows for block in self._blocks] or [FLOW.to_frame()])

    def summarise(self) -> Summary:
        for block in self._blocks:
            block.summary = block.summary or summary.summarise(block.flows, self.origin)
        return summary.merge([block.summary for block in self._blocks if block.summary])

    def add(self, rows: pl.DataFrame, origin: int) -> int:
        """Take in rows, and return how many of them repeat a connection."""
        expected = len(self) + rows.height
        if origin != self.origin or not self._blocks:
            # Blocks are cut between minutes, and the minutes have moved.
            rows = pl.concat([*(block.rows for block in self._blocks), rows])
            self.origin, self._blocks = origin, [_Block(origin // SECOND, rows.clear())]
        starts = [block.start for block in self._blocks]
        for place, part in sorted(_partitioned(rows, starts).items(), reverse=True):
            joined = _distinct(pl.concat([self._blocks[place].rows, part]))
            self._blocks[place : place + 1] = self._cut(starts[place], joined)
        return expected - len(self)

    def drop(self, segments: Collection[int]) -> None:
        leaving = pl.col("segment").is_in(list(segments))
        for block in self._blocks:
            if block.rows.select(leaving.any()).item():
                block.rows, block.summary = _compacted(block.rows.filter(~leaving)), None
        self._blocks = [block for block in self._blocks if block.rows.height]

    def _cut(self, start: int, rows: pl.DataFrame) -> list[_Block]:
        starts = self._starts(rows) if rows.height > 1.5 * BLOCK_ROWS else []
        if not starts:
            return [_Block(start, _compacted(rows) if rows.n_chunks() > _MOST_CHUNKS else rows)]
        starts = [min(start, starts[0] - 1), *starts]
        parts = sorted(_partitioned(rows, starts).items())
        return [_Block(starts[place], _compacted(part)) for place, part in parts]

    def _starts(self, rows: pl.DataFrame) -> list[int]:
        """Where the second block and each later one begin."""
        origin = self.origin // SECOND
        counts = cuts.count_seconds(rows)
        # An empty first second lines the minutes up with the origin.
        anchor = pl.DataFrame([(origin, 0)], counts.schema, orient="row")
        starts = cuts.block_starts(cuts.merge_counts([anchor, counts]), BLOCK_ROWS)
        # A block owns all of its first minute, late rows too, unless that minute is cut.
        seconds = np.sort(counts["second"].to_numpy())
        aligned = []
        for _, start in pairwise(starts):
            minute = start - (start - origin) % 60
            shared = np.searchsorted(seconds, minute) < np.searchsorted(seconds, start)
            aligned.append(start if shared else minute)
        return aligned


class LiveBlocks(Blocks):
    def __init__(self, flows: LiveFlows, logs: Mapping[str, Table]) -> None:
        super().__init__(flows, logs, IngestStats(), flows.origin)
        self._live = flows

    def summaries(self) -> Iterable[Summary]:
        # Merged first, so that they stay off the disk: the window is bounded already.
        return [self._live.summarise()] if self._live else super().summaries()


def _partitioned(rows: pl.DataFrame, starts: list[int]) -> dict[int, pl.DataFrame]:
    seconds = rows.select(SECOND_OF).to_series().to_numpy()
    places = pl.Series("place", np.searchsorted(starts[1:], seconds, "right"))
    parts = rows.with_columns(places).partition_by("place", as_dict=True, include_key=False)
    return {place: part for (place,), part in parts.items()}


def _distinct(rows: pl.DataFrame) -> pl.DataFrame:
    # A connection's final row may be yet to come, so the flag has to outlast the merge.
    flows = drop_repeats(rows.with_columns(flag="still_open"))
    return flows.rename({"flag": "still_open"}).select(rows.columns)


def _compacted(rows: pl.DataFrame) -> pl.DataFrame:
    """A copy with text of its own. A selection keeps all of its parents' text in memory."""
    text = ("uid", "orig_h", "resp_h", "service", "history")
    return rows.with_columns(pl.col(text) + "").rechunk()
