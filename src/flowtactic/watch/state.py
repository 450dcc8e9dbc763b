"""The watcher's state, in one SQLite file. It holds no Polars hash: those differ by release."""

import io
import sqlite3
import threading
from collections import UserDict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import polars as pl

from flowtactic.errors import FlowtacticError, InputError, OutputError
from flowtactic.watch import migration

VERSION = 2
FILE_NAME = "state.sqlite"
# For `suppress`, which can read neither the locked database nor a SIEM's format.
STANDING_NAME = "standing.jsonl"

_APPLICATION = int.from_bytes(b"flwt")
_TABLES = (
    # `shelf` is the name of a `Store`.
    "CREATE TABLE records (shelf TEXT, key BLOB, value BLOB, PRIMARY KEY (shelf, key))",
    # The rows of every log. `lot` is the number of their segment.
    "CREATE TABLE flows (lot INTEGER, arrow BLOB)",
    "CREATE INDEX flows_by_lot ON flows (lot)",
    "CREATE TABLE outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, sink TEXT, id TEXT, line TEXT)",
)
# A watcher that was just killed may hold its lock for a moment more.
_LOCK_SECONDS = 2
_UNREADABLE = (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException)

Value = TypeVar("Value")


class State:
    """Changes are held back until `commit`, which makes all of them or none."""

    def __init__(self, folder: Path) -> None:
        self.path, self.standing = folder / FILE_NAME, folder / STANDING_NAME
        self._pending: list[tuple[str, tuple[object, ...]]] = []
        # The threads that deliver share the connection, since it holds the file's lock.
        self._mutex = threading.Lock()
        if folder.is_file():
            raise OutputError(f"{folder} is a file; name a folder in --state")
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Closing a second handle on the file would release a lock that this process holds.
            if not self.path.exists():
                self.path.touch(mode=0o600)
            self._db = sqlite3.connect(
                self.path, _LOCK_SECONDS, isolation_level=None, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise OutputError(f"cannot keep state in {folder}: {cause}") from error
        try:
            self._prepare()
        except FlowtacticError:
            self.close()
            raise

    def _prepare(self) -> None:
        self._query("PRAGMA locking_mode = EXCLUSIVE")
        with self._transaction() as db:
            application, version, tables = db.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) "
                "FROM pragma_application_id, pragma_user_version"
            ).fetchone()
            if not tables:
                for statement in _TABLES:
                    db.execute(statement)
                db.execute(f"PRAGMA application_id = {_APPLICATION}")
                db.execute(f"PRAGMA user_version = {VERSION}")
            elif application != _APPLICATION:
                raise self.damaged("it is another program's database")
            elif version > VERSION:
                raise InputError(
                    f"{self.path} has state version {version}, and this release reads up to "
                    f"{VERSION}; upgrade flowtactic, or name another folder in --state"
                )
            elif version < VERSION:
                try:
                    migration.from_version_1(db)
                except (ValueError, *_UNREADABLE) as error:
                    raise self.damaged("its rows cannot be read") from error
                db.execute(f"PRAGMA user_version = {VERSION}")
        # A power cut may undo the last commits, whole. Their lines are then read and sent again.
        self._query("PRAGMA journal_mode = WAL")
        self._query("PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        with self._mutex:
            self._db.close()

    def damaged(self, cause: object) -> InputError:
        return InputError(f"{self.path} is not usable state ({cause}); move it away to start anew")

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._mutex:
                yield self._db
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise FlowtacticError(
                    f"another watcher is using {self.path.parent}; stop it, or name another --state"
                ) from error
            if isinstance(error, sqlite3.OperationalError):
                raise OutputError(f"cannot keep state in {self.path}: {error}") from error
            raise self.damaged(error) from error

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connection() as db, db:
            db.execute("BEGIN EXCLUSIVE")
            yield db

    def _query(self, statement: str, *values: object) -> list[Any]:
        with self._connection() as db:
            return db.execute(statement, values).fetchall()

    def _defer(self, statement: str, *values: object) -> None:
        self._pending.append((statement, values))

    def commit(self) -> None:
        if self._pending:
            with self._transaction() as db:
                for statement, values in self._pending:
                    db.execute(statement, values)
            self._pending.clear()

    def add_rows(self, segment: int, rows: pl.DataFrame) -> None:
        arrow = io.BytesIO()
        rows.write_ipc(arrow, compression="zstd", compat_level=pl.CompatLevel.oldest())
        self._defer("INSERT INTO flows VALUES (?, ?)", segment, arrow.getvalue())

    def rows(self, segment: int) -> list[pl.DataFrame]:
        stored = self._query("SELECT arrow FROM flows WHERE lot = ? ORDER BY rowid", segment)
        if not stored:
            raise self.damaged("some of its rows are missing")
        try:
            return [pl.read_ipc(arrow) for (arrow,) in stored]
        except _UNREADABLE as error:
            raise self.damaged("its rows cannot be read") from error

    def drop_rows(self, segment: int) -> None:
        self._defer("DELETE FROM flows WHERE lot = ?", segment)

    def enqueue(self, sink: str, id: str, line: str) -> None:
        self._defer("INSERT INTO outbox (sink, id, line) VALUES (?, ?, ?)", sink, id, line)

    def next_queued(self, sink: str, after: int) -> tuple[int, str, str] | None:
        """The number, incident id and text of the first line that is numbered above `after`."""
        where = "number > ? AND sink = ? ORDER BY number LIMIT 1"
        rows = self._query(f"SELECT number, id, line FROM outbox WHERE {where}", after, sink)
        return rows[0] if rows else None

    def dequeue(self, number: int) -> None:
        """This takes effect at once, and may be called from any thread."""
        self._query("DELETE FROM outbox WHERE number = ?", number)

    def queued(self) -> dict[str, int]:
        return dict(self._query("SELECT sink, count(*) FROM outbox GROUP BY sink"))


class Store(UserDict[str, Value]):
    """A dictionary that is part of the state. Keys are in the order in which they were last set."""

    def __init__(self, state: State, name: str, kind: type[Value]) -> None:
        self._state, self._name = state, name
        stored = state._query("SELECT key, value FROM records WHERE shelf = ? ORDER BY rowid", name)
        try:
            self.data = {
                key.decode(errors="surrogateescape"): msgspec.json.decode(value, type=kind)
                for key, value in stored
            }
        except msgspec.DecodeError as error:
            raise state.damaged(error) from error

    def __setitem__(self, key: str, value: Value) -> None:
        self.data.pop(key, None)
        self.data[key] = value
        text = msgspec.json.encode(value)
        self._state._defer("REPLACE INTO records VALUES (?, ?, ?)", *self._place(key), text)

    def __delitem__(self, key: str) -> None:
        del self.data[key]
        self._state._defer("DELETE FROM records WHERE shelf = ? AND key = ?", *self._place(key))

    def _place(self, key: str) -> tuple[str, bytes]:
        # A file's name need not be UTF-8.
        return self._name, key.encode(errors="surrogateescape")
