"""Telling from its column names what a table is."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from flowtactic import words
from flowtactic.errors import InputError
from flowtactic.readers import columns
from flowtactic.readers.request import Request, TableMapping
from flowtactic.readers.stats import FileStats
from flowtactic.readers.tables import cic, kdd, unsw
from flowtactic.readers.tables.plan import Plan, feature_columns
from flowtactic.schema import FLOW

ADVICE = "; for any other table, name its columns with --column (and, to train, --label)"
_OUTCOMES = ("conn_state", "history", "resp_bytes")


def research_plan(names: Sequence[str]) -> Plan | None:
    return unsw.plan(names) or kdd.plan(names) or cic.plan(names)


def implied_header(row: Sequence[str]) -> list[str] | None:
    """The column names of a data set that is published without them."""
    names = unsw.header_for(row) or kdd.header_for(row)
    if not names and row and not row[-1].strip():  # each line ends in a separator
        names = unsw.header_for(row[:-1]) or kdd.header_for(row[:-1])
        return names and [*names, ""]
    return names


def plan_for(names: Sequence[str], request: Request) -> Plan:
    columns.limit_width(len(names))
    mapping = request.mapping or TableMapping()
    plan = (None if mapping.columns else research_plan(names)) or _by_name(names, mapping)
    found, steps = dict(plan.columns), plan.steps
    if mapping.label and request.labels:
        place = _position(names, mapping.label)
        found = {
            name: at for name, at in found.items() if at != place and not name.startswith("label")
        } | {"label_attack": place}
        steps += (partial(_mark_benign, benign=mapping.benign),) if mapping.benign else ()
    if missing := [name for name in columns.REQUIRED if name not in found]:
        if not request.placeless:
            raise InputError(columns.why_placeless(missing))
        found = {name: place for name, place in found.items() if name not in columns.PLACE}
        steps += (lambda rows, _: rows.with_columns(placeless=True),)
    elif mapping.columns and found.keys().isdisjoint(_OUTCOMES):
        steps += (_note_no_outcome,)
    return Plan({name: at for name, at in found.items() if columns.wanted(name, request)}, steps)


def _by_name(names: Sequence[str], mapping: TableMapping) -> Plan:
    found = columns.match_columns(names)
    if columns.from_research_table(found) and found.keys() >= {*columns.REQUIRED}:
        return Plan(found, (lambda rows, _: columns.mark_placeless(rows),))
    if not mapping.names:
        columns.require_columns(found, ADVICE)
        return Plan(found)
    mapped = {name: _position(names, column) for name, column in mapping.columns.items()}
    guessed = {name: place for name, place in found.items() if place not in mapped.values()}
    # In a table of bare features, a column called "duration" may hold anything.
    if (guessed | mapped).keys() >= {*columns.REQUIRED}:
        known = {name: at for name, at in guessed.items() if name in (*FLOW, "community_id")}
        mapped = known | mapped
    labels = {name: at for name, at in guessed.items() if name in columns.LABEL_COLUMNS}
    taken = {*mapped.values(), *labels.values()}
    taken |= {_position(names, mapping.label)} if mapping.label else set()
    return Plan(mapped | labels | feature_columns(names, taken))


def _position(names: Sequence[str], column: str) -> int:
    if column in names:
        return names.index(column)
    if (name := columns.plain(column)) in (plain := [columns.plain(each) for each in names]):
        return plain.index(name)
    listing = words.listing([each.strip()[:40] for each in names], 12)
    raise InputError(f"no column is named '{column}'; the columns are {listing}")


def _note_no_outcome(rows: pl.DataFrame, entry: FileStats) -> pl.DataFrame:
    entry.note = (
        "no column says whether a connection was answered, so all look like probes; "
        "map resp_bytes or conn_state with --column"
    )
    return rows


def _mark_benign(rows: pl.DataFrame, entry: FileStats, benign: str) -> pl.DataFrame:
    text = pl.col("label_attack").cast(pl.String).str.strip_chars().str.to_lowercase()
    given = pl.lit(benign.strip().lower())
    same_number = text.cast(pl.Float64, strict=False) == given.cast(pl.Float64, strict=False)
    label = pl.when((text == given) | same_number).then(pl.lit("benign"))
    return rows.with_columns(label=label.when(text != "").then(pl.lit("malicious")))
