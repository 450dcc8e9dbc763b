"""Feature rows as the matrix of numbers that a learner takes."""

import msgspec
import numpy as np
import polars as pl

from flowtactic.models.arrays import Matrix

_MOST_CATEGORIES = 80
_LARGEST = float(np.finfo(np.float32).max)


class Encoding(msgspec.Struct, frozen=True):
    """Numbers stay as they are, and each category seen in training gets a column of 0 and 1."""

    numbers: tuple[str, ...]
    categories: dict[str, tuple[str, ...]]

    @classmethod
    def fit(cls, rows: pl.DataFrame) -> "Encoding":
        categories = {}
        for column in rows.select(pl.col(pl.String)):
            counts = column.drop_nulls().rename("value").value_counts()
            common = counts.sort("count", "value", descending=True).head(_MOST_CATEGORIES)
            categories[column.name] = tuple(sorted(common["value"]))
        return cls(tuple(name for name in rows.columns if name not in categories), categories)

    def matrix(self, rows: pl.DataFrame) -> Matrix:
        columns = [
            pl.col(name).cast(pl.Float32, strict=False).clip(-_LARGEST, _LARGEST)
            for name in self.numbers
        ]
        columns += [
            pl.col(name).cast(pl.String).eq_missing(value).cast(pl.Float32)
            for name, values in self.categories.items()
            for value in values
        ]
        table = rows.select(column.alias(str(place)) for place, column in enumerate(columns))
        return table.to_numpy(order="c")
