"""IP fragments to datagrams. Only a datagram's headers and length are rebuilt, not its content."""

import numpy as np

from flowtactic.readers.capture.records import (
    FRAME,
    KEY_WORDS,
    Bytes,
    Numbers,
    Record,
    Records,
    kernel,
    layout,
)

# Datagrams that may be incomplete at once. The oldest is dropped.
MOST_DATAGRAMS = 1024
# RFC 8200 allows 60 seconds for reassembly.
_TIMEOUT = 60 * 10**9
# Kept of the IP header and of the payload: room for the headers of several tunnels.
_KEPT_BYTES = 256
# Offsets count in units of 8 bytes, and a datagram has at most 65,535.
_UNITS = 1 << 13
_RAW_IP = 101

_DATAGRAM = layout(
    key=("i8", KEY_WORDS),
    deadline="i8",
    # Zero for a free slot.
    fragments="i8",
    # Zero until the last fragment arrives.
    length="i8",
    # The payload is known without a gap up to here, counted in units.
    whole="i8",
    header_bytes="i8",
    # Where a short snapshot length first cut the payload.
    captured="i8",
    header=("u1", _KEPT_BYTES),
    head=("u1", _KEPT_BYTES),
    bitmap=("u1", _UNITS // 8),
)
_COUNTERS = layout(opened="i8", waiting="i8")


class Reassembler:
    def __init__(self) -> None:
        self._datagrams = np.zeros(MOST_DATAGRAMS, _DATAGRAM)
        # Searched for every fragment, so kept apart from the bulky records.
        self._identifiers = np.zeros(MOST_DATAGRAMS, np.int64)
        self._counters: Record = np.zeros(1, _COUNTERS)[0]

    @property
    def unmatched(self) -> int:
        """Fragments that have not become part of a whole datagram."""
        return int(self._counters["waiting"])

    def add(self, data: Bytes, fragments: Records) -> tuple[Bytes, Records]:
        """A buffer and frames for the datagrams that these fragments complete."""
        heads = np.empty(len(fragments) * 2 * _KEPT_BYTES, np.uint8)
        frames = np.empty(len(fragments), FRAME)
        count = _add(
            data, fragments, self._datagrams, self._identifiers, self._counters, heads, frames
        )
        return heads, frames[:count]


@kernel
def _copy(source: Bytes, target: Bytes) -> None:
    for at in range(min(len(source), len(target))):
        target[at] = source[at]


@kernel
def _find(fragment: Record, datagrams: Records, identifiers: Numbers, counters: Record) -> Record:
    # Newest first, since fragments travel together.
    for age in range(min(counters.opened, MOST_DATAGRAMS)):
        place = (counters.opened - 1 - age) % MOST_DATAGRAMS
        if identifiers[place] == fragment.datagram[-1]:
            datagram: Record = datagrams[place]
            same = datagram.fragments > 0 and fragment.time <= datagram.deadline
            for word in range(KEY_WORDS):
                same &= datagram.key[word] == fragment.datagram[word]
            if same:
                return datagram
    place = counters.opened % MOST_DATAGRAMS
    counters.opened += 1
    identifiers[place], datagram = fragment.datagram[-1], datagrams[place]
    for word in range(KEY_WORDS):
        datagram.key[word] = fragment.datagram[word]
    for byte in range(len(datagram.bitmap)):
        datagram.bitmap[byte] = 0
    datagram.fragments = datagram.length = datagram.whole = datagram.header_bytes = 0
    datagram.deadline, datagram.captured = fragment.time + _TIMEOUT, _KEPT_BYTES
    return datagram


@kernel
def _merge(data: Bytes, fragment: Record, datagram: Record) -> None:
    """Where fragments overlap, the earlier one wins."""
    datagram.fragments += 1
    end = fragment.offset + fragment.length
    if fragment.last and not datagram.length:
        datagram.length = end
    if fragment.offset == 0 and not datagram.header_bytes:
        datagram.header_bytes = fragment.payload - fragment.header
        _copy(data[fragment.header : fragment.payload], datagram.header)
    if fragment.captured < fragment.length:
        datagram.captured = min(datagram.captured, fragment.offset + fragment.captured)
    payload, bitmap = data[fragment.payload : fragment.payload + fragment.captured], datagram.bitmap
    for unit in range(fragment.offset // 8, (end + 7 * fragment.last) // 8):
        if 8 * unit < _KEPT_BYTES and not bitmap[unit >> 3] >> (unit & 7) & 1:
            _copy(payload[8 * unit - fragment.offset :][:8], datagram.head[8 * unit :])
        bitmap[unit >> 3] |= 1 << (unit & 7)
    while datagram.whole < _UNITS and bitmap[datagram.whole >> 3] >> (datagram.whole & 7) & 1:
        datagram.whole += 1


@kernel
def _add(
    data: Bytes,
    fragments: Records,
    datagrams: Records,
    identifiers: Numbers,
    counters: Record,
    heads: Bytes,
    frames: Records,
) -> int:
    count = 0
    for index in range(len(fragments)):
        fragment: Record = fragments[index]
        counters.waiting += 1
        if (
            fragment.offset + fragment.length > 8 * _UNITS
            or fragment.payload - fragment.header > _KEPT_BYTES
        ):
            continue
        datagram = _find(fragment, datagrams, identifiers, counters)
        _merge(data, fragment, datagram)
        if not 0 < datagram.length <= 8 * datagram.whole:
            continue
        frame: Record = frames[count]
        frame.number, frame.time, frame.link_type = fragment.number, fragment.time, _RAW_IP
        frame.start, frame.reassembled = count * 2 * _KEPT_BYTES, datagram.length
        frame.captured = datagram.header_bytes + min(datagram.captured, datagram.length)
        frame.on_wire = datagram.header_bytes + datagram.length
        _copy(datagram.header, heads[frame.start :])
        _copy(datagram.head, heads[frame.start + datagram.header_bytes :])
        counters.waiting -= datagram.fragments
        datagram.fragments = 0
        count += 1
    return count
