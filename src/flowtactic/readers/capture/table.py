"""The table of open flows, and the expiry of those that have ended."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowtactic.readers.capture import connections, features, services
from flowtactic.readers.capture.index import Index
from flowtactic.readers.capture.records import Numbers, Records

MOST_OPEN = 500_000
# Flows are emitted, and moved within the table, this many at a time.
_BATCH_FLOWS = 1 << 15


class Flows(NamedTuple):
    """Parallel arrays. Those with two columns have one for each of the key's endpoints."""

    flows: Records
    ends: Records
    services: Records
    # These have no rows unless packet features are wanted.
    totals: Records
    spreads: Records


class FlowTable:
    def __init__(self, most_packets: int, *, with_features: bool) -> None:
        # Flows that were ended before their time to stay within MOST_OPEN.
        self.evicted = 0
        self.packets = 0
        self._count = 0
        self._times = np.empty(0, np.int64)
        self._sweep_at = _BATCH_FLOWS
        # The system allocates these pages only when written, so memory follows the open flows.
        capacity = _next_sweep(MOST_OPEN) + most_packets
        measured = capacity if with_features else 0
        self._index = Index(capacity)
        self._current = np.zeros(capacity, np.int64)
        self._all = Flows(
            np.zeros(capacity, connections.FLOW),
            np.zeros((capacity, 2), connections.END),
            np.zeros(capacity, services.SERVICE),
            np.zeros(measured, features.TOTALS),
            np.zeros((measured, 2), features.SPREAD),
        )

    def add(self, keys: Numbers, packets: Records) -> None:
        """Apply a batch of packets. Each batch must be followed by `sweep`, which makes room."""
        arrays, numbers = self._all, self._index.number(keys)
        self._count = connections.track(
            packets, numbers, self._current, arrays.flows, arrays.ends, self._count
        )
        services.recognise(packets, arrays.services)
        if len(arrays.totals):
            features.measure(packets, arrays.flows, arrays.totals, arrays.spreads)
        self.packets += len(packets)
        self._times = packets["time"]

    def sweep(self) -> Iterator[tuple[Numbers, Flows]]:
        """Once enough flows have been added, yield those that have ended, with their keys."""
        if self._count >= self._sweep_at:
            # The median, so that one packet with a wild time ends nothing.
            ended = self._ended(int(np.median(self._times)))
            yield from self._emit(np.flatnonzero(ended))
            self._keep(np.flatnonzero(~ended))

    def close(self) -> Iterator[tuple[Numbers, Flows]]:
        yield from self._emit(np.arange(self._count))

    def take(self, numbers: Numbers) -> tuple[Numbers, Flows]:
        taken = Flows(*(part.take(numbers, axis=0) if len(part) else part for part in self._all))
        return self._index.keys.take(taken.flows["key"], axis=0), taken

    def _ended(self, now: int) -> NDArray[np.bool_]:
        flows = self._all.flows[: self._count]
        ended: NDArray[np.bool_] = flows["deadline"] < now
        still_open = np.flatnonzero(~ended)
        if (excess := len(still_open) - MOST_OPEN) > 0:
            # A flood must not push out real conversations: unanswered flows go first.
            answered = np.logical_and(*self._all.ends["packets"][: self._count].T)
            order = np.lexsort((flows["last"][still_open], answered[still_open]))
            ended[still_open[order[:excess]]] = True
            self.evicted += excess
        return ended

    def _emit(self, numbers: Numbers) -> Iterator[tuple[Numbers, Flows]]:
        for start in range(0, len(numbers), _BATCH_FLOWS):
            yield self.take(numbers[start : start + _BATCH_FLOWS])

    def _keep(self, numbers: Numbers) -> None:
        count = len(numbers)
        for part in filter(len, self._all):
            # As plain bytes, since NumPy copies records field by field.
            rows = part.view(np.uint8).reshape(len(part), -1)
            for start in range(0, count, _BATCH_FLOWS):
                some = numbers[start : start + _BATCH_FLOWS]
                rows[start : start + len(some)] = rows.take(some, axis=0)
            rows[count : self._count] = 0
        keys = self._all.flows["key"][:count]
        self._index.keep(keys.astype(np.int64))
        keys[:] = np.arange(count)
        self._current[:count] = keys + 1
        self._current[count : self._count] = 0
        self._count, self._sweep_at = count, _next_sweep(count)


def _next_sweep(still_open: int) -> int:
    # A sweep moves every open flow, so it waits for new ones in proportion.
    return still_open + max(still_open // 2, _BATCH_FLOWS)
