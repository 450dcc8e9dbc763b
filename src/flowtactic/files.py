"""Writing files: whole or not at all, and never over a log, a capture or other foreign data."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from pathlib import Path
from typing import BinaryIO

from flowtactic.errors import OutputError

StrPath = str | os.PathLike[str]

_HEAD_BYTES = 1 << 16
# Names that Zeek, Suricata and packet recorders give to their files.
SENSOR_NAME = re.compile(
    r"(open_)?(conn|dns|http|ssl|quic|x509|ocsp|files|weird|notice|intel|dhcp|ntp|ssh|smtp|ftp|rdp"
    r"|syslog|snmp|sip|kerberos|ntlm|ldap|dce_rpc|smb|known|software|tunnel|stats|eve|fast)"
    r"([._-].*)?\.(log|json)(\..*)?|.*\.(p?cap|pcapng)\d*(\..*)?|nfcapd\..*"
)
# Our flow tables as CSV or JSON. Zeek writes `id.orig_h`, and `history` after `missed_bytes`.
_TABLE = (
    rb"ts,uid,orig_h,[\w,]*,history,missed_bytes,"
    rb'|\{"ts":[^,]*,"uid":[^,]*,"orig_h":.*"history":[^,]*,"missed_bytes":'
)
# A Zeek log of ours has a note in its header.
_NOTE = rb"(?:#.*\n)+#note\t%s by flowtactic"
_FLOWS = b"|".join([_TABLE, _NOTE % b"Written"])


class Output(Enum):
    """A kind of output, and how a file of that kind begins. It replaces no other kind of file."""

    FLOWS = "a flow table from flowtactic", _FLOWS
    VERDICTS = "an earlier output of --flows", rb"(?=%s)(?:#.*\n)*?.*\bincident_id\b" % _FLOWS
    SIMULATION = "an earlier simulation", b"|".join([_TABLE, _NOTE % b"Simulated"])
    REPORT = "a report", rb"(?i)\s*<(!doctype )?html"
    # A ZIP file's first name begins at byte 30.
    MODEL = "a model", rb"(?s)PK\x03\x04.{26}manifest\.json"
    RESULTS = "the results of a study", rb"[\w,]*,f1\b"
    # Its parser refuses any other file, but would take a Zeek header for comments.
    CONFIG = "a configuration", rb"(?!\Z|#(separator \\x|fields\t))"
    # It may be empty under any name, since `watch` creates it before there is an incident.
    INCIDENTS = (
        "a file of incidents from flowtactic",
        rb'\Z|\{"id": "|\{.*"(flowtactic|incident_id)"',
    )

    def __init__(self, description: str, start: bytes) -> None:
        self.description, self.start = description, start


def check_output(path: Path, kind: Output, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be made or would destroy data."""
    if path.is_dir():
        raise OutputError(f"{path} is a folder; name a file")
    if not path.parent.is_dir():
        raise OutputError(f"cannot write {path}: there is no folder {path.parent}")
    for each in inputs if path.is_file() else ():
        if is_within(path, each):
            where = f", as part of the folder {each}" if Path(each).is_dir() else ""
            raise OutputError(f"{path} is also an input{where}; name another output")
    _check_replaceable(path, kind)


def check_report(path: Path | None) -> None:
    """An earlier report is no input, so it may be replaced inside an input folder too."""
    if path == Path("-"):
        raise OutputError("a report needs a file, as in --report report.html")
    if path:
        check_output(path, Output.REPORT)


def _check_replaceable(path: Path, kind: Output) -> None:
    if not path.is_file() or re.match(kind.start, head := _head(path)):
        return
    if head:
        raise OutputError(
            f"{path} exists and is not {kind.description}; name another output, or delete it first"
        )
    if SENSOR_NAME.fullmatch(path.resolve().name):
        raise OutputError(f"{path} is empty, but a sensor may be writing it; name another output")


def _head(path: Path) -> bytes:
    """A file's first bytes. For Parquet, the column names as a CSV header."""
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
        if head.startswith(b"PAR1"):
            import polars as pl

            with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
                stream.seek(0)
                return ",".join(pl.read_parquet_schema(stream)).encode()
    return head


def is_within(path: Path, given: StrPath) -> bool:
    """Whether a file is the given input, or a part of it."""
    if os.fspath(given) == "-":
        with suppress(OSError):
            return os.path.samestat(path.stat(), os.fstat(0))
        return False
    return any(map(path.resolve().is_relative_to, _places(given, set())))


def _places(given: StrPath, seen: set[Path]) -> Iterator[Path]:
    """Where an input really is, and where the links in it lead, such as Zeek's `current`."""
    # Unlike `resolve`, this takes a loop of links without an error.
    if (place := Path(os.path.realpath(given))) not in seen:
        seen.add(place)
        yield place
        for link in filter(os.path.islink, place.rglob("*")):
            yield from _places(link, seen)


def write_file(path: Path, kind: Output, content: bytes) -> None:
    with atomic_write(path, kind) as stream:
        stream.write(content)


@contextmanager
def atomic_write(path: Path, kind: Output) -> Iterator[BinaryIO]:
    try:
        if path.exists() and not path.is_file():  # a pipe or device must not be replaced
            with path.open("wb") as stream:
                yield stream
            return
        target = path.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".flowtactic-") as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            # Checked last, since the file may have appeared while the draft was written.
            _check_replaceable(path, kind)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error
