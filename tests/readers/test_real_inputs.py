"""Every public log and table. The counts come from counting lines, and from Parquet's footers."""

import csv
import json
from collections import Counter

import polars as pl
import pytest

from flowtactic.errors import InputError
from flowtactic.readers.load import load

# Rows with a connection record, by file or folder.
COUNTS = {
    "suricata/s7-ot.eve.json": 419,
    "suricata/slips-test6.eve.json": 3512,
    "tables/cic-ids2017": 1000,
    "tables/cic-ids2017-improved": 43419,
    "tables/cse-cic-ids2018": 180,
    "tables/kdd99/corrected.gz": 311029,
    "tables/kdd99/kddcup.data_10_percent.gz": 494021,
    "tables/unsw-nb15": 3000 + 10000 + 10001,
    "uwf/ZeekData22": 10490 + 63 + 10260,
    "uwf/ZeekData24/2024-03-03.parquet": 50444,
    "uwf/ZeekData24/by-tactic": 3 * 326 + 23 + 561 + 2909,
    "uwf/ZeekDataFall22": 20745 + 47227 + 1762 + 16871 + 66 + 5 + 39 + 22 + 5,
    "uwf/ZeekDataSum25-1": 49893,
    "zeek/brobeat": 6465,
    "zeek/otrf": 613,
    "zeek/rita/json_with_all_fields": 29,
    "zeek/rita/proxy": 463,
    "zeek/rita/proxy_rolling": 290 + 7260,
    "zeek/rita/server": 105918 + 1,
    "zeek/simir": 555,
    "zeek/stratosphere": 141 + 992 + 4504 + 50 + 5663 + 5347,
    "zeek/zat": 360 + 3 + 50,
    "zeek/zeek-baselines": 3 * 34 + 3 * 5,
    "zeek/zui": 3 * 19,
}
# Whole rows, and broken ones.
CUT = {"zeek/rita/truncated/conn.log": (58, 1), "zeek/rita/truncated/conn_json.log": (2, 2)}
REFUSED = {
    "zeek/rita/text_file/conn.log": "not a connection log",
    "zeek/rita/truncated/conn_top.log": "without their #fields header",
}
EVERYTHING = {"labels": True, "features": True, "placeless": True, "repeats": True}


def test_no_file_is_left_out(data):
    listed = [data / name for name in (*COUNTS, *CUT, *REFUSED)]
    for folder in ("suricata", "tables", "uwf", "zeek"):
        for path in (data / folder).rglob("*"):
            assert path.is_dir() or any(map(path.is_relative_to, listed)), path


@pytest.mark.parametrize("name", COUNTS)
def test_row_counts(data, name):
    flows, stats = load(data / name, strict=True, **EVERYTHING)
    assert flows.height == COUNTS[name]
    assert all(entry.flows for entry in stats.files)
    if name.startswith(("tables", "uwf")):
        assert not flows["label"].has_nulls()
    if name.startswith("tables"):
        unmapped = flows.filter(pl.col("label_tactic").is_null(), label="malicious")
        assert set(unmapped["label_attack"]) <= {"Generic", "warezclient", "warezmaster"}


@pytest.mark.parametrize("name", CUT)
def test_cut_logs(data, name):
    flows, stats = load(data / name)
    assert (flows.height, stats.files[0].broken) == CUT[name]


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(data, name):
    with pytest.raises(InputError, match=REFUSED[name]):
        load(data / name)


def test_zeeks_answers_for_the_captures(data):
    logs = list(data.glob("pcap/*/*.log"))
    assert logs
    for path in logs:
        rows = [line for line in path.read_text().splitlines() if not line.startswith("#")]
        assert load(path, strict=True, repeats=True)[0].height == len(rows), path


def test_tsv_and_json_of_the_same_traffic_give_the_same_flows(data):
    tsv, _ = load(data / "zeek/zui/sample.zeektsv", repeats=True)
    assert tsv.equals(load(data / "zeek/zui/sample-nested-id.ndjson", repeats=True)[0])


def test_uwfs_repeats_merge(data):
    assert load(data / "uwf/ZeekData22/rare-tactics.parquet")[0].height == 48
    flows, _ = load(data / "uwf/ZeekData22/reconnaissance.csv", labels=True)
    assert flows.filter(label="malicious").height == 8


def test_unsw_values_match_the_standard_librarys_reading(data):
    folder = data / "tables/unsw-nb15"
    with (folder / "rows-00001-10000.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    flows, _ = load(folder / "rows-00001-10000.csv", **EVERYTHING)
    assert flows["table_sload"].to_list() == [float(row["Sload"]) for row in rows]
    assert flows["table_dsport"].to_list() == [int(row["dsport"], 0) for row in rows]
    assert (flows["label"] == "malicious").to_list() == [row["Label"] == "1" for row in rows]
    # The copy with no header differs in a few source addresses.
    headless, _ = load(folder / "no-header.csv", **EVERYTHING)
    assert headless.drop("orig_h").equals(flows.head(3000).drop("orig_h"))


def test_suricata_totals_match_the_standard_librarys_reading(data):
    path = data / "suricata/slips-test6.eve.json"
    packets = Counter()
    for event in map(json.loads, path.read_text().splitlines()):
        if event["event_type"] == "flow":
            packets[event["dest_port"]] += event["flow"]["pkts_toserver"]
    assert dict(load(path)[0].group_by("resp_p").agg(pl.sum("orig_pkts")).rows()) == packets
