"""What a forecaster learns, what it may not know, and how it is scored."""

import numpy as np
import polars as pl
import pytest
import torch
from forecast.planted import LEAD, MIDNIGHT, planted
from sklearn import metrics

from flowtactic.api.forecasting import predict_risk, train_forecaster
from flowtactic.forecast.network import Network
from flowtactic.forecast.settings import Learner, Settings, Span
from flowtactic.forecast.timeline import in_end_order, overlay
from flowtactic.forecast.windows import FULL_SCALE, Windows
from flowtactic.schema import SECOND, TIME
from flowtactic.training.forecasting.periods import Period
from flowtactic.training.forecasting.scoring import score_onsets

BOTH = ["trees", "cnn-lstm-attention"]


def scores_of(training):
    return {row["forecaster"]: row for row in training.scores.iter_rows(named=True)}


@pytest.mark.parametrize("learner", BOTH)
def test_learns_a_planted_precursor(trained, learner):
    scores = scores_of(trained(learner))
    own = scores[learner]
    # Nothing shows in the first third of the horizon, which comes before the knock.
    assert own["onset_roc_auc"] > 0.8
    assert own["gain_low"] > 0.3
    assert own["warned"] >= 0.9 * own["onsets"] > 15
    assert own["lead_seconds"] == pytest.approx(LEAD, abs=1)
    assert own["calibration_error"] < 0.05
    assert scores["as before (labels)"]["warned"] == 0


@pytest.mark.parametrize("learner", BOTH)
def test_shuffled_labels_score_at_chance(learner):
    flows = planted()
    labels = np.where(np.random.default_rng(0).random(flows.height) < 0.3, "malicious", "benign")
    shuffled = flows.drop("label_tactic").with_columns(label=labels)
    training = train_forecaster(shuffled, learner=learner, window=12, horizon=1, epochs=3)
    assert scores_of(training)[learner]["roc_auc"] == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(("learner", "group"), [(BOTH[0], "pair"), *((b, "network") for b in BOTH)])
def test_later_flows_never_change_an_earlier_forecast(trained, learner, group):
    model, flows = trained(learner, group).model, in_end_order(planted(1, hours=1))
    whole = predict_risk(flows.drop("end"), model).risk
    for seed, cut in enumerate(np.random.default_rng(0).integers(20, flows.height, 3)):
        moment = flows["end"][int(cut)]
        other = in_end_order(planted(seed + 2, hours=1))
        # Some of these began before the moment, and would come first in start order.
        other = other.with_columns(
            duration=pl.col("duration") + 600, end=pl.col("end") + 600 * SECOND
        )
        changed = pl.concat([flows[:cut], other.filter(pl.col("end") > moment + SECOND)])
        risk = predict_risk(changed.drop("end"), model).risk
        assert risk["uid"][:cut].equals(whole["uid"][:cut])
        np.testing.assert_allclose(risk["risk"][:cut], whole["risk"][:cut], atol=2e-6, rtol=0)


def test_labels_and_row_order_do_not_reach_a_forecast(trained):
    model, flows = trained().model, planted(1, hours=1)
    bare = flows.drop("label", "label_tactic").sample(fraction=1, shuffle=True, seed=0)
    assert predict_risk(bare, model).risk.equals(predict_risk(flows, model).risk)


def test_test_flows_do_not_reach_the_model():
    flows = in_end_order(planted(hours=2)).drop("end")
    late = pl.int_range(pl.len()) > 0.71 * flows.height
    changed = flows.with_columns(
        orig_bytes=pl.when(late).then(10**9).otherwise("orig_bytes"),
        label=pl.when(late).then(pl.lit("malicious")).otherwise("label"),
    )
    one, other = (train_forecaster(each, window=5, features=6).model for each in (flows, changed))
    assert (one.manifest, one.scorer.parts()) == (other.manifest, other.scorer.parts())


@pytest.mark.parametrize("learner", [each for each in Learner if each != Learner.TREES])
def test_shared_convolutions_give_the_scores_of_copied_windows(learner):
    torch.manual_seed(0)
    matrix = np.random.default_rng(0).integers(65536, size=(60, 7), dtype=np.uint16)
    last = np.arange(60)
    windows = Windows(matrix, np.maximum(last - 7, last // 20 * 20), last, 8)
    copies = np.zeros((60, 8, 7), np.float32)
    for copy, first, end in zip(copies, windows.first, last, strict=True):
        copy[first - end - 1 :] = matrix[first : end + 1] / FULL_SCALE
    network = Network(learner, 7)
    expected = network(torch.from_numpy(copies)).sigmoid().detach()
    np.testing.assert_allclose(network.score(windows), expected, atol=1e-6)


def test_best_prefers_the_trees_to_a_barely_trained_network():
    training = train_forecaster(planted(hours=2), best=True, window=8, horizon="30s", epochs=1)
    assert training.model.settings.learner == "trees"
    assert training.scores["forecaster"][:2].to_list() == BOTH


def test_scores_match_scikit_learn(trained):
    training = trained()
    truth, scored = training.test.examples.truth, training.test.scored
    for name, row in scores_of(training).items():
        risk, yes = (each[scored] for each in training.predictions[name])
        assert row["f1"] == pytest.approx(metrics.f1_score(truth, yes))
        assert row["roc_auc"] == pytest.approx(metrics.roc_auc_score(truth, risk))
        assert row["pr_auc"] == pytest.approx(metrics.average_precision_score(truth, risk))
        assert row["brier"] == pytest.approx(metrics.brier_score_loss(truth, risk))
        assert row["pr_auc_low"] <= row["pr_auc"] <= row["pr_auc_high"]


def test_onsets_by_hand():
    # A flow every ten seconds for an hour, each two seconds long.
    rows = np.arange(364)
    timeline = pl.DataFrame({"end": rows * 10 * SECOND, "orig_h": "a", "resp_h": "b"}).with_columns(
        ts=(pl.col("end") - 2 * SECOND).cast(TIME),
        label=np.where(np.isin(rows, [50, 51, 55, 200]), "malicious", "benign"),
    )
    settings = Settings(window=1, horizon=Span(30, timed=True))
    period = Period.of(timeline, np.zeros((364, 1), np.uint16), settings, slice(None))
    # In time for the first onset, false, and too late for the second.
    assert score_onsets(period, np.isin(rows, [48, 49, 100, 200])) == (2, 1, 18.0, 2, 2.0)


def test_background_moves_onto_the_attack_day():
    attacks = in_end_order(planted(hours=2))
    background = planted(1, hours=4, start=MIDNIGHT - 400 * 86400)
    mixed = overlay(attacks, background)
    added = mixed.join(background, on="uid", suffix="_before")
    assert (added["ts"] - added["ts_before"]).dt.total_days().unique().to_list() == [400]
    assert added["label_before"].unique().to_list() == ["benign"]
    assert (mixed.height, mixed["ts"].max()) == (attacks.height + added.height, attacks["ts"].max())


def test_default_forecaster_on_unsw(data):
    training = train_forecaster(sorted((data / "tables/unsw-nb15").glob("rows-*.csv")))
    assert scores_of(training)["trees"]["roc_auc"] >= 0.90
    assert not any("ct_" in name for name in training.model.manifest.features)


def test_credential_access_on_uwf(data):
    training = train_forecaster(
        data / "uwf/ZeekData24/2024-03-03.parquet",
        background=data / "uwf/ZeekDataSum25-1/2025-05-18.parquet",
        tactic="TA0006",
        horizon="1m",
    )
    assert scores_of(training)["trees"]["gain_low"] > 0
