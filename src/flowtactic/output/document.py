"""Results as sections of text, tables and plots, apart from how they are shown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl


@dataclass(frozen=True)
class Table:
    # Column names are the headings. A null shows as "n/a".
    rows: pl.DataFrame
    caption: str = ""

    def cells(self) -> list[list[str]]:
        return [[_cell(value) for value in row] for row in self.rows.iter_rows()]

    def numeric(self) -> list[bool]:
        """Which columns line up on the right."""
        return [kind.is_numeric() or kind == pl.Null for kind in self.rows.dtypes]


def headed(columns: Mapping[str, str]) -> list[pl.Expr]:
    """Columns under their headings."""
    return [pl.col(name).alias(heading) for name, heading in columns.items()]


def _cell(value: object) -> str:
    match value:
        case None:
            return "n/a"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return "n/a" if math.isnan(value) else f"{value:z,.3f}"
    return str(value)


@dataclass(frozen=True)
class Figure:
    """A plot in Plotly's JSON terms. A terminal leaves it out.

    Arrays may be NumPy's or Polars'. Strings are plain text, never Plotly's markup, and may hold
    line breaks. A colour such as "var(--series-2)" follows the page's light or dark theme.
    """

    traces: Sequence[Mapping[str, Any]]
    layout: Mapping[str, Any] = field(default_factory=dict)
    caption: str = ""


def axis(title: str, *, share: bool = False) -> dict[str, Any]:
    """An axis of a figure's layout. That of a share runs from 0 to 1."""
    return {"title": {"text": title}} | ({"range": [0, 1.02]} if share else {})


def axes(across: str, up: str, *, shares: bool = False) -> dict[str, Any]:
    return {"xaxis": axis(across, share=shares), "yaxis": axis(up, share=shares)}


def line(name: str, x: Any, y: Any, mode: str = "lines", *, dotted: bool = False) -> dict[str, Any]:
    """A trace of a figure."""
    style = {"line": {"dash": "dot"}} if dotted else {}
    return {"name": name, "x": x, "y": y, "mode": mode, **style}


def bar_plot(table: pl.DataFrame, measure: str, caption: str) -> Figure:
    """A group of bars for each row, which the first column names."""
    names, *columns = table.get_columns()
    traces = [{"type": "bar", "x": names, "y": each, "name": each.name} for each in columns]
    return Figure(traces, {"yaxis": axis(measure, share=True)}, caption)


@dataclass(frozen=True)
class Listing:
    """Text whose line breaks and indentation matter."""

    text: str
    caption: str = ""


class Section:
    def __init__(
        self, heading: str, *blocks: str | Table | Figure | Listing, detail: bool = False
    ) -> None:
        """A string is a paragraph. A `detail` is for the page only: a terminal leaves it out."""
        self.heading, self.blocks, self.detail = heading, blocks, detail


@dataclass(frozen=True)
class Document:
    title: str
    sections: Sequence[Section]
