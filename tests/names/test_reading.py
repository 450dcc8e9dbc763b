import gzip
import json
import subprocess
import sys

import pytest
from protocol_logs import as_json, as_tsv, handshakes, lookups, write_conn
from traffic import HOUR, NOON, STRANGER, WORKSTATION, records, rng

import flowtactic
from flowtactic.simulation import attacks

BEACON = attacks.callback(rng(), WORKSTATION, STRANGER, NOON, seconds=HOUR)
DNS = lookups(BEACON, "a.example.com")
HTTP = handshakes(BEACON, "A.example.com:8080").rename({"server_name": "host"}).with_columns(uri=1)


@pytest.fixture
def folder(tmp_path):
    write_conn(tmp_path / "conn.log", BEACON)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "data", "kind"),
    [
        ("dns.log", as_tsv(DNS), "DNS"),
        ("dns.10:00:00-11:00:00.log.gz", gzip.compress(as_json(DNS)), "DNS"),
        ("ssl.json", as_json(handshakes(BEACON, "a.example.com")), "SSL"),
        ("anything.txt", as_tsv(HTTP), "HTTP"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_kind_of_protocol_log_gives_the_name(folder, name, data, kind):
    (folder / name).write_bytes(data)
    found = flowtactic.detect(folder)
    assert found.incidents[0].domains == ("a.example.com",)
    assert found.summary == (
        f"Read 60 flows from 1 file, and 60 {kind} rows from 1 file. Skipped nothing."
    )


def test_a_named_conn_log_takes_only_the_protocol_logs_of_its_rotation(tmp_path):
    write_conn(conn := tmp_path / "conn.12:00:00-13:00:00.log", BEACON)
    (tmp_path / "dns.12:00:04-13:00:00.log").write_bytes(as_tsv(DNS))
    for other in ("dns.13:00:00-14:00:00.log", "dns.log", "lab.dns.12:00:00-13:00:00.log"):
        (tmp_path / other).write_bytes(as_tsv(lookups(BEACON, "other.org")))
    assert flowtactic.detect(conn).incidents[0].domains == ("a.example.com",)


def test_a_protocol_log_may_be_named_with_a_conn_log(folder, cli):
    (dns := folder / "dns.log").write_bytes(as_tsv(DNS))
    code, out, _ = cli("detect", folder / "conn.log", dns)
    assert (code, "Known as a.example.com" in out, "60 DNS rows" in out) == (0, True, True)


@pytest.mark.parametrize(
    ("data", "counted"),
    [
        (gzip.compress(as_tsv(DNS))[:-200], "1 damaged file ending"),
        (bytes(range(256)) * 9, "1 empty or unusable file"),
        (as_tsv(DNS) + b"half\ta row\n", "1 broken row"),
        (as_json(DNS) + b'{"ts":"never","query":"b.com"}\n{"ts":1,"que\n', "2 broken rows"),
    ],
    ids=["cut", "noise", "short row", "bad JSON"],
)
def test_a_broken_protocol_log_is_a_counted_warning(folder, caplog, data, counted):
    (folder / "dns.log").write_bytes(data)
    found = flowtactic.detect(folder, strict=True)
    assert found.incidents[0].behaviour == "beacon"
    assert f"Skipped {counted}." in found.summary
    assert "dns.log" in caplog.text


def test_an_empty_protocol_log_changes_nothing(folder):
    before = records(flowtactic.detect(folder))
    (folder / "dns.log").touch()
    (folder / "ssl.log").write_bytes(as_tsv(handshakes(BEACON, "a.com").clear()))
    assert records(flowtactic.detect(folder)) == before


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("=1+<b>\x1b[2J.evil.com", ["?1??b???2j.evil.com"]),
        ("a" * 100_000 + ".com", []),
        (STRANGER, []),
        ([f"n{number}.evil.com" for number in range(60)], ["evil.com"]),
        ([f"evil{number}.com" for number in range(60)], []),
    ],
    ids=["markup", "long", "address", "many names", "many domains"],
)
def test_names_are_plain_and_bounded(folder, cli, name, shown):
    (folder / "dns.log").write_bytes(as_json(lookups(BEACON, name)))
    assert json.loads(cli("detect", folder, "--format", "jsonl")[1])["domains"] == shown


def test_the_suffix_list_is_not_loaded_without_protocol_logs(folder):
    code = (
        "import sys, flowtactic; flowtactic.detect('.'); print('publicsuffixlist' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, check=True)
    assert run.stdout.strip() == b"False"


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("otrf/apt29-day1.log", "53 DNS rows, 62 HTTP rows"),
        ("zui/sample.ndjson", "SSL row"),
        ("zui/sample-nested-id.ndjson", "SSL row"),
        ("zui/sample.zeektsv", "SSL row"),
    ],
)
def test_real_mixed_logs_give_names_and_no_new_alert(data, name, rows):
    path = data / "zeek" / name
    found, bare = flowtactic.detect(path), flowtactic.detect(flowtactic.read(path))
    assert rows in found.summary
    assert [(each.id, each.severity) for each in found] == [
        (each.id, each.severity) for each in bare
    ]


def test_a_cut_line_in_a_mixed_log_is_warned_of_once(tmp_path, caplog):
    (log := tmp_path / "all.json").write_bytes(as_json(DNS) + b'{"ts":1,"que\n' + as_json(BEACON))
    assert flowtactic.detect(log).summary.endswith("Skipped 1 broken row.")
    assert len(caplog.messages) == 1
