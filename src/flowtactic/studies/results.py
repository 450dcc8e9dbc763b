"""What every study returns, the parts that their reports share, and how it is written."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from flowtactic import words
from flowtactic.errors import OutputError
from flowtactic.files import Output, atomic_write
from flowtactic.output.document import Document, Section, Table
from flowtactic.output.html.page import render
from flowtactic.output.tables import write_table
from flowtactic.readers.stats import IngestStats
from flowtactic.studies.samples import ATTACK

RESULTS = "results.csv"
REPORT = "report.html"
LAB_CAVEAT = "Scores on a lab's rows say little about another network."
SCORES = pl.col("accuracy", "precision", "recall", "f1").name.map(str.capitalize)


@dataclass(frozen=True)
class Study:
    # Every measured figure, for a program to read.
    results: pl.DataFrame
    # For a person. The terminal shows the sections that are not marked as detail.
    document: Document


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        reason = "it is a file" if folder.is_file() else error.strerror
        raise OutputError(f"cannot make the folder {folder}: {reason}") from error


def write(study: Study, folder: Path) -> None:
    page = render(study.document).encode()
    make_folder(folder)
    # Nested, so that a failure to write the table also leaves the old report.
    with atomic_write(folder / REPORT, Output.REPORT) as stream:
        stream.write(page)
        write_table([study.results], folder / RESULTS, kind=Output.RESULTS)


def provenance(stats: IngestStats) -> str:
    return f"From {words.listing(list(map(words.printable, stats.inputs)))}. {stats.summary()}"


def class_counts(rows: pl.DataFrame) -> dict[str, int]:
    return {"Attack rows": rows.filter(ATTACK).height, "Benign rows": rows.filter(~ATTACK).height}


def assemble(title: str, sections: Sequence[Section], stats: IngestStats, quick: bool) -> Document:
    """A study's report, which ends with the files that were read."""
    files = [(words.printable(each.name), each.flows) for each in stats.files if each.flows]
    table = Table(pl.DataFrame(files, ["File", "Rows"], orient="row"))
    sections = [*sections, Section("Files", table, detail=True)]
    return Document(title + (" (quick run)" if quick else ""), sections)
