"""The report's sections on the rows, the trees and their scores."""

from collections.abc import Mapping, Sequence

import polars as pl

from flowtactic import words
from flowtactic.attack import TACTICS
from flowtactic.output.document import Figure, Listing, Section, Table, bar_plot
from flowtactic.readers.stats import IngestStats
from flowtactic.studies.hybrid.partition import Outcome
from flowtactic.studies.hybrid.rows import BENIGN, SEED
from flowtactic.studies.hybrid.scores import NOT_ASSESSABLE
from flowtactic.studies.results import LAB_CAVEAT, SCORES

# By (protocol, negatives).
_RUNS = {
    ("published", "all"): "Published protocol",
    ("published", "benign"): "Published, benign negatives",
    ("sound", "all"): "Sound protocol",
}
_FILTERS = {
    "arima": "ARIMA",
    "mean": "Mean",
    "z_score": "Z-score",
    "iqr": "IQR",
    "percentile": "Percentile",
    "isolation_forest": "Isolation forest",
}
_ASSESSED = pl.col("status") != NOT_ASSESSABLE
_TACTIC = pl.col("tactic_name").alias("Tactic")


def _mix(rows: pl.DataFrame, noun: str) -> str:
    return f"{words.count(rows.height, noun)}, {rows.select(BENIGN.sum()).item():,} of them benign"


def rows_used(
    stats: IngestStats,
    labelled: pl.DataFrame,
    partitions: Sequence[pl.DataFrame],
    ordered: pl.DataFrame,
    thinning: int,
) -> Section:
    inputs = words.listing(stats.inputs, 6) or "a table"
    thinned = f" This quick run keeps one flow in {thinning:,}." if thinning > 1 else ""
    recordings = words.count(ordered["recording"].n_unique(), "recording")
    return Section(
        "The rows",
        f"From {inputs}. {stats.summary()} With repeats, the labels cover "
        f"{_mix(labelled, 'row')}, from {labelled['ts'][0]:%Y-%m-%d} to "
        f"{labelled['ts'][-1]:%Y-%m-%d}. {LAB_CAVEAT}",
        f"Published protocol: {_mix(pl.concat(partitions), 'row')}, shuffled with seed {SEED} "
        f"into {len(partitions)} partitions of {partitions[0].height:,}, each split 70/30. "
        "Repeats are kept, so a flow with several tactics is several rows, each a negative "
        "for the others' trees. The test span is forecast once, and its own errors set the "
        "band.",
        f"Sound protocol: {_mix(ordered, 'flow')}, in time order, each once and with all of "
        f"its tactics.{thinned} They form {recordings}, a silence of over a day ending one. "
        "The first 70% of each recording's flows train the models, and the rest test them. "
        "Each flow is forecast from those before it, and training errors set the band.",
    )


def _across_runs(results: pl.DataFrame, level: str, measure: str) -> pl.DataFrame:
    """A row a tactic: the paper's figure where it gives this measure, and then each run's."""
    rows = results.filter(filter="arima", level=level)
    runs = [
        pl.col(measure).filter(protocol=protocol, negatives=negatives).first().alias(name)
        for (protocol, negatives), name in _RUNS.items()
    ]
    paper = [pl.first(name).alias("Paper") for name in rows.columns if name == f"paper_{measure}"]
    return rows.group_by(_TACTIC, maintain_order=True).agg(*paper, *runs)


def comparison(results: pl.DataFrame) -> Section:
    somewhere = _ASSESSED.any().over("tactic")
    shown = results.filter(somewhere).with_columns(support=pl.col("tp") + pl.col("fn"))
    missing = results.filter(~somewhere)["tactic_name"].unique(maintain_order=True).to_list()
    about = (
        "The paper's figures are means over 500,000 rows drawn from the whole of UWF-ZeekData22 "
        "and 24. Ours are on the rows above, from counts added up over the partitions. Other "
        "attacks count as negatives, as in the paper's tables; with benign negatives, as in its "
        "prose, each tree learns and is tested on its tactic and benign rows only. Under our "
        "columns, n/a means not assessable: the test rows lack the tactic, or hold nothing else. "
        "The paper knows Stealth as Defense Evasion."
    )
    caveat = (
        "A filter in front of one fixed tree can only lose true positives. In the paper they rise "
        "with the filter, and its baseline precision and recall equal the class's share, as they "
        "would if labels and predictions were misaligned. Its baseline is no target to match."
    )
    end_to_end = _across_runs(shown, "end_to_end", "f1")
    measures = {
        "support": "Test rows that carry the tactic",
        "f1": "Baseline F1: the tree on all test rows",
        "retention": "Retention: the share of the tactic's rows that pass the ARIMA filter",
    }
    tables = [Table(_across_runs(shown, "baseline", name), text) for name, text in measures.items()]
    tables.append(Table(end_to_end, "End-to-end F1: a dropped attack is a miss"))
    plot = bar_plot(end_to_end, "F1", "End-to-end F1")
    notes = [f"Not assessable: {words.listing(missing, len(missing))}."] if missing else []
    blocks: list[Table | Figure] = [*tables, plot] if shown.height else []
    return Section("Beside the paper", about, *blocks, *notes, _removal(results), caveat)


def _removal(results: pl.DataFrame) -> str:
    published, sound = (
        results.filter(protocol=protocol, filter="arima")["benign_removal"][0]
        for protocol in ("published", "sound")
    )
    if published is None or sound is None:
        return "Benign removal is not assessable under both protocols: test rows lack benign ones."
    return (
        f"The filter removes {published:.1%} of the benign test rows under the published "
        f"protocol, and {sound:.1%} under the sound one. The paper's removes 93.5% of "
        "Reconnaissance's negatives."
    )


def filters(results: pl.DataFrame) -> Section:
    sound = results.filter(protocol="sound")
    ends = sound.filter(_ASSESSED, level="end_to_end")

    def across_filters(measure: str) -> pl.DataFrame:
        return ends.group_by(_TACTIC, maintain_order=True).agg(
            pl.col(measure).filter(filter=key).first().alias(name) for key, name in _FILTERS.items()
        )

    baseline = sound.filter(_ASSESSED, level="baseline", filter="arima")
    scores = across_filters("f1").insert_column(1, baseline["f1"].alias("No filter"))
    removal = pl.DataFrame(
        {name: sound.filter(filter=key)["benign_removal"][:1] for key, name in _FILTERS.items()}
    )
    about = (
        "The sound protocol, with each filter in ARIMA's place and set from the training rows. "
        "A row passes when log(1 + orig_bytes) lies outside the mean ± its mean absolute "
        "deviation, beyond 3 standard deviations (z-score), 1.5 interquartile ranges beyond the "
        "quartiles (IQR), or outside the middle 95% (percentile). The isolation forest reads all "
        "five features, and passes a row whose anomaly score is above 0.5."
    )
    retention = Table(across_filters("retention"), "Retention")
    tables = Table(scores, "End-to-end F1"), retention, Table(removal, "Benign removal")
    return Section("Other filters", about, *tables)


def levels(results: pl.DataFrame) -> Section:
    gated = results.filter(_ASSESSED, filter="arima")
    columns = [
        _TACTIC,
        pl.col("level").str.replace_all("_", " ").alias("Level"),
        pl.col("tp", "fp", "fn", "tn").name.to_uppercase(),
        SCORES,
        pl.col("paper_f1").alias("Paper's F1"),
    ]
    tables = [
        Table(gated.filter(protocol=protocol, negatives=negatives).select(columns), name)
        for (protocol, negatives), name in _RUNS.items()
    ]
    about = (
        "The tree on all test rows (baseline), on those that pass the ARIMA filter (filtered), "
        "and the two together (end to end). The filtered level does not count the attacks that "
        "the filter dropped, so it flatters the pipeline."
    )
    return Section("The three levels", about, *tables, detail=True)


def trees(outcomes: Mapping[str, Outcome]) -> Section:
    first, *_, last = outcomes
    listings = [
        Listing(rules, f"{TACTICS[tactic].name} against {negatives} negatives ({name.lower()})")
        for name in (last, first)
        for (negatives, tactic), rules in outcomes[name].rules.items()
    ]
    about = (
        "One tree per tactic: Gini, depth 5, and 32 bins a feature. Each verdict says how many of "
        "the training rows that reach it carry the tactic. Splits that change no verdict are not "
        "shown, and a tactic with no training rows has no tree."
    )
    return Section("The trees", about, *listings, detail=True)
