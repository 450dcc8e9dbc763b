"""No line is lost to a receiver that is down, slow or failing. All of them are on loopback."""

import json
import re
import socket
import tempfile
import threading
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from made_incidents import _BEACON as BEACON
from watch.sensor import as_log, scan, until

from flowtactic.incidents.incident import Severity
from flowtactic.output.records import RENDERERS
from flowtactic.watch import sinks
from flowtactic.watch.alerts import Change
from flowtactic.watch.delivery import Delivery
from flowtactic.watch.sinks import File, Syslog, Webhook

SOURCES = ["10.9.0.1", "10.9.0.2", "10.9.0.3"]
HOSTILE = replace(BEACON, title="a\n<0>forged\r\x1b[2J\x00\u2028", sources=("fd00::1",) * 500)


def delivery(state, sink):
    return closing(Delivery(state, [sink], RENDERERS["jsonl"], Severity.MEDIUM))


@pytest.mark.parametrize("trouble", ["down", "slow", "failing"])
def test_a_troubled_webhook_loses_nothing_and_stalls_nothing(sensor, receiver, trouble):
    mended = threading.Event()
    if trouble != "down":
        slow = trouble == "slow"
        receiver.answer = lambda _: 204 if mended.wait(None if slow else 0) else 503
        receiver.open()
    with sensor.following(webhook=receiver.url):
        try:
            for source in SOURCES:
                sensor.append(as_log(scan(source)))
                until(lambda source=source: sensor.about(source))
            assert not receiver.taken
        finally:
            mended.set()
        if trouble == "down":
            receiver.open()
        until(lambda: len({each["id"] for each in receiver.taken}) == len(SOURCES))
    # A line whose answer came too late is sent again.
    assert {json.dumps(each) for each in receiver.taken} == set(map(json.dumps, sensor.lines()))


def test_the_queue_outlasts_the_run_and_holds_no_secret(sensor, receiver, cli, monkeypatch):
    monkeypatch.setenv("FLOWTACTIC_WEBHOOK", receiver.url.replace("//", "//me:s3cret@") + "?k=v")
    sensor.append(as_log(scan()))
    code, _, messages = cli(*sensor.arguments, "--once")
    assert code == 0
    assert "the webhook at 127.0.0.1: Connection refused" in messages
    assert "Kept 1 line" in messages
    assert "s3cret" not in messages
    assert not any(b"s3cret" in file.read_bytes() for file in sensor.state.iterdir())
    receiver.open()
    cli(*sensor.arguments, "--once")
    assert receiver.taken == sensor.lines()
    ((path, headers),) = receiver.requests
    assert (path, headers["Authorization"]) == ("/hook/s3cret?k=v", "Basic bWU6czNjcmV0")


@pytest.mark.parametrize("status", [301, 307])
def test_a_redirect_is_a_failure(receiver, status):
    receiver.answer = lambda _: status
    receiver.open()
    with pytest.raises(OSError, match=f"status {status}"):
        Webhook(receiver.url).send("{}")
    assert [path for path, _ in receiver.requests] == ["/hook/s3cret"]


def test_an_answer_that_never_ends_is_given_up(monkeypatch):
    monkeypatch.setattr(sinks, "TIMEOUT_SECONDS", 0.3)
    done = threading.Event()

    def trickle():
        with server.accept()[0] as client, suppress(OSError):
            while not done.wait(0.02):
                client.send(b"H")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=trickle, daemon=True).start()
        with pytest.raises(OSError, match=r"no HTTP answer|timed out|reset|pipe"):
            Webhook(f"http://127.0.0.1:{server.getsockname()[1]}").send("{}")
        done.set()


def test_a_refused_line_holds_back_only_its_own_incident(state, receiver):
    receiver.answer = lambda record: 413 if record["flow_count"] == 1 else 204
    receiver.open()
    changes = [
        Change(replace(BEACON, flow_count=1), "open", None),
        Change(BEACON, "updated", Severity.HIGH),
        Change(replace(BEACON, id="other"), "open", None),
    ]
    with delivery(state, Webhook(receiver.url)) as post:
        post.post(changes)
        until(lambda: receiver.taken)
        receiver.answer = lambda _: 204
        until(lambda: not state.queued())
    assert [each["flow_count"] for each in receiver.taken if each["id"] != "other"] == [1, 120]
    assert receiver.taken[0]["id"] == "other"


def test_a_new_line_does_not_wait_for_the_retry_of_a_refused_one(state, receiver, monkeypatch):
    monkeypatch.setattr("flowtactic.watch.delivery.FIRST_RETRY_SECONDS", 1e6)
    receiver.answer = lambda record: 400 if record["id"] == "bad" else 204
    receiver.open()
    with delivery(state, Webhook(receiver.url)) as post:
        post.post([Change(replace(BEACON, id="bad"), "open", None)])
        until(lambda: post._senders[0]._failure)
        post.post([Change(BEACON, "open", None)])
        assert until(lambda: receiver.taken)[0]["id"] == BEACON.id


def test_a_receiver_hears_of_an_incident_from_when_it_is_an_alert(state, receiver):
    receiver.open()
    lead = replace(BEACON, severity=Severity.LOW)
    changes = [(lead, "open", None), (BEACON, "updated", Severity.LOW)]
    changes += [(lead, "updated", Severity.HIGH), (lead, "withdrawn", Severity.HIGH)]
    with delivery(state, Webhook(receiver.url)) as post:
        post.post([Change(*each) for each in changes])
        until(lambda: not state.queued())
    heard = [(each["status"], each["severity"]) for each in receiver.taken]
    assert heard == [("open", "high"), ("updated", "low"), ("withdrawn", "low")]


@pytest.mark.parametrize(
    ("format", "times"),
    [
        ("ocsf", lambda it: (it["time"], it["start_time"])),
        ("ecs", lambda it: (it["@timestamp"], it["event"]["start"])),
        ("eve", lambda it: (it["timestamp"], it["flow"]["start"])),
    ],
)
def test_a_siem_files_a_line_under_the_time_of_writing(tmp_path, format, times):
    render = RENDERERS[format]
    before, start = times(render(BEACON, "updated", datetime.now(UTC)))
    written, began = times(json.loads(File(tmp_path / "out").line(BEACON, "updated", render)))
    assert written >= before > began == start


@pytest.mark.parametrize("way", ["udp", "tcp", "unix"])
def test_syslog_gets_one_line_of_text(way):
    family = socket.AF_UNIX if way == "unix" else socket.AF_INET
    kind = socket.SOCK_STREAM if way == "tcp" else socket.SOCK_DGRAM
    # A socket's path has to be short.
    with socket.socket(family, kind) as server, tempfile.TemporaryDirectory() as folder:
        server.bind(f"{folder}/log" if way == "unix" else ("127.0.0.1", 0))
        server.settimeout(60)
        place = server.getsockname()
        if way == "tcp":
            server.listen()
        sink = Syslog(place if way == "unix" else f"{way}://127.0.0.1:{place[1]}")
        sink.send(sink.line(HOSTILE, "open", RENDERERS["jsonl"]))
        with server.accept()[0] if way == "tcp" else server as client:
            message = client.recv(1 << 16).decode("ascii").removesuffix("\n")
    assert message.isprintable()
    # local0.err, in the header of RFC 3164 or of RFC 5424.
    header = r"flowtactic: " if way == "unix" else r"1 \S+Z \S+ flowtactic - - - "
    assert json.loads(re.fullmatch(f"<131>{header}(.*)", message)[1])["title"] == HOSTILE.title
    assert len(message) < 2048


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", '{"b": 2}\n'),
        ('{"a": 1}\n{"b', '{"a": 1}\n{"b": 2}\n'),
        ("a note with no end", 'a note with no end\n{"b": 2}\n'),
    ],
)
def test_the_file_has_only_whole_lines(tmp_path, before, after):
    (path := tmp_path / "out.jsonl").write_text(before)
    File(path).send('{"b": 2}')
    assert path.read_text() == after
