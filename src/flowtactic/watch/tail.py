"""The new whole lines of one log.

A log is known by how it begins, not by its name or inode. So one that is renamed, copied or
compressed is taken up where it was left, and one that is emptied is a new log.
"""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from io import BufferedReader, FileIO
from pathlib import Path
from typing import NamedTuple

import msgspec

from flowtactic.errors import InputError
from flowtactic.readers import suricata
from flowtactic.readers.chunks import CHUNK_BYTES, LONGEST_LINE, count_byte
from flowtactic.readers.columns import Rows
from flowtactic.readers.decompression import damage_of, decompressed
from flowtactic.readers.formats import TextReader, text_reader
from flowtactic.readers.load import read_sources
from flowtactic.readers.parts import text_chunks
from flowtactic.readers.request import Request
from flowtactic.readers.sources import Source
from flowtactic.readers.stats import FileStats
from flowtactic.readers.tables import csv_table
from flowtactic.readers.zeek_tsv import header_after

_HEAD_BYTES = 1 << 18
_CHECKED_BYTES = 128
_SETTLE_SECONDS = 2
_FIRST_ROW = re.compile(rb"(?m)^[ \t]*[^#\s].*\n")


def _reader_for(head: bytes) -> TextReader:
    if (reader := text_reader(head)) is csv_table.read:
        raise InputError("not a Zeek or Suricata log")
    return reader


@dataclass(frozen=True)
class Lines:
    """Lines from the middle of a log, put through the readers as if they were a file."""

    name: str
    reader: TextReader
    header: bytes
    data: bytes
    first_line: int

    def parse(self) -> tuple[list[Rows], FileStats]:
        entry, errors = FileStats(self.name, named=False), []

        def raw_rows(entry: FileStats, request: Request) -> Iterator[Rows]:
            texts = self.header, self.data
            pieces = (each for text in texts for each in text_chunks([text], self.first_line))
            try:
                yield from self.reader(pieces, entry, request)
            except InputError as error:
                errors.append(str(error))

        batches = list(read_sources([Source(raw_rows, entry)], Request(protocol_logs=True)))
        # A stretch of EVE with no flow event is no fault, unless the log has none at all.
        if errors and self.reader is suricata.read and entry.other_rows and not entry.used:
            entry.note = errors[0]
        elif errors:
            lines = max(count_byte(self.data, "\n") - self.data.count(b"\n#"), 1)
            entry.broken = lines - entry.flows - entry.logs.total() - entry.other_rows
            entry.faults.append((self.first_line, errors[0]))
        return batches, entry


class Cursor(msgspec.Struct, frozen=True):
    # In bytes, after decompression.
    offset: int = 0
    line: int = 1
    # The bytes before the offset. A file that has other bytes there is a different log.
    behind: bytes = b""
    # The Zeek header in force.
    header: bytes = b""
    # Whether any line before the offset gave a row.
    used: bool = True


class Stamp(NamedTuple):
    inode: int
    size: int
    modified: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)

    def is_within(self, seconds: float) -> bool:
        return abs(time.time() - self.modified / 1e9) < seconds


class UnsettledError(Exception):
    """A copy or an archive of a known log is still being written."""


class Tail:
    def __init__(
        self, path: Path, cursors: Mapping[str, Cursor], header: bytes, *, wait_for_copies: bool
    ) -> None:
        """`header` stands in where the file has none, as after a copy-truncate rotation."""
        self.path, self._cursors, self._wait_for_copies = path, cursors, wait_for_copies
        self._file = FileIO(path)
        # Of everything up to the end of the first row. Empty until there is such a row.
        self.fingerprint = ""
        self.cursor = Cursor(header=header)
        self._reader: TextReader | None = None
        self._decompressed: BufferedReader | None = None
        # What was read past the last whole line.
        self.unfinished = b""
        # The file as it was when its end was last reached.
        self.drained_at: Stamp | None = None

    def close(self) -> None:
        self._file.close()

    @property
    def stamp(self) -> Stamp:
        return Stamp.of(os.fstat(self._file.fileno()))

    @property
    def compressed(self) -> bool:
        return self._decompressed is not None

    @property
    def damage(self) -> str | None:
        return damage_of(self._decompressed) if self._decompressed else None

    def read(self, size: int = CHUNK_BYTES) -> Lines | None:
        """The next lines, of about `size` bytes. Raises an InputError for what is no log."""
        stamp, self.drained_at = self.stamp, None
        # A copy of this log may have been read further in the meantime.
        known = self._cursors.get(self.fingerprint, self.cursor)
        if known.offset > self.cursor.offset and not self._decompressed and self._reaches(known):
            self.cursor, self.unfinished = known, b""
        data = self._more(size) if self._reader else None
        if data is None and self._identify():
            data = self._more(size)
        if data is None or not self._reader:
            self.drained_at = stamp
            return None
        ended = len(data) < size + len(self.unfinished)
        self.drained_at = stamp if ended else None
        end = data.rfind(b"\n") + 1
        if len(data) - end >= LONGEST_LINE or (ended and self._is_whole(data[end:])):
            end = len(data)
        data, self.unfinished = data[:end], data[end:]
        if not data:
            return None
        before = self.cursor
        self.cursor = Cursor(
            before.offset + end,
            before.line + count_byte(data, "\n"),
            (before.behind + data[-_CHECKED_BYTES:])[-_CHECKED_BYTES:],
            header_after(before.header, data),
            before.used,
        )
        return Lines(str(self.path), self._reader, before.header, data, before.line)

    def _is_whole(self, line: bytes) -> bool:
        """Whether a last line is complete, though it lacks its newline."""
        if self._decompressed:
            return not self.damage
        try:
            return isinstance(json.loads(line), dict)
        except (ValueError, RecursionError):
            return False

    def _more(self, size: int) -> bytes | None:
        """The bytes from the cursor on, or None if the file is no longer the one that was read."""
        if self._decompressed:
            return self.unfinished + self._decompressed.read(size)
        behind = self.cursor.behind
        self._file.seek(self.cursor.offset - len(behind))
        data = self._file.read(len(behind) + len(self.unfinished) + size)
        return data[len(behind) :] if data.startswith(behind) else None

    def _from_start(self) -> BufferedReader:
        self._file.seek(0)
        file: BufferedReader = open(self._file.fileno(), "rb", closefd=False)  # noqa: SIM115
        stream = decompressed(file)
        self._decompressed = None if stream is file else stream
        return stream

    def _identify(self) -> bool:
        self.fingerprint, self._reader, self.unfinished = "", None, b""
        stream, start, head = self._from_start(), 0, b""
        # A writer that keeps its place in a truncated file leaves zeros before it.
        while not head and (data := stream.read(_HEAD_BYTES)):
            head = data.lstrip(b"\0")
            start += len(data) - len(head)
        head += stream.read(_HEAD_BYTES - len(head))
        whole = head[: head.rfind(b"\n") + 1]
        if not (row := _FIRST_ROW.search(whole)) and len(head) < _HEAD_BYTES:
            return False
        fingerprint = hashlib.sha256(whole[: row.end() if row else None]).hexdigest()[:32]
        known = self._cursors.get(fingerprint)
        if known and self._wait_for_copies and self._is_unsettled(known):
            raise UnsettledError
        header = b"" if head.startswith((b"#", b"{")) else (known or self.cursor).header
        reader = _reader_for(header + whole)
        if not (known and self._reaches(known)):
            known = Cursor(start, header=header, used=False)
            self._reaches(known)
        self.fingerprint, self.cursor, self._reader = fingerprint, known, reader
        return True

    def _is_unsettled(self, known: Cursor) -> bool:
        """Read now, it would seem to be another log, and every row would be read again."""
        stamp = self.stamp
        return stamp.is_within(_SETTLE_SECONDS) and (self.compressed or stamp.size < known.offset)

    def _reaches(self, cursor: Cursor) -> bool:
        """Go to a cursor, and say whether it fits this file."""
        stream, skipped = self._from_start(), cursor.offset - len(cursor.behind)
        if self._decompressed:
            while skipped and (data := stream.read(min(skipped, CHUNK_BYTES))):
                skipped -= len(data)
        else:
            stream.seek(skipped)
        return stream.read(len(cursor.behind)) == cursor.behind
