"""Every learner from training to detection, and files that must not be opened."""

import io
import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import skops.io
from sklearn.linear_model import LogisticRegression

import flowtactic
from flowtactic import InputError, Recipe
from flowtactic.simulation.scenario import simulate_days
from flowtactic.training import trainer
from flowtactic.training.labelled import open_labelled
from flowtactic.training.methods.catalogue import ALGORITHMS
from flowtactic.training.methods.members import member_votes
from flowtactic.training.metrics import ranking

RECIPES = {name: Recipe(learner=name) for name in ALGORITHMS} | {
    "ensemble": Recipe(learner="ensemble", members=("tree", "mixture", "xgboost")),
    "steps": Recipe(preprocess=("zscore", "log", "minmax", "correlation", "bins", "gain=30")),
}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("learners") / "flows.parquet"
    pl.concat(simulate_days(3000, 0)).write_parquet(path)
    return path


@pytest.fixture(scope="module")
def prepared(log):
    return trainer.prepare(open_labelled([log]), Recipe(), ())


@pytest.fixture(scope="module")
def trained(prepared, tmp_path_factory):
    folder, models = tmp_path_factory.mktemp("models"), {}

    def get(name):
        if name not in models:
            models[name] = trainer.fit(prepared, RECIPES[name])
            models[name].save(folder / name)
        return models[name], folder / name

    return get


@pytest.mark.parametrize("name", RECIPES)
def test_a_learner_survives_saving_loading_and_detection(name, trained, prepared, log):
    model, path = trained(name)
    rows = prepared.validation
    probabilities = model.probabilities(rows)
    np.testing.assert_array_equal(flowtactic.load_model(path).probabilities(rows), probabilities)
    assert ranking(rows["truth"] > 0, probabilities.max(axis=1)).roc_auc > 0.75
    assert probabilities.sum(axis=1).mean() == pytest.approx((rows["truth"] > 0).mean(), abs=0.03)
    before, after = (flowtactic.detect(log, model=each) for each in (model, path))
    assert before.flows()["score"].equals(after.flows()["score"])
    assert before.flows()["score"].max() > 0


@pytest.mark.parametrize("name", ["forest", "isolation-forest", "dense"])
def test_the_same_seed_gives_the_same_file(name, trained, prepared, tmp_path):
    trainer.fit(prepared, RECIPES[name]).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == trained(name)[1].read_bytes()


@pytest.mark.parametrize("name", ["isolation-forest", "mixture"])
def test_an_unsupervised_learner_sees_no_attack_and_names_no_tactic(name, trained, prepared):
    model, _ = trained(name)
    attack = pl.col("truth") > 0
    moved = prepared.fitting.with_columns(
        duration=pl.when(attack)
        .then(1e6)
        .otherwise("duration")
        .cast(prepared.fitting["duration"].dtype)
    )
    other = trainer.fit(replace(prepared, fitting=moved), RECIPES[name])
    assert other.learner.parts() == model.learner.parts()
    assert [target.id for target in model.manifest.targets] == ["unknown"]


@pytest.mark.parametrize("name", RECIPES)
def test_extreme_and_missing_values_still_give_probabilities(name, trained, prepared):
    model, _ = trained(name)
    width = model.manifest.encoding.matrix(prepared.validation.head(1)).shape[1]
    matrix = np.float32([[3e38] * width, [-3e38] * width, [np.nan] * width])
    scores = model.learner.scores(matrix)
    assert ((scores >= 0) & (scores <= 1)).all()


def test_each_members_vote_is_shown(trained, prepared):
    model, _ = trained("ensemble")
    votes = member_votes(model, prepared.validation.head(3))
    assert votes.columns[2:] == ["Decision tree", "Gaussian mixture", "XGBoost", "Ensemble"]
    assert votes.height == 3 * len(model.manifest.targets)


def rezipped(content, name, change):
    source, stream = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(stream, "w") as target:
        for each in source.namelist():
            target.writestr(each, change(source.read(each)) if each == name else source.read(each))
    return stream.getvalue()


def refused(path, tmp_path, member, change, said):
    (tmp_path / "bad").write_bytes(rezipped(path.read_bytes(), member, change))
    with pytest.raises(InputError, match=said):
        flowtactic.load_model(tmp_path / "bad")


def with_fields(**fields):
    return lambda text: json.dumps(json.loads(text) | fields)


def padded(estimator):
    return rezipped(estimator, "schema.json", lambda text: text + b" " * (32 << 20))


TWICE = {"type": "keep", "columns": [0, 0], "width": 9}


@pytest.mark.parametrize(
    ("field", "value", "said"),
    [
        ("left_child", 10**9, "links to a node"),
        ("right_child", 0, "links to a node"),
        ("right_child", -1, "links to a node"),
        ("feature", 10**6, "reads a column"),
        ("feature", -2, "reads a column"),
    ],
)
def test_a_tree_that_reads_out_of_bounds_is_refused(field, value, said, trained, tmp_path):
    def bend(content):
        archive = zipfile.ZipFile(io.BytesIO(content))
        arrays = {
            n: np.load(io.BytesIO(archive.read(n))) for n in archive.namelist() if ".npy" in n
        }
        (name,) = (name for name in arrays if arrays[name].dtype.names)
        arrays[name][field][0] = value
        np.save(stream := io.BytesIO(), arrays[name])
        return rezipped(content, name, lambda _: stream.getvalue())

    refused(trained("tree")[1], tmp_path, "weights/estimator.skops", bend, said)


@pytest.mark.parametrize(
    ("name", "member", "change", "said"),
    [
        ("tree", "estimator.skops", lambda _: skops.io.dumps(LogisticRegression()), "untrusted"),
        ("tree", "estimator.skops", lambda _: skops.io.dumps(np.sqrt), "untrusted"),
        ("tree", "estimator.skops", lambda _: skops.io.dumps([1]), "damaged"),
        ("tree", "estimator.skops", lambda whole: whole[:500], "damaged"),
        ("tree", "estimator.skops", padded, "past the limit"),
        ("tree", "about.json", with_fields(release="0.24"), "made with scikit-learn '0.24'"),
        ("tree", "about.json", with_fields(name="forest"), "those of forest"),
        ("tree", "about.json", with_fields(width=999), "damaged"),
        ("dense", "learner/weights.safetensors", lambda whole: whole[:-9], "damaged"),
        ("dense", "learner/shape.json", with_fields(width=3), "damaged"),
        ("dense", "steps.json", with_fields(learner="pickle"), "damaged"),
        ("steps", "steps.json", with_fields(steps=[]), "damaged"),
        ("steps", "steps.json", with_fields(steps=[TWICE]), "keeps a column"),
        ("ensemble", "members.json", lambda _: "[]", "damaged"),
    ],
)
def test_a_damaged_or_mismatched_file_is_refused(name, member, change, said, trained, tmp_path):
    refused(trained(name)[1], tmp_path, f"weights/{member}", change, said)


def test_a_missing_extra_gives_the_install_line(trained, cli, log, monkeypatch):
    path = trained("tree")[1]
    monkeypatch.setattr("flowtactic.extras.find_spec", lambda name: None)
    for arguments in (
        ("detect", log, "--model", path),
        ("train", log, "--resample", "svm", "-o", path.with_name("new")),
    ):
        code, _, said = cli(*arguments)
        assert code == 2
        assert "pip install '.[lab]'" in said


def test_the_base_install_trains_and_detects_with_preprocessing(log):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["sklearn", "imblearn", "skops", "optuna", "torch", "joblib"]))
import flowtactic
flowtactic.detect({str(log)!r})
assert not [name for name in sys.modules if ".learners" in name]
recipe = flowtactic.Recipe(preprocess=("minmax",), resample=("under",))
flowtactic.detect({str(log)!r}, model=flowtactic.train({str(log)!r}, recipe=recipe))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_train_and_evaluate_take_the_same_options(cli, log, tmp_path):
    options = ["--learner", "ensemble", "--members", "tree,naive-bayes", "--preprocess", "log"]
    options += ["--resample", "under,borderline", "--ratio", "0.2", "--k", "3"]
    code, shown, said = cli("train", log, *options, "--tune", "search", "-o", tmp_path / "model")
    assert code == 0
    assert "Naive Bayes" in shown
    assert "Decision tree: chose criterion" in said
    code, shown, _ = cli("evaluate", log, *options, "--format", "json")
    assert code == 0
    assert json.loads(shown)["tactics"]
