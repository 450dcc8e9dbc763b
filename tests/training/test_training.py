import json

import numpy as np
import polars as pl
import pytest
from traffic import HOUR, NOON, WORKSTATION, office, records, rng

import flowtactic
from flowtactic import Recipe, attack
from flowtactic.models import features
from flowtactic.output.tables import write_table
from flowtactic.simulation.connections import connections, spread
from flowtactic.simulation.network import FILES
from flowtactic.training import splits
from flowtactic.training.examples import sampling_rates
from flowtactic.training.labelled import open_labelled
from flowtactic.training.thresholds import choose

EXECUTION, PERSISTENCE = attack.TACTICS["TA0002"], attack.TACTICS["TA0003"]


def planted(seed, count=120, tactics=(EXECUTION, PERSISTENCE), port=7001):
    """An attack that no behaviour knows, so that only a trained model can find it."""
    draw = rng(seed)
    return connections(
        draw, NOON + HOUR * draw.uniform(-4, 5, count), WORKSTATION, FILES, port, service="http",
        sent=spread(draw, 70_000, 0.3, count), received=spread(draw, 90, 0.3, count),
        duration=0.2, tactics=tactics,
    )  # fmt: skip


def day(seed):
    return pl.concat([office(seed), planted(seed)])


@pytest.fixture(scope="module")
def model():
    return flowtactic.train(day(0))


def test_a_trained_model_raises_an_explained_alert_that_the_shipped_one_misses(model):
    assert not flowtactic.detect(day(1)).alerts
    found = flowtactic.detect(day(1), model=model)
    (alert,) = found.alerts
    assert (alert.sources, set(alert.tactics)) == ((WORKSTATION,), {EXECUTION, PERSISTENCE})
    assert "mainly because" in alert.evidence[0]
    flows = found.flows().filter(resp_p=7001, orig_h=WORKSTATION)
    assert (flows["predicted_tactics"] == "TA0002;TA0003").mean() > 0.95


def test_the_same_flows_in_any_order_give_the_same_file(model, tmp_path):
    model.save(tmp_path / "a")
    flowtactic.train(day(0).reverse()).save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    reopened = flowtactic.detect(day(1), model=tmp_path / "a")
    assert records(reopened) == records(flowtactic.detect(day(1), model=model))


def test_no_feature_is_an_address_a_time_or_a_label(model):
    assert set(model.manifest.features) <= {*features.SIGNALS, *features.FLOW_FEATURES}
    assert not {"ts", "uid", "orig_h", "resp_h", "label", "label_tactic"} & set(
        model.manifest.features
    )


def test_a_rare_tactic_is_named_and_an_unnamed_attack_is_reported_as_such(cli, tmp_path):
    rare = planted(2, 4, (attack.IMPACT,), port=7002)
    write_table(
        [
            pl.concat(
                [office(), planted(0).with_columns(label_tactic=pl.lit(None, pl.String)), rare]
            )
        ],
        log := tmp_path / "conn.log",
    )
    code, _, messages = cli("train", log, "-o", tmp_path / "m")
    assert code == 0
    assert "Too few flows to learn Impact: 4" in messages
    found = flowtactic.detect(day(1), model=tmp_path / "m")
    assert found.alerts[0].tactics == ()
    assert "no known tactic" in found.alerts[0].title
    assert "unknown" in found.flows()["predicted_tactics"]


@pytest.mark.parametrize(
    "text",
    [
        "host,peer,port,start,end,tactic\n"
        "{0},{1},7001,2025-03-03 07:00,2025-03-03T18:00:00Z,TA0002\n",
        "\ufeffOur test\r\n\r\nHost;Peer;Port;Start;End;Tactic\r\n"
        "{0};{1};7001;3.3.2025 07:00;;execution\r\n;;;;;\r\n",
    ],
)
def test_a_file_of_hosts_and_times_labels_a_log(tmp_path, text):
    (tmp_path / "labels.csv").write_text(text.format(WORKSTATION, FILES), newline="")
    trained = flowtactic.train(day(0).drop("^label.*$"), label_file=tmp_path / "labels.csv")
    assert [target.id for target in trained.manifest.targets] == ["TA0002"]
    assert flowtactic.detect(day(1), model=trained).alerts[0].tactics == (EXECUTION,)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ip,tactic\n", "no header with a host column"),
        ("host,begin\n", ":1: unknown column 'begin'"),
        ("host\n\n10.0.0\n", ":3: host '10.0.0' is not an IP address"),
        ("host,tactic\n10.0.0.1,Hacking\n", ":2: 'Hacking' is not an ATT&CK tactic"),
        ("host,start\n10.0.0.1,03/04/2025 10:00\n", ":2: start '03/04/2025 10:00' is not a time"),
    ],
)
def test_a_wrong_label_file_is_refused_with_its_line(tmp_path, text, cause):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(flowtactic.InputError, match=cause):
        flowtactic.train(day(0), label_file=tmp_path / "labels.csv")


@pytest.mark.parametrize(
    ("flows", "cause"),
    [
        (lambda: office().drop("^label.*$"), "has no labels"),
        (lambda: planted(0), "0 benign flows.*--benign"),
        (lambda: office().filter(label="benign"), "0 malicious flows"),
    ],
)
def test_flows_that_cannot_train_a_model_are_refused(flows, cause):
    with pytest.raises(flowtactic.InputError, match=cause):
        flowtactic.train(flows())


def test_arima_off_is_stored_and_leaves_no_forecast_in_the_evidence(tmp_path):
    flowtactic.train(day(0), recipe=Recipe(arima="off")).save(tmp_path / "m")
    model = flowtactic.load_model(tmp_path / "m")
    assert "surprise" not in model.manifest.features
    assert flowtactic.detect(day(1), model=model).traffic.surprises.table.is_empty()


def test_a_gate_never_raises_the_count_of_true_positives():
    result = flowtactic.evaluate(day(0), recipe=Recipe(arima="gate"))
    assert 0 < result.gate["benign_removal"] < 1
    for tactic in result.tactics:
        baseline, filtered, end_to_end = (level["tp"] for level in tactic["levels"].values())
        assert baseline >= filtered == end_to_end


@pytest.mark.parametrize("kind", ["time", "random", "network"])
def test_no_flow_is_on_both_sides_of_a_split(kind):
    flows = open_labelled([day(0), day(0).head(5000), planted(3)])
    for earlier, later, _ in splits.folds(flows, kind, 0.7):
        sides = [
            {uid for uids in side.blocks.map(lambda block: block["uid"]) for uid in uids}
            for side in (earlier, later)
        ]
        assert not sides[0] & sides[1]
        assert len(sides[0] | sides[1]) == day(0).height + 120


def test_a_split_is_by_the_clock_unless_classes_share_no_period():
    earlier, later, how = splits.by_time(
        open_labelled([pl.concat([office().filter(label="benign"), planted(0)])]), 0.7
    )
    assert how == "by time"
    assert earlier.flow_counts["clock"].max() < later.flow_counts["clock"].min()
    apart = planted(0).with_columns(pl.col("ts").dt.offset_by("1y"))
    earlier, later, how = splits.by_time(
        open_labelled([office().filter(label="benign"), apart]), 0.7
    )
    assert "within each input," in how
    assert sorted(later.counts().values())[0] == 36


def test_sampling_keeps_every_flow_of_a_rare_class():
    assert sampling_rates({0: 10**7, 1: 10**5, 2: 40}, 10_040) == {2: 1, 1: 0.05, 0: 0.0005}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("budget", [0, 0.01, 0.2])
def test_a_threshold_keeps_to_its_budget(seed, budget):
    draw = rng(seed)
    truth, weights = draw.random(2000) < 0.3, draw.integers(1, 9, 2000).astype(float)
    probabilities = (draw.beta(2, 5, 2000) + 0.3 * truth).clip(0.01, 0.99).round(2)
    flagged = probabilities >= choose(probabilities, truth, ~truth, weights, budget)
    assert np.average(flagged[~truth], weights=weights[~truth]) <= budget
    assert flagged.any()


def test_evaluate_counts_what_detect_flags(cli, model, tmp_path):
    model.save(tmp_path / "m")
    write_table([day(1)], log := tmp_path / "conn.log")
    code, text, _ = cli(
        "evaluate",
        log,
        "--model",
        tmp_path / "m",
        "--format",
        "json",
        "--report",
        tmp_path / "r.html",
    )
    result = json.loads(text)
    flows = flowtactic.detect(log, model=model).flows().join(day(1)["uid", "label"], "uid")
    flagged = dict(flows.group_by("label").agg((pl.col("predicted_tactics") != "").sum()).rows())
    assert (code, result["methods"][0]["tp"], result["methods"][0]["fp"]) == (
        0,
        flagged["malicious"],
        flagged["benign"],
    )
    (execution,) = [each for each in result["tactics"] if each["id"] == "TA0002"]
    assert execution["support"] == 120
    assert execution["f1_interval"][0] <= execution["f1"] <= execution["f1_interval"][1]
    assert result["incidents"]["false_alerts"] == 0
    assert result["incidents"]["seconds_to_first_alert"] > 0
    assert "training_data" not in [leak["kind"] for leak in result["leaks"]]
    assert "Leak audit" in (tmp_path / "r.html").read_text()


def test_the_audit_tells_when_a_model_is_scored_on_its_training_flows(model):
    assert flowtactic.evaluate(day(0).head(-7), model=model).leaks[0]["kind"] == "training_data"


def test_leaving_one_network_out_tests_on_each():
    result = flowtactic.evaluate([day(0), day(1)], split="network")
    assert [each["benign"] + each["attack"] for each in result.inputs] == [day(0).height] * 2
