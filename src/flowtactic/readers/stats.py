"""Ingest statistics: every row is used, or is counted here with the reason."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from flowtactic import words
from flowtactic.errors import InputError
from flowtactic.logs import CONN
from flowtactic.readers.file_names import is_protocol_log
from flowtactic.readers.request import Request

log = logging.getLogger(__name__)

NAMED_FAULTS = 5


@dataclass
class FileStats:
    name: str
    # Named by the user, not met in a folder.
    named: bool
    flows: int = 0
    broken: int = 0
    other_rows: int = 0
    # What else was passed over, by singular noun, such as "ARP packet".
    skipped: Counter[str] = field(default_factory=Counter)
    # The first broken rows, as (line, cause).
    faults: list[tuple[int, str]] = field(default_factory=list)
    # Why the file, or the rest of it, could not be read.
    problem: str | None = None
    # A caveat on rows that were used.
    note: str | None = None
    # The protocol rows that were used, by log.
    logs: Counter[str] = field(default_factory=Counter)

    def skip(self, noun: str, number: int) -> None:
        if number:
            self.skipped[noun] += number

    def add(self, later: "FileStats") -> None:
        """Add the statistics of the file's next part."""
        self.flows += later.flows
        self.broken += later.broken
        self.other_rows += later.other_rows
        self.logs += later.logs
        self.skipped += later.skipped
        self.faults = [*self.faults, *later.faults][:NAMED_FAULTS]
        self.problem, self.note = self.problem or later.problem, self.note or later.note

    @property
    def used(self) -> bool:
        return bool(self.flows or self.logs)

    @property
    def other_log(self) -> bool:
        return self.other_rows > 0 and not (self.used or self.broken or self.problem)

    @property
    def optional(self) -> bool:
        """A protocol log may be empty without a warning, and broken without ending a strict run."""
        return not self.flows and is_protocol_log(Path(self.name).name)

    def why_unused(self) -> str:
        if self.problem:
            return f"{self.name}: {self.problem}"
        if self.faults:
            return f"{self.name}:{self.faults[0][0]}: {self.faults[0][1]}; no row could be used"
        if self.other_rows or self.logs:
            return f"{self.name}: a Zeek log with no connection records; name conn.log or a folder"
        if self.skipped:
            return f"{self.name}: no flows, only {words.listing(_counted(self.skipped))}"
        return f"{self.name}: the file holds no rows"


def refuse_faults(entries: Iterable[FileStats]) -> None:
    for entry in entries:
        if entry.faults and not entry.optional:
            raise InputError(f"{entry.name}:{entry.faults[0][0]}: {entry.faults[0][1]}")


def _counted(skipped: Counter[str]) -> list[str]:
    return [words.count(number, noun) for noun, number in skipped.most_common() if number]


@dataclass
class IngestStats:
    inputs: list[str] = field(default_factory=list)
    files: list[FileStats] = field(default_factory=list)
    # Zeek's other logs and hidden files, met in a folder and not opened.
    passed_over: int = 0
    # Repeated flows, and repeated protocol rows by log.
    duplicates: int = 0
    log_duplicates: Counter[str] = field(default_factory=Counter)

    @property
    def flows(self) -> int:
        return sum(entry.flows for entry in self.files) - self.duplicates

    def add(self, other: "IngestStats") -> None:
        self.inputs += other.inputs
        self.files += other.files
        self.passed_over += other.passed_over

    def count_repeats(self, log: str, rows: int) -> None:
        if log == CONN:
            self.duplicates += rows
        else:
            self.log_duplicates[log] += rows

    def close(self, request: Request) -> None:
        """Raise if what became of the files must end the run, and otherwise warn of any loss."""
        enough = any(entry.used if request.flowless else entry.flows for entry in self.files)
        for entry in self.files:
            damaged = request.strict and entry.problem and not entry.optional
            if damaged or (entry.named and not (entry.used and enough)):
                raise InputError(entry.why_unused())
        for warning in self._warnings():
            log.warning(words.printable(warning))
        if not enough:
            names = words.listing(self.inputs) or "no input"
            raise InputError(f"nothing was read: found no usable connection log in {names}")

    def _warnings(self) -> list[str]:
        files = [
            entry.why_unused()
            for entry in self.files
            if entry.problem or not (entry.used or entry.other_log or entry.optional)
        ]
        rows = [
            f"{entry.name}:{line}: {cause}; row skipped"
            for entry in self.files
            if entry.used or entry.optional
            for line, cause in entry.faults
        ]
        notes = [f"{entry.name}: {entry.note}" for entry in self.files if entry.note]
        return [*files[: 4 * NAMED_FAULTS], *rows[:NAMED_FAULTS], *notes[:NAMED_FAULTS]]

    def summary(self) -> str:
        """What was read and skipped, in a sentence or two."""
        used = [entry for entry in self.files if entry.used]
        other_logs = sum(entry.other_log for entry in self.files)
        unused = [entry for entry in self.files if not (entry.used or entry.other_log)]
        unusable = sum(bool(entry.problem) or not entry.optional for entry in unused)
        skipped = skipped_rows(
            sum(entry.broken for entry in self.files),
            self.duplicates + self.log_duplicates.total(),
            sum(entry.other_rows for entry in used),
        )
        skipped += _phrases(
            (sum(bool(entry.problem) for entry in used), "damaged file ending", ""),
            (unusable, "empty or unusable file", ""),
            (self.passed_over + other_logs, "file", " of other kinds"),
        )
        skipped += _counted(sum((entry.skipped for entry in used), Counter()))
        logs = sum((entry.logs for entry in used), Counter()) - self.log_duplicates
        amounts = (
            (words.count(self.flows, "flow"), sum(bool(entry.flows) for entry in used)),
            (protocol_rows(logs), sum(bool(entry.logs) for entry in used)),
        )
        read = [f"{rows} from {words.count(files, 'file')}" for rows, files in amounts if files]
        left = words.listing(skipped, len(skipped)) or "nothing"
        return f"Read {', and '.join(read) or 'nothing'}. Skipped {left}."


def protocol_rows(logs: Counter[str]) -> str:
    counts = [words.count(rows, f"{name.upper()} row") for name, rows in sorted(logs.items())]
    return words.listing(counts, len(counts))


def skipped_rows(broken: int, repeated: int, other: int) -> list[str]:
    return _phrases(
        (broken, "broken row", ""),
        (repeated, "repeated row", ""),
        (other, "row", " of other log types"),
    )


def _phrases(*kinds: tuple[int, str, str]) -> list[str]:
    return [words.count(number, noun) + rest for number, noun, rest in kinds if number]
