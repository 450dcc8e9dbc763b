"""The preprocessing study's report."""

from collections.abc import Sequence

import polars as pl

from flowtactic.output.document import Document, Section, Table, bar_plot, headed
from flowtactic.readers.stats import IngestStats
from flowtactic.studies.preprocessing.scenarios import NEITHER, PREPROCESSED, QUICK, TEST, Effort
from flowtactic.studies.preprocessing.tasks import LEAST_ROWS, Task
from flowtactic.studies.results import LAB_CAVEAT, SCORES, assemble, class_counts, provenance
from flowtactic.studies.samples import PUBLISHED, SOUND
from flowtactic.training.methods.catalogue import TITLES

SEPARATE = "separate_file"

_LEARNER = pl.col("learner").replace(TITLES).alias("Learner")
_SCENARIO = pl.col("scenario").alias("Scenario")
_RUNS = {
    "Published protocol": (PUBLISHED, TEST),
    "Sound protocol": (SOUND, TEST),
    "Separate test file": (SOUND, SEPARATE),
}


def document(
    results: pl.DataFrame, tasks: Sequence[Task], stats: IngestStats, effort: Effort
) -> Document:
    datasets = results.partition_by("dataset")
    details = [*map(_beside_paper, datasets), *map(_every_task, datasets)]
    sections = [_rows(tasks, stats, effort), *details]
    return assemble("Preprocessing study: cleaning and tuning", sections, stats, effort == QUICK)


def _rows(tasks: Sequence[Task], stats: IngestStats, effort: Effort) -> Section:
    counts = pl.DataFrame(
        {"Data set": each.dataset, "Task": each.name, **class_counts(each.rows)}
        | {"Separate test rows": each.separate.height}
        for each in tasks
    )
    sample = "all training rows"
    if effort.tuning_rows:
        low, high = effort.tuning_rows
        sample = f"a twentieth of the training rows (from {low:,} to {high:,})"
        sample = sample if low < high else f"at most {high:,} training rows"
    return Section(
        "The rows",
        f"{provenance(stats)} A task needs {LEAST_ROWS} rows of each class. {LAB_CAVEAT}",
        Table(counts),
        "Preprocessing drops rows with |z| > 7, scales to 0-1, and drops one of two features "
        "that correlate above 0.99. The published protocol fits it to all rows, drops test "
        "rows too, has the time as a feature, and splits 70/30 at random. The sound one "
        "trains on the first 70% of each kind of row, fits every step to those, and tests on "
        "each later row that repeats none of them. A separate test file is scored whole, by "
        "the sound protocol's models.",
        f"Departures: each grid is searched with {effort.folds} folds on {sample}, and its "
        "choice is then fitted to them all. Categories are one-hot, and the z-score filter "
        "passes over such columns. Tree models get equal rows once, with a weight. The "
        "network's epoch is at most 32,768 rows, at a rate of 0.003.",
    )


def _beside_paper(results: pl.DataFrame) -> Section:
    def across_runs(measure: str, *keys: pl.Expr) -> pl.DataFrame:
        columns = [
            pl.col(measure).filter(protocol=protocol, test=test).mean().alias(title)
            for title, (protocol, test) in _RUNS.items()
            if test in results["test"]
        ]
        if results["paper_weighted_f1"].count():
            columns.insert(0, pl.first("paper_weighted_f1").alias("Paper"))
        return results.group_by(keys, maintain_order=True).agg(columns)

    tasks = results["task"].n_unique()
    caption = "Weighted F1" + (f", as the mean over {tasks} tasks" if tasks > 1 else "")
    table = across_runs("weighted_f1", _LEARNER, _SCENARIO).sort("Learner", maintain_order=True)
    plotted = table.filter(Scenario=PREPROCESSED).drop("Scenario")
    # Three decimals would show every tree model as 1.000.
    shown = table.with_columns(pl.col(pl.Float64).cast(pl.Decimal(5, 4)))
    return Section(
        results["dataset"][0],
        Table(shown, caption),
        "The paper's tree models score above 0.9998 on KDD. Its other tasks are from "
        "CSE-CIC-IDS2018, where tree models come close to 1.",
        bar_plot(plotted, "Weighted F1", f"{caption}, with preprocessing"),
        _dropped(results),
        _times(results.filter(protocol=PUBLISHED)),
    )


def _dropped(results: pl.DataFrame) -> str:
    rows = results.filter(protocol=PUBLISHED, learner="tree")
    attack, benign = pl.col("tp") + pl.col("fn"), pl.col("fp") + pl.col("tn")
    before, after = (
        rows.filter(scenario=each).select(attack.sum(), benign.sum()).row(0)
        for each in (NEITHER, PREPROCESSED)
    )
    return (
        f"Under the published protocol the z-score filter takes {before[0] - after[0]:,} of "
        f"{before[0]:,} attack rows and {before[1] - after[1]:,} of {before[1]:,} benign rows out "
        "of the test."
    )


def _times(results: pl.DataFrame) -> Table:
    columns = []
    for stage in ("fit", "predict"):
        before, after = (
            pl.col(f"{stage}_seconds").filter(scenario=each).sum()
            for each in (NEITHER, PREPROCESSED)
        )
        saved = (100 * (1 - after / before)).cast(pl.Int64, strict=False)
        name = stage.capitalize()
        columns += [
            before.alias(f"{name}, bare"),
            after.alias(f"{name}, preprocessed"),
            saved.alias(f"{name}, % saved"),
        ]
    caption = "Processor seconds, published protocol. The paper saves 42 to 57%"
    return Table(results.group_by(_LEARNER, maintain_order=True).agg(columns), caption)


def _every_task(results: pl.DataFrame) -> Section:
    task, roc_auc = headed({"task": "Task", "roc_auc": "ROC AUC"})
    chosen = pl.col("settings").fill_null("").alias("Chosen")
    tables = [
        Table(rows.select(task, _LEARNER, _SCENARIO, SCORES, roc_auc, chosen), title)
        for title, (protocol, test) in _RUNS.items()
        if (rows := results.filter(protocol=protocol, test=test)).height
    ]
    return Section(f"{results['dataset'][0]}: every score", *tables, detail=True)
