"""Spark gives the local engine's answers, statistics and errors. One session serves every test."""

import gzip
import json
import logging
import tomllib
from contextlib import chdir, contextmanager
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from readers import logs
from traffic import intrusion, office, records

import flowtactic
from flowtactic.engines.blocks import Feed
from flowtactic.engines.engine import LOCAL, choose
from flowtactic.errors import FlowtacticError, InputError
from flowtactic.output.tables import write_table
from flowtactic.readers.request import Request
from flowtactic.schema import in_time_order
from flowtactic.training.labelled import open_labelled

pytest.importorskip("pyspark", reason="the extra 'spark' is not installed")

from flowtactic.engines.spark.session import java_problem, open_session

EVERYTHING = Request(labels=True, features=True, placeless=True)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    if problem := java_problem():
        pytest.skip(problem)
    # Every test fails if a worker imports from the folder that Spark was started in.
    (folder := tmp_path_factory.mktemp("evidence")).joinpath("random.py").write_text("1 / 0")
    with chdir(folder):
        session = open_session("local[2]")
    yield session
    session.stop()


@contextmanager
def settings(spark, **values):
    for name, value in values.items():
        spark.sparkContext.setLocalProperty(f"spark.flowtactic.{name}", str(value))
    try:
        yield
    finally:
        for name in values:
            spark.sparkContext.setLocalProperty(f"spark.flowtactic.{name}", None)


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    write_table([intrusion()], path := tmp_path_factory.mktemp("day") / "conn.log")
    return path


def gathered(engine, *inputs, strict=False):
    blocks = engine.gather([Feed(inputs)], replace(EVERYTHING, strict=strict))
    return pl.concat(blocks.map(in_time_order)), blocks.stats


def test_the_session_stays_on_loopback(spark):
    assert spark.sparkContext.uiWebUrl is None
    assert spark.sparkContext.getConf().get("spark.driver.bindAddress") == "127.0.0.1"
    with pytest.raises(FlowtacticError, match=r"already runs on local\[2\]"):
        choose("spark", "local[3]")


def test_any_number_of_partitions_gives_the_same_incidents(spark, day):
    expected = flowtactic.detect(day)
    assert expected.alerts
    for blocks in (1, 5):
        size = day.stat().st_size // blocks + 1
        with settings(spark, blockRows=intrusion().height // blocks + 1, splitBytes=size):
            found = flowtactic.detect(day, engine=spark)
        assert found.blocks.flows.blocks.getNumPartitions() == blocks
        assert (records(found), found.summary) == (records(expected), expected.summary)


@pytest.mark.slow
def test_every_acceptance_case_gives_the_same_incidents(spark, data):
    if not (listed := data.parent / "acceptance" / "cases.toml").exists():
        pytest.skip("there are no acceptance cases beside the data")
    for number, case in enumerate(tomllib.loads(listed.read_text())["case"]):
        path, home = data / case["input"], case.get("home_net", ())
        expected = flowtactic.detect(path, home_net=home)
        with settings(spark, blockRows=expected.blocks.stats.flows // (number % 3 + 1) + 1):
            found = flowtactic.detect(path, home_net=home, engine=spark)
        assert (records(found), found.summary) == (records(expected), expected.summary), case


@pytest.fixture(scope="module")
def untidy(tmp_path_factory):
    """Every kind of file, with repeats across them, broken rows, and names that Hadoop dislikes."""
    folder, rows = tmp_path_factory.mktemp("untidy"), logs.many(3000)
    lines = logs.tsv(rows[:2000]).encode().splitlines(keepends=True)
    lines[1900] = b"not \xff a row\n"
    turned = [dict(reversed(row.items())) for row in rows[1500:]]
    (folder / "joined.log").write_bytes(b"".join(lines) + logs.tsv(turned).encode())
    (folder / "conn.00:00:00-01:00:00.log.gz").write_bytes(gzip.compress(logs.tsv().encode()))
    (folder / "cut.log.gz").write_bytes(gzip.compress(logs.jsonl(rows[:200]).encode())[:-40])
    (folder / "a [copy], 100%.csv").write_text(logs.csv() + "1,2\n")
    (folder / "dns.log").write_text("passed over")
    (folder / "empty.log").touch()
    (folder / "notes.txt").write_text("no log\n")
    return folder


@pytest.mark.parametrize("scheme", ["", "file:"])
def test_the_statistics_and_warnings_are_the_same(spark, untidy, scheme, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("flowtactic"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("flowtactic"), "propagate", False)
    expected, stats = gathered(LOCAL, untidy)
    warned = caplog.messages
    assert any("joined.log:1901" in each for each in warned)
    caplog.clear()
    with settings(spark, splitBytes=200_000):
        spark.conf.set("spark.sql.files.maxPartitionBytes", "200000")
        flows, own = gathered(choose(spark), f"{scheme}{untidy}")
        spark.conf.unset("spark.sql.files.maxPartitionBytes")
    assert flows.equals(expected)
    assert own.summary() == stats.summary()
    assert [each.removeprefix(scheme) for each in caplog.messages] == warned


@pytest.mark.parametrize("scheme", ["", "file:"])
@pytest.mark.parametrize("name", ["", "conn.log", "dns.log"])
def test_protocol_logs_give_the_same_tables(spark, tmp_path, scheme, name):
    queries = [dict(list(row.items())[:6]) | {"query": "a.com"} for row in logs.many(3000)]
    (tmp_path / "conn.log").write_text(logs.jsonl([*logs.ROWS, *queries[:9]]))
    (tmp_path / "dns.log").write_text(logs.tsv(queries, "dns") + "cut\n")
    request, tables = Request(protocol_logs=True, flowless=True), []
    with settings(spark, splitBytes=140_000, blockRows=2000):
        for engine, path in (LOCAL, tmp_path / name), (choose(spark), f"{scheme}{tmp_path / name}"):
            blocks = engine.gather([Feed([path])], request)
            rows = pl.concat(blocks.logs["dns"].map(lambda block: block)).sort("uid").rows()
            tables.append((rows, blocks.origin, list(blocks.map(len)), blocks.stats.summary()))
    assert tables[0] == tables[1]
    assert len(tables[0][0]) == 3000


def test_errors_are_the_same(spark, untidy):
    for path, strict in [("joined.log", True), ("notes.txt", False), ("absent", False)]:
        with pytest.raises(InputError) as expected:
            gathered(LOCAL, untidy / path, strict=strict)
        with settings(spark, splitBytes=300_000), pytest.raises(InputError) as raised:
            gathered(choose(spark), untidy / path, strict=strict)
        assert str(raised.value) == str(expected.value)
    with pytest.raises(InputError, match="absent: No such file"):
        gathered(choose(spark), f"file:{untidy}/absent")
    with pytest.raises(InputError, match="cannot read a pipe"):
        gathered(choose(spark), "-")


def test_a_failure_on_an_executor_is_one_line(spark):
    blocks = choose(spark).gather([Feed([office().head(9)])], Request())

    def refuse(block):
        raise InputError("our own words")

    with pytest.raises(InputError, match=r"^our own words$"):
        list(blocks.map(refuse))
    with pytest.raises(FlowtacticError, match=r"^Spark failed: ZeroDivisionError: [\w ]+$"):
        list(blocks.map(lambda block: 1 / 0))


def test_a_data_frame_or_a_large_parquet_file_is_read_in_parts(spark, tmp_path):
    broken = pl.when(pl.int_range(pl.len()) == 15_000).then(pl.lit("nowhere"))
    table = intrusion().with_columns(orig_h=broken.otherwise("orig_h"))
    table.write_parquet(path := tmp_path / "flows.parquet", row_group_size=4000)
    expected, stats = gathered(LOCAL, path)
    assert stats.files[0].faults[0][0] == 15_001
    with settings(spark, splitBytes=path.stat().st_size // 3):
        flows, own = gathered(choose(spark), path)
    assert flows.equals(expected)
    assert own == stats
    found = flowtactic.detect(spark.read.parquet(str(path)).repartition(2))
    assert records(found) == records(flowtactic.detect(path))


def test_the_executors_write_a_folder_of_parts(spark, day, cli, tmp_path):
    local, parts = tmp_path / "local.csv", tmp_path / "parts.csv"
    expected = cli("detect", day, "--flows", local, "--format", "jsonl")
    with settings(spark, blockRows=8000):
        ran = cli("detect", day, "--flows", parts, "--format", "jsonl", "--engine", "spark")
    assert ran == expected
    written = [each.read_text().splitlines() for each in sorted(parts.iterdir())]
    assert len(written) == 3
    assert [row for each in written for row in each[1:]] == local.read_text().splitlines()[1:]

    assert cli("convert", day, "-o", parts, "--engine", "spark")[0] == 0
    assert [each.name for each in parts.iterdir()] == ["part-00000.csv"]
    assert flowtactic.read(parts).equals(flowtactic.read(day))

    (parts / "thesis.txt").touch()
    code, _, said = cli("convert", day, "-o", parts, "--engine", "spark")
    assert (code, "holds other files" in said) == (2, True)
    assert sorted(tmp_path.iterdir()) == [local, parts]


@pytest.mark.slow
def test_training_and_evaluating_give_the_same_results(spark, day, cli, tmp_path):
    write_table([office(1)], benign := tmp_path / "benign.parquet")
    for engine in ("local", "spark"):
        options = ["--features", "flow", "--arima", "off", "--engine", engine]
        assert cli("train", day, "--benign", benign, "-o", tmp_path / engine, *options)[0] == 0
    assert (tmp_path / "spark").read_bytes() == (tmp_path / "local").read_bytes()
    evaluate = ["evaluate", day, "--model", tmp_path / "local", "--format", "json", "--engine"]
    assert json.loads(cli(*evaluate, "spark")[1]) == json.loads(cli(*evaluate, "local")[1])


def test_rows_without_times_keep_their_numbers(spark, tmp_path):
    sizes = np.random.default_rng(0).integers(9999, size=30_000)
    table = pl.DataFrame({"size": sizes, "kind": np.where(sizes > 9000, "attack", "normal")})
    table.write_csv(path := tmp_path / "table.csv")
    request = Request(mapping=flowtactic.TableMapping("kind", "normal"))
    expected = open_labelled([path], request)
    with settings(spark, splitBytes=path.stat().st_size // 2 + 1):
        flows = open_labelled([path], request, engine=choose(spark))
    assert (flows.has_addresses, flows.extra_columns) == (False, ("table_size",))
    own, local = (pl.concat(each.blocks.map(pl.DataFrame.clone)) for each in (flows, expected))
    assert own.equals(local)


def test_mllib_grows_the_tree_that_the_local_study_imitates(spark):
    from flowtactic.studies.hybrid import on_spark, trees

    features = np.random.default_rng(0).integers(20, size=(400, 5)).astype(float)
    truth = (features[:, 1] > 12) & (features[:, 3] < 7)
    tree = on_spark.fit_tree(spark, features, truth)
    assert (tree.predict(features) == truth).all()
    assert tree.rules() == trees.fit_tree(features, truth).rules()


@pytest.mark.slow
def test_the_hybrid_study(spark, cli, tmp_path):
    scan = pl.int_range(pl.len()) % 3 == 0
    rows = (
        office()
        .head(600)
        .with_columns(
            label=pl.when(scan).then(pl.lit("malicious")).otherwise(pl.lit("benign")),
            label_tactic=pl.when(scan).then(pl.lit("TA0043")),
            resp_bytes=scan.cast(pl.Int64),
        )
    )
    rows.write_parquet(path := tmp_path / "flows.parquet")
    for engine in ("local", "spark"):
        code, shown, _ = cli(
            "study", "hybrid", path, "--out", tmp_path / engine, "--engine", engine
        )
        assert (code, "MLlib" in shown) == (0, engine == "spark")
    local, own = (pl.read_csv(tmp_path / each / "results.csv") for each in ("local", "spark"))
    assert own["tp"].sum() > 0
    assert own.equals(local)
