"""The parts that several studies' reports share."""

from collections.abc import Sequence

import polars as pl

from flowtactic import words
from flowtactic.output.document import Document, Section, Table
from flowtactic.readers.stats import IngestStats
from flowtactic.studies.samples import ATTACK

LAB_CAVEAT = "Scores on a lab's rows say little about another network."
SCORES = pl.col("accuracy", "precision", "recall", "f1").name.map(str.capitalize)


def provenance(stats: IngestStats) -> str:
    return f"From {words.listing(list(map(words.printable, stats.inputs)))}. {stats.summary()}"


def class_counts(rows: pl.DataFrame) -> dict[str, int]:
    return {"Attack rows": rows.filter(ATTACK).height, "Benign rows": rows.filter(~ATTACK).height}


def assemble(title: str, sections: Sequence[Section], stats: IngestStats, quick: bool) -> Document:
    """A study's report, which ends with the files that were read."""
    files = [(words.printable(each.name), each.flows) for each in stats.files if each.flows]
    table = Table(pl.DataFrame(files, ["File", "Rows"], orient="row"))
    sections = [*sections, Section("Files", [table], detail=True)]
    return Document(title + (" (quick run)" if quick else ""), sections)
