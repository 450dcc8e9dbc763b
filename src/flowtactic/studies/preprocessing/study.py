"""The preprocessing study from its inputs to its results."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from flowtactic.errors import InputError
from flowtactic.models.learner import Dataset
from flowtactic.progress import Progress
from flowtactic.readers.sources import Inputs
from flowtactic.studies import samples
from flowtactic.studies.jobs import Job, run_jobs
from flowtactic.studies.preprocessing import report, scenarios, tasks
from flowtactic.studies.preprocessing.scenarios import NEITHER, PREPROCESSED, TEST, TUNED, Effort
from flowtactic.studies.results import Study
from flowtactic.studies.samples import PUBLISHED, SOUND

# Weighted F1 on KDD, from the authors' results sheets. For the tree models it is a lower bound.
_PAPER = pl.DataFrame(
    {"kdd": True, "learner": learner, "scenario": scenario, "paper_weighted_f1": f1}
    for learner, scores in {
        **dict.fromkeys(("tree", "forest", "xgboost"), (0.9998, 0.9998)),
        "naive-bayes": (0.796, 0.941),
    }.items()
    for scenario, f1 in zip((NEITHER, PREPROCESSED), scores, strict=True)
)
_KDD_COLUMN = "table_dst_host_srv_rerror_rate"
_KEYS = ("dataset", "task", "protocol", "test", "scenario", "learner")


def run(inputs: Inputs, effort: Effort, seed: int, folder: Path, progress: Progress) -> Study:
    rows, stats = samples.read(inputs, progress)
    found = list(tasks.find(rows, stats, effort, seed))
    if not found:
        raise InputError(
            f"the preprocessing study needs a labelled table with at least {tasks.LEAST_ROWS} "
            f"benign rows and {tasks.LEAST_ROWS} of one attack"
        )
    progress("Splitting", None)
    jobs = [job for task in found for job in _jobs(task, effort, seed)]
    records = run_jobs(jobs, folder, progress)
    results = records.join(
        _PAPER, on=["kdd", "learner", "scenario"], how="left", maintain_order="left"
    )
    results = results.select(*_KEYS, pl.exclude(*_KEYS, "kdd"))
    return Study(results, report.document(results, found, stats, effort))


def split(task: tasks.Task, protocol: str, seed: int) -> tuple[Dataset, dict[str, Dataset]]:
    rows, names = task.rows, samples.feature_names(task.rows)
    if protocol == PUBLISHED:
        if rows["ts"].count():
            rows = rows.with_columns(time=(pl.col("ts") - pl.min("ts")).dt.total_seconds())
            names.append("time")
        training, testing = samples.datasets(samples.at_random(rows, 0.7, seed), names, rows)
        return training, {TEST: testing}
    training, testing, separate = samples.datasets(
        [*samples.in_order(rows, 0.7), task.separate], names
    )
    tests = {TEST: samples.unseen(testing, training)}
    return training, tests | ({report.SEPARATE: separate} if len(separate) else {})


def _jobs(task: tasks.Task, effort: Effort, seed: int) -> Iterator[Job]:
    kdd = _KDD_COLUMN in samples.feature_names(task.rows)
    about = {"dataset": task.dataset, "task": task.name, "kdd": kdd}
    for protocol in (PUBLISHED, SOUND):
        training, tests = split(task, protocol, seed)
        for scenario in (NEITHER, PREPROCESSED, TUNED):
            labels = about | {"protocol": protocol, "scenario": scenario}
            cost = len(training) + (50_000 if scenario == TUNED else 10_000)
            yield Job(scenarios.run, (labels, training, tests, effort, seed), cost)
