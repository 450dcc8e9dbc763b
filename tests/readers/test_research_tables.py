from datetime import UTC, datetime

import polars as pl
import pytest
from readers.logs import csv, flows_of

import flowtactic
from flowtactic import attack
from flowtactic.errors import InputError
from flowtactic.readers import attack_names
from flowtactic.readers.load import load

EVERYTHING = {"labels": True, "features": True, "placeless": True}


def kdd(label, size=181):
    return f"2,tcp,http,SF,{size},5450" + ",0" * 34 + f",0.25,{label}\n"


def unsw(port="1390", kind="udp,CON", category="", label=0):
    ends = f"10.0.0.5,{port},10.0.0.9,53,{kind},0.5,132,164,31,29,0,0,dns,1.5,2.5,2,2"
    return (
        ends
        + ",0" * 10
        + ",1421927414,1421927415"
        + ",0" * 8
        + ", "
        + ",1" * 8
        + (f",{category},{label}\r\n")
    )


def cic(label="BENIGN", **changes):
    row = {" Destination Port": 80, " Flow Duration": 1500000, " Total Fwd Packets": 3}
    row |= {" Total Backward Packets": 2, "Total Length of Fwd Packets": "26.0"}
    row |= {" Total Length of Bwd Packets": 90, "Flow Bytes/s": "Infinity", " Idle Std": "NaN"}
    return row | {" Packet Length Mean": 23.2} | changes | {" Label": label}


def placed_cic(time, **changes):
    ends = {"Flow ID": "x", " Source IP": "10.0.0.5", " Source Port": 50001}
    return cic(
        **ends | {" Destination IP": "10.0.0.9", " Protocol": 6, " Timestamp": time} | changes
    )


@pytest.mark.parametrize("ending", [".", ",21"], ids=["KDD Cup 1999", "NSL-KDD"])
def test_kdd_keeps_its_order_and_its_repeats(save, ending):
    names = ["smurf", "normal", "normal", "guess_passwd"]
    flows = flowtactic.read(save("".join(kdd(name + ending) for name in names)))
    assert flows["label_attack"].to_list() == ["smurf", None, None, "guess_passwd"]
    assert flows["label_tactic"].to_list() == ["TA0040", None, None, "TA0006"]
    features = flows.select("^table_.*$")
    assert features.width == 41
    assert features.row(0)[:6] == (2.0, "tcp", "http", "SF", 181.0, 5450.0)
    assert features["table_dst_host_srv_rerror_rate"][0] == 0.25
    assert flows.select("ts", "orig_h", "conn_state", "orig_bytes").row(0) == (
        None,
        None,
        "SF",
        181,
    )


def test_nsl_kdd_as_arff(save):
    declarations = "@relation 'KDD'\n@attribute 'service' {" + "'a'," * 69 + "'z'}\n@data\n"
    flows, _ = load(save(declarations + kdd("anomaly") + kdd("normal")), strict=True, **EVERYTHING)
    assert flows["label"].to_list() == ["malicious", "benign"]


def test_a_broken_first_row_is_not_taken_for_a_title(save):
    _, stats = load(save(kdd("normal.")[8:] + kdd("normal.")), placeless=True)
    assert stats.files[0].faults == [(1, "the header has 42 fields and the row 40")]


def test_detect_says_why_it_cannot_use_a_placeless_table(cli, save, tmp_path):
    original = save(kdd("normal."))
    for path in (original, tmp_path / "a.csv", tmp_path / "a.jsonl", tmp_path / "a.parquet"):
        assert path == original or cli("convert", original, "-o", path)[0] == 0
        with pytest.raises(InputError, match=r"no ts, orig_h.* over time.*train and evaluate"):
            load(path)


def test_unsw_without_its_header(save):
    text = (
        "\ufeff"
        + unsw()
        + unsw("0xc0a8", "tcp,FIN", " Fuzzers", 1)
        + unsw(7, "icmp,ECO", "Backdoors ", 1)
    )
    flows, _ = load(save(text), strict=True, repeats=True, **EVERYTHING)
    assert flows.select("orig_p", "resp_p", "conn_state", "label", "label_attack").rows() == [
        (1390, 53, "SF", "benign", None),
        (49320, 53, "SF", "malicious", "Fuzzers"),
        (8, 0, "OTH", "malicious", "Backdoor"),
    ]
    first = flows.row(0, named=True)
    assert first["ts"] == datetime(2015, 1, 22, 11, 50, 14, tzinfo=UTC)
    assert (first["orig_ip_bytes"], first["orig_bytes"]) == (132, 132 - 2 * 28)
    assert (first["table_sttl"], first["table_state"], first["table_is_ftp_login"]) == (
        31,
        "CON",
        None,
    )
    # All but two addresses, two times and two labels.
    assert flows.select("^table_.*$").width == 49 - 6


def test_the_partitions_of_unsw(save):
    text = "id,dur,proto,service,state,spkts,dpkts,sbytes,dbytes,rate,attack_cat,label\n"
    text += "1,0.5,udp,-,INT,2,0,114,0,9.5,Generic,1\n2,0.1,tcp,http,FIN,6,4,258,172,74,Normal,0\n"
    flows, _ = load(save(text), **EVERYTHING)
    assert flows.select("ts", "label", "label_tactic", "label_attack", "table_rate").rows() == [
        (None, "malicious", None, "Generic", 9.5),
        (None, "benign", None, None, 74),
    ]
    assert "table_id" not in flows.columns


def test_cic_as_published(save):
    rows = [cic(), cic("Web Attack \x96 XSS"), cic("Infilteration"), cic("Botnet - Attempted")]
    twice = csv(rows).replace(" Idle Std", "Flow Bytes/s").encode("latin-1")
    flows, stats = load(save(twice * 2), strict=True, **EVERYTHING)
    assert stats.summary() == "Read 8 flows from 1 file. Skipped 1 repeated header."
    assert flows.select("label", "label_tactic", "label_attack").rows()[:4] == [
        ("benign", None, None),
        ("malicious", "TA0001", "Web Attack - XSS"),
        ("malicious", "TA0001", "Infiltration"),
        ("benign", None, None),
    ]
    assert flows.select("duration", "orig_bytes", "resp_p").row(0) == (1.5, 26, 80)
    features = flows.select(pl.selectors.starts_with("table_", "packet_"))
    assert features.row(0) == (80, 1500000, 3, 2, 26, 90, None, 23.2)
    assert features.columns[-2:] == ["table_flow_bytes_s", "table_packet_length_mean"]


@pytest.mark.parametrize(
    ("time", "hour", "guessed"),
    [
        ("5/7/2017 8:42", 8, False),
        ("5/7/2017 3:42", 15, True),
        ("05/07/2017 12:42:00", 12, False),
        ("05/07/2017 03:42:00 AM", 3, False),
        ("2017-07-05 03:42:00.000000", 3, False),
    ],
)
def test_cic_times(save, caplog, time, hour, guessed):
    (flow,) = flows_of(save(csv([placed_cic(time)])))
    assert flow["ts"] == datetime(2017, 7, 5, hour, 42, tzinfo=UTC)
    assert ("no AM or PM" in caplog.text) == guessed


def test_different_flows_within_one_cic_minute_stay_apart(save):
    rows = [placed_cic("5/7/2017 8:42", **{" Flow Duration": held}) for held in (5, 5, 90000)]
    assert len(flows_of(save(csv(rows)))) == 2


@pytest.mark.parametrize(
    ("syns", "fins", "resets", "replies", "state"),
    [(2, 0, 0, 0, "S0"), (1, 0, 1, 1, "REJ"), (2, 2, 0, 4, "SF"), (2, 0, 1, 4, "RSTR")],
)
def test_the_corrected_cic_flags_give_the_state(save, syns, fins, resets, replies, state):
    flags = {"SYN Flag Count": syns, "FIN Flag Count": fins, "Bwd RST Flags": resets}
    flags |= {"Fwd RST Flags": 0, "ICMP Type": -1, "ICMP Code": -1, "Attempted Category": -1}
    flags |= {" Total Backward Packets": replies, " Protocol": "6.0"}
    (flow,) = flows_of(save(csv([placed_cic("5/7/2017 8:42", **flags)])), features=True)
    assert (flow["proto"], flow["conn_state"], flow["resp_p"]) == ("tcp", state, 80)
    assert not {"table_attempted_category", "table_flow_id", "table_timestamp"} & flow.keys()


def test_every_attack_name_has_a_real_tactic():
    for tactic, names in attack_names._NAMES.items():
        found = {attack_names.tactic_of(name.strip()) for name in names.split(",")}
        assert found == {attack.find_tactic(tactic)} != {None}
    assert attack_names.tactic_of("DDoS attacks-LOIC-HTTP") == attack.IMPACT
    assert attack_names.tactic_of("dossier") is None


@pytest.mark.parametrize("line", [unsw(), kdd("smurf."), kdd("smurf,21")])
def test_a_separator_at_the_end_of_each_line_changes_nothing(save, line):
    assert flows_of(save(line.rstrip() + ",\n"), **EVERYTHING) == flows_of(save(line), **EVERYTHING)
