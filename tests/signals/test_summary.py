import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from traffic import NOON, STRANGER, WORKSTATION, intrusion, rng

from flowtactic.schema import MINUTE
from flowtactic.signals.flows import TIME
from flowtactic.signals.summary import merge, summarise
from flowtactic.simulation import attacks
from flowtactic.simulation.network import WEB_SERVER, strangers


@pytest.mark.parametrize("seed", range(3))
def test_merged_blocks_equal_the_whole(seed):
    long = attacks.callback(rng(seed), WORKSTATION, STRANGER, NOON, period=5)
    flows = pl.concat(
        [intrusion(), long, attacks.flood(rng(seed), strangers(rng(), 50), WEB_SERVER, NOON)]
    )
    origin = flows.select(TIME.min()).item()
    blocks = flows.group_by(block=((TIME - origin) // MINUTE).hash(seed) % 4)
    whole, merged = (
        summarise(flows, origin),
        merge([summarise(block, origin) for _, block in blocks]),
    )
    for table in ("channels", "samples", "minutes", "bursts"):
        assert getattr(whole, table).height
        assert_frame_equal(getattr(merged, table), getattr(whole, table), check_row_order=False)


def test_channel_totals_are_those_of_a_plain_grouping():
    flows = intrusion().filter(proto="tcp")
    expected = flows.group_by("orig_h", "resp_h", port="resp_p").agg(
        flows=pl.len(), sent=pl.sum("orig_bytes")
    )
    assert_frame_equal(
        summarise(flows, 0).channels.select(expected.columns), expected, check_row_order=False
    )


def test_bytes_that_no_packets_could_carry_are_not_believed():
    stray = attacks.upload(rng(), WORKSTATION, STRANGER, NOON, size=3e9).with_columns(
        orig_ip_bytes=np.int64(120), orig_pkts=np.int64(3), resp_pkts=np.int64(1)
    )
    assert summarise(stray, 0).channels["sent"].sum() < 50_000
