"""Vast scans and floods are sampled, and still counted whole."""

import io
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from traffic import NEIGHBOURS, NOON, WORKSTATION, about, detect, office, records, rng

import flowtactic
from flowtactic import attack
from flowtactic.engines import cuts, local
from flowtactic.simulation import attacks
from flowtactic.simulation.connections import Outcome, connections
from flowtactic.simulation.network import WEB_SERVER
from flowtactic.spill import Spill

MANY = 150_000
ABOUT = pytest.approx((MANY, MANY), rel=0.002)


def addresses(first, count):
    number = pl.int_range(count)
    text = pl.format(
        f"{first}.{{}}.{{}}.{{}}", number // 50_000 + 20, number // 200 % 250, number % 200 + 1
    )
    return pl.select(text).to_series()


def probes(source, target, port, seconds=600):
    times = NOON + seconds * rng().random(MANY)
    return connections(rng(), times, source, target, port, outcome=Outcome.SILENT)


def test_a_spoofed_flood_is_one_alert_and_hides_no_scan_of_its_victim():
    scan = attacks.scan(rng(), WORKSTATION, [WEB_SERVER], NOON - 5000, ports=range(1, 40))
    found = detect(office(), probes(addresses(100, MANY), WEB_SERVER, 8888), scan)
    (flood,) = [each for each in found if each.behaviour == "flood"]
    assert flood.title.startswith("about 150,000 sources")
    assert (flood.flow_count, flood.source_count) == ABOUT
    assert found.traffic.channels.height < MANY / 4
    assert about(found.alerts, WORKSTATION, attack.DISCOVERY)[0].flow_count == 39
    assert (found.flows()["incident_id"] == flood.id).sum() == flood.flow_count


def test_a_vast_sweep_is_counted_whole():
    (alert,) = detect(office(), probes(WORKSTATION, addresses(10, MANY), 8888)).alerts
    assert alert.title == f"{WORKSTATION} scanned port 8888 on about 150,000 hosts"
    assert (alert.flow_count, alert.target_count) == ABOUT


def test_a_vast_port_scan_is_counted_whole():
    hosts = pl.Series(NEIGHBOURS[:3]).gather(np.arange(MANY) % 3)
    (alert,) = detect(office(), probes(WORKSTATION, hosts, np.arange(MANY) // 3 + 1)).alerts
    assert alert.title == f"{WORKSTATION} scanned about 50,000 ports on 3 hosts"
    assert (alert.flow_count, 3 * alert.port_count) == ABOUT


def test_a_crowded_minute_is_cut_alike_in_memory_and_on_disk(monkeypatch):
    flows = pl.concat([office(), probes(addresses(100, MANY), WEB_SERVER, 8888, seconds=50)])
    monkeypatch.setattr(cuts, "BUSY_MINUTE", 40_000)
    in_memory = flowtactic.detect(flows)
    monkeypatch.setattr(local, "MEMORY_ROWS", 1000)
    monkeypatch.setattr(local, "BLOCK_ROWS", 30_000)
    on_disk = flowtactic.detect(flows)
    assert max(on_disk.blocks.map(len)) < 80_000
    assert records(on_disk) == records(in_memory)


def test_temporary_data_has_no_name_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    stored = Spill().put(office())
    assert not list(tmp_path.iterdir())
    assert stored().equals(office())


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
def test_a_full_disk_is_named_and_leaves_the_earlier_output_whole(cli, tmp_path, monkeypatch):
    office().write_parquet(source := tmp_path / "in.parquet")
    office().head(1).write_csv(output := tmp_path / "out.csv")
    earlier = output.read_text()
    monkeypatch.setattr(local, "MEMORY_ROWS", 1000)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: io.FileIO("/dev/full", "r+"))
    code, _, messages = cli("convert", source, "-o", output)
    assert (code, output.read_text()) == (2, earlier)
    assert "No space left on device" in messages
    assert "TMPDIR" in messages
