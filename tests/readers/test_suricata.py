from datetime import UTC, datetime

import pytest
from readers.logs import flows_of, jsonl

from flowtactic.errors import InputError
from flowtactic.readers.load import load


def event(sent=(6, 996), received=(4, 1272), flags=("1b", "1b"), **keys):
    """`sent` and `received` are packets and Ethernet bytes."""
    totals = {"pkts_toserver": sent[0], "bytes_toserver": sent[1]}
    totals |= {"pkts_toclient": received[0], "bytes_toclient": received[1]}
    times = {"start": "2024-03-03T12:00:00.250000+0200", "end": "2024-03-03T12:00:02.750000+0200"}
    return {
        "timestamp": "2024-03-03T12:05:00.000000+0200",
        "flow_id": 1191458280971445,
        "event_type": "flow",
        "src_ip": "10.0.0.5",
        "src_port": 50001,
        "dest_ip": "203.0.113.9",
        "dest_port": 443,
        "proto": "TCP",
        "flow": totals | times,
        "tcp": flags and {"tcp_flags_ts": flags[0], "tcp_flags_tc": flags[1]},
    } | keys


def test_a_flow_event_in_zeeks_words(save):
    text = jsonl(
        [event(event_type="alert", flow_id=7), event(app_proto="tls", community_id="1:a=")]
    )
    flows, stats = load(save(text), features=True)
    assert {name: value for name, value in flows.row(0, named=True).items() if value} == {
        "ts": datetime(2024, 3, 3, 10, 0, 0, 250000, UTC),
        "uid": "1191458280971445",
        "orig_h": "10.0.0.5",
        "orig_p": 50001,
        "resp_h": "203.0.113.9",
        "resp_p": 443,
        "proto": "tcp",
        "service": "ssl",
        "duration": 2.5,
        "orig_bytes": 996 - 6 * 66,
        "resp_bytes": 1272 - 4 * 66,
        "conn_state": "SF",
        "orig_pkts": 6,
        "orig_ip_bytes": 996 - 6 * 14,
        "resp_pkts": 4,
        "resp_ip_bytes": 1272 - 4 * 14,
        "community_id": "1:a=",
    }
    assert stats.summary() == "Read 1 flow from 1 file. Skipped 1 row of other log types."


@pytest.mark.parametrize(
    ("flags", "state"),
    [
        (("02", "00"), "S0"),
        (("02", "14"), "REJ"),
        (("06", "00"), "RSTOS0"),
        (("06", "12"), "RSTO"),
        (("1a", "1e"), "RSTR"),
        (("1a", "1a"), "S1"),
        (("1b", "1a"), "S2"),
        (("1a", "1b"), "S3"),
        (("00", "00"), "OTH"),
    ],
)
def test_flags_give_the_state(save, flags, state):
    assert flows_of(save(jsonl([event(flags=flags)])))[0]["conn_state"] == state


def test_tcp_options_and_frame_padding_are_not_payload(save):
    (probe,) = flows_of(save(jsonl([event((3, 3 * 74), (1, 60), ("02", "14"))])))
    assert (probe["orig_bytes"], probe["resp_bytes"]) == (0, 0)


def test_udp_and_icmp(save):
    query = event((1, 76), (0, 0), None, proto="UDP", app_proto="failed", flow_id=1)
    ping = event((1, 118), (1, 118), None, proto="IPv6-ICMP", src_port=None, dest_port=None)
    ping |= {"src_ip": "fd00:0000::0005", "icmp_type": 128, "icmp_code": 0}
    flows = load(save(jsonl([query, ping | {"response_icmp_type": 129}])), repeats=True)[0]
    assert flows.select(
        "proto", "orig_p", "resp_p", "service", "conn_state", "orig_bytes"
    ).rows() == [
        ("udp", 50001, 443, None, "S0", 34),
        ("icmp", 128, 129, None, "OTH", 56),
    ]


def test_broken_events_are_named(save):
    text = (
        jsonl([event(), event(sent=(1, "many")), event(flow="?"), event(event_type=None)]) + '{"t'
    )
    _, stats = load(save(text))
    assert stats.flows == 1
    assert stats.files[0].faults == [
        (2, "orig_ip_bytes 'many' is not a count"),
        (3, "ts is missing"),
        (4, "no event_type"),
        (5, "not one JSON object: cut, invalid or too deep"),
    ]


def test_a_log_of_alerts_says_what_to_turn_on(save):
    with pytest.raises(InputError, match="add flow to the eve-log types"):
        load(save(jsonl([event(event_type="alert")])))
