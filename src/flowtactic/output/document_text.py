"""A document for a person at a terminal, without its figures and detail sections."""

import textwrap
from collections.abc import Iterable, Iterator

import rich.table
from rich import box
from rich.console import Console, RenderableType
from rich.text import Text

from flowtactic import words
from flowtactic.output.document import Document, Figure, Listing, Table

_WIDTH = 80
_HEADING_WIDTH = 10
# A table continues below rather than squeeze a column of text to less than this.
_TEXT_WIDTH = 20


def show(document: Document, console: Console) -> None:
    width = min(console.width, _WIDTH)
    console.print(_text(document.title, "bold"), width=width)
    for section in document.sections:
        blocks = [block for block in section.blocks if not isinstance(block, Figure)]
        if section.detail or not blocks:
            continue
        parts = [part for block in blocks for part in _parts(block, console, width)]
        for part in (Text(), _text(section.heading, "bold underline"), *parts):
            console.print(part, width=width)


def _text(text: str, style: str = "") -> Text:
    return Text(words.printable(text), style, overflow="fold")


def _parts(block: str | Table | Listing, console: Console, width: int) -> Iterator[RenderableType]:
    yield Text()
    if isinstance(block, str):
        yield _text(block)
        return
    if block.caption:
        yield _text(block.caption, "italic")
    if isinstance(block, Listing):
        yield from map(_text, block.text.split("\n"))
        return
    for number, part in enumerate(_tables(block, console, width)):
        yield from (Text(), part) if number else (part,)


def _tables(table: Table, console: Console, width: int) -> Iterator[rich.table.Table]:
    """A table that is too wide continues below, so that no number is cut or folded."""

    def needs(columns: Iterable[int]) -> int:
        unbounded = console.options.update_width(10 * _WIDTH)
        return console.measure(_rich(table, columns, _TEXT_WIDTH), options=unbounded).maximum

    # The text columns on the left name the row, so they repeat.
    keys = [*table.numeric()[:-1], True].index(True)
    while keys and needs(range(keys)) > width * 0.6:
        keys -= 1
    columns: list[int] = []
    for index in range(table.rows.width):
        if len(columns) > keys and needs([*columns, index]) > width:
            yield _rich(table, columns)
            columns = columns[:keys]
        columns.append(index)
    yield _rich(table, columns)


def _rich(table: Table, columns: Iterable[int], text_width: int | None = None) -> rich.table.Table:
    table = Table(table.rows[:, list(columns)])
    shown = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for name, numeric in zip(table.rows.columns, table.numeric(), strict=True):
        lines = textwrap.wrap(words.printable(name), _HEADING_WIDTH, break_long_words=False)
        if numeric:
            shown.add_column(Text("\n".join(lines)), justify="right", no_wrap=True)
        else:
            shown.add_column(_text(name), max_width=text_width)
    for row in table.cells():
        shown.add_row(*map(_text, row))
    return shown
