import gzip
import io
import random
import tarfile
import zipfile
import zlib

import polars as pl
import pytest
from readers.logs import FIRST_LINE, FLOWS, PROBE, QUERY, ROWS, WEB, csv, flows_of, jsonl, many, tsv

from flowtactic.errors import InputError
from flowtactic.readers import chunks, columns, decompression
from flowtactic.readers.load import load


@pytest.mark.parametrize(("write", "line"), [(tsv, FIRST_LINE + 1), (jsonl, 2), (csv, 3)])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"id.orig_h": "10.0.0"}, "orig_h '10.0.0' is not an IP address"),
        ({"id.resp_h": None}, "resp_h is missing"),
        ({"id.resp_p": 70000}, "resp_p '70000' is not a port"),
        ({"orig_pkts": -1}, "orig_pkts '-1' is not a count"),
        ({"orig_pkts": "1.000"}, "orig_pkts '1.000' is not a count"),
        ({"orig_pkts": 1.5}, "orig_pkts '1.5' is not a count"),
        ({"duration": "soon"}, "duration 'soon' is not a number of seconds"),
        ({"ts": "never"}, "ts 'never' is not a time"),
        ({"ts": "#VALUE!"}, "ts '#VALUE!' is not a time"),
        ({"ts": "20240303100000.5"}, "ts '20240303100000.5' is not a time"),
        ({"ts": "03/04/2024"}, "ts '03/04/2024' may be day or month first; write the year first"),
    ],
)
def test_a_broken_row_is_skipped_and_named(save, caplog, write, line, change, cause):
    path = save(write([WEB, PROBE | change, QUERY]))
    flows, stats = load(path)
    assert flows.to_dicts() == FLOWS[::2]
    assert stats.summary().endswith("Skipped 1 broken row.")
    assert caplog.messages == [f"{path}:{line}: {cause}; row skipped"]
    with pytest.raises(InputError) as refusal:
        load(path, strict=True)
    assert str(refusal.value) == f"{path}:{line}: {cause}"


@pytest.mark.parametrize("write", [tsv, jsonl, csv])
@pytest.mark.parametrize("last", [{}, {"note": ""}], ids=["full", "empty last column"])
def test_cut_and_run_together_lines_are_broken_rows(save, monkeypatch, write, last):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2000)
    lines = write([row | last for row in many(60)]).splitlines()
    lines[20] = lines[20][:-9]
    lines[50] = lines[50][:40] + lines[50]
    flows, stats = load(save("\n".join(lines)))
    assert flows.height == 58
    assert [line for line, _ in stats.files[0].faults] == [21, 51]


def test_only_the_first_few_broken_rows_are_named(save, caplog):
    _, stats = load(save(tsv([WEB, *(row | {"ts": "x"} for row in many(50))])))
    assert (stats.files[0].broken, len(caplog.messages)) == (50, 5)


def test_a_warning_cannot_drive_the_terminal(save, caplog):
    load(save(jsonl([WEB, PROBE | {"ts": "\x1b[2J"}])))
    assert "'\\x1b[2J'" in caplog.text


def test_a_cut_gzip_yields_the_rows_before_the_cut(save, caplog):
    cut = gzip.compress(tsv(many(3000)).encode())[:9000]
    whole_lines = zlib.decompressobj(31).decompress(cut).count(b"\n")
    flows, stats = load(save(cut))
    assert flows.height == whole_lines - FIRST_LINE + 1 > 500
    assert stats.summary().endswith("Skipped 1 damaged file ending.")
    assert "cut or damaged" in caplog.text
    with pytest.raises(InputError, match="cut or damaged"):
        load(save(cut), strict=True)


def _tar(data):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("conn.log")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def _zip(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("conn.log", data)
    return file.getvalue()


UNUSABLE = {
    "a tar archive; unpack it": _tar(tsv().encode()),
    "compressed twice": gzip.compress(gzip.compress(tsv().encode())),
    "a zip archive": _zip(tsv()),
    "zeek-cut -c": "2024-03-03T10:00:00+0000\t10.0.0.5\t10.0.0.9\t23\n",
    "holds no rows": "",
    "not a connection log, capture or known table": "Dear reader,\nthis is no log.\n",
    "must be UTF-8": csv().encode("utf-16"),
    "bare carriage return": csv().replace("\n", "\r"),
    "without their #fields header": tsv().split("\n", FIRST_LINE - 1)[-1],
    "no #fields line": "#separator \\x09\n",
    "no column for resp_h": tsv().replace("id.resp_h", "peer"),
    "not one whole object per line": '[\n  {\n    "ts": 1\n  }\n]\n',
    "no row has ts": '{"name": "settings"}\n',
    "no row could be used": tsv([WEB | {"ts": "x"}]),
    "table is damaged": b"PAR1" + bytes(50),
    "cut or damaged": gzip.compress(tsv().encode())[:20],
}


@pytest.mark.parametrize("cause", UNUSABLE)
def test_an_unusable_file_is_an_error_if_named_and_a_warning_in_a_folder(save, caplog, cause):
    good, bad = save(tsv(), "good"), save(UNUSABLE[cause], "bad")
    with pytest.raises(InputError, match=f"bad.*{cause}"):
        load([good, bad])
    flows, stats = load(good.parent)
    assert flows.height == 3
    assert cause in caplog.text
    assert stats.summary().endswith(" 1 empty or unusable file.")


def test_reading_nothing_exits_2(cli, save, tmp_path):
    other = save(tsv([{"ts": 1, "query": "example.org"}], "dns"), "logs/other.log")
    for name, cause in [
        (other.parent, "nothing was read"),
        (other, "no connection records"),
        (tmp_path / "absent", "No such file"),
    ]:
        code, output, messages = cli("convert", name, "-o", tmp_path / "flows.csv")
        assert (code, output) == (2, "")
        assert cause in " ".join(messages.split())
    assert not (tmp_path / "flows.csv").exists()


def test_the_limit_on_a_line(save):
    def log(length):
        return save(tsv([row | {"note": "x" * length * (row is PROBE)} for row in ROWS]))

    assert flows_of(log(chunks.LONGEST_LINE - 1000)) == FLOWS
    with pytest.raises(InputError, match=f"line {FIRST_LINE + 1} is over the limit of 16 MiB"):
        flows_of(log(chunks.LONGEST_LINE))
    assert load(log(chunks.LONGEST_LINE))[0].to_dicts() == FLOWS[:1]


def test_the_limit_on_json_nesting(save):
    def nested(row, depth):
        return jsonl([row])[:-2] + ', "deep": ' + "[" * depth + "]" * depth + "}\n"

    flows, stats = load(save(nested(WEB, 100) + nested(PROBE, 200_000)))
    assert flows.to_dicts() == FLOWS[:1]
    assert stats.files[0].faults == [(2, "not one JSON object: cut, invalid or too deep")]


@pytest.mark.parametrize("write", [tsv, csv])
def test_the_limit_on_columns(save, write):
    def log(width):
        return save(write([WEB | {f"c{n}": 0 for n in range(width - len(WEB))}]))

    assert flows_of(log(columns.MOST_COLUMNS)) == FLOWS[:1]
    with pytest.raises(InputError, match="2,001 columns are over the limit of 2,000"):
        flows_of(log(columns.MOST_COLUMNS + 1))


@pytest.mark.parametrize("packer", [gzip, decompression.zstd])
def test_the_limit_on_expansion(save, pipe, packer):
    ten_gigabytes = packer.compress((b" " * 2**20 + b"\n") * 100) * 100
    for source in (save(ten_gigabytes), pipe(ten_gigabytes)):
        with pytest.raises(InputError, match="expands more than 500 times"):
            load(source)


def test_line_numbers_survive_a_flood_of_empty_lines(save):
    _, stats = load(save(tsv() + "\n" * 300_000 + "x\n"))
    assert [line for line, _ in stats.files[0].faults] == [FIRST_LINE + 3 + 300_000]


def _parquet(rows):
    pl.DataFrame(rows).write_parquet(file := io.BytesIO(), compression="uncompressed")
    return file.getvalue()


@pytest.mark.parametrize("write", [tsv, jsonl, csv, _parquet])
def test_damage_never_causes_a_traceback(save, write):
    rng, clean = random.Random(0), write([row | {"label": "Benign"} for row in ROWS])
    pieces = [b"", b"\n", b"\t", b",", b'"', b"#", b"\0", b"\xff", b"\r", b"-", b"{", b"1e999"]
    outcomes = set()
    for _ in range(60):
        data = bytearray(clean.encode() if isinstance(clean, str) else clean)
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(data))
            data[place : place + rng.choice([0, 1, 1, 1, 9])] = rng.choice(pieces)
        try:
            flows, stats = load(save(bytes(data)), labels=True, features=True)
        except InputError:
            continue
        assert flows.height == stats.flows <= 3
        assert flows.select(columns.REQUIRED).null_count().sum_horizontal().item() == 0
        outcomes.add(flows.height)
    assert outcomes


def test_short_lines_under_a_wide_header_are_never_padded(save, monkeypatch):
    monkeypatch.delattr(pl, "read_csv")
    flows, stats = load(save(tsv([WEB | {f"c{n}": 0 for n in range(1900)}]) + "x\n" * 100))
    assert (flows.to_dicts(), stats.files[0].broken) == (FLOWS[:1], 100)


def test_a_copied_archives_link_to_the_live_logs_is_named(save, tmp_path, caplog):
    save(tsv())
    (tmp_path / "current").symlink_to(tmp_path / "spool")
    assert load(tmp_path)[0].height == 3
    assert caplog.messages == [f"{tmp_path / 'current'}: a link that leads nowhere"]


@pytest.mark.parametrize("write", [tsv, jsonl, csv])
@pytest.mark.parametrize("time", [20240303, "20240303", 202403031000, 20240303100000])
def test_a_date_without_separators_is_not_taken_for_seconds(save, write, time):
    with pytest.raises(InputError, match=rf"ts '{time}.*' looks like a date without separators"):
        load(save(write([WEB | {"ts": time}])))


@pytest.mark.parametrize(
    "text",
    [
        tsv([WEB | {"ts": "1.71E+09"}]),
        csv([*many(99), WEB | {"ts": "1.70946E+12"}]),
        csv([WEB | {"ts": "1,71E+09"}], ";"),
    ],
    ids=["tsv", "late in a csv", "decimal comma"],
)
def test_a_time_that_a_spreadsheet_rounded_is_refused(save, text):
    with pytest.raises(InputError, match="was rounded by a spreadsheet"):
        flows_of(save(text))


@pytest.mark.parametrize("time", ["1.70946e+09", "1.709460000E+09", 1709460000, 20240303.5])
def test_times_that_only_look_rounded_or_like_a_date_are_read(save, time):
    assert flows_of(save(csv([WEB | {"ts": time}])))[0]["ts"].timestamp() == float(time)
