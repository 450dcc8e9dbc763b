import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from forecast.planted import planted
from traffic import intrusion, office

from flowtactic.output.tables import write_table

PROGRAM = [sys.executable, "-m", "flowtactic"]
CONTRACT = (
    "id severity score title start end tactics techniques sources targets flow_count evidence uids"
)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    write_table([intrusion()], path := tmp_path_factory.mktemp("logs") / "conn.log")
    return path


def test_the_table_shows_alerts_then_leads_then_what_was_read_in_80_columns(cli, log):
    code, text, messages = cli("detect", log)
    assert (code, messages) == (0, "")
    assert text.index("6 alerts") < text.index(" leads") < text.index("Read 20,000 flows")
    assert max(map(len, text.splitlines())) <= 80


def test_json_lines_follow_the_contract_most_urgent_first(cli, log):
    _, text, messages = cli("detect", log, "--format", "jsonl")
    incidents = [json.loads(line) for line in text.splitlines()]
    assert all(set(CONTRACT.split()) <= set(each) for each in incidents)
    scores = [each["score"] for each in incidents]
    assert scores == sorted(scores, reverse=True)
    assert len({each["id"] for each in incidents}) == len(incidents) > 6
    assert "Read 20,000 flows" in messages
    rows = csv.DictReader(io.StringIO(cli("detect", log, "--format", "csv")[1]))
    assert [row["id"] for row in rows] == [each["id"] for each in incidents]


@pytest.mark.parametrize("name", ["flows.csv", "flows.jsonl", "flows.parquet"])
def test_flows_carry_their_verdicts(cli, log, tmp_path, name):
    text = cli("detect", log, "--format", "jsonl", "--flows", tmp_path / name)[1]
    read = {".csv": pl.read_csv, ".jsonl": pl.read_ndjson, ".parquet": pl.read_parquet}
    options = {} if name.endswith("parquet") else {"infer_schema_length": None}
    flows = read[(tmp_path / name).suffix](tmp_path / name, **options)
    counts = dict(flows["incident_id"].drop_nulls().value_counts().rows())
    assert counts == {each["id"]: each["flow_count"] for each in map(json.loads, text.splitlines())}
    flows = flows.join(intrusion().select("uid", "label"), on="uid")
    flagged = dict(
        flows.group_by("label").agg((pl.col("predicted_tactics").fill_null("") != "").mean()).rows()
    )
    assert flagged["benign"] < 0.001
    assert flagged["malicious"] > 0.95


def test_fail_on_sets_the_exit_code(cli, log, tmp_path):
    write_table([office()], quiet := tmp_path / "conn.log")
    assert cli("detect", log, "--fail-on", "high")[0] == 1
    assert cli("detect", quiet, "--fail-on", "medium")[0] == 0
    assert cli("detect", quiet, "--fail-on", "low")[0] == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--home-net", "10.0.0.300/8"], "home network like"),
        (["--flows", "flows.xlsx"], "ending picks the format"),
        (["--flows", "no/such/flows.csv"], "there is no folder"),
        (["--model", "missing.model"], "missing.model: No such file"),
        (["--format", "yaml"], "yaml"),
        (["missing.log"], "missing.log: No such file"),
    ],
)
def test_wrong_usage_exits_2_with_the_cause(cli, log, arguments, cause):
    code, text, messages = cli("detect", log, *arguments)
    assert (code, text) == (2, "")
    assert cause in messages


def test_an_output_never_replaces_an_input(cli, log):
    before = log.read_bytes()
    assert cli("convert", log, "-o", log)[0] == cli("detect", log, "--flows", log)[0] == 2
    assert log.read_bytes() == before


def test_nothing_read_is_never_no_incidents(cli, tmp_path):
    code, text, messages = cli("detect", tmp_path)
    assert (code, text) == (2, "")
    assert "nothing was read" in messages


def test_a_single_flow_is_enough(cli, tmp_path):
    write_table([office().head(1)], path := tmp_path / "conn.log")
    assert cli("detect", path, "--flows", tmp_path / "flows.csv")[:2] == (
        0,
        "No alerts\n\nRead 1 flow from 1 file. Skipped nothing.\n",
    )


def test_the_program_reads_a_pipe_in_any_time_zone_and_locale(cli, log, monkeypatch):
    expected = cli("detect", log)[1]
    monkeypatch.setenv("TZ", "Asia/Kathmandu")
    monkeypatch.setenv("LC_ALL", "C")
    done = subprocess.run(
        [*PROGRAM, "detect", "-"], input=log.read_bytes(), capture_output=True, check=True
    )
    assert done.stdout.decode() == expected


def test_a_closed_pipe_ends_quietly(log):
    with subprocess.Popen(
        [*PROGRAM, "detect", log], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_a_closed_standard_output_is_no_traceback():
    done = subprocess.run(["sh", "-c", '"$@" >&-', "sh", *PROGRAM, "--version"], check=False)
    assert done.returncode == 0


def test_a_second_interrupt_during_clean_up_is_quiet():
    script = """
import signal
from flowtactic.cli import main, start

class Work:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def interrupted():
    try:
        signal.raise_signal(signal.SIGINT)
    finally:
        Work()

main.main = interrupted
start.start()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (130, b"")


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("raise EOFError('cut')", "EOFError('cut')"),
        ("raise __import__('typer').Abort", "Abort"),
        ("raise __import__('polars').exceptions.PanicException('bad')", "PanicException('bad')"),
        ("sys.exit(1)", "SystemExit(1)"),
        ("sys.exit('gave up')", "gave up"),
    ],
)
def test_a_crash_has_its_own_code_and_a_short_message(failure, cause):
    script = f"""
import sys
from flowtactic.cli import main, start

@main.app.command()
def crash():
    {failure}

start.start()
"""
    command = [sys.executable, "-c", script, "crash"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 70
    assert cause in done.stderr.partition("flowtactic crashed: ")[2]
    assert "Traceback" not in done.stderr


def test_the_program_keeps_1_for_fail_on_and_2_for_usage(log):
    for severity, code in (("low", 1), ("grave", 2)):
        command = [*PROGRAM, "detect", log, "--fail-on", severity]
        assert subprocess.run(command, capture_output=True, check=False).returncode == code


def test_no_output_replaces_an_input_behind_a_link_or_a_redirection(cli, log, tmp_path):
    for name in ("spool", "logs"):
        (tmp_path / name).mkdir()
    (live := tmp_path / "spool/conn.log").write_bytes(log.read_bytes())
    (tmp_path / "logs/current").symlink_to(live.parent)
    (tmp_path / "spool/loop").symlink_to("loop")
    for output in (live, tmp_path / "logs/current/conn.log"):
        assert "also an input" in cli("convert", tmp_path / "logs", "-o", output)[2]
    with live.open("rb") as stream:
        command = [*PROGRAM, "detect", "-", "--flows", live]
        assert subprocess.run(command, stdin=stream, check=False).returncode == 2
    assert live.read_bytes() == log.read_bytes()


def test_a_report_replaces_a_report_and_no_log(cli, log, tmp_path):
    (other := tmp_path / "other.log").write_bytes(log.read_bytes())
    assert "is not a report" in cli("detect", "--report", other, log)[2]
    assert other.read_bytes() == log.read_bytes()
    assert cli("detect", log, "--report", "-")[0] == 2
    for _ in range(2):
        assert cli("detect", tmp_path, "--report", tmp_path / "page")[0] == 0


def test_help_loads_no_numerical_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "detect" in done.stdout
    assert not any(f" {name}\n" in done.stderr for name in ("polars", "numpy", "numba", "xgboost"))


def test_the_demo_says_that_it_is_simulated(cli):
    code, text, _ = cli("demo")
    assert code == 0
    assert text.startswith("This traffic is simulated")
    assert "6 alerts" in text


def test_a_forecaster_adds_early_warnings(cli, tmp_path):
    write_table([planted()], log := tmp_path / "conn.log")
    model = Path(__file__).parents[1] / "forecast/format-1.forecaster"
    code, text, _ = cli(
        "detect", log, "--forecast", model, "--format", "jsonl", "--report", tmp_path / "r.html"
    )
    warnings = [
        each for each in map(json.loads, text.splitlines()) if each["behaviour"] == "early_warning"
    ]
    assert code == 0
    assert warnings
    assert all(each["sources"] and each["severity"] == "low" for each in warnings)
    assert warnings[0]["id"] in (tmp_path / "r.html").read_text()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
@pytest.mark.parametrize("name", ["flows.parquet", "flows.csv", "flows.jsonl", "conn.log"])
def test_a_full_disk_is_an_error_and_no_traceback(cli, log, tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    code, _, messages = cli("convert", log, "-o", tmp_path / name)
    assert code == 2
    assert "No space left on device" in messages


def test_detect_loads_no_scikit_learn(log):
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], "detect", log]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "xgboost.core" in imports
    assert "sklearn.base" not in imports
