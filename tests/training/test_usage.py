"""Slips that would otherwise end in a wrong model or a traceback."""

import polars as pl
import pytest
from traffic import intrusion, office

import flowtactic
from flowtactic import FlowtacticError, Recipe


def test_an_unlabelled_second_input_after_benign_is_refused(cli, tmp_path):
    a, b, labelled = (tmp_path / name for name in ("a", "b", "labelled"))
    for path in (a, b):
        office().drop("label", "label_tactic", strict=False).write_parquet(path)
    intrusion(0, 3000).write_parquet(labelled)
    code, _, messages = cli("train", labelled, "--benign", a, b, "-o", tmp_path / "m")
    assert code == 2
    assert "b has no labels" in messages
    assert "put --benign before each input" in messages


@pytest.mark.parametrize(
    ("line", "notice"),
    [
        ("train labelled --benign a b", "labelled and b. Put --benign"),
        ("train --benign=a b c", "b and c. Put --benign"),
        ("train --benign a b", "b. Put --benign"),
        ("forecast train labelled --background a b", "labelled and b. Put --background"),
        ("forecast train --background a b labelled", "b and labelled. Put --background"),
    ],
)
def test_a_notice_says_which_inputs_count_as_labelled(cli, line, notice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli(*line.split(), "-o", "m")[2].startswith(f"Labelled: {notice}")


def test_the_only_labelled_input_may_come_last(cli, tmp_path):
    office().write_parquet(usual := tmp_path / "usual.parquet")
    intrusion(0, 3000).write_parquet(labelled := tmp_path / "labelled.parquet")
    assert cli("train", "--benign", usual, labelled, "-o", tmp_path / "m")[0] == 0


def test_the_ensemble_study_drops_no_named_input(cli, tmp_path):
    for name in "abc":
        office().head(50).write_parquet(tmp_path / name)
    a, b, c, out = (tmp_path / name for name in "abcd")
    code, _, messages = cli("study", "ensemble", "--benign", a, b, "--malicious", c, "--out", out)
    assert (code, f"{b} is in neither class" in messages) == (2, True)


@pytest.mark.parametrize("steps", [["svm", "under"], "SVM, under"])
def test_a_recipe_takes_lists_and_text(steps):
    assert Recipe(resample=steps).resample == ("svm", "under")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Recipe(seed=-1), "the seed"),
        (lambda: flowtactic.evaluate([]), "give labelled flows"),
        (lambda: flowtactic.train_forecaster("x", seed=-1), "the seed"),
        (lambda: flowtactic.train_forecaster("x", learner="oracle"), "one of trees, "),
        (
            lambda: flowtactic.evaluate(intrusion().filter(label="malicious")),
            "add an input with flows labelled benign",
        ),
    ],
)
def test_wrong_usage_says_what_to_do(call, message):
    with pytest.raises(FlowtacticError, match=message):
        call()


def test_adapting_again_keeps_the_home_network():
    first = flowtactic.train(benign=office(), home_net="10.0.0.0/8")
    assert flowtactic.train(benign=office(), base=first).manifest.home_net == ("10.0.0.0/8",)


def test_a_budget_that_would_be_ignored_is_refused():
    own = flowtactic.train(intrusion(0, 3000))
    with pytest.raises(FlowtacticError, match="--budget cannot change"):
        flowtactic.train(benign=office(), base=own, recipe=Recipe(budget=0.1))


def test_members_vote_on_flows_as_they_are_read():
    flows = flowtactic.read(intrusion(0, 3000))
    model = flowtactic.train(flows, recipe=Recipe(learner="ensemble", members="tree,xgboost"))
    votes = flowtactic.member_votes(model, flows)
    highest = votes.group_by("row", maintain_order=True).agg(pl.max("Ensemble"))["Ensemble"]
    assert ((highest > 0.5) == (flows["label"] == "malicious")).mean() > 0.98
