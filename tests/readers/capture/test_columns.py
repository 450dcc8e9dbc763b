"""Identifiers, services and packet features."""

import io
import random
import re

import numpy as np
import pytest
from readers.capture import wire

from flowtactic.readers.capture import reader
from flowtactic.readers.stats import FileStats

V4 = ("1.2.3.4", "5.6.7.8")
V6 = ("fe80:1:203:405:607:809:a0b:c0d", "fe80:1011:1213:1415:1617:1819:1a1b:1c1d")
PORTS = {"source": 1122, "target": 3344}


# From baseline/README.md of github.com/corelight/community-id-spec.
@pytest.mark.parametrize(
    ("packet", "expected"),
    [
        (wire.ip(6, wire.tcp("S", **PORTS), *V4), "1:wCb3OG7yAFWelaUydu0D+125CLM="),
        (wire.ip(17, wire.udp(**PORTS), *V4), "1:0Mu9InQx6z4ZiCZM/7HXi2WMhOg="),
        (wire.ip(17, wire.udp(b"", 3344, 1122), *V4[::-1]), "1:0Mu9InQx6z4ZiCZM/7HXi2WMhOg="),
        (wire.ip(1, wire.icmp(8), *V4), "1:crodRHL2FEsHjbv3UkRrfbs4bZ0="),
        (wire.ip(1, wire.icmp(0), *V4[::-1]), "1:crodRHL2FEsHjbv3UkRrfbs4bZ0="),
        (wire.ip(1, wire.icmp(11), *V4), "1:f/YiSyWqczrTgfUCZlBUnvHRcPk="),
        (wire.ip(58, wire.icmp(129), *V6[::-1]), "1:0bf7hyMJUwt3fMED7z8LIfRpBeo="),
        (wire.ip(58, wire.icmp(146), *V6), "1:fYC8+pz24E+EhANP1EZhpX0Dw10="),
        (wire.ip(46, bytes(8), *V4[::-1]), "1:ikv3kmf89luf73WPz1jOs49S768="),
        (wire.ip(46, bytes(8), *V6), "1:wQ/2mwrnXP4lmJcHdGL5ePjR+e0="),
        (wire.ip(132, bytes(12), *V4), None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_community_id(packet, expected):
    assert wire.flows_of([packet], "community_id") == [(expected,)]


def test_uids_look_like_zeeks_and_differ_even_when_the_clock_stands_still():
    packets = [(0, packet) for _, packet in wire.talk(">S <RA " * 500)]
    uids = wire.flows_of(packets, "uid")
    assert uids == wire.flows_of(packets, "uid")
    assert len({uid for (uid,) in uids if re.fullmatch("C[0-9A-Za-z]{17}", uid)}) == 500


@pytest.mark.parametrize(
    ("port", "payloads", "service"),
    [
        (902, [b"SSH-2.0-OpenSSH_9.6\r\n"], "ssh"),
        (9999, [b"POST /login HTTP/1.1\r\n"], "http"),
        (443, [bytes.fromhex("1603010200010001fc0303")], "ssl"),
        (25, [b"EHLO a\r\n", b"STARTTLS\r\n", bytes.fromhex("1603010200010001fc")], "smtp,ssl"),
        (445, [b"\0\0\0\x45\xfeSMB"], "smb"),
        (21, [b"USER anonymous\r\n"], "ftp"),
        (6667, [b"USER guest 0 * :guest\r\n"], None),
        (4222, [b'CONNECT {"verbose":false}\r\n'], None),
        (22, [b"not what the port suggests"], None),
    ],
)
def test_a_service_is_named_by_its_payload(port, payloads, service):
    packets = [wire.ip(6, wire.tcp("A", payload=payload, target=port)) for payload in payloads]
    assert wire.flows_of(packets, "service") == [(service,)]


def test_encrypted_payloads_name_no_service():
    noise = random.Random(0).randbytes
    packets = [wire.ip(6, wire.tcp("A", 0, 0, noise(8), source=n // 10)) for n in range(20_000)]
    assert set(wire.flows_of(packets, "service")) == {(None,)}


@pytest.mark.parametrize("seed", range(5))
def test_features_equal_numpys_statistics(seed):
    random = np.random.default_rng(seed)
    times = np.r_[0, random.integers(1, 4000, 59).cumsum() / 1000]
    sizes, ttls = random.integers(40, 1500, 60), random.integers(1, 256, 60)
    # The originator has the greater address, and the first packet is not its own.
    back = np.r_[True, random.random(59) < 0.5]
    flags = random.choice(["A", "PA", "UA", "EA", "CEA"], 60)
    ends = [(wire.SERVER, wire.CLIENT, 40000, 80), (wire.CLIENT, wire.SERVER, 80, 40000)]
    packets = []
    for time, size, ttl, side, flag in zip(times, sizes, ttls, back, flags, strict=True):
        *hosts, source, target = ends[int(side)]
        segment = wire.tcp(flag, 0, 0, bytes(size - 40), source, target)
        packets.append((time, wire.ip(6, segment, *hosts, ttl=ttl)))

    names = ("fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr")
    expected = {f"{name}_count": "".join(flags).count(name[0].upper()) for name in names}
    expected |= {"ttl_mean": ttls.mean(), "count": 60, "duration": times[-1]}
    for name, own in (("orig", ~back), ("resp", back)):
        expected[f"{name}_iat_mean"] = np.diff(times[own]).mean()
        for word, measure in {"mean": np.mean, "min": min, "max": max, "total": sum}.items():
            expected[f"{name}_size_{word}"] = measure(sizes[own])
    expected["resp_iat_total"] = np.diff(times[back]).sum()
    expected["resp_iat_std"] = np.diff(times[back]).std()
    expected["last_10s_count"] = (times // 1 > times[-1] // 1 - 10).sum()
    found = wire.read(wire.pcap(packets))[0].select("^packet_.*$").row(0, named=True)
    assert found == pytest.approx({f"packet_{name}": value for name, value in expected.items()})


def test_an_end_that_sent_nothing_measures_zero():
    flows, _ = wire.read(wire.pcap(wire.talk(">S")))
    assert set(flows.select("^packet_resp.*$", "packet_duration").row(0)) == {0}


def test_features_are_left_out_unless_asked_for():
    capture = wire.pcap(wire.talk(">S <SA >A:5"))
    (plain,) = reader.read(io.BytesIO(capture), FileStats("test", named=True), features=False)
    assert plain.equals(wire.read(capture)[0].drop("community_id", "^packet_.*$"))
