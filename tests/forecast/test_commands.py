"""The commands, the model file and the study."""

import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest
from forecast.planted import KNOCKERS, planted

from flowtactic.api.forecasting import predict_risk, train_forecaster
from flowtactic.errors import InputError
from flowtactic.forecast.model import Forecaster
from flowtactic.forecast.settings import Effort
from flowtactic.studies.forecast import plan

# Trees trained on `planted()` with a window of 12 and a horizon of 30 seconds. Never remake it.
FORMAT_1 = Path(__file__).with_name("format-1.forecaster")


@pytest.fixture
def log(tmp_path):
    planted(3, hours=1).write_parquet(path := tmp_path / "flows.parquet")
    return path


def test_a_format_1_file_still_opens_and_warns():
    warnings = predict_risk(planted(7, hours=1), FORMAT_1).warnings()
    assert [each.sources[0] for each in warnings] == list(KNOCKERS)


@pytest.mark.parametrize("learner", ["trees", "cnn-lstm-attention"])
def test_a_saved_model_gives_the_same_risk(trained, learner, log, tmp_path):
    model = trained(learner).model
    model.save(tmp_path / "model")
    assert predict_risk(log, tmp_path / "model").risk.equals(predict_risk(log, model).risk)


@pytest.mark.parametrize("learner", ["trees", "cnn-lstm"])
def test_the_seed_decides_the_file(cli, log, tmp_path, learner):
    options = ["--learner", learner, "--window", 5, "--epochs", 1, "--horizon", "30s"]
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert (
            cli("forecast", "train", log, *options, "--seed", seed, "-o", tmp_path / name)[0] == 0
        )
    a, b, c = (Forecaster.load(tmp_path / name).scorer.parts() for name in "abc")
    assert a == b != c
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize("learner", ["trees", "cnn-lstm-attention"])
@pytest.mark.parametrize("damage", ["empty", "cut", "features", "window"])
def test_a_damaged_model_is_refused(trained, learner, damage, tmp_path):
    trained(learner).model.save(path := tmp_path / "model")
    with zipfile.ZipFile(path) as archive:
        manifest, (name, weights) = (
            json.loads(archive.read("manifest.json")),
            *((each, archive.read(each)) for each in archive.namelist()[1:]),
        )
    weights = {"empty": b"", "cut": weights[:500]}.get(damage, weights)
    manifest["encoding"] = manifest["encoding"][4 * (damage == "features") :]
    manifest["settings"]["window"] *= damage != "window"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        archive.writestr(name, weights)
    with pytest.raises(InputError, match="damaged"):
        Forecaster.load(path)


def test_train_then_predict(cli, log, tmp_path):
    model, page = tmp_path / "model", tmp_path / "page.html"
    options = ["--window", 12, "--horizon", "30s", "--features", 8, "--report", page]
    code, out, _ = cli("forecast", "train", log, *options, "-o", model)
    assert (code, "as before (classifier)" in out, "ROC curves" in page.read_text()) == (0, 1, 1)
    assert len(Forecaster.load(model).manifest.features) == 8

    out = cli("forecast", "predict", log, "--model", model, "--format", "jsonl")[1]
    each_flow = pl.read_ndjson(io.StringIO(out))
    assert each_flow.height == pl.read_parquet(log).height
    assert each_flow["time"].is_sorted()
    out = cli("forecast", "predict", log, "--model", model, "--format", "csv", "--every", "10m")[1]
    spans = pl.read_csv(io.StringIO(out))
    assert (spans["flows"].sum(), spans["risk"].max()) == (
        each_flow.height,
        each_flow["risk"].max(),
    )
    out = cli("forecast", "predict", log, "--model", FORMAT_1, "--report", page)[1]
    assert KNOCKERS[0] in out.partition("Early warnings")[2]
    assert "Warning level" in page.read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--window", 0], "a window is"),
        (["--window", 500], "needs 5,000 flows"),
        (["--horizon", "soon"], "is no span"),
        (["--horizon", "2h"], "no labelled horizon"),
        (["--horizon", "10m"], "every window is followed"),
        (["--features", "some"], "'all' or a number"),
        (["--features", 0], "at least one feature"),
        (["--tactic", "mischief"], "not an ATT&CK tactic"),
        (["--tactic", "impact"], "no window is followed by Impact"),
    ],
)
def test_bad_training_options(cli, log, tmp_path, options, message):
    code, _, errors = cli("forecast", "train", log, *options, "-o", tmp_path / "model")
    assert (code, message in errors, (tmp_path / "model").exists()) == (2, True, False)


def test_flows_without_labels_cannot_train():
    with pytest.raises(InputError, match="no labels"):
        train_forecaster(planted(hours=1).drop("label", "label_tactic"))


def test_attacks_in_the_training_period_only(cli, tmp_path):
    flows = planted(hours=2)
    flows = pl.concat([flows[:600], flows[600:].filter(label="benign")])
    flows.write_parquet(log := tmp_path / "flows.parquet")
    code, out, errors = cli("forecast", "train", log, "-o", tmp_path / "model")
    assert (code, "cannot judge" in out, "not calibrated" in errors) == (0, True, True)


def test_a_model_of_a_tables_columns_says_what_a_log_lacks():
    flows = planted(hours=1)
    table = flows.with_columns(table_ttl=pl.col("orig_p") % 7)
    with pytest.raises(InputError, match="table_ttl"):
        predict_risk(flows, train_forecaster(table).model)
    assert not train_forecaster(table, flow_columns=True).model.reads_table


def test_trees_need_no_extra(log, tmp_path):
    script = (
        "import sys; sys.modules.update(torch=None, sklearn=None, safetensors=None)\n"
        "from flowtactic.api.forecasting import *\n"
        f"print(len(predict_risk({str(log)!r}, train_forecaster({str(log)!r}).model).risk))\n"
        f"train_forecaster({str(log)!r}, learner='lstm')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert int(done.stdout) == pl.read_parquet(log).height
    assert "needs the extra 'deep'" in done.stderr


def test_the_study_runs_every_sweep_under_both_protocols(cli, log, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "QUICK", plan.Budget(Effort(epochs=1, windows=64), folds=2))
    monkeypatch.setattr("flowtactic.training.forecasting.scoring._RESAMPLES", 5)
    assert cli("study", "forecast", log, "--quick", "--out", tmp_path / "out")[0] == 0
    results = pl.read_csv(tmp_path / "out/results.csv")
    sweeps = {
        "reference",
        "classifier",
        "window",
        "horizon",
        "features",
        "grouping",
        "architecture",
    }
    assert set(results.filter(protocol="sound")["sweep"]) == sweeps
    assert set(results.filter(protocol="published")["sweep"]) == {*sweeps, "labels"}
    # Guessing is the only traffic to port 22.
    assert results.filter(sweep="classifier")["roc_auc"].min() > 0.99
    assert "runs 2 of the 5 folds" in (tmp_path / "out/report.html").read_text()


def test_the_default_horizon_is_a_minute_where_the_flows_suit_it():
    flows = planted(hours=2)
    assert str(train_forecaster(flows.lazy(), features="all").model.settings.horizon) == "1 minute"
    ceaseless = planted(hours=1, attacks_an_hour=120)
    whole_seconds = flows.with_columns(pl.col("ts").dt.truncate("1s")).drop("uid")
    for each in (ceaseless, whole_seconds):
        assert str(train_forecaster(each).model.settings.horizon) == "1 flow"


def test_a_label_file_or_a_named_column_labels_the_flows(cli, log, tmp_path):
    flows = pl.read_parquet(log)
    table = flows.drop("label_tactic").rename({"label": "Verdict", "orig_h": "Who"})
    table.write_csv(tmp_path / "table.csv")
    flows.drop("^label.*$").write_parquet(tmp_path / "bare.parquet")
    (tmp_path / "marks.csv").write_text("host,port\n10.0.1.2,22\n10.9.9.9,\n")
    train = ["forecast", "train", "--format", "jsonl", "-o", tmp_path / "m"]
    who = ["--column", "orig_h=Who"]
    _, scores, _ = cli(*train, log)
    marked = cli(*train, tmp_path / "bare.parquet", "--label-file", tmp_path / "marks.csv")
    assert (marked[1], "marks.csv:3: this label covers no flow" in marked[2]) == (scores, True)
    assert cli(*train, tmp_path / "table.csv", "--label", "Verdict", *who)[1] == scores != ""
    assert (
        cli("forecast", "predict", tmp_path / "table.csv", "--model", tmp_path / "m", *who)[0] == 0
    )
