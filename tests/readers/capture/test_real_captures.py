import polars as pl
import pytest

from flowtactic.errors import InputError
from flowtactic.readers.load import load

# Captures that Zeek's own tests answer in NAME.conn.log.
ANSWERED = """
    communityid-sctp.pcap dhcp-dhcp.pcap erspanII.pcap ftp-ipv4.pcap mixed-vlan-mpls.pcap
    pcapng-multi-interface.pcapng ppp-quic-interop-retry.pcap pppoe.pcap q-in-q.pcap radiotap.pcap
    ssh-ssh.pcap tcp-http-with-padding.pcap tcp-missing-syn.pcap tls-pop3-starttls.pcap
    tunnels-geneve.pcap tunnels-gre-sample.pcap tunnels-gtp-gtp1_gn_normal_incl_fragmentation.pcap
    tunnels-vxlan-encapsulated-http.pcap tunnels-vxlan.pcap vntag.pcap wikipedia.pcap
"""
# Flows, IP packets, and distinct TCP and UDP five-tuples. dpkt 1.9.8 counted the last two, except
# for the packets of the two fragmented captures, where it counts every fragment.
COUNTS = {
    "benign/KakaoTalk_chat.pcap": (38, 347, 37),
    "benign/alexa-app.pcapng": (175, 3406, 154),
    "benign/android.pcap": (69, 475, 59),
    "benign/dropbox.pcap": (15, 848, 15),
    "benign/git.pcap": (1, 90, 1),
    "benign/http_ipv6.pcap": (15, 193, 15),
    "benign/instagram.pcap": (38, 3442, 37),
    "benign/iphone.pcap": (51, 486, 46),
    "benign/nats.pcap": (2, 27, 2),
    "benign/nintendo.pcap": (21, 996, 19),
    "benign/signal.pcap": (19, 637, 18),
    "benign/skype.pcap": (298, 3069, 288),
    "benign/ustc-facetime.pcap": (6000, 6000, 6000),
    "benign/waze.pcap": (33, 597, 33),
    "benign/webex.pcap": (57, 1580, 57),
    "benign/wechat.pcap": (131, 1672, 96),
    "benign/zoom.pcap": (33, 697, 31),
    "malicious/curl-beacon.pcap": (299, 7931, 297),
    "malicious/ssh-guessing.pcap": (67, 1178, 67),
    "malicious/ustc-tinba.pcap": (10641, 21912, 8504),
    "odd/dns-fragmented.pcap": (21, 59, 21),
    "zeek/dns-ech.pcap": (2, 4, 2),
    "zeek/icmp_dot1q.pcap": (1, 9, 0),
    "zeek/ipv6-fragmented-dns.pcap": (2, 5, 2),
    "zeek/linux_dlt_sll2.pcap": (2, 4, 0),
    "zeek/tcp-syslog.pcap": (1, 10, 1),
    "zeek/tls-openjdk-25.0.2-zeek.org.pcap": (1, 6, 1),
    "zui/sample.pcap": (22, 155, 19),
    "zui/sample.pcapng": (22, 155, 19),
}
REFUSED = {
    "odd/big-endian-far-future.pcapng": "dated outside 1970 to 2199",
    # One datagram, whose last fragment is missing.
    "zeek/ipv4-fragmented-3.pcap": "no flows, only 5 unmatched IP fragments",
}
COUNTED = ["orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes", "orig_bytes", "resp_bytes"]
EXACT = ["orig_h", "orig_p", "resp_h", "resp_p", "proto", *COUNTED, "conn_state", "missed_bytes"]


def zeeks_answer(log):
    lines = log.read_text().splitlines()
    names = next(line for line in lines if line.startswith("#fields")).replace("id.", "").split()
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    return pl.DataFrame(rows, names[1:], orient="row").select(pl.all().replace("-", None))


@pytest.fixture(scope="module")
def beside_zeek(data):
    """Each of Zeek's flows, and ours that equals it in every EXACT column."""
    pairs = []
    for name in ANSWERED.split():
        ours = load(data / "pcap/zeek" / name)[0].with_columns(pl.col(EXACT).cast(pl.String))
        zeeks = zeeks_answer(data / "pcap/zeek" / f"{name}.conn.log")
        assert ours.height == zeeks.height, name
        pair = zeeks.join(ours, EXACT, "left", nulls_equal=True, suffix="_ours", validate="1:1")
        pairs.append(pair.select("uid_ours", "^(history|service|duration).*$", file=pl.lit(name)))
    return pl.concat(pairs)


def differences(flows, column):
    different = flows.filter(pl.col(column).ne_missing(pl.col(f"{column}_ours")))
    return different.select(column, f"{column}_ours").rows()


def test_every_flow_equals_zeeks_in_counts_state_and_sizes(beside_zeek):
    assert beside_zeek.filter(pl.col("uid_ours").is_null())["file"].to_list() == []
    assert beside_zeek.height == 113


def test_durations_equal_zeeks_to_the_microsecond(beside_zeek):
    expected = beside_zeek["duration"].cast(pl.Float64).to_list()
    assert beside_zeek["duration_ours"].to_list() == pytest.approx(expected, abs=1e-6)


def test_history_and_service_differ_only_as_documented(beside_zeek):
    assert differences(beside_zeek, "history") == [("X", None)]
    expected = [*[("ftp-data", None)] * 4, (None, "quic"), (None, "http")]
    assert differences(beside_zeek, "service") == expected


@pytest.mark.parametrize("name", ["sample.pcap", "sample.pcapng"])
def test_zuis_capture_equals_the_log_that_comes_with_it(data, name):
    columns = ["ts", *EXACT, "duration", "history", "service"]
    # That version of Zeek did not log IGMP.
    ours = load(data / "pcap/zui" / name)[0].filter(pl.col("proto") != "unknown_transport")
    zeeks = load(data / "zeek/zui/sample.zeektsv")[0]
    assert ours.sort("ts").select(columns).rows() == zeeks.sort("ts").select(columns).rows()


@pytest.mark.parametrize("name", COUNTS)
def test_no_packet_or_conversation_is_lost(data, name):
    flows, _ = load(data / "pcap" / name, features=True)
    conversations = flows.filter(pl.col("proto").is_in(["tcp", "udp"]))["community_id"].n_unique()
    assert (flows.height, flows["packet_count"].sum(), conversations) == COUNTS[name]


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(data, name):
    with pytest.raises(InputError, match=REFUSED[name]):
        load(data / "pcap" / name)


def test_every_capture_is_accounted_for(data):
    found = {f"{path.parent.name}/{path.name}" for path in data.glob("pcap/*/*")}
    answered = {f"zeek/{name}{end}" for name in ANSWERED.split() for end in ("", ".conn.log")}
    assert found == {*COUNTS, *REFUSED, *answered}


def test_a_capture_beside_its_log_adds_only_what_zeek_did_not_log(data):
    log = data / "zeek/zui/sample.zeektsv"
    both, stats = load([data / "pcap/zui/sample.pcap", log])
    assert stats.duplicates == 19
    assert (
        both.filter(pl.col("proto") != "unknown_transport")
        .sort("uid")
        .equals(load(log)[0].sort("uid"))
    )
