"""The rows of DNS, TLS and HTTP logs, in one vocabulary."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

from flowtactic import addresses, words
from flowtactic.errors import InputError
from flowtactic.readers import columns, formats, json_lines, zeek_json, zeek_tsv
from flowtactic.readers.chunks import Chunk
from flowtactic.readers.request import Request
from flowtactic.readers.stats import NAMED_FAULTS, FileStats, IngestStats
from flowtactic.readers.times import parse_times
from flowtactic.threads import prefetch

log = logging.getLogger(__name__)

_PLACE = ("ts", "orig_h", "resp_h", "resp_p", "proto")
_DNS = ("query", "qtype", "rcode", "answers")
# Log shippers add a `host` of their own to every row. Only a request has a method or a URI.
_HTTP = ("host", "method", "uri")
_FIELDS = (*_PLACE, *_DNS, "server_name", *_HTTP)
_JSON_KEYS = {name: name for name in _FIELDS} | {
    f"id{joint}{end}": end for end in zeek_json.ENDS for joint in "._"
}
# The limits of a name in DNS, and of its spelling with every byte escaped.
_LONGEST_NAME, _LONGEST_SPELLING = 253, 1024
_LONGEST_ANSWERS = 4096
# Small files are handed on together, since each batch has a fixed cost.
_BATCH_ROWS = 50_000


def read_neighbours(paths: Sequence[Path], stats: IngestStats) -> Iterator[pl.DataFrame]:
    """Yield batches of bounded size. What is broken is counted in the stats, and never raised.

    The columns are `time` in microseconds, `orig_h`, `resp_h`, `resp_p`, `proto`, `log` ("DNS",
    "TLS" or "HTTP"), `name`, and for DNS the numbers `qtype` and `rcode` and the text `answers`.
    """
    stats.neighbours = [FileStats(str(path), named=False) for path in paths]
    reported = {str(Path(entry.name)) for entry in stats.files if entry.problem}
    pending: list[pl.DataFrame] = []
    for path, entry in zip(paths, stats.neighbours, strict=True):
        for rows in _read(path, entry):
            pending.append(rows)
            if sum(map(len, pending)) >= _BATCH_ROWS:
                yield pl.concat(pending)
                pending = []
        if entry.name in reported:
            entry.problem = None
    if sum(map(len, pending)):
        yield pl.concat(pending)
    # A file that holds connections too has had its cut lines named already.
    named = {(str(Path(each.name)), fault) for each in stats.files for fault in each.faults}
    problems = [f"{each.name}: {each.problem}" for each in stats.neighbours if each.problem]
    faults = [
        f"{each.name}:{line}: {cause}; row skipped"
        for each in stats.neighbours
        for line, cause in each.faults
        if (each.name, (line, cause)) not in named
    ]
    for warning in (*problems[:NAMED_FAULTS], *faults[:NAMED_FAULTS]):
        log.warning(words.printable(warning))


def _read(path: Path, entry: FileStats) -> Iterator[pl.DataFrame]:
    try:
        with path.open("rb") as file:
            for raw in prefetch(formats.read(file, entry, Request(), reader_of), may_block=False):
                yield checked(raw, entry)
    except (InputError, OSError) as error:
        entry.problem = getattr(error, "strerror", None) or str(error)


def reader_of(head: bytes) -> formats.TextReader:
    if zeek_tsv.recognises(head):
        return lambda chunks, entry, _: zeek_tsv.read_columns(chunks, entry, _places)
    if json_lines.recognises(head):
        return lambda chunks, entry, _: _from_json(chunks)
    raise InputError("not a Zeek log, so it gives no names")


def _places(names: Sequence[str], path: str) -> zeek_tsv.Places | None:
    found = columns.match_columns(names) | {name: place for place, name in enumerate(names)}
    if not columns.gives_names(names):
        return None
    return tuple((name, found[name]) for name in _FIELDS if name in found)


def _from_json(chunks: Iterable[Chunk]) -> Iterator[pl.DataFrame]:
    keys = _JSON_KEYS | {end: end for end in zeek_json.ENDS}
    schema: dict[str, json_lines.Kind] = dict.fromkeys(keys, pl.String)
    schema["id"] = pl.Struct(dict.fromkeys(zeek_json.ENDS, pl.String))
    for chunk in chunks:
        yield zeek_json.under_flow_names(json_lines.parse_objects(chunk, schema), keys)


def checked(raw: pl.DataFrame, entry: FileStats) -> pl.DataFrame:
    absent = (name for name in (*_FIELDS, "line", "fault") if name not in raw.columns)
    raw = raw.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
    kind = (
        pl.when(pl.any_horizontal(pl.col(_DNS).is_not_null()))
        .then(pl.lit("DNS"))
        .when(pl.col("server_name").is_not_null())
        .then(pl.lit("TLS"))
        .when(pl.col("host").is_not_null(), pl.coalesce("method", "uri").is_not_null())
        .then(pl.lit("HTTP"))
    )
    raw = raw.with_columns(log=kind).filter(pl.coalesce("log", "fault").is_not_null())
    rows = raw.with_columns(
        *(addresses.canonical(raw[end].cast(pl.String)) for end in ("orig_h", "resp_h")),
        time=parse_times(raw["ts"]).dt.epoch("us"),
    )
    placeless = pl.any_horizontal(pl.col("time", "orig_h", "resp_h").is_null())
    fault = pl.coalesce("fault", pl.when(placeless).then(pl.lit("no usable time or addresses")))
    broken = rows.select("line", fault=fault).drop_nulls("fault")
    entry.broken += broken.height
    entry.faults = [*entry.faults, *broken.head(NAMED_FAULTS).rows()][:NAMED_FAULTS]
    rows = rows.filter(fault.is_null())
    entry.names.update(dict(rows["log"].value_counts().rows()))
    answers = pl.col("answers").str.head(_LONGEST_ANSWERS)
    return (
        rows.lazy()
        .select(
            *("time", "orig_h", "resp_h", "log"),
            pl.col("resp_p", "qtype", "rcode").cast(pl.UInt16, strict=False),
            pl.col("proto").fill_null("udp"),
            name=pl.coalesce("query", "server_name", "host").str.head(_LONGEST_SPELLING),
            answers=pl.when(~pl.col("answers").is_in(["-", "", "(empty)", "[]"])).then(answers),
        )
        .with_columns(name=_plain_name(pl.col("name")))
        .with_columns(name=pl.when(_is_name(pl.col("name"))).then("name"))
        .collect()
    )


def _plain_name(text: pl.Expr) -> pl.Expr:
    """Anyone can choose a name, so only a host name's characters stay, and the rest become ?."""
    return (
        text.str.to_lowercase()
        .str.replace(r"\.?:[0-9]{1,5}$", "")
        .str.replace_all(r"\\+x[0-9a-f]{2}|[^a-z0-9._-]", "?")
        .str.strip_chars(".")
    )


def _is_name(text: pl.Expr) -> pl.Expr:
    # An address in a Host header is no name, and neither is a single label.
    dotted = text.str.contains(".", literal=True) & ~text.str.contains(r"^[0-9.]*$|\.\.")
    return dotted & (text.str.len_bytes() <= _LONGEST_NAME)
