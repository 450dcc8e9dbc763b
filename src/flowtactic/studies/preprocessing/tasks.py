"""The two-class tasks that the inputs hold."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

import polars as pl

from flowtactic import words
from flowtactic.readers.stats import IngestStats
from flowtactic.studies import samples
from flowtactic.studies.preprocessing.scenarios import Effort
from flowtactic.studies.samples import ATTACK, KIND

LEAST_ROWS = 10
# As KDD Cup 1999 and NSL-KDD name their test files.
_TEST_FILE = re.compile(r"corrected(\.|$)|kddtest", re.IGNORECASE)


@dataclass(frozen=True)
class Task:
    dataset: str
    name: str
    rows: pl.DataFrame
    # Test rows that the data set publishes apart.
    separate: pl.DataFrame


def find(rows: pl.DataFrame, stats: IngestStats, effort: Effort, seed: int) -> Iterator[Task]:
    """A table with times gives a balanced task for each attack. One without is taken whole."""
    names = [PurePath(each.name).name for each in stats.files]
    apart = [place for place, name in enumerate(names) if _TEST_FILE.match(name)]
    for table in _datasets(rows.drop_nulls("label")):
        held = table["file"].is_in(apart)
        main, separate = (
            (table, table[:0]) if held.all() else (table.filter(~held), table.filter(held))
        )
        dataset = _name(main, stats)
        if main["ts"].has_nulls():
            sides = [samples.subsample(each, effort.rows, seed) for each in (main, separate)]
            tasks = [Task(dataset, "all attacks", *sides)]
        else:
            tasks = list(_per_attack(dataset, main, effort, seed))
        for task in tasks:
            if min(task.rows.select(ATTACK.sum(), benign=(~ATTACK).sum()).row(0)) >= LEAST_ROWS:
                yield task


def _datasets(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Files that share most of their features belong together."""
    groups: list[tuple[set[str], list[int]]] = []
    for (file,), part in sorted(rows.partition_by("file", as_dict=True).items()):
        names = set(samples.feature_names(part))
        alike = [files for known, files in groups if len(names & known) > 0.7 * len(names | known)]
        if alike:
            alike[0].append(file)
        elif names:
            groups.append((names, [file]))
    return (rows.filter(pl.col("file").is_in(files)) for _, files in groups)


def _name(rows: pl.DataFrame, stats: IngestStats) -> str:
    first, *others = (PurePath(stats.files[place].name) for place in rows["file"].unique().sort())
    return words.printable(first.parent.name or first.name if others else first.name)


def _per_attack(dataset: str, rows: pl.DataFrame, effort: Effort, seed: int) -> Iterator[Task]:
    benign, attacks = rows.filter(~ATTACK), rows.filter(ATTACK)
    sizes = attacks.group_by(kind=KIND).len().sort("len", "kind", descending=[True, False])
    for kind, count in sizes[: effort.attacks].rows():
        size = min(count, benign.height, effort.rows // 2 if effort.rows else count)
        sides = [
            samples.subsample(each, size, seed) for each in (benign, attacks.filter(kind == KIND))
        ]
        balanced = pl.concat(sides).sort("ts", maintain_order=True)
        yield Task(dataset, words.printable(kind), balanced, rows[:0])
