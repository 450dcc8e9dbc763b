"""The resampling study from its inputs to its results."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl
from scipy import stats

from flowtactic import attack
from flowtactic.errors import FlowtacticError, InputError
from flowtactic.models.features import FLOW_FEATURES
from flowtactic.progress import Progress
from flowtactic.readers.duplicates import drop_repeats
from flowtactic.readers.sources import Inputs
from flowtactic.studies import samples
from flowtactic.studies.jobs import Job, run_jobs
from flowtactic.studies.resampling import report, runs, welch
from flowtactic.studies.resampling.runs import OVER_FIRST, UNDER_FIRST, Effort
from flowtactic.studies.results import Study
from flowtactic.studies.samples import ATTACK, PUBLISHED, SOUND, carries

_FEATURES = (*FLOW_FEATURES, "orig_p", "service", "history", "missed_bytes")
_LEAST_FLOWS, _LEAST_BENIGN = 4, 50
_SERIES = ("tactic", "protocol", "method", "order", "k")
_PAPER_TACTICS = ("TA0004", "TA0006")
# At ratio 0.1, for k = 3, 5 and 8, from the paper's Tables 1 to 31.
_PAPER_F1 = {
    ("TA0004", "borderline", OVER_FIRST): (0.880, 0.853, 0.510),
    ("TA0006", "borderline", OVER_FIRST): (0.740, 0.843, 0.670),
    ("TA0004", "svm", OVER_FIRST): (0.977, 0.816, 0.189),
    ("TA0006", "svm", OVER_FIRST): (0.752, 0.852, 0.784),
    ("TA0004", "borderline", UNDER_FIRST): (0.733, 0.772, 0.142),
    ("TA0006", "borderline", UNDER_FIRST): (0.741, 0.728, 0.780),
    ("TA0004", "svm", UNDER_FIRST): (0.816, 0.807, 0.142),
    ("TA0006", "svm", UNDER_FIRST): (0.758, 0.827, 0.726),
}
_PAPER = pl.DataFrame(
    {"tactic": tactic, "method": method, "order": order, "k": k, "ratio": 0.1, "paper_f1": f1}
    for (tactic, method, order), scores in _PAPER_F1.items()
    for k, f1 in zip((3, 5, 8), scores, strict=True)
)


def run(
    inputs: Inputs,
    tactics: Sequence[str],
    effort: Effort,
    seed: int,
    folder: Path,
    progress: Progress,
) -> Study:
    repeated, stats = samples.read(inputs, progress)
    repeated = repeated.drop_nulls("label")
    flows = drop_repeats(repeated.with_columns(still_open=False))
    # Merging leaves the rows in no set order.
    flows = flows.sort("ts", "uid", *_FEATURES, "label_tactic", maintain_order=True)
    sets = {}
    for tactic in _tactics(flows, tactics):
        for protocol, rows in ((PUBLISHED, repeated), (SOUND, flows)):
            benign = samples.subsample(rows.filter(~ATTACK), effort.benign_rows, seed)
            sets[tactic, protocol] = pl.concat([benign, rows.filter(carries(tactic))])
    results = summarise(run_jobs(list(_jobs(sets, effort, seed)), folder, progress))
    return Study(results, report.document(results, sets, stats, effort, seed))


def _tactics(flows: pl.DataFrame, wanted: Sequence[str]) -> list[str]:
    """Those asked for, or else the paper's two, or else the two rarest."""
    counts = {each: flows.filter(carries(each)).height for each in attack.TACTICS}
    enough = [each for each in counts if counts[each] >= _LEAST_FLOWS]
    if not enough or flows.filter(~ATTACK).height < _LEAST_BENIGN:
        raise InputError(
            f"the resampling study needs at least {_LEAST_BENIGN} benign flows and "
            f"{_LEAST_FLOWS} labelled with one ATT&CK tactic, as UWF's are"
        )
    chosen = []
    for name in wanted:
        if not (tactic := attack.find_tactic(name)):
            raise FlowtacticError(f"'{name}' is not an ATT&CK tactic")
        if tactic.id not in enough:
            raise InputError(
                f"{tactic.name} needs {_LEAST_FLOWS} flows, and the inputs hold {counts[tactic.id]}"
            )
        chosen.append(tactic.id)
    papers = [each for each in _PAPER_TACTICS if each in enough]
    return list(dict.fromkeys(chosen)) or papers or sorted(enough, key=counts.__getitem__)[:2]


def _jobs(sets: report.Sets, effort: Effort, seed: int) -> Iterator[Job]:
    for (tactic, protocol), rows in sets.items():
        names = [name for name in _FEATURES if rows[name].count()]
        for number in range(seed, seed + effort.runs):
            sides = samples.at_random(rows, 0.7, number)
            training, testing = samples.datasets(sides, names, None if protocol == SOUND else rows)
            about = {"tactic": tactic, "protocol": protocol}
            yield Job(runs.run, (about, training, testing, effort, number))


def summarise(records: pl.DataFrame) -> pl.DataFrame:
    """A row for each setting: means over its runs, and whether Welch's test chooses it."""
    chosen = []
    for series, rows in records.drop_nulls("ratio").group_by(_SERIES):
        by_ratio = rows.group_by("ratio")
        scores = {ratio: each.select(welch.MEASURES).to_numpy() for (ratio,), each in by_ratio}
        choice = {"ratio": welch.choose(scores), "welch_choice": True}
        chosen.append(dict(zip(_SERIES, series, strict=True)) | choice)
    f1, count = pl.col("f1"), records.group_by(*_SERIES, "ratio").len()["len"][0]
    half = float(stats.t.ppf(0.975, count - 1)) * f1.std() / count**0.5
    results = records.group_by(*_SERIES, "ratio", maintain_order=True).agg(
        pl.len().alias("runs"),
        (pl.col("added") == 0).sum().alias("runs_not_oversampled"),
        pl.col("tp", "fp", "fn", "tn").sum(),
        pl.mean("accuracy", *welch.MEASURES).round(6),
        f1_low=(f1.mean() - half).clip(0, 1).round(6),
        f1_high=(f1.mean() + half).clip(0, 1).round(6),
    )
    keys = [*_SERIES, "ratio"]
    results = results.join(pl.DataFrame(chosen), on=keys, how="left", maintain_order="left")
    keys.remove("protocol")
    results = results.join(_PAPER, on=keys, how="left", maintain_order="left")
    return results.with_columns(pl.col("welch_choice").fill_null(False))
