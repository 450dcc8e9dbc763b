"""The account of a reading: every row is used, or is counted here with the reason."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from flowtactic import words
from flowtactic.errors import InputError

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
    # It has DNS, TLS or HTTP rows.
    holds_names: bool = False
    # For a neighbour: the rows that were used, by log type.
    names: Counter[str] = field(default_factory=Counter)

    def skip(self, noun: str, number: int) -> None:
        if number:
            self.skipped[noun] += number

    def add(self, later: "FileStats") -> None:
        """Take in the account of the file's next part."""
        self.flows += later.flows
        self.broken += later.broken
        self.other_rows += later.other_rows
        self.holds_names |= later.holds_names
        self.skipped += later.skipped
        self.faults = [*self.faults, *later.faults][:NAMED_FAULTS]
        self.problem, self.note = self.problem or later.problem, self.note or later.note

    @property
    def other_log(self) -> bool:
        return self.other_rows > 0 and not (self.flows or self.broken or self.problem)

    def why_unused(self) -> str:
        if self.problem:
            return f"{self.name}: {self.problem}"
        if self.faults:
            return f"{self.name}:{self.faults[0][0]}: {self.faults[0][1]}; no row could be used"
        if self.other_rows:
            return f"{self.name}: a Zeek log with no connection records; name conn.log or a folder"
        if self.skipped:
            return f"{self.name}: no flows, only {words.listing(_counted(self.skipped))}"
        return f"{self.name}: the file holds no rows"


def refuse_faults(entries: Iterable[FileStats]) -> None:
    for entry in entries:
        if entry.faults:
            raise InputError(f"{entry.name}:{entry.faults[0][0]}: {entry.faults[0][1]}")


def _counted(skipped: Counter[str]) -> list[str]:
    return [words.count(number, noun) for noun, number in skipped.most_common() if number]


@dataclass
class IngestStats:
    inputs: list[str] = field(default_factory=list)
    files: list[FileStats] = field(default_factory=list)
    # Zeek's other logs and hidden files, met in a folder and not opened.
    passed_over: int = 0
    duplicates: int = 0
    # The logs among those passed over.
    unopened: list[Path] = field(default_factory=list)
    # The files that were read for names. One that holds connections too is in `files` as well.
    neighbours: list[FileStats] = field(default_factory=list)

    @property
    def flows(self) -> int:
        return sum(entry.flows for entry in self.files) - self.duplicates

    def add(self, other: "IngestStats") -> None:
        self.inputs += other.inputs
        self.files += other.files
        self.passed_over += other.passed_over
        self.unopened += other.unopened

    def close(self, *, strict: bool, neighbours: bool = False) -> None:
        """Raise if what became of the files must end the run, and otherwise warn of any loss."""
        for entry in self.files:
            used = entry.flows or (entry.holds_names and neighbours and self.flows)
            if (entry.named and not used) or (strict and entry.problem):
                raise InputError(entry.why_unused())
        for warning in self._warnings():
            log.warning(words.printable(warning))
        if not self.flows:
            names = words.listing(self.inputs) or "no input"
            raise InputError(f"nothing was read: found no usable connection log in {names}")

    def _warnings(self) -> list[str]:
        files = [
            entry.why_unused()
            for entry in self.files
            if entry.problem or not (entry.flows or entry.other_log)
        ]
        rows = [
            f"{entry.name}:{line}: {cause}; row skipped"
            for entry in self.files
            if entry.flows
            for line, cause in entry.faults
        ]
        notes = [f"{entry.name}: {entry.note}" for entry in self.files if entry.note]
        return [*files[: 4 * NAMED_FAULTS], *rows[:NAMED_FAULTS], *notes[:NAMED_FAULTS]]

    def summary(self) -> str:
        """What was read and skipped, in a sentence or two."""
        used = [entry for entry in self.files if entry.flows]
        other_logs = sum(entry.other_log for entry in self.files)
        taken = {entry.name: entry.names.total() for entry in self.neighbours}
        others = [*self.unopened, *(Path(entry.name) for entry in self.files if entry.other_log)]
        other_files = self.passed_over + other_logs - sum(str(path) in taken for path in others)
        other_rows = sum(entry.other_rows - taken.get(str(Path(entry.name)), 0) for entry in used)
        # A file with connections has had its broken rows counted.
        mixed = {str(Path(entry.name)) for entry in self.files}
        beside = [entry for entry in self.neighbours if entry.name not in mixed]
        skipped = [
            words.count(number, noun) + rest
            for number, noun, rest in (
                (sum(entry.broken for entry in (*self.files, *beside)), "broken row", ""),
                (self.duplicates, "repeated row", ""),
                (other_rows, "row", " of other log types"),
                (sum(bool(entry.problem) for entry in used), "damaged file ending", ""),
                (len(self.files) - len(used) - other_logs, "empty or unusable file", ""),
                (sum(bool(entry.problem) for entry in beside), "damaged log", " of names"),
                (other_files, "file", " of other kinds"),
            )
            if number
        ]
        skipped += _counted(sum((entry.skipped for entry in used), Counter()))
        read = f"Read {words.count(self.flows, 'flow')} from {words.count(len(used), 'file')}"
        left = words.listing(skipped, len(skipped)) or "nothing"
        return f"{read}{self._names_read()}. Skipped {left}."

    def _names_read(self) -> str:
        rows = sum((entry.names for entry in self.neighbours), Counter())
        counts = [words.count(number, f"{kind} row") for kind, number in sorted(rows.items())]
        files = words.count(sum(bool(entry.names) for entry in self.neighbours), "file")
        return f", and names from {words.listing(counts)} in {files}" if rows else ""
