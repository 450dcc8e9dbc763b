"""Registered domains in bulk, by the Public Suffix List.

`publicsuffixlist` supplies the list and is the test oracle. Its own matching takes a Python call
for each name, and a tunnel has a new name in every row.
"""

from functools import cache
from pathlib import Path

import numpy as np
import polars as pl


@cache
def _rules() -> pl.DataFrame:
    """For each `tail` of a name: how many `more` labels its suffix has, and whether to look on."""
    from publicsuffixlist import PSLFILE

    more: dict[str, int] = {}
    for line in Path(PSLFILE).read_text(encoding="utf-8").splitlines():
        if (rule := line.strip()) and not rule.startswith("//"):
            tail = rule.lstrip("*.!")
            tail = tail if tail.isascii() else tail.encode("idna").decode()
            more[tail] = max(more.get(tail, -1), {"*": 1, "!": -1}.get(rule[0], 0))
    parents = {tail.split(".", cut)[-1] for tail in more for cut in range(1, tail.count(".") + 1)}
    rows = [(tail, more.get(tail), tail in parents or more[tail] > 0) for tail in parents | {*more}]
    return pl.DataFrame(
        rows, {"tail": pl.String, "more": pl.Int64, "deeper": pl.Boolean}, orient="row"
    )


def with_domains(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the `domain` of each `name`, and whether it is `public`: not in .local or the like."""
    names = rows.select(pl.col("name").unique().drop_nulls())
    names = names.with_columns(labels=pl.col("name").str.split("."))
    suffix = np.zeros(names.height, np.int64)
    pending, depth = names.select("labels").with_row_index(), 0
    while pending.height:
        depth += 1
        tails = pending.with_columns(tail=pl.col("labels").list.tail(depth).list.join("."))
        matched = tails.join(_rules(), on="tail")
        ruled = matched.select("index", "more").drop_nulls()
        suffix[ruled["index"].to_numpy()] = depth + ruled["more"].to_numpy()
        pending = matched.filter("deeper", pl.col("labels").list.len() > depth)
        pending = pending.select("index", "labels")
    known = names.with_columns(suffix=suffix).select(
        "name",
        domain=pl.col("labels").list.tail(pl.col("suffix").clip(1) + 1).list.join("."),
        public=pl.col("suffix") > 0,
    )
    return rows.join(known, on="name", how="left")
