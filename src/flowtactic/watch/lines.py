"""Lines from the middle of a log, put through the readers as if they were a file."""

from collections.abc import Iterator
from dataclasses import dataclass

from flowtactic.errors import InputError
from flowtactic.readers import suricata
from flowtactic.readers.chunks import count_byte
from flowtactic.readers.columns import Rows
from flowtactic.readers.formats import TextReader, text_reader
from flowtactic.readers.load import read_sources
from flowtactic.readers.parts import text_chunks
from flowtactic.readers.request import Request
from flowtactic.readers.sources import Source
from flowtactic.readers.stats import FileStats
from flowtactic.readers.tables import csv_table


def reader_for(head: bytes) -> TextReader:
    if (reader := text_reader(head)) is csv_table.read:
        raise InputError("not a Zeek or Suricata log")
    return reader


@dataclass(frozen=True)
class Lines:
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
