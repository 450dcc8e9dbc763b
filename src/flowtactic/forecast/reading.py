"""Reading inputs into a timeline, with no more columns than a forecaster can use."""

import polars as pl
import polars.selectors as cs

from flowtactic.errors import InputError
from flowtactic.forecast.timeline import as_logged, has_coarse_clock, in_end_order
from flowtactic.progress import Progress, no_progress
from flowtactic.readers.duplicates import drop_repeats
from flowtactic.readers.load import read_inputs
from flowtactic.readers.request import Request, TableMapping
from flowtactic.readers.sources import Inputs
from flowtactic.readers.stats import IngestStats
from flowtactic.schema import FLOW, LABELS, TABLE_PREFIX

_TABLE = cs.starts_with(TABLE_PREFIX)
_KEPT = cs.by_name(*FLOW, *LABELS, "still_open", require_all=False) | _TABLE


def read_timeline(
    inputs: Inputs,
    *,
    labels: bool,
    table: bool,
    mapping: TableMapping | None = None,
    strict: bool = False,
    progress: Progress = no_progress,
) -> tuple[pl.DataFrame, IngestStats]:
    """`table` keeps a data set's own feature columns."""
    stats = IngestStats()
    request = Request(labels=labels, features=table, mapping=mapping or TableMapping())
    batches = read_inputs(inputs, stats, request, strict=strict, progress=progress)
    rows = pl.concat(
        (batch.select(_KEPT).cast({_TABLE & cs.float(): pl.Float32}) for _, batch in batches),
        how="diagonal_relaxed",
    )
    if labels and ("label" not in rows.columns or rows["label"].is_null().all()):
        raise InputError(
            "these flows have no labels, and a forecaster learns from labelled ones; "
            "`forecast train` takes a label column with --label, or a --label-file"
        )
    if has_coarse_clock(rows):
        rows = as_logged(rows)
    # Merging and sorting copy every column, so the table's many columns are gathered afterwards.
    flows = in_end_order(drop_repeats(rows.select(~_TABLE).with_row_index("row")))
    stats.duplicates = rows.height - flows.height
    rows = rows.select(_TABLE)
    return flows.drop("row").with_columns(each.gather(flows["row"]) for each in rows), stats
