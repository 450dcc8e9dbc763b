"""The ensemble study's report."""

from collections.abc import Sequence

import polars as pl

from flowtactic.models.learner import Dataset
from flowtactic.output.document import Document, Section, Table, bar_plot
from flowtactic.readers.stats import IngestStats
from flowtactic.studies.ensemble.splits import VALUES
from flowtactic.studies.ensemble.voting import NORMALISED, PRINTED, Split
from flowtactic.studies.results import LAB_CAVEAT, assemble, provenance
from flowtactic.studies.samples import PUBLISHED, SOUND
from flowtactic.training.methods.catalogue import TITLES

_TITLES = TITLES | {PRINTED: "Ford-CSWV, as printed", NORMALISED: "Ford-CSWV, normalised"}
_MODEL = pl.col("model").replace(_TITLES).alias("Model")

_BY_FILE = (
    f"Published protocol: a sample is a whole capture, as its first {VALUES:,} feature values, "
    "and the files are split 80/20. Sound protocol: a sample is a flow, and carries its file's "
    "label. The files are dealt into groups; in turn one tests, one validates and the rest train. "
    "In training and validation the classes weigh the same, and so do a class's files. Test "
    "flows count one each, over all turns. "
    "A few malicious captures prove the path, not the accuracy."
)
_BY_ROW = (
    "A sample is a row, without its ports. Published protocol: the rows are split 80/20 at "
    "random. Sound protocol: of each kind of row, the first 60% train, the next 20% validate, and "
    "those of the rest that repeat no earlier row test."
)
_BOTH = (
    "As published, scaling sees the test rows, the test rows set the members' weights, and votes "
    "are not calibrated. Soundly, scaling follows a logarithm and sees training rows only, and "
    "validation rows calibrate and weigh the members. The paper gives no settings, so each member "
    "has those of `flowtactic train`. An uncalibrated anomaly score is 0.5 at the 99th percentile "
    "of the benign training rows."
)


def document(
    results: pl.DataFrame, splits: Sequence[Split], stats: IngestStats, by_file: bool, quick: bool
) -> Document:
    counts = [(split.protocol, *map(_classes, split[2:])) for split in splits]
    sizes = pl.DataFrame(counts, ["Protocol", "Training", "Validation", "Test"], orient="row")
    rows = [f"{provenance(stats)} {LAB_CAVEAT}", _BY_FILE if by_file else _BY_ROW, _BOTH]
    about = Section("The rows", *rows, Table(sizes, "Samples, as benign + malicious"))
    sections = [about, _beside_paper(results), _votes(results)]
    return assemble("Ensemble study: Ford-CSWV", sections, stats, quick)


def _classes(dataset: Dataset) -> str:
    return f"{(~dataset.truth).sum():,} + {dataset.truth.sum():,}"


def _beside_paper(results: pl.DataFrame) -> Section:
    def share(protocol: str, part: Sequence[str], rest: Sequence[str]) -> pl.Expr:
        some, others = (
            pl.sum_horizontal(each).filter(protocol=protocol).sum() for each in (part, rest)
        )
        return some / (some + others)

    table = results.group_by(_MODEL, maintain_order=True).agg(
        pl.first("paper_accuracy").alias("Paper"),
        share(PUBLISHED, ["tp", "tn"], ["fp", "fn"]).alias("Published protocol"),
        share(SOUND, ["tp", "tn"], ["fp", "fn"]).alias("Sound protocol"),
        share(SOUND, ["tp"], ["fn"]).alias("Sound: recall"),
        share(SOUND, ["fp"], ["tn"]).alias("Sound: benign flagged"),
    )
    about = (
        "The paper's figures are on about 50 captures of its own. As printed, the ensemble's "
        "score is a sum, so eight perfect members that each say 0.15 reach 0.78. The normalised "
        "score divides by the sum of the weights."
    )
    plot = bar_plot(table.select(table.columns[:4]), "Accuracy", "Accuracy")
    return Section("Beside the paper", Table(table, "Accuracy"), about, plot)


def _votes(results: pl.DataFrame) -> Section:
    titles = {
        "benign_weight": "B",
        "malicious_weight": "M",
        "vote_on_benign": "Mean vote on benign",
        "vote_on_attack": "Mean vote on attacks",
        "roc_auc": "ROC AUC",
    }
    means = [pl.mean(name).alias(title) for name, title in titles.items()]
    tables = [
        Table(rows.group_by(_MODEL, maintain_order=True).agg(means), f"The {protocol} protocol")
        for (protocol,), rows in results.group_by("protocol", maintain_order=True)
    ]
    about = "B and M are a member's validation accuracies on benign and on malicious samples."
    return Section("Each member's vote", about, *tables)
