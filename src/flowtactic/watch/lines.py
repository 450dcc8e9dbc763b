"""Lines from the middle of a log, put through the readers as if they were a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import NamedTuple

import polars as pl

from flowtactic.errors import InputError
from flowtactic.readers import suricata
from flowtactic.readers.chunks import Chunk, chunks, count_byte
from flowtactic.readers.features import Features
from flowtactic.readers.formats import TextReader, text_reader
from flowtactic.readers.names import rows as name_rows
from flowtactic.readers.normalise import normalise
from flowtactic.readers.request import Request
from flowtactic.readers.sources import is_passed_over
from flowtactic.readers.stats import NAMED_FAULTS, FileStats
from flowtactic.readers.tables import csv_table
from flowtactic.schema import FLOW
from flowtactic.watch import clock

ROW = pl.Schema(FLOW | {"still_open": pl.Boolean()})


class Readers(NamedTuple):
    flows: TextReader
    names: TextReader


class Rows(NamedTuple):
    flows: pl.DataFrame
    # From DNS, TLS and HTTP logs.
    names: pl.DataFrame

    @property
    def time(self) -> int:
        """The log's time at their end, or 0 if there are none."""
        if self.names.height > self.flows.height:
            return clock.time_of_names(self.names)
        return clock.time_of(self.flows)

    def __bool__(self) -> bool:
        return bool(self.flows.height or self.names.height)


def readers_for(head: bytes) -> Readers:
    reader = text_reader(head)
    if reader is csv_table.read:
        raise InputError("not a Zeek or Suricata log")
    return Readers(reader, name_rows.reader_of(head))


@dataclass(frozen=True)
class Lines:
    name: str
    readers: Readers
    header: bytes
    data: bytes
    first_line: int

    def parse(self) -> tuple[Rows, FileStats]:
        """The rows, and the account of the lines that gave none."""
        entry, beside = (FileStats(self.name, named=False) for _ in range(2))
        if is_passed_over(Path(self.name).name):
            return Rows(ROW.to_frame(), self._names(beside)), beside
        flows = self._flows(entry)
        names = self._names(beside) if entry.holds_names else pl.DataFrame()
        # A line that is no JSON is broken to both readers.
        if not entry.broken:
            entry.broken, entry.faults = beside.broken, beside.faults
            entry.other_rows -= beside.broken
        entry.other_rows -= names.height
        return Rows(flows, names), entry

    def _names(self, entry: FileStats) -> pl.DataFrame:
        parts = []
        try:
            for raw in self.readers.names(self._chunks(), entry, Request()):
                parts.append(name_rows.checked(raw, entry))
        except InputError as error:
            self._give_up(entry, error, used=sum(map(len, parts)))
        return pl.concat(parts) if parts else pl.DataFrame()

    def _flows(self, entry: FileStats) -> pl.DataFrame:
        parts = [ROW.to_frame()]
        try:
            for raw in self.readers.flows(self._chunks(), entry, Request()):
                rows, faults = normalise(raw.with_columns(file=pl.lit(0, pl.UInt32)), Features())
                parts.append(rows.select(ROW.names()))
                entry.flows += rows.height
                entry.broken += faults.height
                entry.faults += faults.select("line", "fault").head(NAMED_FAULTS).rows()
        except InputError as error:
            # A stretch of EVE with no flow event is no fault, unless the log has none at all.
            if self.readers.flows is suricata.read and entry.other_rows and not entry.flows:
                entry.note = str(error)
            else:
                self._give_up(entry, error, used=entry.flows)
        return pl.concat(parts, how="vertical_relaxed")

    def _give_up(self, entry: FileStats, error: InputError, used: int) -> None:
        lines = max(count_byte(self.data, "\n") - self.data.count(b"\n#"), 1)
        entry.broken = lines - used - entry.other_rows
        entry.faults.append((self.first_line, str(error)))

    def _chunks(self) -> Iterator[Chunk]:
        for text in filter(None, [self.header, self.data]):
            yield from chunks(BufferedReader(BytesIO(text)), self.first_line)
