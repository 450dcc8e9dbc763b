import gzip
import random
import struct
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from readers.capture import wire

from flowtactic.errors import InputError
from flowtactic.readers.capture import framing, magic
from flowtactic.readers.load import load
from flowtactic.readers.stats import FileStats

SESSION = wire.talk(">S <SA >A >A:100 <A:900 >FA <FA >A")
PINGS = [wire.ip(17, wire.udp(source=port)) for port in range(40000, 40010)]
EXPECTED = datetime.fromtimestamp(wire.START, UTC)


def until_refused(capture):
    flows = []
    with pytest.raises(InputError) as refusal:
        flows.extend(wire.batches(capture, FileStats("test", named=True)))
    return sum(batch.height for batch in flows), str(refusal.value)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("kind", [0xA1B2C3D4, 0xA1B23C4D, 0xA1B2CD34, "pcapng"])
def test_every_dialect_gives_the_same_flow(kind, order):
    if kind == "pcapng":
        capture = wire.pcapng(SESSION, order=order)
    else:
        capture = wire.pcap(SESSION, order=order, magic=kind)
    flows, _ = wire.read(capture)
    assert magic.recognises(capture[:12])
    assert flows.select("ts", "duration", "resp_bytes").rows() == [(EXPECTED, 0.006, 900)]
    assert flows.equals(wire.read(wire.pcap(SESSION))[0])


def test_text_is_not_a_capture():
    assert not any(map(magic.recognises, [b"", b"#separator \\x09", b"\n\r\r\nts,uid,proto\n"]))


def test_each_interface_has_its_own_link_and_clock():
    capture = [
        wire.section(),
        wire.interface(101, resolution=9),
        wire.interface(1, resolution=0x80 | 10, offset=wire.START),
        wire.block(0xBAD, b"a custom block"),
        wire.packet_block(PINGS[0], wire.START * 10**9 + 1000),
        wire.packet_block(wire.ethernet(PINGS[1]), 512, number=1),
        wire.block(3, struct.pack("<I", len(PINGS[2])) + PINGS[2]),
        wire.section(">"),
        wire.interface(101, ">", resolution=0),
        wire.block(2, struct.pack(">HH4I", 0, 9, 0, wire.START, 28, 28) + PINGS[3], ">"),
    ]
    flows, _ = wire.read(b"".join(capture))
    assert (flows["ts"].dt.epoch("us") - wire.START * 10**6).to_list() == [1, 500_000, 500_000, 0]


def test_files_joined_end_to_end_are_one_capture():
    capture = wire.pcap(PINGS[:3]) + wire.pcapng(PINGS[3:6]) + wire.pcap(PINGS[6:], order=">")
    assert wire.read(capture)[0]["orig_p"].to_list() == list(range(40000, 40010))


@pytest.mark.parametrize("read_bytes", [1, 50])
def test_a_time_that_spells_a_magic_number_starts_no_new_file(monkeypatch, read_bytes):
    monkeypatch.setattr(framing, "_READ_BYTES", read_bytes)
    in_2011 = [(0x4D3CB2A1 - wire.START, packet) for packet in PINGS]
    nothing_captured = struct.pack("<4I", 0x4D3CB2A1, 0, 0, 60)
    flows, entry = wire.read(wire.pcap(in_2011) + nothing_captured)
    assert (flows.height, entry.skipped.total()) == (10, 1)


def test_an_empty_packet_is_counted_and_the_reading_goes_on():
    flows, entry = wire.read(wire.pcap([*PINGS[:5], b"", *PINGS[5:]]))
    assert (flows.height, entry.skipped) == (10, {"cut or malformed packet": 1})


@pytest.mark.parametrize("features", [False, True])
def test_progress_is_shown_while_no_flow_ends(tmp_path, monkeypatch, features):
    monkeypatch.setattr(framing, "_READ_BYTES", 10_000)
    (path := tmp_path / "one.pcap").write_bytes(wire.pcap(wire.talk(">A:1000 " * 800)))
    shown = []
    flows, _ = load(path, features=features, progress=lambda stage, done: shown.append(done))
    assert flows["orig_pkts"].to_list() == [800]
    assert len({done for done in shown if 0 < done < 1}) >= 3

    path.write_bytes(wire.pcap([wire.ethernet(bytes(1000), 0x0806)] * 800, 1))
    with pytest.raises(InputError, match="no flows, only 800 ARP packets"):
        load(path, features=features)


def test_a_block_may_be_larger_than_one_read():
    capture = wire.pcapng(PINGS[:1]) + wire.block(0xBAD, bytes(9 << 20)) + wire.pcapng(PINGS[1:2])
    assert wire.read(capture)[0].height == 2


@pytest.mark.parametrize("write", [wire.pcap, wire.pcapng])
def test_a_cut_capture_yields_the_flows_before_the_cut(write):
    whole = len(write(PINGS[:9]))
    for size in range(whole + 1, len(write(PINGS)), 5):
        found = until_refused(write(PINGS)[:size])
        assert found == (9, f"cut at byte {whole}, after 9 packets")


@pytest.mark.parametrize(
    ("capture", "cause"),
    [
        (wire.pcap(PINGS) + struct.pack("<4I", 0, 0, 2**32 - 1, 60), "claims 4,294,967,295 bytes"),
        (wire.pcap(PINGS) + bytes(4096), "zeros where a packet should be"),
        (wire.pcapng(PINGS) + struct.pack("<3I", 6, 2**31, 0), "claims 2,147,483,648 bytes"),
        (wire.pcapng(PINGS) + struct.pack("<3I", 6, 0, 0), "claims 0 bytes"),
        (wire.pcapng(PINGS) + struct.pack("<3I", 6, 12, 16), "disagrees with its own length"),
        (wire.pcapng(PINGS) + wire.packet_block(PINGS[0], number=1), "names no interface"),
        (wire.pcapng(PINGS) + wire.interface(resolution=99), "impossible clock"),
        (wire.pcapng(PINGS) + wire.section(major=2), "pcapng version 2"),
        (wire.pcapng(PINGS) + wire.interface() * framing.MOST_INTERFACES, "limit of 4,096"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_refused_with_its_place(capture, cause):
    flows, message = until_refused(capture)
    assert flows == 10
    assert "after 10 packets" in message
    assert cause in message


def test_a_packet_with_an_impossible_time_is_counted():
    flows, entry = wire.read(wire.pcapng(PINGS[:1]) + wire.packet_block(PINGS[1], 2**64 - 1))
    assert (flows.height, entry.skipped) == (1, {"misdated packet": 1})


def test_a_cut_gzip_file_yields_its_flows_with_a_warning(tmp_path, caplog):
    noise = random.Random(0).randbytes
    packets = [wire.ip(17, wire.udp(noise(1000), source=port)) for port in range(40000, 41000)]
    packed = gzip.compress(wire.pcap(packets))
    (tmp_path / "cut").write_bytes(packed[: len(packed) // 2])
    assert 495 < load(tmp_path / "cut")[0].height <= 500
    assert "cut or damaged" in caplog.text


def test_convert_reads_a_capture_from_standard_input(tmp_path):
    command = [sys.executable, "-m", "flowtactic", "convert", "-", "-o", tmp_path / "flows.csv"]
    packets = [wire.ethernet(bytes(28), 0x0806), *map(wire.ethernet, PINGS)]
    done = subprocess.run(
        command, input=gzip.compress(wire.pcapng(packets, 1)), capture_output=True
    )
    header, *lines = (tmp_path / "flows.csv").read_text().splitlines()
    assert b"Skipped 1 ARP packet" in done.stderr
    assert len(lines) == 10
    assert {"community_id", "packet_syn_count"} < set(header.split(","))


@pytest.mark.slow
def test_a_quick_fuzz_run_with_bounds_checks():
    command = [sys.executable, Path(__file__).with_name("fuzz.py"), "--cases", "100"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("100 cases")
