"""The recent traffic that is analysed. It leaves in segments, in the order in which it came.

Going by arrival keeps a long connection, which began long ago, for as long as any other.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import polars as pl
from msgspec.structs import replace

from flowtactic import words
from flowtactic.engines.blocks import Blocks
from flowtactic.logs import CONN, log_types
from flowtactic.schema import DAY, HOUR, SECOND
from flowtactic.signals.flows import TIME
from flowtactic.watch import clock
from flowtactic.watch.blocks import LiveBlocks, LiveFlows
from flowtactic.watch.segments import Segments, StoredLog
from flowtactic.watch.state import State, Store

log = logging.getLogger(__name__)

_NEVER = 1 << 62
# A segment holds at most this share of the rows that the window may.
_SEGMENT_SHARE = 0.05
# A full window gives up this much at once, so that a backlog is not analysed at every step.
_ROOM = 0.25


class _Watermarks(msgspec.Struct, frozen=True):
    origin: int = _NEVER
    # The time of the last segment to leave.
    lost: int | None = None
    # The earliest time among the rows that came since then.
    fresh: int = _NEVER


class Horizon(NamedTuple):
    """Moments in the log's time that say how far an analysis of the window can be trusted."""

    now: int
    # An incident that began earlier has lost flows or context, or soon will.
    fading: int
    # One that also ended earlier was analysed before, on more than is left now.
    stale: int
    # One that ended earlier is over.
    over: int


class Window:
    def __init__(self, state: State, span: int, most_rows: int) -> None:
        self._span, self._most = span, most_rows
        self._segments = Segments(state, max(int(most_rows * _SEGMENT_SHARE), 1))
        self._store = Store(state, "window", _Watermarks)
        # For each log, the times of its latest rows.
        self._clocks = Store(state, "clocks", list[int])
        self._flows = LiveFlows()
        stored = sorted(n for n, each in self._segments.all().items() if each.log == CONN)
        self._arrived = [_numbered(self._segments.read(number), number) for number in stored]
        # The rows of this run by log, and the flows among them that were repeats.
        self.rows, self.repeats = Counter[str](), 0
        self.blocks()
        self.repeats = 0

    def __bool__(self) -> bool:
        return bool(self._segments.all())

    @property
    def _marks(self) -> _Watermarks:
        return self._store.get("marks", _Watermarks())

    @property
    def now(self) -> int:
        """The time of the flows that came last, or without any, of the protocol rows."""
        segments = self._segments.all().values()
        flows = [each for each in segments if each.log == CONN]
        return [0, *(each.time for each in flows or segments)][-1]

    @property
    def horizon(self) -> Horizon:
        now, marks = self.now, self._marks
        # `now` may come from a wrong clock, so what has left and what is kept bound the others.
        lost = marks.lost
        fading = -_NEVER if lost is None else (lost + min(now, lost + self._span)) // 2
        over = min([now - self._span, *(each.time for each in self._segments.all().values())])
        return Horizon(now, fading, min(fading, marks.fresh), over)

    def add(self, name: str, rows: pl.DataFrame) -> None:
        self.rows[name] += rows.height
        written = clock.written_at(name, rows)
        marks = replace(self._marks, fresh=min(self._marks.fresh, int(written.to_numpy().min())))
        if name == CONN:
            start = rows.select(TIME.min()).item() // SECOND * SECOND
            marks = replace(marks, origin=min(marks.origin, start))
        self._store["marks"] = marks
        for time, part in self._by_hour(name, rows, written):
            number = self._segments.add(name, part, time)
            self._arrived += [_numbered(part, number)] if name == CONN else []

    def _by_hour(
        self, name: str, rows: pl.DataFrame, written: pl.Series
    ) -> Iterator[tuple[int, pl.DataFrame]]:
        """Cut rows by the log's time as each was read. Each log keeps its own."""
        times = pl.concat([pl.Series(self._clocks.get(name, []), dtype=pl.Int64), written])
        self._clocks[name] = times.tail(clock.MEDIAN_ROWS).to_list()
        medians = times.rolling_quantile(0.5, "lower", clock.MEDIAN_ROWS, min_samples=1)
        timed = medians.tail(rows.height).cast(pl.Int64).to_frame("time").with_row_index()
        hours = timed.group_by(hour=pl.col("time") // HOUR).agg(pl.last("time"), "index")
        hours = hours.sort(pl.col("index").list.last())
        for time, places in zip(hours["time"], hours["index"], strict=True):
            for part in rows[places].iter_slices(self._segments.rows_each):
                yield time, part

    def compact(self) -> None:
        """Call it after a commit."""
        self._segments.compact()

    def blocks(self) -> Blocks:
        if self._arrived:
            rows, self._arrived = pl.concat(self._arrived), []
            self.repeats += self._flows.add(rows, self._marks.origin)
        names = {each.log for each in self._segments.all().values()} & log_types().keys()
        return LiveBlocks(self._flows, {n: StoredLog(n, self._segments) for n in sorted(names)})

    def _older_than(self, age: int) -> list[int]:
        segments = dict(reversed(self._segments.all().items()))
        gap = max(min(self._span // 4, DAY), HOUR)
        ages = clock.ages((each.time for each in segments.values()), gap)
        return [number for number, own in zip(segments, ages, strict=True) if own > age]

    def _overflow(self, *, flows: bool) -> list[int]:
        """The segments that must make room. Flows and protocol rows are bounded separately."""
        sizes = {n: e.rows for n, e in self._segments.all().items() if (e.log == CONN) == flows}
        leaving, rows = [], sum(sizes.values())
        for number in sorted(sizes) if rows > self._most else ():
            if rows > (1 - _ROOM) * self._most:
                leaving.append(number)
                rows -= sizes[number]
        return leaving

    def _is_over(self, age: int) -> bool:
        return any((self._overflow(flows=True), self._overflow(flows=False), self._older_than(age)))

    @property
    def can_slide(self) -> bool:
        return self._is_over(self._span)

    @property
    def must_slide(self) -> bool:
        return self._is_over(self._span + min(DAY, self._span // 4))

    def slide(self) -> None:
        """Give up the oldest segments. Every row in the window has to have been analysed."""
        left = {n: self._segments.drop(n).time for n in self._older_than(self._span)}
        for flows, noun in (True, "flow"), (False, "protocol row"):
            if leaving := self._overflow(flows=flows):
                left |= {number: self._segments.drop(number).time for number in leaving}
                log.warning(
                    "The window is full at %s, and holds only the last %s of them. "
                    "Slower attacks may be missed; raise --max-flows if memory allows.",
                    words.count(self._most, noun),
                    words.span(max(self.now - left[leaving[-1]], 0) / SECOND),
                )
        self._flows.drop(left)
        # Rows from the future had a wrong clock, and their leaving says nothing of the others.
        latest = self.now + min(DAY, self._span // 4)
        times = [t for t in (self._marks.lost, *left.values()) if t is not None and t <= latest]
        lost = min(max(times), self.now) if times else self._marks.lost
        self._store["marks"] = replace(self._marks, lost=lost, fresh=_NEVER)


def _numbered(rows: pl.DataFrame, segment: int) -> pl.DataFrame:
    return rows.with_columns(segment=pl.lit(segment, pl.UInt32))
