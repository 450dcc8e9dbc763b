"""The pcap and pcapng file formats: a stream of bytes to batches of frames."""

import struct
from collections.abc import Iterator
from io import BufferedIOBase

import numpy as np

from flowtactic import words
from flowtactic.errors import InputError
from flowtactic.readers.capture import magic
from flowtactic.readers.capture.records import FRAME, Bytes, Record, Records, kernel, layout

BATCH_FRAMES = 1 << 15
MOST_PACKET_BYTES = 1 << 20
MOST_BLOCK_BYTES = 16 << 20
MOST_INTERFACES = 4096
# The start of the year 2200, which leaves room for timeouts in 63 bits of nanoseconds.
LAST_SECOND = 7_258_118_400

_READ_BYTES = 4 << 20
_SECTION_BLOCK = 0x0A0D0D0A
_INTERFACE_BLOCK, _OLD_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK, _PACKET_BLOCK = 1, 2, 3, 6
_TIME_RESOLUTION, _TIME_OFFSET = 9, 14
_PCAP_MAGIC = tuple(int.from_bytes(each) for each in magic.PCAP)

_INTERFACE = layout(link_type="i8", ticks_per_second="u8", offset_seconds="i8")
_CURSOR = layout(at="i8", stop="i8", packets="i8", time="i8")


def frames(stream: BufferedIOBase) -> Iterator[tuple[Bytes, Records]]:
    """Yield a buffer and the frames in it, both valid until the next are asked for.

    Damage raises InputError after the frames that precede it.
    """
    window = _Window(stream)
    batch = np.zeros(BATCH_FRAMES, FRAME)
    section = _open_section(window)
    while window.fill(1):
        before = window.cursor["at"]
        if count := section.walk(window, batch):
            yield window.data, batch[:count]
        elif window.cursor["at"] == before:
            # The kernels take whole, valid packets, and stop at anything else, which is rare.
            seen, head = window.left, window.peek(12)
            # A packet's time can equal pcap's magic number, but a packet has a length.
            if magic.recognises(head) and not (head[:4] in magic.PCAP and any(window.peek(16)[8:])):
                section = _open_section(window)
            else:
                section.step(window, seen)


class _Window:
    """The part of the stream that is in memory."""

    def __init__(self, stream: BufferedIOBase) -> None:
        self.stream = stream
        self.data = np.empty(MOST_BLOCK_BYTES, np.uint8)
        self.cursor: Record = np.zeros(1, _CURSOR)[0]
        self.passed = 0
        self.ended = False

    @property
    def left(self) -> int:
        return int(self.cursor["stop"] - self.cursor["at"])

    def fill(self, size: int) -> bool:
        """Whether `size` bytes can be had at the cursor, reading on if need be."""
        if self.left < size and not self.ended:
            at, stop = int(self.cursor["at"]), self.left
            self.data[:stop] = self.data[at : at + stop]
            self.passed += at
            # A buffered stream fills all of this, so a pipe gives the same batches as a file.
            room = self.data.data[: max(size, _READ_BYTES)]
            stop += self.stream.readinto(room[stop:])
            self.ended = stop < len(room)
            self.cursor["at"], self.cursor["stop"] = 0, stop
        return self.left >= size

    def need(self, size: int) -> None:
        if not self.fill(size):
            raise InputError(f"cut {self._place()}")

    def peek(self, size: int) -> bytes:
        self.need(size)
        return self.data[self.cursor["at"] :][:size].tobytes()

    def take(self, size: int) -> bytes:
        taken = self.peek(size)
        self.cursor["at"] += size
        return taken

    def refuse(self, cause: str) -> InputError:
        return InputError(f"damaged {self._place()} ({cause})")

    def _place(self) -> str:
        packets = words.count(int(self.cursor["packets"]), "packet")
        return f"at byte {self.passed + self.cursor['at']:,}, after {packets}"


def _open_section(window: _Window) -> "_Pcap | _Pcapng":
    head = window.peek(12)
    if not magic.recognises(head):
        raise InputError("not a pcap or pcapng capture")
    return _Pcap(window) if head[:4] in magic.PCAP else _Pcapng(window)


class _Pcap:
    def __init__(self, window: _Window) -> None:
        header = window.take(24)
        self.dialect = magic.PCAP[header[:4]]
        self.order = ">" if self.dialect.big_endian else "<"
        # The upper half describes frame checksums.
        self.link_type = struct.unpack_from(self.order + "I", header, 20)[0] & 0xFFFF

    def walk(self, window: _Window, batch: Records) -> int:
        return _walk_pcap(window.data, window.cursor, batch, self.link_type, *self.dialect)

    def step(self, window: _Window, seen: int) -> None:
        (captured,) = struct.unpack_from(self.order + "I", window.peek(12), 8)
        if captured > MOST_PACKET_BYTES:
            limit = f"the limit is {MOST_PACKET_BYTES >> 20} MiB"
            raise window.refuse(f"a packet claims {captured:,} bytes, and {limit}")
        if seen >= self.dialect.header_bytes + captured:
            raise window.refuse("zeros where a packet should be")
        window.need(self.dialect.header_bytes + captured)


class _Pcapng:
    def __init__(self, window: _Window) -> None:
        self.big_endian = magic.BYTE_ORDERS[window.peek(12)[8:]]
        self.order = ">" if self.big_endian else "<"
        self.interfaces = np.empty(0, _INTERFACE)
        length = self._block(window)[1]
        # Only a new major version may change the layout of blocks.
        if (major := struct.unpack_from(self.order + "H", window.peek(14), 12)[0]) != 1:
            raise window.refuse(f"a section claims pcapng version {major}, and only 1 is known")
        window.take(length)

    def walk(self, window: _Window, batch: Records) -> int:
        return _walk_pcapng(window.data, window.cursor, batch, self.interfaces, self.big_endian)

    def step(self, window: _Window, seen: int) -> None:
        kind, length = self._block(window)
        if kind == _INTERFACE_BLOCK and length >= 20:
            if len(self.interfaces) == MOST_INTERFACES:
                raise window.refuse(f"more interfaces than the limit of {MOST_INTERFACES:,}")
            self.interfaces = np.append(self.interfaces, self._interface(window, length))
            window.take(length)
        elif seen >= length:
            raise window.refuse("a block disagrees with its own length or names no interface")
        else:
            window.need(length)

    def _block(self, window: _Window) -> tuple[int, int]:
        kind, length = struct.unpack(self.order + "II", window.peek(8))
        if length % 4 or not 12 <= length <= MOST_BLOCK_BYTES:
            rule = f"a multiple of 4, from 12 bytes to {MOST_BLOCK_BYTES >> 20} MiB"
            raise window.refuse(f"a block claims {length:,} bytes, and must be {rule}")
        return kind, length

    def _interface(self, window: _Window, length: int) -> Records:
        block = window.peek(length)
        (link_type,) = struct.unpack_from(self.order + "H", block, 8)
        ticks, offset, at = 10**6, 0, 16
        while at + 8 <= length:
            code, size = struct.unpack_from(self.order + "HH", block, at)
            value = block[at + 4 : min(at + 4 + size, length - 4)]
            if code == 0:
                break
            if code == _TIME_RESOLUTION and len(value) == 1:
                ticks = (2 if value[0] & 0x80 else 10) ** (value[0] & 0x7F)
            elif code == _TIME_OFFSET and len(value) == 8:
                (offset,) = struct.unpack(self.order + "q", value)
            at += 4 + size + -size % 4
        if ticks >= 2**64 or abs(offset) > LAST_SECOND:
            raise window.refuse("an interface has an impossible clock")
        return np.array([(link_type, ticks, offset)], _INTERFACE)


@kernel
def _word(data: Bytes, at: int, big_endian: bool) -> int:
    word = 0
    for place in range(4):
        word = word << 8 | data[at + (place if big_endian else 3 - place)]
    return word


@kernel
def _add(
    frame: Record, cursor: Record, start: int, captured: int, on_wire: int, link_type: int
) -> None:
    cursor.packets += 1
    frame.number, frame.time, frame.link_type = cursor.packets, cursor.time, link_type
    frame.start, frame.captured, frame.on_wire = start, captured, on_wire


@kernel
def _walk_pcap(
    data: Bytes,
    cursor: Record,
    batch: Records,
    link_type: int,
    big_endian: bool,
    nanoseconds_per_tick: int,
    header_bytes: int,
) -> int:
    count = 0
    while count < len(batch) and cursor.at + header_bytes <= cursor.stop:
        at = cursor.at
        captured, on_wire = _word(data, at + 8, big_endian), _word(data, at + 12, big_endian)
        seconds, ticks = _word(data, at, big_endian), _word(data, at + 4, big_endian)
        if captured > min(MOST_PACKET_BYTES, cursor.stop - at - header_bytes):
            break
        # This is the zero padding of an unfinished file, or a concatenated file's header.
        if captured == on_wire == 0 and (seconds == 0 or seconds in _PCAP_MAGIC):
            break
        cursor.time = seconds * 1_000_000_000 + ticks * nanoseconds_per_tick
        _add(batch[count], cursor, at + header_bytes, captured, on_wire, link_type)
        cursor.at += header_bytes + captured
        count += 1
    return count


@kernel
def _nanoseconds(high: int, low: int, interface: Record) -> int:
    ticks = np.uint64(high << 32 | low)
    seconds, rest = ticks // interface.ticks_per_second, ticks % interface.ticks_per_second
    if not 0 <= float(seconds) + interface.offset_seconds < LAST_SECOND:
        return -1
    whole = (np.int64(seconds) + interface.offset_seconds) * 1_000_000_000
    return int(whole + np.int64(rest * (1e9 / interface.ticks_per_second)))


@kernel
def _walk_pcapng(
    data: Bytes, cursor: Record, batch: Records, interfaces: Records, big_endian: bool
) -> int:
    count = 0
    while count < len(batch) and cursor.at + 12 <= cursor.stop:
        at = cursor.at
        kind, length = _word(data, at, big_endian), _word(data, at + 4, big_endian)
        if length % 4 or not 12 <= length <= cursor.stop - at:
            break
        if kind in (_SECTION_BLOCK, _INTERFACE_BLOCK):
            break
        if _word(data, at + length - 4, big_endian) != length:
            break
        if kind in (_PACKET_BLOCK, _OLD_PACKET_BLOCK):
            if length < 32:
                break
            number, captured = _word(data, at + 8, big_endian), _word(data, at + 20, big_endian)
            if kind == _OLD_PACKET_BLOCK:
                number = number >> 16 if big_endian else number & 0xFFFF
            if number >= len(interfaces) or captured > length - 32:
                break
            interface: Record = interfaces[number]
            high, low = _word(data, at + 12, big_endian), _word(data, at + 16, big_endian)
            cursor.time = _nanoseconds(high, low, interface)
            on_wire = _word(data, at + 24, big_endian)
            _add(batch[count], cursor, at + 28, captured, on_wire, interface.link_type)
            count += 1
        elif kind == _SIMPLE_PACKET_BLOCK:
            if length < 16 or len(interfaces) == 0:
                break
            # It has no time of its own, and keeps that of the packet before it.
            interface, on_wire = interfaces[0], _word(data, at + 8, big_endian)
            captured = min(on_wire, length - 16)
            _add(batch[count], cursor, at + 12, captured, on_wire, interface.link_type)
            count += 1
        cursor.at += length
    return count
