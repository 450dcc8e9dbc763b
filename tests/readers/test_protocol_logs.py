"""Each declared log becomes a table of its schema, from every spelling and by every route."""

import io
import json
import sys
from contextlib import closing
from datetime import UTC, datetime

import polars as pl
import pytest
from readers.logs import ROWS, jsonl, tsv
from watch.sensor import Sensor

from flowtactic import logs
from flowtactic.engines import local
from flowtactic.engines.blocks import FEED, Feed
from flowtactic.engines.engine import LOCAL
from flowtactic.errors import InputError
from flowtactic.readers.load import load
from flowtactic.readers.request import Request
from flowtactic.schema import DAY, FLOW
from flowtactic.watch.state import State
from flowtactic.watch.window import Window

MODULE = """
import polars as pl
from flowtactic.logs import LogType

fields = {"path": pl.String, "job.size": pl.Int64, "rate": pl.Float64, "ok": pl.Boolean}
fields |= {"trays": pl.String, "file": pl.String}
LOG = LogType("printer", fields, (("trays",),), lambda rows: {"jobs": rows}, dict)
"""
ENDS = {"id.orig_h": "2001:DB8:0::1", "id.orig_p": 5, "id.resp_h": "10.0.0.2", "id.resp_p": 53}
START = {"ts": 86400.5, "uid": "C1", **ENDS}
COMMON = (datetime(1970, 1, 2, 0, 0, 0, 500_000, UTC), "C1", "2001:db8::1", 5, "10.0.0.2", 53)
JOB = START | {"path": "dns", "job.size": -7, "rate": 0.5, "ok": True, "trays": "a,b", "file": "f"}
QUERY = START | {"query": "A.example.com.", "answers": "10.0.0.9"}


@pytest.fixture
def printer(tmp_path_factory, monkeypatch):
    (folder := tmp_path_factory.mktemp("logs")).joinpath("printer.py").write_text(MODULE)
    monkeypatch.setattr(logs, "__path__", [*logs.__path__, str(folder)])
    logs.log_types.cache_clear()
    yield logs.log_types()["printer"]
    logs.log_types.cache_clear()
    del sys.modules["flowtactic.logs.printer"]


def gather(*feeds):
    request = Request(protocol_logs=True, flowless=True)
    return LOCAL.gather([Feed([each]) for each in feeds], request)


def rows_of(blocks, log):
    return pl.concat(blocks.logs[log].map(pl.DataFrame.clone)).sort("ts")


def sizes(blocks):
    return {log: sum(table.map(len)) for log, table in blocks.logs.items()}


def as_json(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        tsv([JOB], "printer"),
        tsv([JOB], "printer").replace("#path\tprinter\n", ""),
        as_json(JOB | {"trays": ["a", "b"]}),
        as_json({key.replace(".", "_"): value for key, value in JOB.items()}),
        as_json(JOB | {"job.size": None, "job": {"size": -7}, "@stream": "printer"}),
    ],
    ids=["tsv", "no path", "json", "underscores", "nested"],
)
def test_one_module_adds_a_log_to_batch_and_watch(printer, tmp_path, text):
    sensor = Sensor(tmp_path)
    sensor.append(tsv())
    sensor.append(text, "printer.log")
    sensor.once()
    with closing(State(sensor.state)) as state:
        for blocks in gather(sensor.logs / "conn.log"), Window(state, DAY, 1000).blocks():
            rows = rows_of(blocks, "printer")
            assert rows.schema == printer.schema
            assert rows.rows() == [(*COMMON, "dns", -7, 0.5, True, "a,b", "f")]


def test_rows_that_were_stored_before_a_log_gained_fields_still_open(printer, tmp_path):
    old = pl.DataFrame([COMMON], logs.COMMON, orient="row").with_columns(gone=1, rate=2)
    with closing(State(tmp_path)) as state:
        window = Window(state, DAY, 1000)
        window.add("printer", old)
        window.add("printer", old.with_columns(ok=True))
        window.add("retired", old)
        state.commit()
        assert list(window.blocks().logs) == ["printer"]
        rows = rows_of(window.blocks(), "printer")
    assert rows.schema == printer.schema
    assert rows.select("rate", "ok").rows() == [(2.0, None), (2.0, True)]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (["a", "10.0.0.9"], "a,10.0.0.9"),
        (['TXT "a,b" \\x00'], 'TXT "a\\x2cb" \\x00'),
        ([1, 2.5], "1,2.5"),
        ("[2001:db8::1]", "[2001:db8::1]"),
        ([], None),
        ("", None),
    ],
)
def test_json_values_are_spelt_as_in_tsv(save, value, text):
    rows = rows_of(gather(save(as_json(QUERY | {"answers": value}))), "dns")
    assert rows.select("query", "answers").rows() == [("A.example.com.", text)]


@pytest.mark.parametrize("unset", ["-", "(empty)"])
def test_unset_and_empty_fields_are_null(save, unset):
    rows = rows_of(gather(save(tsv([QUERY | {"uid": unset, "answers": unset}], "dns"))), "dns")
    assert rows.select("uid", "answers").rows() == [(None, None)]


def test_a_rows_log_is_told_by_its_name_and_then_by_its_most_telling_fields(save):
    request, hello = {"host": "a.com", "method": "GET", "uri": "/"}, {"server_name": "a.com"}
    rows = [
        request,
        request | {"_path": "sip"},
        {"host": "shipper"},
        hello,
        hello | {"client_initial_dcid": "00"},
        {"@stream": "open_ssl"},
    ]
    blocks = gather(save(as_json(*(START | row for row in rows))))
    assert sizes(blocks) == {"http": 1, "quic": 1, "ssl": 2}
    assert blocks.stats.summary() == (
        "Read 1 HTTP row, 1 QUIC row and 2 SSL rows from 1 file. Skipped 2 rows of other log types."
    )
    assert sizes(gather(save(tsv() + tsv([START | request], "sip")))) == {}


@pytest.mark.parametrize("text", [tsv() + tsv([QUERY], "dns"), jsonl([*ROWS, QUERY])])
def test_standard_input_gives_every_log(monkeypatch, text):
    stream = io.TextIOWrapper(io.BufferedReader(io.BytesIO(text.encode())))
    monkeypatch.setattr(sys, "stdin", stream)
    assert gather("-").stats.summary() == (
        "Read 3 flows from 1 file, and 1 DNS row from 1 file. Skipped nothing."
    )


def test_without_flows_there_is_one_empty_block(save):
    blocks = gather(save(tsv([QUERY], "dns"), "dns.log"))
    for each in blocks, blocks.where(pl.col("orig_p") > 0):
        assert [(block.schema, block.height) for block in each.map(lambda x: x)] == [(FLOW, 0)]
        assert (each.origin, sizes(each)) == (0, {"dns": 1})


def test_what_needs_flows_leaves_protocol_logs_alone_and_says_when_it_has_none(save, tmp_path):
    dns = save(tsv([QUERY], "dns"), "dns.log")
    with pytest.raises(InputError, match="no usable connection log"):
        load(tmp_path)
    with pytest.raises(InputError, match="a Zeek log with no connection records"):
        LOCAL.gather([Feed([dns])], Request(protocol_logs=True))
    conn = save(tsv(), "conn.log")
    assert [[e.name for e in load(each)[1].files] for each in (tmp_path, conn)] == [[str(conn)]] * 2


def test_the_logs_of_a_loggers_rotation(save):
    stamp = "10:00:00-11:00:00"
    conn = save(tsv(), f"conn.{stamp}-logger-1.log")
    summary = save("a table for people\n", f"conn-summary.{stamp}-logger-1.log")
    save(tsv([QUERY], "dns"), f"dns.{stamp}-logger-1.log")
    save(tsv([QUERY | {"uid": "C2"}], "dns"), f"dns.{stamp}-logger-2.log")
    assert sizes(gather(conn)) == {"dns": 1}
    assert gather(summary.parent).stats.summary() == (
        "Read 3 flows from 1 file, and 2 DNS rows from 2 files. Skipped 1 file of other kinds."
    )


@pytest.mark.parametrize("block_rows", [90, 10**6], ids=["on disk", "in memory"])
def test_a_repeated_row_counts_once_and_is_the_first_feeds(save, monkeypatch, block_rows):
    monkeypatch.setattr(local, "BLOCK_ROWS", block_rows)
    queries = [QUERY | {"ts": 86400.0 + 61 * number} for number in range(300)]
    blocks = gather(save(tsv(queries[:200], "dns"), "a"), save(jsonl(queries[100:]), "b"))
    assert rows_of(blocks, "dns")["ts"].dt.epoch("s").to_list() == [each["ts"] for each in queries]
    assert max(blocks.logs["dns"].map(len)) <= block_rows
    assert blocks.stats.summary() == "Read 300 DNS rows from 2 files. Skipped 100 repeated rows."
    assert sizes(blocks.logs_where(pl.col(FEED) == 1)) == {"dns": 100}
