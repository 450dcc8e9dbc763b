"""The command's options and errors, and the state that it keeps."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from readers.logs import PROBE, tsv
from watch.sensor import as_log, scan

from flowtactic.schema import DAY
from flowtactic.watch import state as state_module
from flowtactic.watch.sinks import File
from flowtactic.watch.window import Window

HERE = Path(__file__).parent


def probes(ports):
    return tsv([PROBE | {"uid": f"C{port:017}", "id.resp_p": port} for port in ports])


def test_version_1_state_is_taken_up(sensor, receiver):
    """It has read the first 60 probes, reported them, and still owes the webhook that line."""
    sensor.state.mkdir()
    shutil.copyfile(HERE / "version-1.sqlite", sensor.state / "state.sqlite")
    sensor.append(probes(range(1, 81)))
    receiver.open()
    assert sensor.once(webhook=receiver.url).startswith("Read 20 flows. Skipped nothing.")
    opened, updated = receiver.taken
    assert sensor.lines() == [updated]
    assert (opened["status"], opened["flow_count"]) == ("open", 60)
    assert (updated["id"], updated["status"], updated["flow_count"]) == (
        opened["id"],
        "updated",
        80,
    )


def test_the_names_of_version_1_become_rows_of_their_logs(sensor):
    """It has read 3 probes, 2 DNS rows in TSV and 1 in JSON, 1 TLS row and 1 HTTP row."""
    sensor.state.mkdir()
    shutil.copyfile(HERE / "version-1-names.sqlite", sensor.state / "state.sqlite")
    for _ in range(2):
        with closing(state_module.State(sensor.state)) as state:
            blocks = Window(state, DAY, 1000).blocks()
            logs = {
                name: pl.concat(each.map(lambda rows: rows)) for name, each in blocks.logs.items()
            }
        assert sum(blocks.map(len)) == 3
        assert logs["dns"].sort("ts").select("query", "qtype", "rcode", "answers").rows() == [
            ("a.example.com", 1, 0, "edge.example,203.0.113.1"),
            ("b.example.com", 16, 3, None),
            ("c.example.com", 1, 0, "edge.example,203.0.113.3"),
        ]
        assert logs["ssl"].select(
            pl.col("ts").dt.epoch("ms"), "orig_h", "resp_h", "resp_p"
        ).rows() == [(1_700_000_004_500, "10.1.0.5", "203.0.113.1", 443)]
        assert (logs["ssl"]["server_name"].item(), logs["http"]["host"].item()) == (
            "tls.example.com",
            "web.example.com",
        )


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("notes.txt", "", 2),
        ("conn.log", "no log\n", 2),
        ("conn.log", tsv([PROBE | {"ts": "never"}]), 2),
        ("software.log", tsv([{"ts": 1, "name": "curl"}], "software"), 2),
        ("conn.log", "", 0),
        ("conn.log", probes([1]), 0),
        ("dns.log", tsv([{key: PROBE[key] for key in list(PROBE)[:6]} | {"query": "a"}], "dns"), 0),
    ],
    ids=["nothing", "no log", "broken rows", "another log", "still empty", "flows", "only DNS"],
)
def test_once_fails_without_a_log_but_not_without_news(sensor, cli, name, text, code):
    sensor.append(text, name)
    for _ in range(2):
        status, _, said = cli(*sensor.arguments, "--once")
        assert (status, "found no usable Zeek or Suricata log" in said) == (code, code == 2)


def test_a_second_watcher_is_refused(sensor, state, cli, monkeypatch):
    monkeypatch.setattr(state_module, "_LOCK_SECONDS", 0)
    assert cli(*sensor.arguments, "--once") == (
        2,
        "",
        f"error: another watcher is using {sensor.state}; stop it, or name another --state\n",
    )
    state.close()
    sensor.append(b"")
    assert cli(*sensor.arguments, "--once")[0] == 0


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("PRAGMA user_version = 3", "has state version 3"),
        ("PRAGMA application_id = 7", "another program's"),
        ("UPDATE flows SET arrow = x'00'", "rows cannot be read"),
        ("UPDATE records SET value = x'7b'", "not usable state"),
        ("DELETE FROM flows", "rows are missing"),
        (None, "not usable state"),
    ],
)
def test_state_that_cannot_be_used_is_left_alone(sensor, cli, damage, cause):
    sensor.state.mkdir()
    path = shutil.copyfile(HERE / "version-1.sqlite", sensor.state / "state.sqlite")
    state_module.State(sensor.state).close()
    if damage:
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            db.execute(damage)
    else:
        path.write_text("not a database, but long enough to be taken for one" * 9)
    before = path.read_bytes()
    code, _, message = cli(*sensor.arguments, "--once")
    assert (code, path.read_bytes()) == (2, before)
    assert cause in message


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--webhook", "ftp://127.0.0.1/s3cret", "https://"),
        ("--webhook", "http://127.0.0.1:s3cret/", "https://"),
        ("--webhook", "http:///s3cret", "https://"),
        ("--syslog", "localhost", "udp://"),
        ("--state", __file__, "is a file"),
        ("--days", "nan", "366 days"),
        ("--max-flows", "5", "1,000 flows"),
        ("--interval", "inf", "3,600 seconds"),
        ("-o", "-", "/dev/stdout"),
        ("--home-net", "10.0.0.0/99", "10.0.0.0/99"),
        ("--forecast", "missing.model", "missing.model"),
        ("-o", "no/such/folder/out.jsonl", "there is no folder"),
    ],
)
def test_wrong_usage(sensor, cli, option, value, cause):
    code, _, message = cli(*sensor.arguments, "--once", option, value)
    assert code == 2
    assert cause in message
    assert "s3cret" not in message


def test_the_folder_has_to_exist(sensor, cli):
    sensor.logs.rmdir()
    code, _, message = cli(*sensor.arguments)
    assert (code, sensor.state.exists()) == (2, False)
    assert "is not a folder" in message


def test_a_log_is_no_output(sensor, cli):
    sensor.append(log := as_log(scan()))
    code, _, message = cli(*sensor.arguments, "--once", "-o", sensor.logs / "conn.log")
    assert (code, (sensor.logs / "conn.log").read_bytes()) == (2, log)
    assert "is one of the logs" in message


def test_it_says_when_it_has_nothing_and_how_a_backlog_goes(sensor, cli, monkeypatch):
    monkeypatch.setattr("flowtactic.watch.watcher.PROGRESS_SECONDS", 0)
    assert "no usable Zeek or Suricata log" in cli(*sensor.arguments, "--once")[2]
    sensor.append(as_log(scan()))
    assert cli(*sensor.arguments, "--once")[2].startswith("Read 200 flows. Catching up.\n")


def test_a_model_for_other_columns_is_refused_at_the_start(sensor, cli, monkeypatch):
    monkeypatch.setattr("flowtactic.models.model.Model.reads_further_columns", True)
    code, _, message = cli(*sensor.arguments, "--once")
    assert (code, sensor.state.exists()) == (2, False)
    assert "live logs lack" in message


def test_its_own_files_may_lie_among_the_logs(sensor, cli):
    sensor.append(as_log(scan()))
    state, sensor.output = sensor.logs / "state", sensor.logs / "alerts.json"
    for summary in "200 flows. Skipped nothing. Incidents: 1 open", "0 flows. Skipped nothing":
        arguments = ["--state", state, "-o", sensor.output, "--format", "eve", "--once"]
        assert cli("watch", sensor.logs, *arguments)[2].startswith(f"Read {summary}.")
    (line,) = sensor.lines()
    assert (line["event_type"], line["alert"]["metadata"]["status"]) == ("alert", ["open"])


def test_an_incident_that_went_out_in_a_siems_format_can_be_suppressed(sensor, cli, tmp_path):
    sensor.append(as_log(scan()))
    sensor.once(format="ecs")
    standing, config = sensor.state / "standing.jsonl", tmp_path / "site.toml"
    verdict = ["suppress", sensor.lines()[0]["event"]["id"], "--config", config, "--reason", "x"]
    assert "name standing.jsonl" in cli(*verdict, "--incidents", sensor.output)[2]
    assert 'source = "10.9.0.1"' in cli(*verdict, "--incidents", standing)[1]
    assert sensor.once(format="ecs", config=config).endswith("1 withdrawn.")
    assert standing.read_text() == ""


def test_a_full_disk_delays_the_lines(sensor, cli, monkeypatch):
    def refuse(self, line):
        raise OSError(28, "No space left on device")

    sensor.append(as_log(scan()))
    with monkeypatch.context() as patch:
        patch.setattr(File, "send", refuse)
        code, _, messages = cli(*sensor.arguments, "--once")
    assert (code, sensor.lines()) == (2, [])
    assert "No space left" in messages
    assert cli(*sensor.arguments, "--once")[0] == 0
    assert len(sensor.lines()) == 1
