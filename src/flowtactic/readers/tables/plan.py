"""What to take from a table, and how to make raw rows of it."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from flowtactic.readers.columns import plain
from flowtactic.readers.stats import FileStats
from flowtactic.schema import TABLE_PREFIX

Step = Callable[[pl.DataFrame, FileStats], pl.DataFrame]

# Row numbers, ids, addresses, times and labels. A model would learn the answer from these.
_NOT_A_FEATURE = re.compile(
    r"|unnamed_0|index|uid|(.*_)?id"
    r"|(.*_)?(src|dst|dest|source|destination|s|d)_?(ip|addr|address|mac)(_zeek)?"
    r"|ts|time|timestamp|date|datetime|(start|end|last|s|l)_?time"
    r"|(.*_)?labels?(_.*)?|class|attack(_.*)?|(.*_|sub)?category|difficulty(_level)?"
)


@dataclass(frozen=True)
class Plan:
    # Names and their positions. A name that starts with "_" serves only the steps.
    columns: Mapping[str, int]
    steps: tuple[Step, ...] = ()

    def finish(self, rows: pl.DataFrame, entry: FileStats) -> pl.DataFrame:
        for step in self.steps:
            rows = step(rows, entry)
        return rows.drop(name for name in rows.columns if name.startswith("_"))


def find_columns(names: Sequence[str], spellings: Mapping[str, str]) -> dict[str, int]:
    """The position of each name, given the ways in which tables spell it, joined by spaces."""
    names = [plain(name) for name in names]
    return {
        name: places[0]
        for name, spelt in spellings.items()
        if (places := [names.index(each) for each in spelt.split() if each in names])
    }


def feature_columns(names: Sequence[str], taken: Collection[int] = ()) -> dict[str, int]:
    found: dict[str, int] = {}
    for place, name in enumerate(names):
        # pandas tells a repeated name apart by adding ".1".
        repeated = name.rstrip().endswith(".1") and name.strip()[:-2] in map(str.strip, names)
        snake = plain(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
        if not (place in taken or repeated or _NOT_A_FEATURE.fullmatch(snake)):
            found.setdefault(TABLE_PREFIX + snake, place)
    return found
