"""Finding the logs that belong with the conn logs that were read."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from flowtactic.readers.stats import IngestStats

# Such as dns.log, dns.10:00:00-11:00:00.log.gz, sensor1.dns.json and dns.log.2.gz.
_LOG = re.compile(
    r"(?P<prefix>.*[._-])?(?P<log>conn|dns|ssl|quic|http)(?P<stamp>[._-]\d[\d:_+TZ.-]*)?"
    r"\.(log|json|jsonl|ndjson)(?P<turn>[.-]\d+)?(\.[a-z]\w*)*"
)
# Logs of one rotation may have been opened seconds apart, but are closed together.
_OPENED = re.compile(r"\d\d[:_]\d\d[:_]\d\d(?=-\d\d[:_]\d\d[:_]\d\d)")


def find_neighbours(stats: IngestStats) -> list[Path]:
    """All that an input folder holds, and for a conn log that was named, those of its rotation."""
    paths = [Path(entry.name) for entry in stats.files if entry.holds_names]
    paths += [path for path in stats.unopened if _is_neighbour(path)]
    rotations: dict[Path, set[tuple[str, ...]]] = defaultdict(set)
    for entry in stats.files:
        path = Path(entry.name)
        if entry.named and (parts := _LOG.fullmatch(path.name)) and parts["log"] == "conn":
            rotations[path.parent].add(_rotation(path))
    for folder, wanted in rotations.items():
        paths += [path for path in _siblings(folder) if _rotation(path) in wanted]
    # A pipe cannot be read twice, and might never end.
    return list({path.resolve(): path for path in paths[::-1] if _is_file(path)}.values())[::-1]


def _is_file(path: Path) -> bool:
    with suppress(OSError):
        return path.is_file()
    return False


def _is_neighbour(path: Path) -> bool:
    parts = _LOG.fullmatch(path.name)
    return parts is not None and parts["log"] != "conn"


def _rotation(path: Path) -> tuple[str, ...]:
    parts = _LOG.fullmatch(path.name)
    assert parts
    return parts["prefix"] or "", _OPENED.sub("", parts["stamp"] or ""), parts["turn"] or ""


def _siblings(folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        yield from filter(_is_neighbour, sorted(folder.iterdir()))
