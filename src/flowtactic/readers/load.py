"""The reading loop: inputs to batches of rows by log name, or to one table of flows."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from flowtactic.errors import InputError
from flowtactic.logs import CONN, log_types
from flowtactic.progress import Progress, no_progress
from flowtactic.readers import columns, formats
from flowtactic.readers.columns import Rows
from flowtactic.readers.duplicates import drop_repeats
from flowtactic.readers.features import Features
from flowtactic.readers.normalise import normalise, normalise_protocol
from flowtactic.readers.request import Request
from flowtactic.readers.sources import Inputs, Source, find_sources
from flowtactic.readers.stats import NAMED_FAULTS, IngestStats, refuse_faults
from flowtactic.threads import prefetch

# Small files are checked together, since each check has a fixed cost.
_BATCH_ROWS = 200_000


def load(
    inputs: Inputs, *, repeats: bool = False, progress: Progress = no_progress, **wanted: Any
) -> tuple[pl.DataFrame, IngestStats]:
    """The flows and the statistics of the reading. `wanted` are the fields of a `Request`.

    `repeats` keeps every row as read. Otherwise each connection has one, in no set order.
    """
    stats = IngestStats()
    batches = read_inputs(inputs, stats, Request(**wanted), progress)
    rows = pl.concat((rows for _, rows in batches), how="diagonal_relaxed")
    flows = rows.drop("still_open") if repeats else drop_repeats(rows)
    stats.duplicates = rows.height - flows.height
    return flows, stats


def read_inputs(
    inputs: Inputs, stats: IngestStats, request: Request, progress: Progress = no_progress
) -> Iterator[Rows]:
    """Yield each log's rows in the order read, in bounded batches, and then close the stats.

    A protocol log's batch has its schema. A batch of flows also has `still_open`, and whichever
    label and feature columns its files have. The caller drops the repeats, and counts them.
    """
    sources = find_sources(inputs, stats, protocol_logs=request.protocol_logs)
    stats.files += [source.entry for source in sources]
    yield from read_sources(sources, request, progress)
    stats.close(request)


def read_sources(
    sources: list[Source], request: Request, progress: Progress = no_progress
) -> Iterator[Rows]:
    """The batches of `read_inputs`. What becomes of each source is written in its entry."""
    types = Features()
    piped = not all(source.size for source in sources if source.entry.named)
    for log, raw in prefetch(_batches(_raw_rows(sources, request, progress)), may_block=piped):
        rows, faults = (
            normalise(raw, types) if log == CONN else normalise_protocol(raw, log_types()[log])
        )
        _record(log, rows, faults, sources)
        if request.strict and faults.height:
            refuse_faults(source.entry for source in sources)
        if rows.height:
            yield log, rows.drop("_file")


def _raw_rows(sources: list[Source], request: Request, progress: Progress) -> Iterator[Rows]:
    total, done = sum(source.size for source in sources), 0
    for index, source in enumerate(sources):
        try:
            for (log, rows), offset in _read(source, request):
                if not request.placeless and "placeless" in rows.columns:
                    _require_place(rows)
                yield log, rows.with_columns(_file=pl.lit(index, pl.UInt32))
                progress("Reading", (done + offset) / total if source.size else None)
        except (InputError, OSError) as error:
            source.entry.problem = getattr(error, "strerror", None) or str(error)
        done += source.size


def _read(source: Source, request: Request) -> Iterator[tuple[Rows, int]]:
    """Raw rows, and how far into its file the reading is."""
    if callable(source.place):
        yield from ((rows, 0) for rows in source.place(source.entry, request))
        return
    with source.open() as file:
        for rows in formats.read(file, source.entry, request):
            yield rows, file.tell() if source.size else 0


def _require_place(rows: pl.DataFrame) -> None:
    sound = rows.filter(pl.col("fault").is_null()) if "fault" in rows.columns else rows
    if sound["placeless"].any():
        raise InputError(columns.why_placeless(columns.PLACE))


def _batches(frames: Iterable[Rows]) -> Iterator[Rows]:
    pending: dict[str, list[pl.DataFrame]] = {}
    rows = 0
    for log, frame in frames:
        if rows >= _BATCH_ROWS or frame.schema != pending.get(log, [frame])[0].schema:
            yield from ((name, pl.concat(parts)) for name, parts in pending.items())
            pending, rows = {}, 0
        pending.setdefault(log, []).append(frame)
        rows += frame.height
    yield from ((name, pl.concat(parts)) for name, parts in pending.items())


def _record(log: str, rows: pl.DataFrame, faults: pl.DataFrame, sources: list[Source]) -> None:
    for number, index in rows["_file"].rle().struct.unnest().iter_rows():
        if log == CONN:
            sources[index].entry.flows += number
        else:
            sources[index].entry.logs[log] += number
    for (index,), broken in faults.group_by("_file"):
        entry = sources[index].entry
        entry.broken += broken.height
        first = broken.select("line", "fault").bottom_k(NAMED_FAULTS, by="line").rows()
        entry.faults = sorted([*entry.faults, *first])[:NAMED_FAULTS]
