"""The parts that several studies' reports share."""

import polars as pl

from flowtactic import words
from flowtactic.output.document import Section, Table
from flowtactic.readers.stats import IngestStats
from flowtactic.studies.samples import ATTACK

LAB_CAVEAT = "Scores on a lab's rows say little about another network."
SCORES = pl.col("accuracy", "precision", "recall", "f1").name.map(str.capitalize)


def provenance(stats: IngestStats) -> str:
    return f"From {words.listing(list(map(words.printable, stats.inputs)))}. {stats.summary()}"


def class_counts(rows: pl.DataFrame) -> dict[str, int]:
    return {"Attack rows": rows.filter(ATTACK).height, "Benign rows": rows.filter(~ATTACK).height}


def files_read(stats: IngestStats) -> Section:
    files = [(words.printable(each.name), each.flows) for each in stats.files if each.flows]
    table = pl.DataFrame(files, ["File", "Rows"], orient="row")
    return Section("Files", [Table(table)], detail=True)
