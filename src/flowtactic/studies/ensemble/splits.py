"""Training, validation and test rows: of captures by file, and of a table by row."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from flowtactic.errors import InputError
from flowtactic.models.learner import Dataset
from flowtactic.studies import samples
from flowtactic.studies.ensemble.voting import Split
from flowtactic.studies.samples import PUBLISHED, SOUND

VALUES = 1_000
_LEAST_FILES, _MOST_FOLDS, _LEAST_ROWS = 3, 5, 10


def _check(counts: pl.DataFrame, least: int, what: str) -> None:
    benign, attack = (counts.filter(label=each).height for each in ("benign", "malicious"))
    if min(benign, attack) < least:
        raise InputError(
            f"the ensemble study needs {least} benign and {least} malicious {what}, to train, "
            f"validate and test on, and has {benign:,} and {attack:,}"
        )


def of_table(rows: pl.DataFrame, names: Sequence[str], seed: int) -> Iterator[Split]:
    _check(rows, _LEAST_ROWS, "rows")
    training, testing = samples.datasets(samples.at_random(rows, 0.8, seed), names, rows)
    yield Split(PUBLISHED, 0, training, testing, testing)
    training, validation, testing = samples.datasets(samples.in_order(rows, 0.6, 0.8), names)
    yield Split(SOUND, 0, training, validation, samples.unseen(testing, training, validation))


def of_captures(rows: pl.DataFrame, names: Sequence[str], seed: int) -> Iterator[Split]:
    """The sound protocol deals the files into groups, and tests each group once."""
    files = rows.select("file", "label").unique().sort("file")
    _check(files, _LEAST_FILES, "captures")
    training, testing = (
        Dataset.joined([_as_one_sample(rows.filter(file=file), names) for file in side["file"]])
        for side in samples.at_random(files, 0.8, seed)
    )
    yield Split(PUBLISHED, 0, training, testing, testing)
    count = min(_MOST_FOLDS, *files["label"].value_counts()["count"])
    files = files[np.random.default_rng(seed).permutation(files.height)]
    files = files.select("file", group=pl.int_range(pl.len()).over("label") % count)
    rows = rows.join(files, on="file", maintain_order="left")
    for fold in range(count):
        turn = (pl.col("group") + count - fold) % count
        sides = [rows.filter(each) for each in (turn > 1, turn == 1, turn == 0)]
        training, validation, testing = samples.datasets(sides, names)
        training, validation = _balanced(training, sides[0]), _balanced(validation, sides[1])
        yield Split(SOUND, fold, training, validation, testing)


def _balanced(dataset: Dataset, rows: pl.DataFrame) -> Dataset:
    """Each class weighs the same, and so do its files, since a capture's length is an accident."""
    weight = 1 / pl.len().over("file") / pl.n_unique("file").over("label")
    return replace(dataset, weights=rows.select(weight / weight.mean()).to_series().to_numpy())


def _as_one_sample(flows: pl.DataFrame, names: Sequence[str]) -> Dataset:
    """A capture as one sample: its flows' features end to end, cut or padded."""
    (dataset,) = samples.datasets([flows.head(VALUES)], names)
    values = np.nan_to_num(dataset.matrix.ravel()[:VALUES])
    return Dataset(np.pad(values, (0, VALUES - len(values)))[None], dataset.truth[:1], np.ones(1))
