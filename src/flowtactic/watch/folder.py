"""The logs of a folder, read as they appear and grow, oldest traffic first."""

import heapq
import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from flowtactic import words
from flowtactic.errors import InputError
from flowtactic.readers.columns import Rows
from flowtactic.readers.sources import find_sources
from flowtactic.readers.stats import NAMED_FAULTS, FileStats, IngestStats
from flowtactic.watch import clock
from flowtactic.watch.state import State, Store
from flowtactic.watch.tail import Cursor, Stamp, Tail, UnsettledError

log = logging.getLogger(__name__)

# Files are held open, so that the last lines of one that is moved away can still be read.
_MOST_OPEN = 64
# A sensor writes to a moved log until it is told of the rotation.
_LINGER_SECONDS = 60
# A log may be gone for a while before its archive appears.
_SPARE_CURSORS = 1000
_PEEK_BYTES = 1 << 14
# A large archive is listed less often, so that listing takes a tenth of the time at most.
_REST_FACTOR = 9
_EVENTS_WITHOUT_FLOWS = 1000
# Looking into this many takes some seconds.
_MANY_FILES = 500

_Inode = tuple[int, int]


class _FileState(msgspec.Struct, frozen=True):
    # None while there is more to read.
    stamp: Stamp | None
    fingerprint: str
    unreadable: bool = False


class Folder:
    def __init__(self, path: Path, state: State, ignored: Sequence[Path]) -> None:
        self.path, self._ignored = path, ignored
        self._cursors = Store(state, "cursors", Cursor)
        # By path within the folder.
        self._seen = Store(state, "files", _FileState)
        self._open: dict[_Inode, Tail] = {}
        self._gone_since: dict[_Inode, float] = {}
        self._next_listing = 0.0
        # The first pass does not wait for half-written copies, since there may be no second.
        self._following = False
        self._warned = Counter[str]()
        self.broken = self.other_rows = 0

    def close(self) -> None:
        for inode in list(self._open):
            self._release(inode)

    @property
    def has_log(self) -> bool:
        """Whether any file has ever given a row, or is a log that has none yet."""
        return any(
            cursor.used
            if (cursor := self._cursors.get(seen.fingerprint))
            else name.endswith((".log", ".json"))
            for name, seen in self._seen.items()
            if not seen.unreadable
        )

    def catch_up(self) -> Iterator[list[Rows]]:
        """Yield rows until each file's end. Store each list before the state's next commit."""
        earlier = {} if self._following else dict(self._seen)
        changed = {
            inode: tail.path for inode, tail in self._open.items() if tail.stamp != tail.drained_at
        }
        if time.monotonic() >= self._next_listing:
            changed |= self._listed_changes()
        if len(changed) >= _MANY_FILES:
            log.info("Putting %s in order of time.", words.count(len(changed), "file"))
        queue = [
            (self._first_time(inode, path) if len(changed) > 1 else 0, path, inode)
            for inode, path in changed.items()
        ]
        heapq.heapify(queue)
        while queue:
            reached, path, inode = heapq.heappop(queue)
            if rows := self._read(inode, path):
                reached = _time_of(rows)
                yield rows
            if tail := self._open.get(inode):
                if tail.drained_at is None:
                    heapq.heappush(queue, (reached, path, inode))
                else:
                    self._idle(inode)
        self._following = True
        if earlier:
            self._warn_of_gaps(earlier)

    def _warn_of_gaps(self, earlier: dict[str, _FileState]) -> None:
        """Name the logs that were begun anew since the last run, and whose old rows are nowhere."""
        present = {"", *(seen.fingerprint for seen in self._seen.values())}
        gone = [n for n, seen in earlier.items() if seen.fingerprint not in present]
        if renewed := [name for name in gone if name in self._seen]:
            log.warning(
                "Rotated out of %s since the last run: %s. Rows that were written meanwhile are "
                "missed; watch a folder that holds the archive too.",
                self.path,
                words.listing(renewed),
            )

    def _listed_changes(self) -> dict[_Inode, Path]:
        began, stats = time.monotonic(), IngestStats()
        try:
            sources = find_sources(self.path, stats, protocol_logs=True)
        except InputError as error:
            self._warn(self.path, str(error), most=1)
            return {}
        names = {"."}
        for entry in stats.files:
            names.add(self._name(Path(entry.name)))
            self._warn(Path(entry.name), entry.why_unused(), most=1)
        present = {inode for inode, _, _ in _statuses(self._ignored)}
        changed = {}
        for inode, path, stamp in _statuses(Path(each.entry.name) for each in sources):
            # A link may lead to a file a second time.
            if inode not in present:
                present.add(inode)
                names.add(name := self._name(path))
                if name not in self._seen or self._seen[name].stamp != stamp:
                    changed[inode] = path
        self._forget(names, present)
        self._next_listing = time.monotonic() + _REST_FACTOR * (time.monotonic() - began)
        return changed

    def _forget(self, names: set[str], present: set[_Inode]) -> None:
        if gone := self._seen.keys() - names:
            for name in gone:
                del self._seen[name]
            used = {seen.fingerprint for seen in self._seen.values()}
            for each in [each for each in self._cursors if each not in used][:-_SPARE_CURSORS]:
                del self._cursors[each]
        self._warned = Counter({name: n for name, n in self._warned.items() if name in names})
        now = time.monotonic()
        self._gone_since = {
            inode: self._gone_since.get(inode, now)
            for inode, tail in self._open.items()
            if inode not in present and tail.stamp == tail.drained_at
        }
        for inode, since in self._gone_since.items():
            if now - since > _LINGER_SECONDS:
                self._release(inode)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    def _tail(self, path: Path) -> Tail:
        # Copy-truncate leaves conn.log without a header, and so its later copy conn.log.1 too.
        name = self._name(path)
        stems = (name[:length] for length in range(len(name), 0, -1))
        known = (self._cursors.get(self._seen[s].fingerprint) for s in stems if s in self._seen)
        header = next((each.header for each in known if each), b"")
        return Tail(path, self._cursors, header, wait_for_copies=self._following)

    def _first_time(self, inode: _Inode, path: Path) -> int:
        """When a file's next rows were written. A file's name and date do not tell reliably."""
        with suppress(InputError, OSError, UnsettledError), closing(self._tail(path)) as tail:
            # A file that is being followed is the newest, and too often changed to look into.
            if inode not in self._open and (lines := tail.read(_PEEK_BYTES)):
                return _time_of(lines.parse()[0])
        return 1 << 62

    def _read(self, inode: _Inode, path: Path) -> list[Rows] | None:
        name = self._name(path)
        earlier = self._seen[name].fingerprint if name in self._seen else ""
        try:
            if inode not in self._open:
                opened = self._tail(path)
                if opened.stamp.inode != inode[1]:  # rotated since the listing
                    opened.close()
                    return None
                self._open[inode] = opened
            tail = self._open[inode]
            tail.path = path
            lines = tail.read()
        except (FileNotFoundError, UnsettledError):
            self._release(inode)
            return None
        except (InputError, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            self._warn(path, f"{path}: {cause}; file passed over", most=1)
            # A file that could not be opened is tried again, though it has not changed.
            stamp = tail.stamp if isinstance(error, InputError) else None
            self._seen[name] = _FileState(stamp, earlier, unreadable=True)
            self._release(inode)
            return None
        self._seen[name] = _FileState(tail.drained_at, tail.fingerprint or earlier)
        if not lines:
            return None
        rows, entry = lines.parse()
        tail.cursor = msgspec.structs.replace(tail.cursor, used=tail.cursor.used or entry.used)
        self._cursors[tail.fingerprint] = tail.cursor
        self._count(path, entry, lines.first_line)
        return rows

    def _idle(self, inode: _Inode) -> None:
        if self._open[inode].compressed:
            self._release(inode)
        drained = [(tail.drained_at, key) for key, tail in self._open.items() if tail.drained_at]
        if len(drained) > _MOST_OPEN:
            self._release(min(drained, key=lambda each: each[0].modified)[1])

    def _release(self, inode: _Inode) -> None:
        if tail := self._open.pop(inode, None):
            stamp = tail.drained_at
            if stamp and tail.damage:
                text = f"{tail.path}: {tail.damage}; the rest is read if it comes"
                self._warn(tail.path, text, most=1)
            elif stamp and tail.unfinished and not stamp.is_within(_LINGER_SECONDS):
                where = f"{tail.path}:{tail.cursor.line}"
                self._warn(tail.path, f"{where}: the line has no end yet; it is read if that comes")
            tail.close()

    def _count(self, path: Path, entry: FileStats, first_line: int) -> None:
        self.broken += entry.broken
        self.other_rows += entry.other_rows
        for line, cause in entry.faults:
            self._warn(path, f"{path}:{line}: {cause}; row skipped")
        if entry.problem or (entry.note and entry.other_rows >= _EVENTS_WITHOUT_FLOWS):
            self._warn(path, f"{path}:{first_line}: {entry.problem or entry.note}", most=1)

    def _warn(self, path: Path, text: str, most: int = NAMED_FAULTS) -> None:
        name = self._name(path)
        self._warned[name] += 1
        if self._warned[name] <= most:
            log.warning("%s", text)


def _time_of(batches: list[Rows]) -> int:
    """The median time of the largest batch, or 0 if there is none."""
    if not batches:
        return 0
    times = clock.written_at(*max(batches, key=lambda each: each[1].height))
    return int(times.sort()[len(times) // 2])


def _statuses(paths: Iterable[Path]) -> Iterator[tuple[_Inode, Path, Stamp]]:
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            yield (status.st_dev, status.st_ino), path, Stamp.of(status)
