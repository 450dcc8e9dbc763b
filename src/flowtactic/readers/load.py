"""Reading inputs into flows: a batch at a time, or as one table."""

from collections.abc import Iterable, Iterator

import polars as pl

from flowtactic.errors import InputError
from flowtactic.progress import Progress, no_progress
from flowtactic.readers import columns, formats
from flowtactic.readers.duplicates import drop_repeats
from flowtactic.readers.features import Features
from flowtactic.readers.normalise import normalise
from flowtactic.readers.request import Request, TableMapping
from flowtactic.readers.sources import Inputs, Source, find_sources
from flowtactic.readers.stats import NAMED_FAULTS, IngestStats, refuse_faults
from flowtactic.readers.tables import parquet
from flowtactic.threads import prefetch

# Small files are checked together, since each check has a fixed cost.
_BATCH_ROWS = 200_000


def load(
    inputs: Inputs,
    *,
    labels: bool = False,
    features: bool = False,
    placeless: bool = False,
    repeats: bool = False,
    mapping: TableMapping | None = None,
    strict: bool = False,
    progress: Progress = no_progress,
) -> tuple[pl.DataFrame, IngestStats]:
    """Return the flows, and the account of what was read and skipped.

    `labels` keeps the label columns, and `features` keeps `community_id`, `packet_*` and `table_*`.
    `placeless` admits tables without times or addresses: their rows have a null `ts`, keep their
    order and are never merged. `repeats` keeps every row, in the order read; otherwise there is one
    row per connection, in no set order.
    """
    stats = IngestStats()
    batches = stream(
        inputs,
        stats,
        labels=labels,
        features=features,
        placeless=placeless,
        mapping=mapping,
        strict=strict,
        progress=progress,
    )
    rows = pl.concat(batches, how="diagonal_relaxed")
    flows = rows.drop("still_open") if repeats else drop_repeats(rows)
    stats.duplicates = rows.height - flows.height
    return flows, stats


def stream(
    inputs: Inputs,
    stats: IngestStats,
    *,
    labels: bool = False,
    features: bool = False,
    placeless: bool = False,
    mapping: TableMapping | None = None,
    neighbours: bool = False,
    strict: bool = False,
    progress: Progress = no_progress,
) -> Iterator[pl.DataFrame]:
    """Yield the rows in the order read, in batches of bounded size, and then close the stats.

    A batch has the flow columns, `still_open`, and whichever label and feature columns its files
    have. The caller applies `drop_repeats`, and adds what that drops to `stats.duplicates`.
    """
    request = Request(labels, features, placeless, mapping or TableMapping())
    sources = find_sources(inputs, stats)
    stats.files += [source.entry for source in sources]
    yield from read_sources(sources, request, strict=strict, progress=progress)
    stats.close(strict=strict, neighbours=neighbours)


def read_sources(
    sources: list[Source],
    request: Request,
    *,
    strict: bool = False,
    progress: Progress = no_progress,
) -> Iterator[pl.DataFrame]:
    """The batches of `stream`. What becomes of each source is written in its entry."""
    types = Features()
    piped = not all(source.size for source in sources if source.entry.named)
    for raw in prefetch(_batches(_raw_rows(sources, request, progress)), may_block=piped):
        flows, faults = normalise(raw, types)
        _record(flows, faults, sources)
        if strict and faults.height:
            refuse_faults(source.entry for source in sources)
        if flows.height:
            yield flows.drop("file")


def _raw_rows(
    sources: list[Source], request: Request, progress: Progress
) -> Iterator[pl.DataFrame]:
    total, done = sum(source.size for source in sources), 0
    for index, source in enumerate(sources):
        try:
            for rows, offset in _read(source, request):
                if not request.placeless and "placeless" in rows.columns:
                    _require_place(rows)
                yield rows.with_columns(file=pl.lit(index, pl.UInt32))
                progress("Reading", (done + offset) / total if source.size else None)
        except (InputError, OSError) as error:
            source.entry.problem = getattr(error, "strerror", None) or str(error)
        done += source.size


def _read(source: Source, request: Request) -> Iterator[tuple[pl.DataFrame, int]]:
    """Raw rows, and how far into its file the reading is."""
    if isinstance(source.place, pl.DataFrame):
        for rows in parquet.from_table(source.place.lazy(), source.entry, request):
            yield rows, 0
        return
    if callable(source.place):
        for rows in source.place(source.entry, request):
            yield rows, 0
        return
    with source.open() as file:
        for rows in formats.read(file, source.entry, request):
            yield rows, file.tell() if source.size else 0


def _require_place(rows: pl.DataFrame) -> None:
    sound = rows.filter(pl.col("fault").is_null()) if "fault" in rows.columns else rows
    if sound["placeless"].any():
        raise InputError(columns.why_placeless(columns.PLACE))


def _batches(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    pending: list[pl.DataFrame] = []
    rows = 0
    for frame in frames:
        if pending and (rows >= _BATCH_ROWS or frame.schema != pending[0].schema):
            yield pl.concat(pending)
            pending, rows = [], 0
        pending.append(frame)
        rows += frame.height
    if pending:
        yield pl.concat(pending)


def _record(flows: pl.DataFrame, faults: pl.DataFrame, sources: list[Source]) -> None:
    for rows, index in flows["file"].rle().struct.unnest().iter_rows():
        sources[index].entry.flows += rows
    for (index,), broken in faults.group_by("file"):
        entry = sources[index].entry
        entry.broken += broken.height
        first = broken.select("line", "fault").bottom_k(NAMED_FAULTS, by="line").rows()
        entry.faults = sorted([*entry.faults, *first])[:NAMED_FAULTS]
