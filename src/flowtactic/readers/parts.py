"""Reading a part of an uncompressed text file as it would be read within the whole file."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flowtactic.errors import InputError
from flowtactic.readers.capture import magic
from flowtactic.readers.chunks import CHUNK_BYTES, LONGEST_LINE, Chunk, chunks
from flowtactic.readers.columns import Rows
from flowtactic.readers.decompression import is_compressed
from flowtactic.readers.formats import HEAD_BYTES, text_reader
from flowtactic.readers.request import Request
from flowtactic.readers.stats import FileStats
from flowtactic.readers.tables import parquet
from flowtactic.readers.zeek_tsv import header_after

# Enough of a file's start for `text_head`, unless its lines are very long.
START_BYTES = 2 * HEAD_BYTES


def text_head(start: bytes) -> bytes | None:
    """The lines that tell a file's format, or None if it cannot be read in parts."""
    if is_compressed(start) or start.startswith(parquet.MAGIC) or magic.recognises(start):
        return None
    head = start[: start.find(b"\n", HEAD_BYTES) + 1 or start.rfind(b"\n") + 1]
    return head if head.strip() else None


def lines_between(path: Path, start: int, stop: int) -> Iterator[bytes]:
    """The bytes of the lines that begin in this range."""
    with path.open("rb") as file:
        if start:
            file.seek(start - 1)
            while file.tell() < stop and file.readline(CHUNK_BYTES)[-1:] not in (b"\n", b""):
                pass
        data = b"\n"
        while file.tell() < stop and (data := file.read(min(CHUNK_BYTES, stop - file.tell()))):
            yield data
        if not data.endswith(b"\n"):
            yield file.readline(LONGEST_LINE)


class _Joined(io.RawIOBase):
    def __init__(self, pieces: Iterable[bytes]) -> None:
        self.pieces, self.rest = filter(None, pieces), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.rest = self.rest or memoryview(next(self.pieces, b""))
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size


def text_chunks(pieces: Iterable[bytes], line: int = 1) -> Iterator[Chunk]:
    return chunks(io.BufferedReader(_Joined(pieces)), line)


@dataclass(frozen=True)
class Context:
    """What a part needs from the text before it: the number of lines, and the Zeek header."""

    lines: int = 0
    header: bytes = b""

    @classmethod
    def of(cls, pieces: Iterable[bytes]) -> "Context":
        context = cls()
        # The reading itself reports these, and no later part is used then.
        with suppress(InputError, OSError):
            for chunk in text_chunks(pieces):
                context += cls(chunk.lines, header_after(b"", chunk.data))
        return context

    def __add__(self, later: "Context") -> "Context":
        return Context(self.lines + later.lines, header_after(self.header, later.header))


@dataclass
class TextPart:
    head: bytes
    before: Context
    pieces: Iterable[bytes]
    # A problem that is reported after the last line is about the whole file.
    ended: bool = False

    def __call__(self, entry: FileStats, request: Request) -> Iterator[Rows]:
        """The reader first sees the file's head, and what it makes of that is thrown away."""
        (head,), begun = text_chunks([self.head]), False

        def text() -> Iterator[Chunk]:
            nonlocal begun
            if self.before.lines:
                yield head
                yield from text_chunks([self.before.header])
            entry.other_rows, entry.skipped, begun = 0, Counter(), True
            yield from text_chunks(self.pieces, self.before.lines + 1)
            self.ended = True

        return (rows for rows in text_reader(head.data)(text(), entry, request) if begun)
