"""The forecasting study, for a person to read."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath

import polars as pl

from flowtactic import words
from flowtactic.forecast.settings import Learner
from flowtactic.output.document import Document, Figure, Section, Table, headed
from flowtactic.readers.stats import IngestStats
from flowtactic.studies.forecast import plan
from flowtactic.studies.forecast.plan import Budget
from flowtactic.training.forecasting.report import ONSET_COLUMNS, PR_AUC, Curve, roc_figure
from flowtactic.training.forecasting.scoring import BASELINES

Curves = Mapping[tuple[str, str], Curve]

_SOUND = pl.col("protocol") == "sound"
_TREES = pl.col("forecaster") == Learner.TREES.value
_BASELINE = pl.col("forecaster").is_in(BASELINES)
_NAMES = {"case": "Case", "forecaster": "Forecaster"}


def describe(
    results: pl.DataFrame,
    curves: Curves,
    timeline: pl.DataFrame,
    stats: IngestStats,
    budget: Budget,
    skipped: Sequence[str],
) -> Document:
    files = [PurePath(entry.name).name for entry in stats.files if entry.flows]
    attacks = (timeline["label"] == "malicious").sum()
    seconds = timeline.select(pl.max("end") - pl.min("end")).item() / 1e6
    rows = (
        f"This ran on {words.count(timeline.height, 'flow')} from {words.listing(files)}, which "
        f"span {words.span(seconds)}; {attacks:,} are attacks. {stats.summary()} The paper used "
        "all 2.5 million rows of UNSW-NB15, so its figures are context, not a target."
    )
    horizons = results.filter(_SOUND, pl.col("sweep").is_in(["reference", "horizon", "shuffled"]))
    scores = horizons.select(*headed(_NAMES | {"f1": "F1", "roc_auc": "ROC AUC"}), PR_AUC)
    sections = [
        Section("What was run", rows, *_protocols(budget), *(f"Not run: {s}." for s in skipped)),
        Section("The paper's sweeps", _sweeps(results)),
        Section(
            "Beside the baselines",
            Table(scores, "Sound protocol"),
            *_verdicts(horizons),
            *_control(horizons),
        ),
        Section(
            "Onsets",
            "An onset is the first attack flow after ten flows, or T if that is more, without "
            "one. The AUCs are for forecasts made in such quiet spells.",
            Table(horizons.select(headed(_NAMES | ONSET_COLUMNS)), "Sound protocol"),
            detail=True,
        ),
        Section("ROC curves", *_figures(results, curves), detail=True),
    ]
    return Document("Forecasting: will an attack come next?", sections)


def _protocols(budget: Budget) -> list[str]:
    effort, paper = budget.effort, plan.PAPER.effort
    spent = "Folds, batches and epochs are the paper's."
    if budget != plan.PAPER:
        spent = (
            f"To save time this departs from the paper. It runs {budget.folds} of the "
            f"{plan.FOLDS} folds. Training lasts at most {effort.epochs} epochs, not "
            f"{paper.epochs}, each of at most {effort.windows:,} windows, with a patience of "
            f"{effort.patience}, not {paper.patience}. A batch is {effort.batch} windows in runs "
            f"of {effort.run} neighbours, not {paper.batch} single ones. --paper-effort restores "
            "the paper's."
        )
    return [
        "Published protocol: flows in start order, a table's columns as they are, scaling and "
        "ranking on all rows, folds of shuffled windows, and yes from 0.5. Sound protocol: flows "
        "in end order, no labels and no ct_* columns as inputs, the first 55% for training, the "
        "next 15% for stopping, calibration and the threshold, and the last 30% for testing, with "
        "gaps of W + T.",
        spent,
        "The paper gives no layer sizes and does not name its same-flow classifier. These networks "
        "have 16 channels and 32 units, and the classifier is boosted trees. The paper's own "
        "ablation gives the full network an F1 of 0.85, where its other tables give 0.83.",
    ]


def _sweeps(results: pl.DataFrame) -> Table:
    table = results.unique("case", keep="first", maintain_order=True).select(
        "case", *headed({"paper_f1": "Paper F1", "paper_roc_auc": "Paper AUC"})
    )
    columns = {"Published": ~_SOUND, "Sound": _SOUND & ~_TREES, "Trees": _SOUND & _TREES}
    for heading, chosen in columns.items():
        rows = results.filter(chosen, ~_BASELINE)
        scores = rows.select("case", *headed({"f1": f"{heading} F1", "roc_auc": f"{heading} AUC"}))
        table = table.join(scores, on="case", how="left", maintain_order="left")
    caption = "The network under each protocol, and the trees under the sound one; AUC is ROC AUC"
    return Table(table.rename({"case": "Case"}), caption)


def _verdicts(horizons: pl.DataFrame) -> Iterator[str]:
    learned = horizons.filter(~_BASELINE)
    for (name,), rows in learned.group_by("forecaster", maintain_order=True):
        better = pl.col("gain_low").fill_null(0) > 0
        wins, rest = ("; ".join(rows.filter(each)["case"]) or "none" for each in (better, ~better))
        yield (
            f"By the 95% interval of the difference in PR AUC, {name} beats the best baseline in "
            f"these cases: {wins}. It adds nothing in these: {rest}."
        )


def _control(horizons: pl.DataFrame) -> Iterator[str]:
    areas = horizons.filter(_TREES, pl.col("horizon") == 1)["roc_auc"].drop_nulls()
    if len(areas) == 2:
        yield (
            "These times are whole seconds, so within a second the flows keep the order of the "
            f"file. Shuffling that order moves the trees' ROC AUC at T = 1 from {areas[0]:.3f} to "
            f"{areas[1]:.3f}. The difference is what the order within a second gives away, which "
            "is no warning in time."
        )


def _figures(results: pl.DataFrame, curves: Curves) -> Iterator[Figure]:
    for (protocol,), rows in results.group_by("protocol", maintain_order=True):
        reference = rows.filter(pl.col("sweep") == "reference")["case"].to_list()[:1]
        others = rows.filter(pl.col("sweep") != "reference")
        for (sweep,), cases in others.group_by("sweep", maintain_order=True):
            names = [*reference, *cases["case"].unique(maintain_order=True)]
            shown = {name: curves[protocol, name] for name in names}
            yield roc_figure(shown, f"{sweep.capitalize()}, {protocol} protocol")
