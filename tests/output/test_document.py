import base64
import hashlib
import html
import io
import json
from datetime import UTC, datetime
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len
from rich.console import Console

from flowtactic.output import document_text
from flowtactic.output.document import Document, Figure, Listing, Section, Table
from flowtactic.output.html.page import render

MARKUP = '</script><img src=x onerror=alert(1)><a href="x">&amp;[red]{{ 7 * 7 }}<!--'


class Page(HTMLParser):
    def __init__(self, document):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(render(document))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if data.strip():
            self.texts.append((*self.tags[-1], data))

    def scripts(self, kind=None):
        return [text for tag, has, text in self.texts if (tag, has.get("type")) == ("script", kind)]

    @property
    def policy(self):
        return next(has["content"] for _, has in self.tags if "http-equiv" in has)


def one_section(*blocks):
    return Document("Title", [Section("Heading", *blocks)])


def filled_with(text):
    figure = Figure([{"type": "bar", "name": text, "x": [text], "y": [1]}], caption=text)
    blocks = [text, Table(pl.DataFrame({text: [text]}), text), Listing(text, text), figure]
    return Document(text, [Section(text, *blocks)])


def printed(document, width=200):
    console = Console(file=io.StringIO(), width=width)
    document_text.show(document, console)
    return console.file.getvalue()


def test_markup_adds_no_element_to_the_page():
    page, plain = Page(filled_with(MARKUP)), Page(filled_with("x" * len(MARKUP)))
    assert [(tag, list(has)) for tag, has in page.tags] == [
        (tag, list(has)) for tag, has in plain.tags
    ]
    shown = {tag for tag, _, text in page.texts if text == MARKUP}
    assert shown == {"h1", "h2", "a", "p", "th", "td", "pre", "summary", "figcaption"}


def test_plot_labels_reach_plotly_without_tags():
    (trace,) = json.loads(Page(filled_with(MARKUP)).scripts("application/json")[0])["data"]
    for label in (trace["name"], trace["x"][0]):
        assert "<" not in label
        assert html.unescape(label) == MARKUP


def test_arrays_times_and_gaps_become_strict_json():
    times = pl.Series([datetime(2024, 3, 3, 10, tzinfo=UTC), None])
    figure = Figure([{"x": times, "y": np.array([1.5, np.nan]), "name": "two\nlines"}])
    (trace,) = json.loads(Page(one_section(figure)).scripts("application/json")[0])["data"]
    assert trace == {"x": ["2024-03-03T10:00:00", None], "y": [1.5, None], "name": "two<br>lines"}


def test_the_policy_allows_only_the_pages_own_scripts():
    page = Page(one_section(Figure([]), Figure([])))
    digests = [hashlib.sha256(script.encode()).digest() for script in page.scripts()]
    allowed = " ".join(f"'sha256-{base64.b64encode(each).decode()}'" for each in digests)
    assert page.policy.startswith(f"default-src 'none'; script-src {allowed};")
    assert sum("plotly.js v" in script[:100] for script in page.scripts()) == 1
    assert not any("src" in has for _, has in page.tags)


def test_a_page_without_figures_has_no_script():
    page = Page(one_section("Only words."))
    assert not page.scripts()
    assert "script-src 'none'" in page.policy


@pytest.mark.parametrize("output", [render, printed])
def test_control_characters_are_spelled_out(output):
    text = output(one_section("a\x1b[2Jb\u202ec\udcff", Listing("x\x1b\n  y")))
    assert r"a\x1b[2Jb\u202ec\udcff" in text
    assert "x\\x1b\n  y" in text


def test_the_terminal_reads_no_rich_markup():
    assert printed(filled_with("[red]x[/blue] :smile:")).count("[red]x[/blue] :smile:") == 8


def test_cells_read_alike_in_both_forms():
    rows = pl.DataFrame(
        {"a": [1234567], "b": [0.12349], "c": [None], "d": [float("nan")], "e": [True]}
    )
    document = one_section(Table(rows))
    expected = ["1,234,567", "0.123", "n/a", "n/a", "yes"]
    assert printed(document).splitlines()[-1].split() == expected
    assert [text for tag, _, text in Page(document).texts if tag == "td"] == expected


def test_the_terminal_leaves_out_figures_and_detail():
    sections = [Section("Plots", Figure([], caption="x")), Section("More", "y", detail=True)]
    assert printed(Document("Title", sections)) == "Title\n"


@pytest.mark.parametrize("seed", range(20))
def test_any_table_fits_80_columns_with_every_number_whole(seed):
    random = np.random.default_rng(seed)
    numbers = random.integers(10**3, 10 ** random.integers(4, 12), (random.integers(1, 25), 3))
    rows = pl.DataFrame(
        {"Tactic": ["Command and Control", "x" * 100, "攻撃 " * 9]}
        | {f"A long heading {index}": column for index, column in enumerate(numbers)}
    )
    text = printed(one_section("word " * 50, Table(rows)))
    assert max(map(cell_len, text.splitlines())) <= 80
    assert {f"{number:,}" for number in numbers.flat} <= set(text.split())
