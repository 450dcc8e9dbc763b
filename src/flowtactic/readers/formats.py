"""Telling a file's format from its content, and handing it to that format's reader."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from io import BufferedReader
from itertools import chain

from flowtactic.errors import InputError
from flowtactic.readers import json_lines, suricata, zeek_json, zeek_tsv
from flowtactic.readers.capture import magic
from flowtactic.readers.chunks import Chunk, chunks
from flowtactic.readers.columns import Rows, as_conn
from flowtactic.readers.decompression import damage_of, decompressed, is_compressed
from flowtactic.readers.request import Request
from flowtactic.readers.stats import FileStats
from flowtactic.readers.tables import csv_table, parquet
from flowtactic.threads import prefetch

TextReader = Callable[[Iterable[Chunk], FileStats, Request], Iterator[Rows]]

_MAGIC_BYTES = 12
_TAR_MARK = 257
HEAD_BYTES = 1 << 16


def read(file: BufferedReader, entry: FileStats, request: Request) -> Iterator[Rows]:
    """Yield raw rows. Damage to a compressed file is raised after the rows that precede it."""
    stream = decompressed(file)
    try:
        yield from _read_content(stream, entry, request, piped=not file.seekable())
    except InputError:
        # What a reader makes of a cut file is only a symptom.
        if not damage_of(stream):
            raise
    if damage := damage_of(stream):
        raise InputError(damage)


def _read_content(
    stream: BufferedReader, entry: FileStats, request: Request, *, piped: bool
) -> Iterator[Rows]:
    start = stream.peek(_MAGIC_BYTES)
    if is_compressed(start):
        raise InputError("compressed twice; decompress it once")
    if start.startswith(parquet.MAGIC):
        yield from parquet.read(stream, entry, request)
        return
    if magic.recognises(start):
        # Imported here, since Numba takes longer to load than a small log takes to read.
        from flowtactic.readers.capture import reader

        yield from as_conn(reader.read(stream, entry, features=request.features))
        return
    with closing(prefetch(chunks(stream), may_block=piped)) as pieces:
        if first := next((each for each in pieces if each.lines and not each.data.isspace()), None):
            head = first.data[: first.data.find(b"\n", HEAD_BYTES) + 1 or None]
            yield from text_reader(head)(chain([first], pieces), entry, request)


def text_reader(head: bytes) -> TextReader:
    # Either may hold logs as they are, which would then be read in part.
    if head.startswith(b"ustar", _TAR_MARK):
        raise InputError("a tar archive; unpack it and name the folder")
    if head.startswith(b"PK\x03\x04"):
        raise InputError("a zip archive or a workbook; unpack it, or save the sheet as CSV")
    if head.count(b"\n") == 1 and b"\r" in head.strip():
        raise InputError("its lines end in a bare carriage return; save it with LF or CRLF endings")
    if zeek_tsv.recognises(head):
        return zeek_tsv.read
    if suricata.recognises(head):
        return suricata.read
    if json_lines.recognises(head):
        return zeek_json.read
    if re.match(rb"\s*(\d+\.\d+|[\d-]+T[\d:.+Z-]+)\t[\w.:]+\t", head):
        raise InputError(
            "Zeek rows without their #fields header, so the columns are unknown; "
            "give the whole log, or keep the header with zeek-cut -c"
        )
    if re.match(rb"\s*(\[\s*)?\{", head):
        raise InputError("JSON, but not one whole object per line")
    return csv_table.read
