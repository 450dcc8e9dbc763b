"""A small table of hosts and spans of time that labels a user's own logs."""

import csv
import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from flowtactic import addresses, attack, words
from flowtactic.errors import InputError
from flowtactic.readers.values import parse_times

log = logging.getLogger(__name__)

_COLUMNS = ("host", "peer", "port", "start", "end", "tactic")
_MOST_BYTES = 1 << 20
_HEADER = re.compile(r'(?i)(^|[,;\t|])[ "]*host[ "]*($|[,;\t|])')
_NO_TACTIC = ("", "unknown", "malicious", "attack")
_DATE = r"^\d{1,4}[./-]\d\d?[./-]\d{1,4}$"
# A spreadsheet's number for a day, which would pass for a second in 1970.
_DAY_NUMBER = r"^\d{5}(\.\d*)?$"


def _at_either_end(address: str) -> pl.Expr:
    return (pl.col("orig_h") == address) | (pl.col("resp_h") == address)


_A_TIME = "a time like 2025-03-03 09:30 (UTC)"
# For each column: what a value must be, and the flows that it covers.
_CONDITIONS: dict[str, tuple[str, Callable[[Any], pl.Expr]]] = {
    "host": ("an IP address", _at_either_end),
    "peer": ("an IP address", _at_either_end),
    "port": ("a port", pl.col("resp_p").eq),
    "start": (_A_TIME, pl.col("ts").ge),
    "end": (_A_TIME, pl.col("ts").le),
}


@dataclass(frozen=True)
class LabelRule:
    # The file and line, for messages.
    place: str
    covers: pl.Expr
    tactics: tuple[str, ...]


def read_label_file(path: Path) -> list[LabelRule]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path}: a label file is limited to 1 MiB")
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', 'not UTF-8 text')}") from error
    if (top := next((n for n, line in enumerate(lines) if _HEADER.search(line)), None)) is None:
        raise InputError(f"{path}: no header with a host column, like: {','.join(_COLUMNS)}")
    separator = max(",;\t|", key=lines[top].count)
    names = [name.strip(' "').lower() for name in lines[top].split(separator)]
    if unknown := set(names) - {*_COLUMNS, "note", ""}:
        known = ", ".join(_COLUMNS)
        raise InputError(f"{path}:{top + 1}: unknown column '{min(unknown)}'; use {known} or note")
    reader = csv.reader(lines[top + 1 :], delimiter=separator, skipinitialspace=True)
    rows = {}
    try:
        for row in reader:
            if any(map(str.strip, row[len(names) :])):
                raise csv.Error("the row has more fields than the header")
            if any(map(str.strip, row)):
                cells = dict(zip(names, map(str.strip, row), strict=False))
                rows[f"{path}:{top + 1 + reader.line_num}"] = cells
    except csv.Error as error:
        raise InputError(f"{path}:{top + 1 + reader.line_num}: {error}") from error
    texts = pl.DataFrame(list(rows.values()), dict.fromkeys(_COLUMNS, pl.String)).fill_null("")
    return list(map(_rule, rows, texts.to_dicts(), _values(texts).to_dicts()))


def _values(texts: pl.DataFrame) -> pl.DataFrame:
    """Null where a text is empty or wrong."""
    ports = texts["port"].str.replace(r"\.0$", "").cast(pl.UInt16, strict=False)
    hosts = [addresses.canonical(texts[name]) for name in ("host", "peer")]
    clocks = {"start": "00:00:00", "end": "23:59:59.999999"}
    times = [
        parse_times(texts[name].str.replace(_DAY_NUMBER, "").str.replace(_DATE, f"$0 {clock}"))
        for name, clock in clocks.items()
    ]
    return pl.DataFrame([*hosts, ports, *map(pl.Series.alias, times, clocks)])


def _rule(place: str, texts: dict[str, str], values: dict[str, Any]) -> LabelRule:
    covers = pl.lit(True)
    for name, (kind, holds) in _CONDITIONS.items():
        if values[name] is not None:
            covers &= holds(values[name])
        elif texts[name] or name == "host":
            raise InputError(f"{place}: {name} '{texts[name]}' is not {kind}")
    tactics = []
    for name in re.split("[;,]", texts["tactic"]):
        if tactic := attack.find_tactic(name):
            tactics.append(tactic.id)
        elif name.strip().lower() not in _NO_TACTIC:
            raise InputError(
                f"{place}: '{name}' is not an ATT&CK tactic; leave it empty if unknown"
            )
    return LabelRule(place, covers.fill_null(False), tuple(tactics))


def warn_of_unused(rules: Iterable[LabelRule]) -> None:
    for rule in rules:
        log.warning("%s: this label covers no flow", words.printable(rule.place))


def apply_labels(flows: pl.DataFrame, rules: list[LabelRule]) -> pl.DataFrame:
    """A flow that no rule covers is benign."""
    named = []
    for tactic in sorted({tactic for rule in rules for tactic in rule.tactics}):
        covered = pl.any_horizontal(rule.covers for rule in rules if tactic in rule.tactics)
        named.append(pl.when(covered).then(pl.lit(tactic)))
    attacked = pl.any_horizontal(False, *(rule.covers for rule in rules))
    joined = pl.concat_str(*named, pl.lit(None, pl.String), separator=";", ignore_nulls=True)
    return flows.with_columns(
        label=pl.when(attacked).then(pl.lit("malicious")).otherwise(pl.lit("benign")),
        label_tactic=joined.replace("", None),
    )
