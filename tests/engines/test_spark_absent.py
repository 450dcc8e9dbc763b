"""What needs no Java: the messages without it, and reading a text file in parts."""

import json
import os
import subprocess
import sys
from itertools import pairwise

import polars as pl
import pytest
from readers import logs

from flowtactic import extras
from flowtactic.readers.load import load, read_sources
from flowtactic.readers.parts import Context, TextPart, lines_between, text_head
from flowtactic.readers.request import Request
from flowtactic.readers.sources import Source
from flowtactic.readers.stats import FileStats


@pytest.fixture
def log(tmp_path):
    (path := tmp_path / "conn.log").write_text(logs.tsv())
    return path


@pytest.mark.parametrize(("version", "said"), [(None, "none in"), ("1.8.0_402", "is Java 8")])
def test_without_a_recent_java(log, tmp_path, version, said):
    pytest.importorskip("pyspark", reason="the extra 'spark' is not installed")
    if version:
        (java := tmp_path / "bin" / "java").parent.mkdir()
        java.write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
        java.chmod(0o755)
    command = [sys.executable, "-m", "flowtactic", "convert", log, "-o", tmp_path / "out.csv"]
    variables = os.environ | {"JAVA_HOME": str(tmp_path)}
    ran = subprocess.run([*command, "--engine", "spark"], env=variables, capture_output=True)
    (line,) = ran.stderr.decode().splitlines()
    assert ran.returncode == 2
    assert line.startswith("error: Spark needs Java 17")
    assert said in line


def test_without_the_extra(log, cli, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    code, _, said = cli("detect", log, "--engine", "spark")
    assert (code, "pip install '.[spark]'" in said) == (2, True)


def test_a_master_needs_spark(log, cli):
    code, _, said = cli("detect", log, "--master", "local")
    assert (code, said) == (2, "error: --master needs --engine spark\n")


ROWS = logs.many(40)
TURNED = [dict(reversed(row.items())) for row in ROWS]
TEXTS = {
    "joined": logs.tsv(ROWS)
    + logs.tsv([{"ts": 1, "query": "a"}] * 99, "dns")
    + logs.tsv(TURNED)
    + "broken",
    "json": logs.jsonl(ROWS) + "{cut\n" + json.dumps({"ts": 1, "query": "a"}) + "\n" + logs.jsonl(),
    "csv": "A title\n" + logs.csv(ROWS) + "1,2\n" + logs.csv(ROWS).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("size", [997, 4000])
@pytest.mark.parametrize("kind", TEXTS)
def test_parts_add_up_to_the_whole_file(tmp_path, kind, size):
    (path := tmp_path / "flows").write_bytes(data := TEXTS[kind].encode())
    expected, stats = load(path, repeats=True)
    total, before, batches = FileStats(str(path), named=True), Context(), []
    for span in pairwise(range(0, len(data) + size, size)):
        part = TextPart(text_head(data), before, lines_between(path, *span))
        batches += read_sources([Source(part, entry := FileStats(str(path), True))], Request())
        total.add(entry)
        before += Context.of(lines_between(path, *span))
    assert total.broken == 1
    assert [total] == stats.files
    assert pl.concat(rows for _, rows in batches).drop("still_open").equals(expected)
