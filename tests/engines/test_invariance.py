"""What is found depends on the traffic, not on its clock, addresses, order, format or blocks."""

import gzip
from datetime import timedelta

import polars as pl
import pytest
from traffic import intrusion, records

import flowtactic
from flowtactic.engines import local
from flowtactic.output.tables import write_table
from flowtactic.signals import totals


@pytest.fixture(scope="module", params=["simulated", "uwf", "server"])
def case(request):
    if request.param == "simulated":
        flows, home = intrusion(), "10.0.0.0/8"
    else:
        data = request.getfixturevalue("data")
        path, home = {
            "uwf": ("uwf/ZeekData24/2024-03-03.parquet", "143.88.0.0/16"),
            "server": ("zeek/rita/server", "64.225.56.201/32"),
        }[request.param]
        flows = flowtactic.read(data / path)
    return flows, home, records(flowtactic.detect(flows, home_net=home))


def without(found, *names):
    kept = [{key: value for key, value in each.items() if key not in names} for each in found]
    return [each | {"findings": without(each.get("findings", []), *names)} for each in kept]


def test_shuffling_the_rows(case):
    flows, home, expected = case
    shuffled = flows.sample(fraction=1, shuffle=True, seed=1)
    assert records(flowtactic.detect(shuffled, home_net=home)) == expected


def test_shifting_the_clock(case):
    flows, home, expected = case
    shifted = flows.with_columns(pl.col("ts") + timedelta(days=1234, seconds=37_777))
    found = records(flowtactic.detect(shifted, home_net=home))
    assert without(found, "id", "start", "end") == without(expected, "id", "start", "end")


def test_renumbering_the_hosts(case):
    flows, home, expected = case
    first = pl.col("orig_h", "resp_h").str.replace(r"^(10|143|64)\.", "11.")
    # Swapping the middle octets of outside addresses also changes their order.
    renumbered = flows.with_columns(first.str.replace(r"^(19[89])\.(\d+)\.(\d+)\.", "$1.$3.$2."))
    found = records(flowtactic.detect(renumbered, home_net="11." + home.partition(".")[2]))
    facts = ("behaviour", "severity", "score", "start", "end", "tactics", "flow_count", "uids")
    assert sorted(str([each[key] for key in facts]) for each in found) == sorted(
        str([each[key] for key in facts]) for each in expected
    )


@pytest.mark.parametrize(
    "name", ["conn.log", "conn.log.gz", "flows.csv", "flows.jsonl", "flows.parquet"]
)
def test_changing_the_file_format(case, tmp_path, name):
    flows, home, expected = case
    write_table([flows], path := tmp_path / name.removesuffix(".gz"))
    if name.endswith(".gz"):
        path.write_bytes(gzip.compress(path.read_bytes(), 1))
    assert records(flowtactic.detect(path, home_net=home)) == expected


def test_removing_the_labels(case):
    flows, home, expected = case
    assert records(flowtactic.detect(flows.drop("^label.*$"), home_net=home)) == expected


def test_going_through_the_disk_with_every_row_twice(case, monkeypatch):
    flows, home, expected = case
    in_memory = flowtactic.detect(flows, home_net=home).flows()
    monkeypatch.setattr(local, "MEMORY_ROWS", 1000)
    monkeypatch.setattr(local, "BLOCK_ROWS", flows.height // 3)
    monkeypatch.setattr(totals, "SHARD_ROWS", flows.height // 10)
    found = flowtactic.detect([flows, flows.reverse()], home_net=home)
    assert records(found) == expected
    assert f"Skipped {flows.height:,} repeated rows" in found.summary
    assert len(found.traffic.totals.shards) > 1
    assert found.flows().equals(in_memory)
