"""Zeek's logs as they really arrive."""

import bz2
import gzip
import lzma
import random
from datetime import UTC, datetime

import pytest
from readers.logs import FLOWS, PROBE, QUERY, ROWS, WEB, csv, flow, flows_of, jsonl, many, tsv

from flowtactic.readers import chunks, decompression
from flowtactic.readers.load import load
from flowtactic.schema import FLOW

every_format = pytest.mark.parametrize("write", [tsv, jsonl, csv])
DNS = {"ts": 1.0, "uid": "CDns", "id.orig_h": "10.0.0.5", "id.resp_h": "10.0.0.1"}
DNS |= {"id.resp_p": 53, "proto": "udp", "query": "example.org"}


def renamed(rename):
    return [{rename(name): value for name, value in row.items()} for row in ROWS]


@every_format
def test_each_format_gives_the_same_flows(save, write):
    assert flows_of(save(write())) == FLOWS
    assert load(save(write()))[0].schema == FLOW


@every_format
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip("\n"),
        lambda text: text.replace("\n", "\n\n"),
    ],
    ids=["crlf", "byte-order mark", "no last newline", "empty lines"],
)
def test_saving_on_another_system_changes_nothing(save, write, change):
    assert flows_of(save(change(write()))) == FLOWS


@pytest.mark.parametrize("packer", [gzip, bz2, lzma, decompression.zstd])
def test_compression_is_told_by_content_in_files_and_pipes(save, pipe, packer):
    packed = packer.compress(tsv().encode())
    assert flows_of(save(packed)) == flows_of(pipe(packed)) == FLOWS


@every_format
def test_gzip_files_joined_end_to_end(save, write):
    joined = b"".join(gzip.compress(write([row]).encode()) for row in ROWS)
    assert flows_of(save(joined)) == FLOWS


@every_format
@pytest.mark.parametrize("joint", ["_", "-", "__"])
def test_other_joints_in_nested_names(save, write, joint):
    assert flows_of(save(write(renamed(lambda name: name.replace(".", joint))))) == FLOWS


def test_nested_json_beside_a_log_whose_id_is_text(save):
    def nest(row):
        ends = {key[3:]: value for key, value in row.items() if key.startswith("id.")}
        return {key: value for key, value in row.items() if "." not in key} | {"id": ends}

    flows, stats = load(save(jsonl([{"ts": 1.0, "id": "FCert"}, *map(nest, ROWS)])), strict=True)
    assert flows.to_dicts() == FLOWS
    assert stats.files[0].other_rows == 1


def test_json_with_every_value_quoted(save):
    rows = [{key: str(value) for key, value in row.items() if value is not None} for row in ROWS]
    assert flows_of(save(jsonl(rows))) == FLOWS


@every_format
def test_extra_missing_and_reordered_columns(save, write):
    names = [name for name in WEB if name not in ("history", "missed_bytes")]
    random.Random(1).shuffle(names)
    rows = [{"_node_name": "worker-1"} | {n: row[n] for n in names} | {"vlan": 7} for row in ROWS]
    expected = [each | {"history": None, "missed_bytes": None} for each in FLOWS]
    assert flows_of(save(write(rows))) == expected


@every_format
def test_an_empty_last_column(save, write):
    assert flows_of(save(write([row | {"tunnel_parents": ""} for row in ROWS]))) == FLOWS


def test_the_header_may_change_or_follow_a_tab_and_rows_keep_their_order(save):
    backwards = dict(reversed(PROBE.items()))
    text = tsv([WEB]) + tsv([DNS], "dns") + "\t" + tsv([backwards]) + tsv([QUERY]) + "#close\tx\n"
    flows, stats = load(save(text), repeats=True, strict=True)
    assert flows.to_dicts() == FLOWS
    assert "1 row of other log types" in stats.summary()


def test_the_header_names_the_separator_and_the_unset_mark(save):
    text = tsv().replace("\\x09", "\\x7c").replace("\t-", "\tnil").replace("\t", "|")
    assert flows_of(save(text)) == FLOWS


@every_format
@pytest.mark.parametrize(
    "time",
    [
        1709460000250,
        1709460000250000,
        "1.70946000025E9",
        "2024-03-03T10:00:00.250Z",
        "2024-03-03T12:00:00.250000+0200",
        "2024-03-03 05:00:00.25-05:00",
        "2024/03/03 10:00:00.250",
    ],
)
def test_spellings_of_a_time(save, write, time):
    assert flows_of(save(write([WEB | {"ts": time}, PROBE, QUERY]))) == FLOWS


def test_the_header_names_the_mark_of_an_empty_field(save):
    text = tsv([WEB, PROBE | {"service": "(empty)"}, QUERY]).replace("(empty)", "EMPTY")
    assert flows_of(save(text)) == FLOWS


def test_a_clock_that_starts_at_zero(save):
    assert flows_of(save(tsv([WEB | {"ts": 0.0}])))[0]["ts"] == datetime(1970, 1, 1, tzinfo=UTC)


@every_format
def test_only_ipv6_rows_in_any_spelling(save, write):
    row = QUERY | {"id.orig_h": "FD00:0:0:0:0:0:0:5", "id.resp_h": "2001:0db8::0053"}
    assert flows_of(save(write([row]))) == [flow(QUERY)]


@pytest.mark.parametrize("mark", ["_path", "@stream"])
def test_mixed_json_logs(save, mark):
    text = jsonl([DNS | {mark: "dns"}, *(row | {mark: "conn"} for row in ROWS)])
    flows, stats = load(save(text), strict=True)
    assert flows.to_dicts() == FLOWS
    assert stats.summary() == "Read 3 flows from 1 file. Skipped 1 row of other log types."


def test_an_archive_of_tsv_and_json_with_other_logs(save, tmp_path):
    save(gzip.compress(tsv([WEB]).encode()), "2024-03-03/conn.10:00:00-11:00:00.log.gz")
    save(jsonl([PROBE, QUERY]), "current/conn.log")
    save(tsv([DNS], "dns"), "current/dns.log")
    save(tsv([DNS], "custom"), "current/custom.log")
    save(">== Total ===", "2024-03-03/conn-summary.10:00:00-11:00:00.log")
    (tmp_path / "current/loop").symlink_to(tmp_path)
    assert flows_of(tmp_path) == FLOWS
    assert (
        load(tmp_path)[1].summary() == "Read 3 flows from 2 files. Skipped 3 files of other kinds."
    )


@pytest.mark.parametrize("write", [lambda rows: tsv(rows, "open_conn"), jsonl])
def test_a_connection_across_midnight_counts_once_and_its_final_row_wins(save, write):
    final = WEB | {"ts": 1709510390.0, "duration": 7200.0}
    # Even where the open row claims more.
    early = save(write([final | {"duration": 9000.0, "orig_pkts": 99}]), "03/open_conn.log")
    late = save(tsv([final]), "04/conn.log")
    assert flows_of([early, late]) == flows_of([late, early]) == [flow(final)]
    assert flows_of(early)[0]["duration"] == 9000


def test_overlapping_inputs_count_once(save):
    flows, stats = load([save(tsv(), "a"), save(jsonl(ROWS[1:]), "b")])
    assert (flows.height, stats.duplicates, stats.flows) == (3, 2, 3)


def test_a_uid_that_another_run_of_zeek_used_is_another_connection(save):
    assert len(flows_of(save(tsv([WEB, WEB | {"ts": WEB["ts"] + 60}])))) == 2


def test_labels_joined_to_the_last_field_by_spaces(save):
    tails = ["-   Benign   -", "(empty)   Malicious   C&C-HeartBeat", "-   benign   -"]
    name = "tunnel_parents   label   detailed-label"
    path = save(tsv([row | {name: tail} for row, tail in zip(ROWS, tails, strict=True)]))
    assert flows_of(path) == FLOWS
    assert load(path, labels=True)[0].select("^label.*$").rows() == [
        ("benign", None, None),
        ("malicious", "TA0011", "C&C-HeartBeat"),
        ("benign", None, None),
    ]


@every_format
@pytest.mark.parametrize("seed", range(3))
def test_neither_row_order_nor_chunk_size_matters(save, monkeypatch, write, seed):
    rng, rows = random.Random(seed), many(40)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", rng.randrange(500, 3000))
    shuffled = rng.sample(rows + rows[:9], 49)
    assert flows_of(save(write(shuffled))) == [flow(row) for row in rows]


@pytest.mark.parametrize("write", [tsv, lambda rows, _: jsonl(rows)], ids=["tsv", "jsonl"])
def test_quic_rows_are_no_connections_though_they_have_a_history(save, write):
    quic = {name: WEB[name] for name in list(WEB)[:6]} | {"server_name": "a.org", "history": "ISs"}
    flows, stats = load(save(write([quic], "quic") + write(ROWS, "conn")), strict=True)
    assert flows.to_dicts() == FLOWS
    assert stats.files[0].other_rows == 1


@every_format
@pytest.mark.parametrize("name", ["orig_bytes", "resp_bytes", "missed_bytes"])
def test_an_absurd_size_from_sequence_numbers_does_not_hide_the_connection(save, write, name):
    text = write([WEB | {name: 2**64 - 1}, PROBE, QUERY])
    assert flows_of(save(text)) == [FLOWS[0] | {name: None}, *FLOWS[1:]]


def test_the_clutter_of_a_sensors_folder_is_passed_over_quietly(save, tmp_path, caplog):
    save(tsv(), "current/conn.log")
    save(jsonl([{"name": "init.zeek"}]), "current/loaded_scripts.log")
    for name in ("current/prof.log", "stats/stats.log", "stats/meta.dat", "fast.log.1.gz"):
        save("0.000000 Memory: total=1K\n", name)
    assert flows_of(tmp_path) == FLOWS
    assert not caplog.messages


@pytest.mark.parametrize("folder", ["extract_files", "filestore/4f"])
def test_a_log_that_was_carved_from_traffic_is_not_believed(save, tmp_path, folder):
    save(tsv(), "conn.log")
    forged = save(tsv(many(2)), f"{folder}/extract-1")
    assert flows_of(tmp_path) == FLOWS
    assert len(flows_of(forged.parent)) == 2


def test_zstd_as_pzstd_writes_it(save):
    packed = decompression.zstd.compress(tsv().encode())
    skipped = b"\x50\x2a\x4d\x18\x04\0\0\0" + len(packed).to_bytes(4, "little")
    assert flows_of(save(skipped + packed)) == FLOWS
