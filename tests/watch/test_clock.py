"""A wrong clock costs no row of the window, and a real gap does not keep old rows for ever."""

import shutil

import polars as pl
import pytest
from traffic import NOON
from watch.sensor import as_log, scan, standing
from watch.test_window import day, feed, held

from flowtactic.logs import COMMON
from flowtactic.schema import DAY, SECOND
from flowtactic.watch.window import Window


def shifted(rows, days):
    return rows.with_columns(pl.col("ts") + pl.duration(days=days), uid="odd" + pl.col("uid"))


def alerts(records):
    return {id for id, each in records.items() if each["severity"] not in ("info", "low")}


@pytest.mark.parametrize("log", ["conn", "dns"])
@pytest.mark.parametrize("days", [-400, 30])
@pytest.mark.parametrize("count", [60, 1500])
def test_rows_with_a_wrong_clock_evict_nothing_and_leave_in_their_turn(state, log, days, count):
    window, wrong = Window(state, 2 * DAY, 10**6), shifted(day(0).tail(count), days)
    feed(window, state, day(0))
    window.add(log, wrong if log == "conn" else wrong.select(*COMMON))
    assert not window.can_slide
    assert window.horizon.over < NOON * SECOND
    feed(window, state, day(1).head(1000))
    assert held(window).filter(~pl.col("uid").str.starts_with("odd")).height == 2500
    for number in range(2, 5):
        feed(window, state, day(number))
        # Nothing of the last day is taken to be fading.
        assert window.horizon.fading <= window.now - DAY * 0.9
    assert not held(window)["uid"].str.starts_with("odd").any()
    assert not window.blocks().logs


def test_scattered_absurd_times_evict_nothing(state):
    window, wrong = Window(state, 2 * DAY, 10**6), shifted(day(0, 400), 0)
    offsets = pl.duration(hours=pl.col("uid").hash() % 2000)
    for rows in day(0), wrong.with_columns(pl.col("ts") + offsets):
        feed(window, state, rows)
    assert held(window).height == 1900


@pytest.mark.parametrize("first", [9, -400], ids=["a week off", "an old archive"])
def test_after_a_gap_the_window_goes_on_with_the_new_time(state, first):
    window = Window(state, 2 * DAY, 10**6)
    feed(window, state, shifted(day(0), 0))
    for number in range(first, first + 4):
        feed(window, state, day(number))
    assert 2900 <= held(window).height <= 3500
    assert not held(window)["uid"].str.starts_with("odd").any()


@pytest.mark.parametrize("days", [-30, 30])
def test_an_attack_is_whole_though_a_wrong_clock_interrupts_it(sensor, days):
    probes = scan(ports=120)
    for number, rows in enumerate([probes[:60], shifted(day(0, 300), days), probes[60:]]):
        sensor.append(as_log(rows.drop("still_open", strict=False)), f"conn.{number}.log")
        sensor.once()
    sensor.append(as_log(scan("10.9.0.2", NOON + 600)))
    sensor.once()
    found, expected = standing(sensor.lines()), sensor.detected()
    assert len(alerts(expected)) >= 2
    assert all(found[id] == expected[id] for id in alerts(expected))


@pytest.mark.parametrize("stepwise", [False, True])
def test_a_break_in_outlasts_rows_that_are_dated_a_month_ahead(sensor, data, stepwise):
    for path in sorted((data / "situations/watch-wrong-clock").iterdir()):
        shutil.copyfile(path, sensor.logs / path.name)
        if stepwise:
            sensor.once()
    sensor.once()
    expected = sensor.detected()
    assert "break_in" in [expected[id]["behaviour"] for id in alerts(expected)]
    assert alerts(standing(sensor.lines())) >= alerts(expected)
