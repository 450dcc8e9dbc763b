"""The resampling, preprocessing and ensemble studies."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics

from flowtactic.models.learner import Dataset
from flowtactic.models.learners.ensemble import Ensemble
from flowtactic.progress import no_progress
from flowtactic.simulation.scenario import simulate_days
from flowtactic.studies import jobs, samples
from flowtactic.studies.ensemble import splits, voting
from flowtactic.studies.preprocessing import scenarios
from flowtactic.studies.preprocessing.study import split
from flowtactic.studies.preprocessing.tasks import Task
from flowtactic.studies.resampling import runs, welch
from flowtactic.training.methods import preprocessing
from flowtactic.training.methods.catalogue import Algorithm


@pytest.fixture(autouse=True)
def small(monkeypatch):
    """One process, and few learners."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.setattr(scenarios, "LEARNERS", {"tree": {}, "naive-bayes": {}})
    monkeypatch.setattr(voting, "MEMBERS", ("xgboost", "mixture", "qda"))


def table(count=300, seed=0):
    rng = np.random.default_rng(seed)
    attack = rng.random(count) < 0.3
    return pl.DataFrame(
        {
            "table_size": rng.normal(size=count) + 8 * attack,
            "table_noise": rng.normal(size=count),
            "label": np.where(attack, "malicious", "benign"),
        }
    ).with_columns(ts=None, label_attack=None, label_tactic=None)


@pytest.mark.parametrize("seed", range(5))
def test_welchs_test_is_scipys(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(0.8, 0.2, 10), rng.normal(0.7, 0.05, 10)
    theirs = stats.ttest_ind(first, second, equal_var=False, alternative="greater")
    assert welch.p_greater(first, second) == pytest.approx(theirs.pvalue)


def test_the_smallest_ratio_that_no_larger_one_beats_is_chosen():
    noise = np.linspace(-0.05, 0.05, 10)[:, None]

    def choice(*means):
        return welch.choose({place: noise + mean for place, mean in enumerate(means)})

    assert choice([0.5, 0.5], [0.505, 0.5], [0.4, 0.4]) == 0
    assert choice([0.5, 0.5], [0.8, 0.5], [0.801, 0.5]) == 1
    assert choice([0.5, 0.5], [0.8, 0.2]) == 0
    assert welch.choose({0.1: np.ones((9, 2)), 0.2: np.ones((9, 2))}) == 0.1
    assert welch.choose({0.1: np.zeros((9, 2)), 0.2: np.ones((9, 2))}) == 0.2


def test_measures_are_scikit_learns():
    rng = np.random.default_rng(0)
    truth = rng.random(200) < 0.3
    probabilities = rng.random(200) * 0.8 + 0.2 * truth
    ours, flagged = samples.measures(truth, probabilities), probabilities >= 0.5
    assert [ours["weighted_f1"], ours["macro_precision"], ours["roc_auc"]] == pytest.approx(
        [
            metrics.f1_score(truth, flagged, average="weighted"),
            metrics.precision_score(truth, flagged, average="macro"),
            metrics.roc_auc_score(truth, probabilities),
        ]
    )


@pytest.fixture
def fitted_to(monkeypatch):
    """The bytes of every matrix that a step, a learner or a member's weights are fitted to."""
    seen = []
    for owner, name in ((preprocessing, "fit"), (Algorithm, "fit"), (Ensemble, "of")):
        real = getattr(owner, name)

        def spy(*given, real=real, **named):
            seen.extend(each.matrix.tobytes() for each in given if isinstance(each, Dataset))
            return real(*given, **named)

        monkeypatch.setattr(owner, name, spy)
    return seen


STUDIES = {
    "resampling": lambda protocol, training, validation, testing: runs.run(
        {"protocol": protocol}, training, testing, runs.Effort(ks=(3,), ratios=(1,), trees=2), 0
    ),
    "preprocessing": lambda protocol, training, validation, testing: scenarios.run(
        {"protocol": protocol, "scenario": "tuned"},
        training,
        {"split": testing},
        scenarios.QUICK,
        0,
    ),
    "ensemble": lambda protocol, *sides: voting.run(voting.Split(protocol, 0, *sides), 0),
}


@pytest.mark.parametrize("study", STUDIES)
@pytest.mark.parametrize("protocol", ["sound", "published"])
def test_test_rows_reach_a_fitted_step_only_as_published(study, protocol, fitted_to):
    sides = [table(seed=seed) for seed in range(3)]
    training, validation, testing = samples.datasets(sides, ["table_size", "table_noise"])
    STUDIES[study](protocol, training, validation, testing)
    before = fitted_to.copy()
    fitted_to.clear()
    STUDIES[study](protocol, training, validation, replace(testing, matrix=testing.matrix * 3))
    assert before
    assert (fitted_to == before) == (protocol == "sound")


def test_sound_test_rows_come_later_and_neither_repeat_nor_name_categories():
    rows = pl.concat([table(100)] * 2 + [table(30, seed=1)])
    rows = rows.with_columns(table_kind=pl.Series(["old"] * 220 + ["new"] * 10))
    training, tests = split(Task("made", "all", rows, rows[:0]), "sound", 0)
    assert (len(training), len(tests["split"])) == (161, 30)
    assert training.matrix.shape[1] == 3


def test_each_capture_is_tested_once_and_never_on_two_sides():
    files = np.arange(240) // 20
    rows = pl.DataFrame(
        {"file": files, "packet_count": files, "label": np.where(files < 3, "malicious", "benign")}
    )
    whole, *sound = splits.of_captures(rows, ["packet_count"], 0)
    assert (whole.training.matrix.shape, len(whole.testing)) == ((9, 1000), 3)
    for fold in sound:
        assert sorted(n for side in fold[2:] for n in set(side.matrix[:, 0])) == list(range(12))
        assert all(side.truth.any() for side in fold[2:])
    assert sorted(n for fold in sound for n in set(fold.testing.matrix[:, 0])) == list(range(12))


def test_an_interrupted_study_resumes(tmp_path):
    done, stop = [], {3}

    def work(number):
        if number in stop:
            raise KeyboardInterrupt
        done.append(number)
        return [{"square": number**2}]

    queue = [jobs.Job(work, (number,)) for number in range(5)]
    with pytest.raises(KeyboardInterrupt):
        jobs.run_jobs(queue, tmp_path, no_progress)
    with (tmp_path / jobs.JOURNAL).open("a") as stream:
        stream.write('\n["cut sh')
    stop.clear()
    for _ in range(2):
        records = jobs.run_jobs(queue, tmp_path, no_progress)
        assert records["square"].to_list() == [0, 1, 4, 9, 16]
    assert done == [0, 1, 2, 3, 4]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("studies") / "flows.parquet"
    pl.concat(simulate_days(3000, 0)).write_parquet(path)
    return path


def study(cli, out, *arguments):
    code, shown, said = cli("study", *arguments, "--quick", "--out", out)
    assert code == 0, said
    assert "The rows" in shown
    assert "The rows" in (out / "report.html").read_text()
    return pl.read_csv(out / "results.csv")


def test_resampling_reports_every_setting_and_one_choice_for_each(cli, log, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "QUICK", runs.Effort(2, (3,), (0.1, 1.0), 3, 500))
    results = study(cli, tmp_path, "resampling", log, "--tactic", "discovery")
    assert results.height == 2 * (2 + 2 * 2 * 2)
    assert results["welch_choice"].sum() == 2 * 2 * 2
    assert set(results["method"]) == {"none", "class_weights", "borderline", "svm"}
    assert results.equals(study(cli, tmp_path / "again", "resampling", log, "--tactic", "TA0007"))


def test_preprocessing_scores_kdds_test_file_apart(cli, data, tmp_path):
    results = study(cli, tmp_path, "preprocessing", data / "tables/kdd99")
    assert results.height == 2 * 3 * 3
    separate = results.filter(test="separate_file")
    assert set(separate.select(pl.sum_horizontal("tp", "fp", "fn", "tn")).to_series()) == {3000}
    assert results.filter(protocol="published", learner="tree")["f1"].min() > 0.99


def test_the_ensemble_takes_a_table(cli, log, tmp_path):
    results = study(cli, tmp_path, "ensemble", log)
    assert results.height == 2 * (3 + 2)
    assert results.filter(model="ford-cswv-normalised")["accuracy"].min() > 0.9


def test_the_ensemble_takes_captures(cli, data, tmp_path):
    benign = [f"--benign={data}/pcap/benign/{name}.pcap" for name in ("zoom", "waze", "android")]
    results = study(cli, tmp_path, "ensemble", *benign, data / "pcap/malicious")
    tested = results.filter(protocol="sound", model="qda").select(pl.sum("fp") + pl.sum("tn"))
    assert tested.item() == 33 + 33 + 69


@pytest.mark.parametrize("name", STUDIES)
def test_unlabelled_input_is_refused(name, cli, log, tmp_path):
    pl.read_parquet(log).select(pl.exclude("^label.*$")).write_parquet(tmp_path / "bare.parquet")
    code, _, said = cli("study", name, tmp_path / "bare.parquet", "--out", tmp_path / "out")
    assert code == 2
    assert f"the {name} study needs" in said
    assert not (tmp_path / "out").exists()
