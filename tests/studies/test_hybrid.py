import ast
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import confusion_matrix
from sklearn.tree import DecisionTreeClassifier
from statsmodels.tsa.arima.model import ARIMA

from flowtactic import arima
from flowtactic.output.html.page import render
from flowtactic.studies.hybrid import filters, rows, study
from flowtactic.studies.hybrid.diagnostics import diagnose
from flowtactic.studies.hybrid.filters import ALTERNATIVES
from flowtactic.studies.hybrid.minutes import forecast_minutes
from flowtactic.studies.hybrid.partition import PUBLISHED, SOUND, levels, run_partition
from flowtactic.studies.hybrid.trees import bin_edges, fit_tree

SCAN, GUESSING, IMPACT = "TA0043", "TA0006", "TA0040"
START = datetime(2024, 3, 3, tzinfo=UTC)


def flows(count=600, seed=0, start=START):
    """Benign rows, scans that send nothing, and guessing that is the size of benign rows."""
    random = np.random.default_rng(seed)
    kind = random.choice(3, count, p=[0.6, 0.2, 0.2])
    sent = np.where(kind == 1, 0, random.integers(60, 140, count))
    return pl.DataFrame(
        {
            "ts": [start + timedelta(seconds=20 * step) for step in range(count)],
            "uid": [f"C{seed}x{step}" for step in range(count)],
            "orig_p": 40000,
            "resp_p": 53,
            "orig_h": "10.0.0.5",
            "resp_h": "10.0.0.9",
            "proto": "tcp",
            "duration": random.random(count),
            "orig_bytes": sent,
            "resp_bytes": np.where(kind == 2, 900, 100),
            "orig_ip_bytes": sent + 40,
            "resp_ip_bytes": 140,
            "label": np.where(kind == 0, "benign", "malicious"),
            "label_tactic": [[None, SCAN, GUESSING][each] for each in kind],
        }
    )


def assert_the_gate_only_loses(results):
    runs = results.partition_by("protocol", "negatives", "filter", "tactic")
    for run in runs:
        assert run["level"].to_list() == ["baseline", "filtered", "end_to_end"]
        baseline, filtered, end_to_end = run.select("tp", "fp", "fn", "tn").rows()
        assert filtered[:2] == end_to_end[:2]
        assert end_to_end[0] <= baseline[0]
        assert end_to_end[0] + end_to_end[2] == baseline[0] + baseline[2]
        assert sum(end_to_end) == sum(baseline) >= sum(filtered)
    assert len(runs) == 14 * (2 + 1 + len(ALTERNATIVES))


@pytest.fixture(scope="module")
def done():
    return study.run(flows())


@pytest.mark.parametrize("seed", range(25))
def test_a_gate_never_raises_the_count_of_true_positives(seed):
    random = np.random.default_rng(seed)
    truth, flagged, passed = random.random((3, 200)) < random.uniform(0.1, 1, (3, 1))
    counts = levels(truth, flagged, passed)
    assert counts["filtered"].tp == counts["end_to_end"].tp <= counts["baseline"].tp
    gated = np.where(passed, flagged, False)
    assert counts["end_to_end"] == tuple(confusion_matrix(truth, gated, labels=[1, 0]).T.flat)


def test_no_filter_of_a_whole_study_adds_true_positives(done):
    assert_the_gate_only_loses(done.results)


def test_the_filter_keeps_the_unusual_attack_and_loses_the_ordinary_one(done):
    ends = done.results.filter(protocol="published", negatives="all", level="end_to_end")
    scan, guessing = (
        ends.row(by_predicate=pl.col("tactic") == t, named=True) for t in (SCAN, GUESSING)
    )
    assert (scan["retention"], scan["f1"]) == (1, 1)
    assert guessing["recall"] == guessing["retention"] < 0.2
    assert scan["benign_removal"] > 0.8
    assert (scan["paper_f1"], scan["paper_retention"]) == (0.9759, 0.958)


def test_a_tactic_without_test_rows_is_not_assessable(done):
    absent = done.results.filter(tactic=IMPACT)
    assert absent.select("status", "accuracy", "f1", "retention").unique().rows() == [
        ("not assessable", None, None, None)
    ]


def test_a_tactic_with_nothing_to_tell_it_from_is_not_assessable():
    results = study.run(flows().filter(label="malicious")).results.filter(tactic=SCAN)
    assert dict(results.select("negatives", "status").unique().rows()) == {
        "all": "assessed",
        "benign": "not assessable",
    }


def test_the_order_of_the_input_leaves_no_trace(done):
    again = study.run(flows().reverse())
    assert again.results.equals(done.results)
    assert render(again.document) == render(done.document)


def test_repeats_count_as_published_and_once_in_the_sound_protocol():
    once = flows(500)
    twice = pl.concat([once, once.with_columns(pl.col("label_tactic").replace(SCAN, IMPACT))])
    results = study.run(twice).results.filter(negatives="all", filter="arima", level="baseline")
    tested = results.select("protocol", pl.sum_horizontal("tp", "fp", "fn", "tn")).unique()
    assert dict(tested.rows()) == {"published": 300, "sound": 150}
    scans = once.tail(150).filter(label_tactic=SCAN).height
    sound = results.filter(pl.col("tactic").is_in([SCAN, IMPACT]), protocol="sound")
    assert sound["tp"].to_list() == [scans, scans]


@pytest.mark.parametrize(("count", "size"), [(1_004, 200), (500_001, 100_000), (800_000, 100_000)])
def test_five_equal_partitions_share_no_row(count, size):
    partitions = rows.shuffled_partitions(pl.DataFrame({"row": np.arange(count)}))
    assert [(each.height, each["train"].sum()) for each in partitions] == [
        (size, size * 7 // 10)
    ] * 5
    assert pl.concat(partitions)["row"].n_unique() == 5 * size


def test_each_recording_is_tested_on_its_own_end():
    both = pl.concat([flows(100), flows(10, start=START + timedelta(days=3))])
    train = rows.split_by_time(rows.prepare(both))["train"].to_list()
    assert train == [True] * 70 + [False] * 30 + [True] * 7 + [False] * 3


def test_the_fitter_passed_in_gets_training_rows_and_the_chosen_negatives():
    partition, seen = rows.split_by_time(rows.prepare(flows())), []

    def fitter(features, truth):
        seen.append(features.tolist())
        return fit_tree(features, truth)

    run_partition(partition, PUBLISHED, [SCAN], fitter)
    training = partition.head(420)
    without_guessing = training.filter(pl.col("label_tactic").ne_missing(GUESSING))
    assert seen == [
        each[rows.FEATURES].to_numpy().tolist() for each in (training, without_guessing)
    ]


def test_only_the_published_band_is_set_by_test_rows():
    partition = rows.split_by_time(rows.prepare(flows()))
    altered = partition.with_columns(orig_bytes=pl.when("train").then("orig_bytes").otherwise(1e9))
    for protocol, same in ((SOUND, True), (PUBLISHED, False)):
        one, other = (run_partition(p, protocol, [SCAN], fit_tree) for p in (partition, altered))
        assert (one.fit, one.rules) == (other.fit, other.rules)
        assert (one.band.mae == other.band.mae) == same


def test_both_forecasts_agree_with_statsmodels():
    series = (
        5 + np.convolve(np.random.default_rng(1).normal(size=1000), 0.8 ** np.arange(40))[:1000]
    )
    train = np.arange(1000) < 700
    fit = arima.select(series[train])
    params = [*([] if fit.order[1] else [fit.mean]), *fit.ar, *fit.ma, fit.variance]
    once = ARIMA(series[train], order=fit.order).filter(params).forecast(300)
    stepwise = ARIMA(series, order=fit.order).filter(params).predict(700)
    band = filters.forecast_once(fit, series, train)
    assert band.forecast == pytest.approx(once, abs=0.01)
    assert band.mae == pytest.approx(np.abs(series[700:] - once).mean(), abs=0.01)
    assert filters.forecast_stepwise(fit, series, train).forecast == pytest.approx(
        stepwise, abs=0.01
    )


def test_noise_is_stationary_and_a_random_walk_is_not():
    noise = np.random.default_rng(0).normal(size=2000)
    assert diagnose(noise).stationary
    assert diagnose(noise.cumsum()).stationary is False
    assert diagnose(noise.cumsum()).period is None
    assert diagnose(np.ones(100)).stationary is None


def test_evenly_spaced_lags_give_the_period():
    # The lags between pulses correlate at -1/15, inside the bound of 1.96 / sqrt(400).
    assert diagnose((np.arange(400) % 16 == 0).astype(float)).period == 16


@pytest.mark.parametrize(
    ("name", "share"),
    [
        ("mean", 2 * stats.norm.sf(np.sqrt(2 / np.pi))),
        ("z_score", 2 * stats.norm.sf(3)),
        ("iqr", 2 * stats.norm.sf(4 * stats.norm.ppf(0.75))),
        ("percentile", 0.05),
    ],
)
def test_a_filter_passes_its_share_of_a_normal_distribution(name, share):
    values = np.expm1(np.random.default_rng(0).normal(10, 1, (2, 200_000)))
    passed = ALTERNATIVES[name](*(pl.DataFrame({"orig_bytes": each}) for each in values))
    assert passed.mean() == pytest.approx(share, rel=0.1)


def test_the_isolation_forest_passes_an_outlier():
    train = np.random.default_rng(0).normal(100, 5, (500, 5))
    sides = (pl.DataFrame(each, rows.FEATURES) for each in (train, np.outer([100, 1e6], [1] * 5)))
    assert ALTERNATIVES["isolation_forest"](*sides).tolist() == [False, True]


def test_bins_are_even_and_a_common_value_wastes_none():
    spread = np.random.default_rng(0).lognormal(size=3200)
    assert np.bincount(bin_edges(spread).searchsorted(spread)).tolist() == [100] * 32
    assert len(set(bin_edges(np.append(np.zeros(30_000), spread)))) == 31


def test_with_few_values_the_tree_is_the_unbinned_one():
    random = np.random.default_rng(0)
    features = random.integers(0, 20, (2000, 5)) ** 2.0
    truth = features[:, 0] + features[:, 3] + random.normal(0, 60, 2000) > 300
    plain = DecisionTreeClassifier(max_depth=5, random_state=42).fit(features, truth)
    assert (fit_tree(features, truth).predict(features) == plain.predict(features)).all()


@pytest.mark.parametrize("seed", range(5))
def test_following_the_printed_rules_gives_the_trees_verdicts(seed):
    random = np.random.default_rng(seed)
    features = random.lognormal(3, 2, (1000, 5)).round()
    truth = np.log1p(features) @ random.normal(size=5) + random.normal(size=1000)
    tree = fit_tree(features[:700], (truth > np.median(truth))[:700])
    rules = tree.rules().replace("not this tactic", "False").replace("this tactic", "True")

    def follow(node, row):
        if isinstance(node, ast.Expr):
            return node.value.value
        below = row[rows.FEATURES.index(node.test.left.id)] <= node.test.comparators[0].value
        return follow((node.body if below else node.orelse)[0], row)

    root = ast.parse(rules).body[0]
    assert [follow(root, row) for row in features] == tree.predict(features).tolist()


def test_minutes_add_up_the_bytes_and_include_silent_ones():
    table = flows().filter(pl.col("ts").dt.hour() != 1)
    (recording,) = forecast_minutes(rows.prepare(table))
    minutes = recording.minutes
    assert minutes.height == 200
    assert minutes["orig_bytes"][0] == table["orig_bytes"][:3].sum()
    assert minutes[60:120].select("orig_bytes", "attack").unique().rows() == [(0, False)]
    assert [len(band.actual) for band in recording.bands.values()] == [60, 60]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (flows().drop("label", "label_tactic"), "labelled with ATT&CK tactics"),
        (flows().drop("label_tactic"), "labelled with ATT&CK tactics"),
        (flows(20), "at least 50 labelled flows"),
        (flows(60).with_columns(ts=START + pl.duration(days=2 * pl.int_range(60))), "no series"),
    ],
)
def test_unusable_rows_get_a_clear_error(cli, tmp_path, table, message):
    table.write_parquet(tmp_path / "in.parquet")
    code, out, error = cli("study", "hybrid", tmp_path / "in.parquet", "--out", tmp_path / "out")
    assert (code, out) == (2, "")
    assert message in error


@pytest.mark.parametrize(
    "table",
    [
        flows(50),
        flows().with_columns(pl.lit(None, pl.Int64).alias(name) for name in rows.FEATURES),
        flows().filter(label_tactic=SCAN),
    ],
    ids=["few rows", "no numbers", "one class"],
)
def test_the_command_copes_with_poor_rows(cli, tmp_path, table):
    table.write_parquet(tmp_path / "in.parquet")
    out = tmp_path / "out"
    code, printed, _ = cli("study", "hybrid", tmp_path / "in.parquet", "--out", out, "--quick")
    assert code == 0
    assert f"Sound protocol: {table.height} flows" in printed
    assert max(map(len, printed.splitlines())) <= 80
    assert_the_gate_only_loses(pl.read_csv(out / "results.csv"))


def test_on_the_uwf_rows(data):
    names = ["ZeekData22", "ZeekData24", "ZeekDataFall22/2021-12-12.parquet", "ZeekDataSum25-1"]
    results = study.run([data / "uwf" / name for name in names]).results
    assert_the_gate_only_loses(results)
    baseline = results.filter(negatives="benign", level="baseline")
    assert baseline.filter(pl.col("tp") + pl.col("fn") > 100)["f1"].min() > 0.95
    assert set(baseline.filter(status="not assessable")["tactic_name"]) >= {"Execution", "Impact"}
