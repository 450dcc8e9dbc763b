"""No output replaces a sensor's file, and each replaces its own earlier self."""

import bz2
import gzip
import io
import lzma
import shutil
from pathlib import Path

import polars as pl
import pytest
from traffic import office

import flowtactic
from flowtactic import OutputError
from flowtactic.files import Output, atomic_write, check_output
from flowtactic.output.parts import check_folder

HEADER = b"#separator \\x09\n#set_separator\t,\n#path\tdns\n#fields\tts\tuid\tid.orig_h\tquery\n"
TSV = HEADER + b"1.5\tC1\t10.0.0.1\texample.com\n"
PCAP = bytes.fromhex("d4c3b2a1020004000000000000000000ffff000001000000")
pl.DataFrame({"ts": [1.5], "uid": "C1", "id.orig_h": "::1"}).write_parquet(PARQUET := io.BytesIO())
FOREIGN = {
    "tsv": TSV,
    "header": HEADER,
    "json": b'{"ts":1.5,"uid":"C1","id.orig_h":"10.0.0.1","missed_bytes":0,"history":"S"}\n',
    "eve": b'{"timestamp": "2025-03-03T00:00:00+0000", "flow_id": 1, "event_type": "alert"}\n',
    "pcap": PCAP,
    "pcapng": bytes.fromhex("0a0d0d0a1c0000004d3c2b1a01000000ffffffffffffffff1c000000"),
    "gzip": gzip.compress(TSV),
    "bzip2": bz2.compress(TSV),
    "xz": lzma.compress(PCAP),
    "netflow": b"ts,src,dst,protocol,bytes\n1.5,10.0.0.1,10.0.0.2,6,40\n",
    "parquet": PARQUET.getvalue(),
    "cut parquet": PARQUET.getvalue()[:-9],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()
    office().head(200).write_parquet("flows.parquet")


@pytest.mark.parametrize("content", FOREIGN)
def test_no_kind_of_output_replaces_foreign_data(content):
    (path := Path("out")).write_bytes(FOREIGN[content])
    for kind in set(Output) - {Output.CONFIG}:
        with pytest.raises(OutputError, match=f"is not {kind.description}"):
            check_output(path, kind)


@pytest.mark.parametrize("content", [TSV, HEADER, PCAP, b""], ids=["log", "header", "pcap", "new"])
@pytest.mark.parametrize(
    "line",
    [
        "detect absent --flows logs/conn.log",
        "detect absent --flows logs/conn.log --engine spark",
        "detect absent --report logs/conn.log",
        "convert absent -o logs/conn.log",
        "train absent -o logs/conn.log",
        "evaluate absent --report logs/conn.log",
        "forecast train absent -o logs/conn.log",
        "forecast train absent -o model --report logs/conn.log",
        "forecast predict absent --model absent --report logs/conn.log",
        "simulate -o logs",
        "demo --report logs/conn.log",
        "watch logs --state state --once -o logs/conn.log",
        "suppress 00000000000000ff --reason x --config logs/conn.log",
    ],
)
def test_a_command_refuses_a_log_before_it_reads_anything(cli, line, content):
    (log := Path("logs/conn.log")).write_bytes(content)
    code, text, messages = cli(*line.split())
    assert (code, text, log.read_bytes()) == (2, "", content)
    assert messages.startswith("error: logs/conn.log")


@pytest.mark.parametrize("name", ["dns.log", "conn.00:00-01:00.log.gz", "eve.json", "eth0.pcap"])
def test_an_empty_file_is_replaced_unless_it_has_a_sensors_name(name):
    Path(name).touch()
    Path("tmp.Xa3").touch()
    check_output(Path("tmp.Xa3"), Output.MODEL)
    with pytest.raises(OutputError, match="a sensor may be writing it"):
        check_output(Path(name), Output.MODEL)


def test_functions_keep_a_log_too():
    (log := Path("dns.log")).write_bytes(TSV)
    with pytest.raises(OutputError, match="is not a model"):
        flowtactic.load_model().save(log)
    with pytest.raises(OutputError, match="is not a report"):
        flowtactic.write_report(flowtactic.detect("flows.parquet"), log)
    with pytest.raises(OutputError, match="is not a file of incidents"):
        flowtactic.watch_logs("logs", state="state", output=log, once=True)
    assert log.read_bytes() == TSV


def test_a_log_that_appears_during_the_work_is_kept():
    log = Path("dns.log")
    with pytest.raises(OutputError), atomic_write(log, Output.FLOWS):
        log.write_bytes(TSV)
    assert log.read_bytes() == TSV


def test_a_folder_of_parts_is_judged_by_their_content(cli):
    Path("all.log").mkdir()
    cli("convert", "flows.parquet", "-o", "all.log/part-00000.log")
    check_folder(Path("all.log"), Output.FLOWS)
    Path("all.log/part-00001.log").write_bytes(TSV)
    with pytest.raises(OutputError, match=r"part-00001\.log exists"):
        check_folder(Path("all.log"), Output.FLOWS)


@pytest.mark.parametrize("ending", ["log", "csv", "jsonl", "parquet"])
@pytest.mark.parametrize(
    "line", ["convert flows.parquet -o", "detect flows.parquet --flows", "simulate --flows 50 -o"]
)
def test_a_command_replaces_its_own_output(cli, line, ending):
    assert [cli(*line.split(), f"conn.{ending}")[0] for _ in range(2)] == [0, 0]


def test_a_model_replaces_a_model():
    for _ in range(2):
        flowtactic.load_model().save("model")


@pytest.mark.parametrize("format", ["jsonl", "ocsf", "ecs", "eve"])
def test_incidents_are_known_in_every_format(cli, format):
    cli("simulate", "--flows", 5000, "-o", "logs")
    Path("out").write_text(lines := cli("detect", "logs", "--format", format)[1])
    assert lines
    check_output(Path("out"), Output.INCIDENTS)


def test_a_forgotten_name_costs_no_simulated_or_converted_input(cli):
    cli("simulate", "--flows", 50, "-o", "a.log")
    shutil.copy("a.log", "b.log")
    assert cli("convert", "-o", "a.log", "b.log")[0] == 2
    cli("convert", "b.log", "-o", "c.log")
    assert cli("detect", "--flows", "c.log", "b.log")[0] == 2
