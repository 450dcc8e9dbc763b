"""Connection records in CSV, Parquet and memory, their labels, and tables of unknown layout."""

import gzip
import io

import polars as pl
import pytest
from readers.logs import FLOWS, PROBE, QUERY, ROWS, WEB, csv, flow, flows_of, many, tsv

from flowtactic.errors import FlowtacticError, InputError
from flowtactic.readers import chunks
from flowtactic.readers import load as loading
from flowtactic.readers.load import load, read_inputs
from flowtactic.readers.request import Request, TableMapping
from flowtactic.readers.stats import IngestStats
from flowtactic.readers.tables import parquet
from flowtactic.schema import ALL_LABELS, FLOW

UWF = {"id.orig_h": "src_ip_zeek", "id.orig_p": "src_port_zeek", "id.resp_h": "dest_ip_zeek"}
UWF |= {"id.resp_p": "dest_port_zeek"}


def as_parquet(rows):
    pl.DataFrame(rows).write_parquet(file := io.BytesIO(), row_group_size=7)
    return file.getvalue()


def test_a_csv_saved_by_a_spreadsheet(save):
    def local(value):
        return str(value).replace(".", ",") if isinstance(value, float) else value

    rows = [{name.upper(): local(value) for name, value in row.items()} for row in ROWS]
    rows[0] |= {"PROTO": "TCP", "CONN_STATE": "sf", "LOCAL_ORIG": "TRUE"}
    header, *lines = csv(rows, ";").splitlines()
    empty = ";" * 19
    text = "\r\n".join(["\ufeffFlows of March" + empty, empty, header, lines[0], empty, *lines[1:]])
    flows, stats = load(save(text), strict=True)
    assert flows.to_dicts() == FLOWS
    assert stats.summary().endswith("Skipped 1 title row.")


def test_padding_after_separators(save):
    assert flows_of(save(csv(ROWS[1:]).replace(",", ", "))) == FLOWS[1:]


@pytest.mark.parametrize("column", ["service", "label"])
def test_a_line_break_in_a_cell_is_named(save, column):
    rows = [WEB | {"label": "benign"}, PROBE | {"label": "benign", column: '"a\nb"'}]
    flows, stats = load(save(csv(rows)))
    assert flows.height == 1
    assert "a cell may not hold a line break" in stats.files[0].faults[0][1]


def test_parquet_from_a_file_a_pipe_or_gzip_and_a_table_in_memory(save, pipe):
    data = as_parquet([{UWF.get(name, name): value for name, value in row.items()} for row in ROWS])
    for source in (save(data), pipe(data), save(gzip.compress(data), "gz"), pl.DataFrame(FLOWS)):
        assert flows_of(source) == FLOWS


def test_parquet_with_nested_ends_lists_and_categories(save):
    table = pl.DataFrame(FLOWS).with_columns(
        pl.col("service").str.split(","),
        pl.col("proto").cast(pl.Categorical),
        pl.col("ts").dt.convert_time_zone("Asia/Tokyo").dt.cast_time_unit("ns"),
        duration=pl.duration(microseconds=pl.col("duration") * 1e6),
    )
    ends = ["orig_h", "orig_p", "resp_h", "resp_p"]
    assert flows_of(save(as_parquet(table.select(pl.exclude(ends), id=pl.struct(ends))))) == FLOWS


@pytest.mark.parametrize("write", [tsv, csv, as_parquet])
def test_streaming_yields_small_batches_in_order_and_then_closes_the_ledger(
    save, monkeypatch, caplog, write
):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1500)
    monkeypatch.setattr(parquet, "SLICE_ROWS", 10)
    monkeypatch.setattr(loading, "_BATCH_ROWS", 10)
    rows, stats = many(60), IngestStats()
    batches = [
        batch
        for _, batch in read_inputs(
            save(write([*rows, WEB | {"id.orig_h": "?"}])), stats, Request()
        )
    ]
    assert max(batch.height for batch in batches) < 25
    assert pl.concat(batches).to_dicts() == [flow(row) | {"still_open": False} for row in rows]
    assert stats.flows == 60
    assert f":{ {tsv: 67, csv: 62, as_parquet: 61}[write] }: orig_h" in caplog.text


def test_a_flow_repeated_once_per_tactic_is_merged(save):
    def labelled(row, tactic, binary):
        return row | {"label_tactic": tactic, "label_binary": binary}

    rows = [labelled(WEB, "Defense Evasion", "True"), labelled(WEB, "Persistence", "Duplicate")]
    path = save(csv([*rows, labelled(PROBE, "none", "False"), labelled(QUERY, "", "")]))
    assert [(each["label"], each["label_tactic"]) for each in flows_of(path, labels=True)] == [
        ("malicious", "TA0003;TA0005"),
        ("benign", None),
        (None, None),
    ]
    repeated = load(path, labels=True, repeats=True)[0]
    assert repeated["label_tactic"].to_list() == ["TA0005", "TA0003", None, None]
    assert repeated.schema == pl.Schema(FLOW | ALL_LABELS)
    assert flows_of(path) == FLOWS


def test_background_and_unknown_are_unlabelled(save):
    words = ["Background", "Unknown", "Malicious"]
    rows = [row | {"label": w, "detailedlabel": "CC"} for row, w in zip(ROWS, words, strict=True)]
    assert [each["label"] for each in flows_of(save(tsv(rows)), labels=True)] == [
        None,
        None,
        "malicious",
    ]


ARGUS = """Flows of the lab
StartTime,Dur,Proto,SrcAddr,Sport,DstAddr,Dport,TotBytes,State,Gateway,Verdict
2011/08/10 09:46:53.5,2.5,tcp,10.0.0.5,0x0303,10.0.0.9,80,inf,S_RA,10.0.0.1,legit
2011/08/10 09:46:54.5,0.5,udp,10.0.0.6,4000,10.0.0.9,53,120,CON,10.0.0.1,Neris
"""
PLACES = {"ts": "StartTime", "orig_h": "SrcAddr", "resp_h": "dstaddr", "resp_p": "Dport"}
EVERYTHING = {"labels": True, "features": True, "placeless": True}


def test_any_table_through_a_mapping(save):
    mapping = TableMapping("Verdict", "Legit", PLACES | {"duration": "Dur"})
    flows, _ = load(save(ARGUS), mapping=mapping, **EVERYTHING)
    assert flows.select(
        "orig_h", "resp_p", "proto", "duration", "label", "label_attack"
    ).rows() == [
        ("10.0.0.5", 80, "tcp", 2.5, "benign", None),
        ("10.0.0.6", 53, "udp", 0.5, "malicious", "Neris"),
    ]
    assert flows.select("^table_.*$").to_dict(as_series=False) == {
        "table_sport": [771.0, 4000.0],
        "table_tot_bytes": [None, 120.0],
        "table_state": ["S_RA", "CON"],
    }
    assert load(save(ARGUS), mapping=mapping)[0].schema == FLOW


@pytest.mark.parametrize("write", [csv, as_parquet])
def test_a_label_column_alone_makes_a_placeless_table_of_features(save, write):
    rows = [{"id": n, "duration": -0.5, "orig_bytes": 0.25, "y": float(n % 2)} for n in range(4)]
    flows, _ = load(save(write(rows)), mapping=TableMapping("y"), **EVERYTHING)
    assert flows.columns == [*FLOW, *ALL_LABELS, "table_duration", "table_orig_bytes"]
    assert flows["label"].to_list() == ["benign", "malicious"] * 2
    with pytest.raises(InputError, match="train and evaluate take such tables"):
        load(save(write(rows)), mapping=TableMapping("y"))


def test_a_number_with_a_unit_is_refused_not_taken_for_a_category(save):
    with pytest.raises(InputError, match="2: table_wait '5 ms' is not a number"):
        load(save("wait,y\n5 ms,0\n7 ms,1\n"), mapping=TableMapping("y"), **EVERYTHING)


def test_a_wrong_mapping_names_the_choices(save):
    with pytest.raises(
        InputError, match="no column is named 'Kind'; the columns are StartTime, Dur"
    ):
        load(save(ARGUS), mapping=TableMapping("Kind"), **EVERYTHING)
    with pytest.raises(FlowtacticError, match="'source' is not a flow column; they are ts, uid"):
        TableMapping(columns={"source": "SrcAddr"})
    with pytest.raises(InputError, match="with --column"):
        load(save(ARGUS))


def test_typed_columns_in_the_wrong_place():
    table = pl.DataFrame(FLOWS)
    with pytest.raises(InputError, match="a column of no usable type"):
        load(table.with_columns(proto=pl.duration(seconds=1)))
    flows, _ = load(table.with_columns(seen="ts", y=0), mapping=TableMapping("y"), **EVERYTHING)
    assert flows.columns == [*FLOW, *ALL_LABELS]


def test_other_words_for_flags_and_for_icmp(save):
    spelt = [("Yes", "icmp6"), ("1.0", "IPv6-ICMP"), ("no", "ICMPv6"), ("WAHR", "58")]
    rows = [
        row | {"local_orig": flag, "proto": proto}
        for row, (flag, proto) in zip(many(4), spelt, strict=True)
    ]
    found = [(row["local_orig"], row["proto"]) for row in flows_of(save(csv(rows)))]
    assert found == [(True, "icmp"), (True, "icmp"), (False, "icmp"), (None, "icmp")]


@pytest.mark.parametrize(
    ("change", "kept"),
    [({}, 2), ({"id.orig_p": None}, 2), ({"ts": 9}, 2), ({"id.orig_p": None, "ts": 9}, 3)],
)
def test_rows_with_no_uid_are_merged_only_if_they_must_be_one_connection(save, change, kept):
    rows = [WEB | change | {"uid": None, "orig_bytes": size} for size in (1, 2, 2)]
    assert len(flows_of(save(csv(rows)))) == kept


def test_a_label_column_may_name_the_attack(save):
    rows = [row | {"label": w} for row, w in zip(ROWS, ["DDoS", "BENIGN", "other"], strict=True)]
    assert load(save(csv(rows)), labels=True)[0].select(ALL_LABELS.names()).rows() == [
        ("malicious", "TA0040", "DDoS"),
        ("benign", None, None),
        (None, None, None),
    ]


@pytest.mark.parametrize(("more", "warned"), [({}, True), ({"resp_bytes": "Sport"}, False)])
def test_a_mapping_that_makes_every_flow_a_probe_is_warned_of(save, caplog, more, warned):
    load(save(ARGUS), mapping=TableMapping(columns=PLACES | more))
    assert ("all look like probes" in caplog.text) == warned


@pytest.mark.parametrize(("first", "warned"), [(45354.25, True), (0.5, False)])
def test_a_spreadsheets_day_numbers_are_warned_of(save, caplog, first, warned):
    load(save(csv([WEB | {"ts": first}, PROBE | {"ts": 45354.5}])))
    assert ("day numbers" in caplog.text) == warned
