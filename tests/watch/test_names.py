"""DNS, TLS and HTTP logs are followed too, and give what they give `detect`."""

import gzip
import shutil
from contextlib import closing

import polars as pl
import pytest
from protocol_logs import (
    TXT,
    as_json,
    as_tsv,
    asked,
    browsing,
    encoded,
    handshakes,
    lookups,
    moving_beacon,
)
from traffic import NOON
from watch.sensor import as_log, scan, standing, until

from flowtactic.schema import DAY
from flowtactic.watch.segments import Segments
from flowtactic.watch.state import State
from flowtactic.watch.window import Window


def tunnel(count=1200, **options):
    names = [f"{text}.hidden.com" for text in encoded(count, 120)]
    return asked(names, "TXT 2 ok", qtype=TXT, **options)


def tunnels(sensor):
    return [line for line in sensor.lines() if line["behaviour"] == "dns_tunnel"]


@pytest.mark.parametrize(("spell", "ending"), [(as_tsv, "log"), (as_json, "json")])
def test_names_survive_a_restart_and_give_the_incidents_of_detect(sensor, spell, ending):
    (flows, queries), calls = tunnel(), moving_beacon(40, source="10.1.0.12")
    dns = pl.concat([lookups(browsing()), lookups(calls, "api.moves.net"), queries]).sort("ts")
    sensor.append(as_log(browsing(), flows, calls))
    sensor.append(spell(dns[:900]), f"dns.{ending}")
    sensor.once()
    sensor.append(gzip.compress(spell(dns[900:])), f"dns.1.{ending}.gz")
    sensor.append(spell(handshakes(calls, "api.moves.net")), f"ssl.{ending}")
    rows = f"{dns.height - 900:,} DNS rows and {calls.height} SSL rows"
    assert sensor.once().startswith(f"Read 0 flows, and {rows}. Skipped nothing.")
    found = standing(sensor.lines())
    assert found == sensor.detected()
    named = {(each["behaviour"], *each["domains"]) for each in found.values()}
    assert {("dns_tunnel", "hidden.com"), ("beacon", "api.moves.net")} <= named


def test_a_real_log_of_mixed_types(sensor, data):
    shutil.copytree(data / "zeek/otrf", sensor.logs / "all", copy_function=shutil.copyfile)
    assert "DNS rows" in sensor.once()
    assert standing(sensor.lines()) == sensor.detected()


def test_a_tunnel_is_reported_as_it_is_written_and_suppressed_by_domain(sensor, tmp_path):
    flows, queries = tunnel()
    sensor.append(as_log(flows))
    with sensor.following():
        sensor.append(as_tsv(queries), "dns.log")
        until(lambda: tunnels(sensor))
    (config := tmp_path / "c.toml").write_text('[[suppress]]\ndomain="hidden.com"\nreason="x"\n')
    sensor.once(config=config)
    assert tunnels(sensor)[-1]["status"] == "withdrawn"


@pytest.mark.parametrize(("spell", "name"), [(as_tsv, "dns.log"), (as_json, "dns.json")])
def test_a_broken_row_is_counted_once(sensor, spell, name, caplog):
    sensor.append(spell(tunnel(3)[1]) + b"nonsense\n", name)
    assert "and 3 DNS rows. Skipped 1 broken row." in sensor.once()
    assert caplog.text.count("row skipped") == 1


def test_a_quic_log_gives_no_flows_though_it_has_a_history(sensor):
    rows = handshakes(scan(), "example.com").with_columns(history=pl.lit("ISi"))
    sensor.append(as_tsv(rows), "quic.log")
    assert sensor.once().startswith("Read 0 flows, and 200 SSL rows")


def test_a_tunnel_stands_when_its_names_are_crowded_out(sensor, caplog):
    sensor.append(as_log(scan(), scan(start=NOON + 6 * 3600)))
    sensor.append(as_tsv(tunnel(900)[1]), "dns.log")
    sensor.once(max_flows=1000)
    for hour in 2, 4:
        _, usual = asked(["www.example.com"] * 1100, start=NOON + hour * 3600)
        sensor.append(as_tsv(usual), "dns.log")
        sensor.once(max_flows=1000)
    assert "full at 1,000 protocol rows" in caplog.text
    assert [line["status"] for line in tunnels(sensor)] == ["open"]


def test_names_leave_with_the_flows_of_their_time(sensor):
    for step in range(12):
        flows, queries = asked(["www.example.com"] * 200, start=NOON + step * 5 * 3600)
        sensor.append(as_log(flows.with_columns(pl.col("uid") + str(step))))
        sensor.append(as_tsv(queries), "dns.log")
    sensor.once(days=1)
    with closing(State(sensor.state)) as state:
        blocks = Window(state, DAY, 10**6).blocks()
        assert 950 <= sum(blocks.logs["dns"].map(len)) == sum(blocks.map(len)) <= 1200


def test_logs_whose_clocks_differ_do_not_splinter_the_window(state):
    segments, rows = Segments(state, 50), pl.DataFrame({"ts": [0]})
    for turn in range(20):
        segments.add("dns", rows, turn % 2 * DAY)
    assert list(segments.all()) == [0, 1]


def test_a_dns_log_is_read_once_through_rotations_and_restarts(sensor):
    flows, queries = tunnel()
    first, second = as_tsv(queries[:600]), as_tsv(queries[600:])
    sensor.append(as_log(flows))
    sensor.append(first[:5000], "dns.log")
    sensor.once()
    sensor.append(gzip.compress(first), "dns.10:00:00-11:00:00.log.gz")
    (sensor.logs / "dns.log").write_bytes(second)
    sensor.once()
    assert standing(sensor.lines()) == sensor.detected()
