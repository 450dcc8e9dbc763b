"""What the name of a file in a sensor's folder says about it."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from flowtactic.logs import CONN, log_types

# Logs that are large, and files that would be warned of as no log at all. They are opened only
# if a log type declares them. Any other file is judged by its content.
_UNUSED = (
    "conn-summary|x509|ocsp|files|weird|dhcp|ntp|ssh|smtp|syslog|snmp|sip|kerberos|ntlm|ldap"
    "|dce_rpc|smb_files|smb_mapping|stderr|stdout|loaded_scripts|prof|stats|fast"
)
# Zeek and Suricata put files carved from traffic in the first two. Anyone can send a forged log.
_IGNORED = ("extract_files", "filestore", "meta.dat")
_ENDING = r"(?P<logger>-logger-\d+)?\.(log|json|jsonl|ndjson)(?P<turn>[.-]\d+)?(\.[a-z]\w*)*"
# Logs of one rotation may have been opened seconds apart, but are closed together.
_OPENED = re.compile(r"\d\d[:_]\d\d[:_]\d\d(?=-\d\d[:_]\d\d[:_]\d\d)")


def is_ignored(name: str, *, protocol_logs: bool) -> bool:
    """Whether a file or folder that is met in a folder stays unopened."""
    declared = "|".join(map(re.escape, log_types()))
    if parts := re.fullmatch(rf"(open_)?({declared}|{_UNUSED})(\.\d[\d:_-]*)?{_ENDING}", name):
        return not (protocol_logs and parts[2] in log_types())
    return name.startswith(".") or name in _IGNORED


def is_protocol_log(name: str) -> bool:
    return _rotation(name, log_types()) is not None


def of_same_rotation(
    paths: Iterable[str], files_in: Callable[[str], dict[str, int]]
) -> Iterator[tuple[str, int]]:
    """The other protocol logs that belong with the conn logs among some paths or URLs.

    `files_in` gives the size of each file in a folder, whose name is empty or ends in a slash.
    """
    folders: dict[str, set[str]] = defaultdict(set)
    for folder, slash, name in (path.rpartition("/") for path in paths):
        folders[folder + slash].add(name)
    for folder, names in folders.items():
        if wanted := {_rotation(name, [CONN]) for name in names} - {None}:
            for name, size in sorted(files_in(folder).items()):
                if name not in names and _rotation(name, log_types()) in wanted:
                    yield folder + name, size


def _rotation(name: str, logs: Collection[str]) -> tuple[str | None, ...] | None:
    """For names such as conn.10:00:00-11:00:00.log.gz, sensor1.conn.json and conn.log.2.gz."""
    start = rf"(?P<prefix>.*?[._-])??({'|'.join(map(re.escape, logs))})"
    if parts := re.fullmatch(rf"{start}(?P<stamp>[._-]\d[\d:_+TZ.-]*)?{_ENDING}", name):
        return *parts.group("prefix", "logger", "turn"), _OPENED.sub("", parts["stamp"] or "")
    return None
