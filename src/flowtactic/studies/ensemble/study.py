"""The ensemble study from its inputs to its results."""

import logging
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import polars as pl

from flowtactic import words
from flowtactic.errors import InputError
from flowtactic.progress import Progress
from flowtactic.readers.stats import IngestStats
from flowtactic.studies import samples
from flowtactic.studies.ensemble import report, splits, voting
from flowtactic.studies.jobs import Job, run_jobs
from flowtactic.studies.results import Study
from flowtactic.training.labelled import lies_in

log = logging.getLogger(__name__)

# The inputs that were given as "benign", and as "malicious".
Classes = dict[str, list[str]]

_QUICK_ROWS, _QUICK_FLOWS_A_FILE = 4_000, 300
_CLASSES = ("benign", "malicious")
# Accuracy, on about 50 samples.
_PAPER = {
    "forest": 0.975,
    "isolation-forest": 0.85,
    "mixture": 0.51,
    "qda": 0.975,
    "adaboost": 0.981,
    "xgboost": 0.975,
    "cnn": 0.83,
    "rnn": 0.50,
    voting.PRINTED: 0.979,
}


def run(
    inputs: Sequence[str], given: Classes, quick: bool, seed: int, folder: Path, progress: Progress
) -> Study:
    rows, stats = samples.read(list(chain(inputs, *given.values())), progress)
    by_file = any(given.values()) or not rows["label"].count()
    if by_file:
        rows = _label_files(rows, stats, inputs, given)
    rows = rows.drop_nulls("label")
    # The method reads no addresses or ports.
    names = [
        name for name in samples.feature_names(rows) if not name.endswith(("_port", "sport", "_p"))
    ]
    if not names or rows.select(pl.all_horizontal(pl.col(names).is_null()).any()).item():
        raise InputError("the inputs share no features; give captures only, or one kind of table")
    if quick and by_file:
        rows = rows.filter(pl.int_range(pl.len()).over("file") < _QUICK_FLOWS_A_FILE)
    elif quick:
        parts = [
            samples.subsample(rows.filter(label=each), _QUICK_ROWS // 2, seed) for each in _CLASSES
        ]
        rows = pl.concat(parts)
    found = list((splits.of_captures if by_file else splits.of_table)(rows, names, seed))
    jobs = [Job(voting.run, (split, seed), len(split.training) + 5_000) for split in found]
    paper = pl.col("model").replace_strict(_PAPER, default=None)
    results = run_jobs(jobs, folder, progress).with_columns(paper_accuracy=paper)
    return Study(results, report.document(results, found, stats, by_file, quick))


def _label_files(
    rows: pl.DataFrame, stats: IngestStats, inputs: Sequence[str], given: Classes
) -> pl.DataFrame:
    """A file takes the class that it was given under, or else that of its nearest such folder."""
    labels = {}
    for place, entry in enumerate(stats.files):
        path = Path(entry.name)
        named = {kind for kind in given if any(lies_in(path, each) for each in given[kind])}
        if len(named) > 1:
            raise InputError(f"{entry.name} is given as both benign and malicious")
        folders = [part.lower() for part in reversed(path.absolute().parent.parts)]
        if kind := next((each for each in (*named, *folders) if each in _CLASSES), None):
            labels[place] = kind
    if not labels:
        raise InputError(
            "the ensemble study needs a labelled table, or captures in folders named benign and "
            "malicious, or captures given with --benign and --malicious"
        )
    for each in inputs:
        if not any(lies_in(stats.files[place].name, each) for place in labels):
            raise InputError(f"{each} is in neither class; put --benign or --malicious before it")
    if left := [stats.files[place].name for place in sorted({*rows["file"].unique()} - {*labels})]:
        files = words.printable(words.listing(left))
        log.warning("Left out %s in neither class: %s.", words.count(len(left), "file"), files)
    return rows.with_columns(label=pl.col("file").replace_strict(labels, default=None))
