"""Each row is read once, whatever happens to the files."""

import gzip
import os
import random
from contextlib import closing

import polars as pl
import pytest
from readers.logs import FIRST_LINE, FLOWS, ROWS, jsonl, many, tsv

import flowtactic
from flowtactic.readers.duplicates import drop_repeats
from flowtactic.schema import FLOW, in_time_order
from flowtactic.watch import folder, tail
from flowtactic.watch.folder import Folder
from flowtactic.watch.state import State

ROWS_10 = many(10)
HEADER = "".join(tsv().splitlines(keepends=True)[: FIRST_LINE - 1])


def body(rows):
    return tsv(rows).removeprefix(HEADER)


class Follower:
    def __init__(self, sensor):
        self.sensor, self.rows = sensor, [FLOW.to_frame().with_columns(still_open=False)]
        self.open()

    def open(self):
        self.state = State(self.sensor.state)
        self.folder = Folder(self.sensor.logs, self.state, ignored=[])

    def close(self):
        self.folder.close()
        self.state.close()

    def restart(self):
        self.close()
        self.open()

    def read(self):
        """The numbers of the new rows."""
        new = [rows for each in self.folder.catch_up() for log, rows in each if log == "conn"]
        self.state.commit()
        self.rows += new
        return [int(uid[1:]) for rows in new for uid in rows["uid"] if uid[1:].isdigit()]


@pytest.fixture
def follower(sensor, monkeypatch):
    monkeypatch.setattr(folder, "_REST_FACTOR", 0)
    monkeypatch.setattr(tail, "_SETTLE_SECONDS", 0)
    with closing(Follower(sensor)) as follower:
        yield follower


@pytest.mark.parametrize("spell", [tsv, jsonl])
def test_half_a_line_waits_for_the_rest(sensor, follower, spell):
    text = spell(ROWS)
    for start in range(0, len(text), 37):
        sensor.append(text[start : start + 37])
        follower.read()
    assert pl.concat(follower.rows).drop("still_open").to_dicts() == FLOWS
    assert follower.folder.broken == 0


@pytest.mark.parametrize("seed", range(6))
def test_rotations_and_restarts_lose_and_repeat_nothing(sensor, follower, seed):
    choice, rows, read = random.Random(seed), many(90), []
    head, spell = (HEADER, body) if seed % 2 else ("", jsonl)
    live = sensor.logs / "conn.log"
    sensor.append(head + spell(rows[:3]))
    read += follower.read()
    for step in range(1, 30):
        text = spell(rows[3 * step : 3 * step + 3])
        cut = choice.randrange(len(text))
        sensor.append(text[:cut])
        read += follower.read() if choice.random() < 0.5 else []
        sensor.append(text[cut:])
        old = sensor.logs / f"conn.log.{step}"
        match choice.choice(["grow", "rename", "copy-truncate", "compress"]):
            case "rename":
                live.rename(old)
                sensor.append(head)
            case "copy-truncate":
                old.write_bytes(live.read_bytes())
                os.truncate(live, 0)
            case "compress":
                old.with_suffix(f".{step}.gz").write_bytes(gzip.compress(live.read_bytes()))
                live.unlink()
                sensor.append(head)
        if choice.random() < 0.3:
            follower.restart()
        read += follower.read() if choice.random() < 0.7 else []
    assert sorted(read + follower.read()) == list(range(90))


def test_a_log_that_is_moved_away_is_read_to_its_end(sensor, follower, tmp_path):
    with (sensor.logs / "conn.log").open("w", buffering=1) as writer:
        writer.write(tsv(ROWS_10[:4]))
        assert follower.read() == [0, 1, 2, 3]
        (sensor.logs / "conn.log").rename(tmp_path / "elsewhere.log")
        sensor.append(tsv(ROWS_10[6:]))
        assert follower.read() == [6, 7, 8, 9]
        writer.write(body(ROWS_10[4:6]))
        assert follower.read() == [4, 5]


def test_a_writer_that_keeps_its_place_after_truncation(sensor, follower):
    with (sensor.logs / "conn.log").open("w", buffering=1) as writer:
        writer.write(tsv(many(3000)))
        assert len(follower.read()) == 3000
        os.truncate(sensor.logs / "conn.log", 0)
        writer.write(body(many(3002)[3000:]))
    assert follower.read() == [3000, 3001]


def test_a_new_header_applies_after_a_restart(sensor, follower):
    backwards = [dict(reversed(row.items())) for row in ROWS]
    first, rest = tsv(backwards[:2]), tsv(backwards[2:]).splitlines(keepends=True)[-1]
    sensor.append(tsv(ROWS[:1]) + first)
    follower.read()
    follower.restart()
    sensor.append(rest)
    follower.read()
    assert pl.concat(follower.rows).drop("still_open").to_dicts() == [FLOWS[0], *FLOWS]


def test_logs_that_only_begin_alike_are_both_read(sensor, follower):
    sensor.append(tsv(ROWS_10[:3]), "a.log")
    assert follower.read() == [0, 1, 2]
    sensor.append(tsv(ROWS_10[:1] + ROWS_10[5:]), "b.log")
    assert follower.read() == [0, 5, 6, 7, 8, 9]


def test_an_archive_in_the_making_is_not_read_again(sensor, follower, monkeypatch, caplog):
    text = tsv(many(2000))
    sensor.append(text)
    follower.read()
    monkeypatch.setattr(tail, "_SETTLE_SECONDS", 1e6)
    packed = gzip.compress((text + body(many(2001)[2000:])).encode())
    sensor.append(packed[:5000], "conn.log.gz")
    sensor.append(text[:5000], "conn.log.1")
    assert follower.read() == []
    sensor.append(packed[5000:], "conn.log.gz")
    sensor.append(text[5000:] + body(many(2001)[2000:]), "conn.log.1")
    monkeypatch.setattr(tail, "_SETTLE_SECONDS", 0)
    assert follower.read() == [2000]
    assert not caplog.messages


def test_a_cut_archive_gives_what_it_has_and_later_the_rest(sensor, follower, caplog):
    packed = gzip.compress(tsv(many(2000)).encode())
    sensor.append(packed[:5000], "conn.log.gz")
    first = follower.read()
    assert first
    assert "conn.log.gz: cut or damaged" in caplog.text
    sensor.append(packed[5000:], "conn.log.gz")
    assert first + follower.read() == list(range(2000))


def test_a_backlog_is_read_oldest_first(sensor, follower):
    for name, rows in ("eve.json", ROWS_10[7:]), ("z.1", ROWS_10[3:7]), ("z.2", ROWS_10[:3]):
        sensor.append(jsonl(rows), name)
    assert follower.read() == list(range(10))


def test_more_files_than_are_held_open(sensor, follower, monkeypatch):
    monkeypatch.setattr(folder, "_MOST_OPEN", 2)
    for start, spell in (0, tsv), (5, body):
        for number in range(5):
            sensor.append(spell([ROWS_10[start + number]]), f"{number}.log")
        assert sorted(follower.read()) == list(range(start, start + 5))


def test_a_broken_row_is_named_by_its_line(sensor, follower, caplog):
    sensor.append(tsv(ROWS_10[:2]))
    follower.read()
    follower.restart()
    sensor.append(body([ROWS_10[2], ROWS_10[3] | {"id.orig_h": "nowhere"}, ROWS_10[4]]))
    assert follower.read() == [2, 4]
    assert follower.folder.broken == 1
    assert f"conn.log:{FIRST_LINE + 3}: " in caplog.text


def test_an_endless_line_is_skipped(sensor, follower, caplog):
    sensor.append(tsv(ROWS_10[:2]) + "x" * (25 << 20) + "\n" + body(ROWS_10[2:4]))
    assert follower.read() == [0, 1, 2, 3]
    assert "over the limit" in caplog.text


def test_what_is_no_log_is_named_once(sensor, follower, caplog):
    junk = {"notes.txt": b"to do\n", "blob": random.Random(0).randbytes(1 << 19)}
    junk |= {"headless.log": body(ROWS).encode(), os.fsdecode(b"odd\xff"): b"a,b\n"}
    os.mkfifo(sensor.logs / "pipe")
    for _ in range(2):
        for name, data in junk.items():
            sensor.append(data, name)
        assert follower.read() == []
    assert len(caplog.messages) == 5


def test_the_folder_may_be_gone_for_a_while(sensor, follower, tmp_path, caplog):
    sensor.append(tsv(ROWS_10[:2]))
    follower.read()
    sensor.logs.rename(tmp_path / "away")
    assert follower.read() + follower.read() == []
    assert len(caplog.messages) == 1
    (tmp_path / "away").rename(sensor.logs)
    sensor.append(body(ROWS_10[2:4]))
    assert follower.read() == [2, 3]


@pytest.mark.parametrize("pattern", ["suricata/**/*", "zeek/otrf/**/*", "zeek/zat/**/conn*"])
def test_real_logs_in_pieces_give_the_flows_of_the_whole(sensor, follower, data, pattern):
    path = min(filter(os.path.isfile, data.glob(pattern)), key=lambda each: each.stat().st_size)
    text = path.read_bytes()
    cuts = sorted(random.Random(0).sample(range(len(text)), 6))
    for start, stop in zip([0, *cuts], [*cuts, None], strict=True):
        sensor.append(text[start:stop], path.name)
        follower.read()
    flows = in_time_order(drop_repeats(pl.concat(follower.rows)))
    assert flows.equals(flowtactic.read(path).select(FLOW.names()))


@pytest.mark.parametrize("archived", [True, False])
def test_a_rotation_between_runs_is_a_gap_unless_the_archive_is_there(
    sensor, follower, caplog, archived
):
    sensor.append(tsv(ROWS_10[:3]))
    follower.read()
    follower.restart()
    (sensor.logs / "conn.log").rename((sensor.logs if archived else sensor.state) / "conn.1.log")
    sensor.append(tsv(ROWS_10[3:]))
    follower.read()
    assert ("since the last run: conn.log" in caplog.text) != archived
