"""What every study returns, and how it is written."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from flowtactic.errors import OutputError
from flowtactic.files import Output, atomic_write
from flowtactic.output.document import Document
from flowtactic.output.html.document import render
from flowtactic.output.tables import write_table

RESULTS = "results.csv"
REPORT = "report.html"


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
