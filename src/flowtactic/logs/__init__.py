"""Protocol logs, under Zeek's names. A module here that defines `LOG` adds a log type."""

import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module

import polars as pl

from flowtactic.schema import FLOW

# The name of the flow table, whose schema is `schema.FLOW`.
CONN = "conn"
# What every protocol row begins with. Only `ts` and the addresses are never null.
COMMON = {name: FLOW[name] for name in ("ts", "uid", "orig_h", "orig_p", "resp_h", "resp_p")}

_MERGE_ROWS = 300_000

# Small tables by name, which stand for any number of rows.
Summary = dict[str, pl.DataFrame]


@dataclass(frozen=True)
class LogType:
    # Zeek's #path.
    name: str
    # Beside the common ones. A set or vector is text, joined by commas as in Zeek's TSV.
    fields: Mapping[str, pl.DataType | type[pl.DataType]]
    # Where nothing names a row's log, it is this one's if it has all the fields of any group.
    recognised_by: tuple[tuple[str, ...], ...]
    # A pure function of one block, which may be empty. It gives tables as `merge` does.
    summarise: Callable[[pl.DataFrame], Summary]
    # Reduces the concatenated tables of several summaries, in any order, to one summary.
    merge: Callable[[Summary], Summary]

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({**COMMON, **self.fields})

    @cached_property
    def empty(self) -> Summary:
        return self.summarise(self.schema.to_frame())

    def total(self, summaries: Iterable[Summary]) -> Summary:
        def merged(parts: list[Summary]) -> Summary:
            return self.merge({name: pl.concat(each[name] for each in parts) for name in parts[0]})

        parts: list[Summary] = []
        for summary in summaries:
            parts.append(summary)
            # Merging only when the size has doubled keeps the work linear.
            first, *rest = (sum(map(len, each.values())) for each in parts)
            if sum(rest) > max(first, _MERGE_ROWS):
                parts = [merged(parts)]
        return merged(parts) if parts else self.empty


@cache
def log_types() -> dict[str, LogType]:
    modules = (import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    return {each.LOG.name: each.LOG for each in modules if hasattr(each, "LOG")}
