"""Feature columns, whose types only their values can tell."""

import polars as pl

from flowtactic import addresses
from flowtactic.readers.values import UNSET, parse_numbers

_SAMPLE = 1000
# Such as "(1)", "1,000" and "5 ms", which are to be refused rather than taken for categories.
_DRESSED_NUMBER = r"^[(\-\u2212]?\d[\d\s.,]*([)%-]| \S+)?$"
_DATE = r"^\d{1,4}([-/.])\d{1,2}[-/.]\d{1,4}[ T]\d|^\d{4}-\d\d-\d\d$"


class Features:
    """The first values of a column settle its type for the rest of the reading."""

    def __init__(self) -> None:
        # None for a column of addresses or dates, which is left out.
        self._kinds: dict[str, type[pl.DataType] | None] = {}

    def parse(self, raw: pl.Series) -> tuple[pl.Series | None, pl.Series | None]:
        """The column's values and, if any is wrong, the reasons."""
        numbers = raw.cast(pl.Float64, strict=False)
        if raw.dtype == pl.String and numbers.null_count() > raw.null_count():
            raw = raw.str.strip_chars().replace(dict.fromkeys(UNSET))
            numbers = parse_numbers(raw)
        if raw.name not in self._kinds and raw.count():
            self._kinds[raw.name] = _kind(raw, numbers)
        kind = self._kinds.get(raw.name, pl.Float64)
        if kind != pl.Float64:
            return raw.cast(kind) if kind else None, None
        table = pl.DataFrame({"raw": raw, "number": numbers})
        values = table.select(pl.when(pl.col("number").is_finite()).then("number")).to_series()
        if numbers.null_count() == raw.null_count():
            return values, None
        wrong = pl.lit(f"{raw.name} '") + pl.col("raw").str.head(40) + "' is not a number"
        return values, table.select(pl.when(pl.col("number").is_null()).then(wrong)).to_series()


def _kind(raw: pl.Series, numbers: pl.Series) -> type[pl.DataType] | None:
    if 2 * numbers.count() > raw.count():
        return pl.Float64
    sample = raw.drop_nulls().head(_SAMPLE)

    def mostly(holds: pl.Series) -> bool:
        return 2 * holds.sum() > sample.len()

    if mostly(addresses.canonical(sample).is_not_null() | sample.str.contains(_DATE)):
        return None
    return pl.Float64 if mostly(sample.str.contains(_DRESSED_NUMBER)) else pl.String
