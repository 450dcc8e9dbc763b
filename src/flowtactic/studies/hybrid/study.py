"""The hybrid study from its inputs to its results."""

import polars as pl

from flowtactic import words
from flowtactic.attack import TACTICS
from flowtactic.engines.engine import LOCAL, Engine, each_input
from flowtactic.engines.local import Local
from flowtactic.errors import InputError
from flowtactic.progress import Progress, no_progress
from flowtactic.readers.duplicates import drop_repeats
from flowtactic.readers.load import load
from flowtactic.readers.request import Request
from flowtactic.readers.sources import Inputs
from flowtactic.readers.stats import IngestStats
from flowtactic.studies.hybrid import report, report_series, rows, trees
from flowtactic.studies.hybrid.minutes import forecast_minutes
from flowtactic.studies.hybrid.partition import PUBLISHED, SOUND, run_partition
from flowtactic.studies.hybrid.scores import score
from flowtactic.studies.results import Study, assemble
from flowtactic.studies.samples import carries

_LEAST_FLOWS = 50
_QUICK_ROWS = 25_000
# Newer than the paper, and so studied only where a row carries it.
_DEFENSE_IMPAIRMENT = "TA0112"


def run(
    inputs: Inputs, quick: bool = False, engine: Engine = LOCAL, progress: Progress = no_progress
) -> Study:
    labelled, flows, stats = _read(inputs, engine, progress)
    size = _QUICK_ROWS // rows.PARTITIONS if quick else rows.PARTITION_ROWS
    thinning = -(-flows.height // _QUICK_ROWS) if quick else 1
    partitions = rows.shuffled_partitions(labelled, size)
    ordered = rows.split_by_time(flows.gather_every(thinning))
    if not ordered["train"].any():
        raise InputError("no two flows lie within a day of each other, so there is no series")
    newer = flows.select(carries(_DEFENSE_IMPAIRMENT).any()).item()
    tactics = [tactic for tactic in TACTICS if newer or tactic != _DEFENSE_IMPAIRMENT]

    work = {f"Partition {number}": (each, PUBLISHED) for number, each in enumerate(partitions, 1)}
    work["Time order"] = (ordered, SOUND)
    title = "Hybrid study: an ARIMA filter, then decision trees"
    if not isinstance(engine, Local):
        from flowtactic.studies.hybrid.on_spark import run_partitions

        fitted = run_partitions(engine.session, list(work.values()), tactics)
        title += ", with Spark MLlib"
    else:
        fitted = (run_partition(*each, tactics, trees.fit_tree) for each in work.values())
    outcomes, done = {}, 0
    for name, (part, _) in work.items():
        progress("Fitting", done / sum(each.height for each, _ in work.values()))
        outcomes[name] = next(fitted)
        done += part.height
    progress("Forecasting minutes", None)
    recordings = forecast_minutes(flows)

    results = score(list(outcomes.values()))
    sections = [
        report.rows_used(stats, labelled, partitions, ordered, thinning),
        report.comparison(results),
        report.filters(results),
        report.levels(results),
        report_series.models(outcomes),
        report_series.forecasts(outcomes),
        report_series.arima_alone(recordings),
        report.trees(outcomes),
    ]
    return Study(results, assemble(title, sections, stats, quick))


def _read(
    inputs: Inputs, engine: Engine, progress: Progress
) -> tuple[pl.DataFrame, pl.DataFrame, IngestStats]:
    """The labelled rows as published, and the same with each flow once."""
    if isinstance(engine, Local):
        repeated, stats = load(inputs, labels=True, repeats=True, progress=progress)
    else:
        repeated, stats = engine.collect(each_input(inputs), Request(labels=True), progress)
    if "label_tactic" not in repeated.columns or repeated["label_tactic"].is_null().all():
        raise InputError(
            "the hybrid study needs flows labelled with ATT&CK tactics, as UWF's are, "
            "and these have none"
        )
    progress("Sorting", None)
    flows = rows.prepare(drop_repeats(repeated.with_columns(still_open=False)))
    if flows.height < _LEAST_FLOWS:
        raise InputError(
            f"the hybrid study needs at least {_LEAST_FLOWS} labelled flows, and these inputs "
            f"hold {words.count(flows.height, 'labelled flow')}"
        )
    return rows.prepare(repeated), flows, stats
