"""The resampling study's report."""

from collections.abc import Mapping

import polars as pl

from flowtactic.attack import TACTICS
from flowtactic.output.document import Document, Figure, Section, Table, axes, headed, line
from flowtactic.readers.stats import IngestStats
from flowtactic.studies.resampling import runs
from flowtactic.studies.results import LAB_CAVEAT, SCORES, assemble, class_counts, provenance
from flowtactic.studies.samples import ATTACK, PUBLISHED, SOUND
from flowtactic.training.methods.resampling import OVERSAMPLERS
from flowtactic.training.metrics import wilson

Sets = Mapping[tuple[str, str], pl.DataFrame]

_TITLES = {**OVERSAMPLERS, runs.NONE: "No resampling", runs.WEIGHTS: "Class weights"}
_METHOD = pl.col("method").replace(_TITLES).alias("Method")
_ORDER = pl.col("order").replace({runs.OVER_FIRST: "over", runs.UNDER_FIRST: "under"})
_SETTING = (_METHOD, _ORDER.alias("First"), pl.col("k"))
_INTERVAL = pl.concat_str(pl.col("f1_low", "f1_high").cast(pl.Decimal(3, 2)), separator=" to ")


def document(
    results: pl.DataFrame, sets: Sets, stats: IngestStats, effort: runs.Effort, seed: int
) -> Document:
    tactics = results["tactic"].unique(maintain_order=True)
    sections = [
        _rows(sets, stats, effort, seed),
        *(_beside_paper(results.filter(tactic=each), sets[each, SOUND]) for each in tactics),
        *(_every_setting(results.filter(tactic=each)) for each in tactics),
    ]
    return assemble("Resampling study: rare tactics", sections, stats, effort == runs.QUICK)


def _rows(sets: Sets, stats: IngestStats, effort: runs.Effort, seed: int) -> Section:
    counts = pl.DataFrame(
        {"Tactic": TACTICS[tactic].name, "Protocol": protocol, **class_counts(rows)}
        for (tactic, protocol), rows in sets.items()
    )
    cap = f", and at most {effort.benign_rows:,} are used here" if effort.benign_rows else ""
    return Section(
        "The rows",
        f"{provenance(stats)} {LAB_CAVEAT}",
        Table(counts),
        f"Each of {effort.runs} runs, with seeds from {seed} up, makes its own stratified "
        "70/30 split, and resamples only the training rows. The published protocol keeps "
        "repeated rows, and bins and ranks features on all rows. The sound one counts each "
        "flow once, and fits every step to training rows. Undersampling keeps half of the "
        "benign rows.",
        "Where the paper is silent: each feature gets up to 10 bins, the 15 columns with the "
        f"most information gain are kept, and a forest has {effort.trees} trees. Departures: "
        f"addresses and times are not features. The paper has 9 million benign rows{cap}. "
        "SMOTE's SVM sees the nearest benign rows and 2,000 others. A run's ratios take their "
        "new rows from one draw, and k is lowered where there are too few rows for it.",
    )


def _beside_paper(results: pl.DataFrame, flows: pl.DataFrame) -> Section:
    ratio, choice = pl.col("ratio"), pl.col("welch_choice") | pl.col("ratio").is_null()
    published, sound = (pl.col("protocol") == each for each in (PUBLISHED, SOUND))
    least = ratio.is_null() | (ratio == ratio.min())
    table = results.group_by(_SETTING, maintain_order=True).agg(
        pl.max("paper_f1").alias("Paper, 0.1"),
        pl.col("f1").filter(published, least).first().alias("Ours, 0.1"),
        ratio.filter(published, choice).first().cast(pl.String).alias("Welch's ratio"),
        pl.col("f1").filter(published, choice).first().alias("Its F1"),
        ratio.filter(sound, choice).first().cast(pl.String).alias("Sound: ratio"),
        pl.col("f1").filter(sound, choice).first().alias("Sound: F1"),
        _INTERVAL.filter(sound, choice).first().alias("95% interval"),
    )
    methods = results.filter(sound, ratio == ratio.min()).group_by(_METHOD, maintain_order=True)
    shares = methods.agg(pl.sum("runs_not_oversampled") / pl.sum("runs")).rows()
    attacks = flows.filter(ATTACK).height
    return Section(
        TACTICS[results["tactic"][0]].name,
        Table(table, "Mean F1, at ratio 0.1 and at the ratio that Welch's test chooses"),
        *(
            f"Under the sound protocol, {name} finds no row on a border in {share:.0%} of the "
            "runs, and so adds none."
            for name, share in shares
            if share
        ),
        f"An interval covers the chance of the split alone. All runs share {attacks} attack flows, "
        "and finding every one of those would show only that recall is above "
        f"{wilson(attacks, attacks)[0]:.2f}. Welch's choice is made on test scores, as in the "
        "paper, so its F1 is a little flattering.",
        *(_plot(results.filter(protocol=each), each) for each in (PUBLISHED, SOUND)),
    )


def _plot(results: pl.DataFrame, protocol: str) -> Figure:
    name = pl.concat_str(_METHOD, _ORDER + " first", separator=", ", ignore_nulls=True)
    means = results.group_by(name, "ratio", maintain_order=True).agg(pl.mean("f1"))
    ratios = results["ratio"].drop_nulls().unique().sort()
    traces = [
        line(title, ratios, rows["f1"], "lines+markers")
        if rows["ratio"].count()
        else line(title, ratios, [rows["f1"][0]] * len(ratios), dotted=True)
        for (title,), rows in means.group_by("Method", maintain_order=True)
    ]
    caption = f"F1 under the {protocol} protocol, as the mean over k"
    return Figure(traces, axes("Ratio", "F1"), caption)


def _every_setting(results: pl.DataFrame) -> Section:
    ratio = pl.col("ratio").cast(pl.String).alias("Ratio")
    interval = _INTERVAL.alias("95% interval")
    rest = headed({"macro_precision": "Macro precision", "welch_choice": "Chosen"})
    tables = [
        Table(rows.select(*_SETTING, ratio, SCORES, interval, *rest), f"The {protocol} protocol")
        for (protocol,), rows in results.group_by("protocol", maintain_order=True)
    ]
    return Section(f"{TACTICS[results['tactic'][0]].name}: every setting", *tables, detail=True)
