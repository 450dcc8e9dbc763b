import polars as pl
import pytest
from protocol_logs import HEX, TXT, as_tsv, asked, browsing, encoded, lookups, write_conn
from traffic import intrusion

import flowtactic
from flowtactic.training import splits
from flowtactic.training.labelled import open_labelled

TUNNELLER = "10.1.0.9"


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    """An office day with a DNS tunnel, which only its names can show."""
    names = [f"{text}.t.shell.net" for text in encoded(1500, 18, HEX)]
    flows, rows = asked(names, "TXT 18 00ff00ff00ff00ff00", TUNNELLER, qtype=TXT)
    flows = flows.with_columns(label=pl.lit("malicious"), label_tactic=pl.lit("TA0011"))
    folder = tmp_path_factory.mktemp("day")
    write_conn(folder / "conn.log", browsing(), flows)
    (folder / "dns.log").write_bytes(as_tsv(lookups(browsing()), rows))
    return folder


@pytest.mark.parametrize("name", ["", "conn.log"])
def test_evaluation_reads_the_names_that_detect_reads(day, name):
    found = flowtactic.detect(day / name)
    flagged = found.flows().filter(pl.col("predicted_tactics") != "").height
    result = flowtactic.evaluate(day / name, model="shipped")
    assert result.methods[0]["tp"] + result.methods[0]["fp"] == flagged >= 1500
    assert result.incidents["alert_recall"] == 1
    assert result.read == found.blocks.stats.summary()


def test_time_to_first_alert_uses_no_name_that_was_logged_later(day):
    # A query comes every three seconds, so the first minute cannot show a tunnel.
    assert flowtactic.evaluate(day, model="shipped").incidents["seconds_to_first_alert"] > 60


def test_a_network_that_is_left_out_is_judged_by_its_own_names(day, tmp_path):
    flows = flowtactic.read(day).with_columns(pl.col("uid") + "b")
    write_conn(tmp_path / "conn.log", flows)
    result = flowtactic.evaluate([day, tmp_path / "conn.log"], split="network")
    assert f"and {flows.height:,} DNS rows from 1 file" in result.read


def test_the_current_folder_does_not_take_the_names_of_another_network(day, tmp_path, monkeypatch):
    write_conn(tmp_path / "conn.log", flowtactic.read(day).with_columns(pl.col("uid") + "b"))
    monkeypatch.chdir(tmp_path)
    relative = flowtactic.evaluate([f"../{day.name}", "."], split="network")
    assert relative.read == flowtactic.evaluate([day, tmp_path], split="network").read


def test_a_tunnel_in_benign_traffic_is_left_out(day, cli, tmp_path):
    bare = flowtactic.read(day).drop("^label.*$")
    bare.write_parquet(tmp_path / "flows.parquet")
    inputs = ["--benign", tmp_path / "flows.parquet", "--benign", day / "dns.log"]
    code, _, messages = cli("train", *inputs, "-o", tmp_path / "m")
    assert code == 0
    assert f"Left out, as an attack: {TUNNELLER}" in messages


def test_flows_that_two_networks_share_are_counted():
    first, second = intrusion(0, 3000), intrusion(1, 3000)
    inputs = [pl.concat([first, first.head(7)]), pl.concat([second, first.head(250)])]
    result = flowtactic.evaluate(inputs, split="network")
    (shared,) = [leak["text"] for leak in result.leaks if leak["kind"] == "shared"]
    assert "repeats 250 flows of a table (input 1)" in shared
    assert [each["name"] for each in result.inputs] == ["a table (input 1)", "a table (input 2)"]
    copies = [leak for leak in result.leaks if leak["kind"] == "duplicates"]
    assert len(copies) <= 2


def test_the_seed_draws_the_random_split():
    flows = open_labelled([intrusion(0, 3000)])
    one, again, other = (
        splits.folds(flows, "random", 0.7, seed)[0].later.flow_counts.sort(pl.all())
        for seed in (1, 1, 2)
    )
    assert one.equals(again)
    assert not one.equals(other)
