"""The window stays bounded, and incidents outlive their flows."""

import polars as pl
import pytest
from traffic import NOON, STRANGER, WORKSTATION, office, rng
from watch.sensor import END, as_log, scan, standing

from flowtactic.schema import DAY, FLOW, HOUR, SECOND
from flowtactic.signals import summary
from flowtactic.signals.totals import add_up
from flowtactic.simulation import attacks
from flowtactic.simulation.scenario import FIRST_MIDNIGHT
from flowtactic.watch import blocks
from flowtactic.watch.window import Window


def day(number, flows=1500):
    """An ordinary day's rows, as the readers give them."""
    rows = office().sample(flows, seed=abs(number)).select(FLOW.names())
    later = pl.col("ts") + pl.duration(days=number)
    return rows.with_columns(later, pl.col("uid") + str(number), still_open=False).sort(END)


def feed(window, state, rows):
    for part in rows.iter_slices(250):
        window.add("conn", part)
        window.blocks()
        if window.can_slide:
            window.slide()
        state.commit()


def held(window):
    return pl.concat(window.blocks().map(lambda block: block)).sort("uid")


def test_a_month_takes_no_more_room_than_a_week(state):
    window, sizes = Window(state, 3 * DAY, 10**6), []
    for number in range(30):
        feed(window, state, day(number, 750))
        files = state._query("PRAGMA page_count")[0][0]
        sizes.append((len(held(window)), files))
    assert all(3 * 750 <= flows <= 3 * 750 + 500 for flows, _ in sizes[3:])
    assert sizes[-1][1] <= 1.2 * sizes[7][1]
    assert held(Window(state, 3 * DAY, 10**6)).equals(held(window))


@pytest.mark.parametrize("years", [-50, 70])
def test_an_absurd_time_moves_nothing_and_leaves_in_its_turn(state, years):
    window = Window(state, 2 * DAY, 10**6)
    absurd = day(0).head(1).with_columns(pl.col("ts").dt.offset_by(f"{years}y"), uid=pl.lit("odd"))
    for rows in day(0), absurd, day(1):
        feed(window, state, rows)
    assert len(held(window)) == 3001
    for number in range(2, 5):
        feed(window, state, day(number))
    assert "odd" not in held(window)["uid"]


def test_a_full_window_says_so_and_still_takes_a_long_connection(state, caplog):
    window = Window(state, 4 * DAY, 1000)
    old = day(0).head(1).with_columns(uid=pl.lit("long"), duration=2.0 * 86400)
    for rows in day(1), old:
        feed(window, state, rows)
    assert 750 - 50 <= len(held(window)) <= 1000
    assert "long" in held(window)["uid"]
    assert "The window is full at 1,000 flows" in caplog.text


def test_many_small_pieces_are_stored_as_few(state):
    window, rows = (
        Window(state, DAY, 10**6),
        day(0, 100).with_columns(ts=pl.min("ts"), duration=1.0),
    )
    for row in rows.iter_slices(1):
        window.add("conn", row)
        state.commit()
        window.compact()
        state.commit()
    assert len(state.rows(0)) <= 33
    assert held(Window(state, DAY, 10**6)).equals(rows.drop("still_open").sort("uid"))


def test_a_final_row_replaces_an_open_one_whichever_comes_first(state):
    window, final = Window(state, DAY, 10**6), day(0, 2)
    unfinished = final.with_columns(still_open=True, orig_pkts=pl.lit(10**6, pl.Int64))
    for rows in unfinished[0], final, unfinished[1]:
        feed(window, state, rows)
    assert held(window).equals(final.drop("still_open").sort("uid"))
    assert window.repeats == 2


@pytest.mark.parametrize("seed", range(3))
def test_blocks_add_up_to_the_whole_and_only_changed_ones_are_summarised(state, monkeypatch, seed):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 500)
    window, rows = Window(state, 4 * DAY, 10**6), day(seed, 6000).sample(6000, shuffle=True, seed=1)
    for part in rows.iter_slices(1500):
        window.add("conn", part)
        totals = add_up(window.blocks().summaries())
    origin = rows["ts"].dt.epoch("s").min() * SECOND
    whole = summary.summarise(rows, origin)
    assert totals.minutes.sort(pl.all()).equals(whole.minutes.sort(pl.all()))
    assert totals.shards[0].channels().sort("channel").equals(whole.channels.sort("channel"))
    calls = []
    summarise = summary.summarise
    monkeypatch.setattr(summary, "summarise", lambda *given: calls.append(0) or summarise(*given))
    window.add("conn", rows.head(1).with_columns(uid=pl.lit("late")))
    window.blocks().summaries()
    assert len(calls) == 1 < len(list(window.blocks().map(len)))


def test_incidents_close_or_go_on_as_the_window_slides(sensor):
    beacon = attacks.callback(rng(), WORKSTATION, STRANGER, FIRST_MIDNIGHT, seconds=7 * 86400)
    since = (pl.col("ts").dt.epoch("s") - FIRST_MIDNIGHT) // 86400
    for number in range(7):
        scans = [scan(start=NOON + number * 86400)] * (number in (0, 6))
        calls = beacon.filter(since == number)
        for part in (
            pl.concat([day(number), calls, *scans], how="diagonal").sort(END).iter_slices(999)
        ):
            sensor.append(as_log(part.select(FLOW.names())), f"conn.{part['ts'].max():%d%H%M}.log")
        sensor.once(days=2)
    calls = [line for line in sensor.about(STRANGER) if line["behaviour"] == "beacon"]
    assert [line["status"] for line in calls] == ["open"] + ["updated"] * (len(calls) - 1)
    (last,) = standing(calls).values()
    whole = sensor.detected()[last["id"]]
    assert last["severity"] != "low"
    assert (last["start"], last["end"]) == (whole["start"], whole["end"])
    # The first scan closed without a word, and the second is news.
    scans = sensor.about("10.9.0.1")
    assert "withdrawn" not in [line["status"] for line in scans]
    assert [each["flow_count"] for each in standing(scans).values()] == [200, 200]


def test_a_backlog_longer_than_the_window_is_all_judged(sensor):
    sources = [f"10.9.0.{number}" for number in range(6)]
    for number, source in enumerate(sources):
        flows = scan(source, NOON + number * HOUR / SECOND, ports=600)
        sensor.append(as_log(flows), f"{9 - number}.log")
    sensor.once(max_flows=1000)
    assert [(e["sources"][0], e["flow_count"]) for e in sensor.lines()] == [
        (s, 600) for s in sources
    ]
