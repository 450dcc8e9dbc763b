"""`flowtactic convert` on captures: speed against NFStream, and memory under a flood.

Set PEER_PYTHON to an interpreter that has nfstream. Needs 1.5 GB of temporary space.
"""

import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import FLOWTACTIC, PEER_PYTHON, race, run, table

FIN, SYN, PSH, ACK = 1, 2, 8, 16
# A connection's 20 packets: whether the server sends it, its flags and its payload's size.
SESSION = [
    *((0, SYN, 0), (1, SYN | ACK, 0), (0, ACK, 0)),
    *((0, PSH | ACK, 100), (1, PSH | ACK, 1000)) * 7,
    *((0, FIN | ACK, 0), (1, FIN | ACK, 0), (0, ACK, 0)),
]
HEADERS = np.dtype(
    [
        *((name, "<u4") for name in ("seconds", "microseconds", "captured", "on_wire")),
        *(("macs", "V12"), ("ether_type", ">u2"), ("version", ">u2"), ("length", ">u2")),
        *(("fragment", ">u4"), ("ttl", "u1"), ("protocol", "u1"), ("ip_checksum", ">u2")),
        *(("hosts", ">u4", 2), ("ports", ">u2", 2), ("seq", ">u4"), ("ack", ">u4")),
        *(("words", "u1"), ("flags", "u1"), ("window", ">u2"), ("checksum", ">u4")),
    ]
)
NFSTREAM = """
import sys, time
from nfstream import NFStreamer
started = time.perf_counter()
streamer = NFStreamer(source=sys.argv[1], statistical_analysis=True, n_dissections=0)
flows = streamer.to_csv(path=sys.argv[2])
print(time.perf_counter() - started, flows)
"""
# The first call imports the libraries and loads the kernels.
SECOND_CALL = """
import sys, time, flowtactic
for _ in range(2):
    started = time.perf_counter()
    flowtactic.read(sys.argv[1]).write_csv(sys.argv[2])
print(time.perf_counter() - started)
"""
READ_ONLY = """
import sys
from flowtactic.readers.stats import IngestStats
from flowtactic.readers.load import read_inputs
from flowtactic.readers.request import Request
batches = read_inputs(sys.argv[1], IngestStats(), Request(features=True))
print(sum(rows.height for _, rows in batches))
"""


def write_capture(path: Path, flows: int, session: list, seconds: float) -> None:
    """Write `flows` connections that start evenly over `seconds` and overlap."""
    random = np.random.default_rng(0)
    from_server, flags, sizes = np.array(session).T
    used = sizes + (flags & (SYN | FIN) > 0)
    sent = np.stack([used * (1 - from_server), used * from_server])
    positions = sent.cumsum(axis=1) - sent
    gaps = random.integers(100, 200_000, (flows, len(session))) * (np.arange(len(session)) > 0)
    times = (np.linspace(0, seconds * 1e6, flows, dtype=int)[:, None] + gaps.cumsum(axis=1)).ravel()
    order = np.argsort(times, kind="stable")
    servers = random.integers(0xC6120000, 0xC6130000, flows)
    width = HEADERS.itemsize + sizes.max()
    rows = random.integers(0, 256, (50_000, width), np.uint8)
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1))
        for packets in np.array_split(order, len(order) // len(rows) + 1):
            flow, step = np.divmod(packets, len(session))
            back, size = from_server[step], sizes[step]
            header = np.zeros(len(packets), HEADERS)
            header["seconds"], header["microseconds"] = np.divmod(times[packets], 10**6)
            header["seconds"] += 1_700_000_000
            header["captured"] = header["on_wire"] = 54 + size
            header["ether_type"], header["version"], header["length"] = 0x0800, 0x4500, 40 + size
            header["ttl"], header["protocol"], header["words"] = 64, 6, 0x50
            header["flags"], header["window"] = flags[step], 65535
            header["seq"], header["ack"] = positions[back, step], positions[1 - back, step]
            for name, client, server in (
                ("hosts", 0x0A000000 + flow % 50_021, servers[flow]),
                ("ports", 20_000 + flow % 40_009, 443),
            ):
                header[name][:, 0] = np.where(back, server, client)
                header[name][:, 1] = np.where(back, client, server)
            block = rows[: len(packets)]
            block[:, : HEADERS.itemsize] = header.view(np.uint8).reshape(len(packets), -1)
            file.write(block[np.arange(width) < HEADERS.itemsize + size[:, None]])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        capture, parquet, csv = (Path(name, file) for file in ("in.pcap", "out.parquet", "out.csv"))

        def convert(output: Path) -> list[object]:
            return [FLOWTACTIC, "convert", capture, "-o", output]

        def flows_written() -> int:
            return pl.scan_parquet(parquet).select(pl.len()).collect().item()

        write_capture(capture, 100_000, SESSION, seconds=600)
        run(*convert(parquet))  # compiles, the first time
        *ours, call, peer = race(
            convert(parquet),
            convert(csv),
            [sys.executable, "-c", SECOND_CALL, capture, Path(name, "call.csv")],
            [PEER_PYTHON, "-c", NFSTREAM, capture, Path(name, "peer.csv")],
        )
        assert flows_written() == int(peer.output.split()[-1]) == 100_000
        print(f"2,000,000 packets, 100,000 flows, {capture.stat().st_size / 1e6:,.0f} MB\n")
        calls = float(call.output.split()[-1]), float(peer.output.split()[-2])
        rows = [
            [title, f"{seconds:.2f} s", f"{theirs:.1f} s", f"{theirs / seconds:.1f}x"]
            for title, seconds, theirs in (
                ("Whole process, to Parquet", ours[0].seconds, peer.seconds),
                ("Whole process, to CSV", ours[1].seconds, peer.seconds),
                ("The call alone, to CSV", *calls),
            )
        ]
        print(table(["2M packets", "flowtactic", "NFStream, to CSV", "Ratio"], rows), end="\n\n")

        rows = []
        # In the shorter flood no flow times out before the capture ends.
        for seconds in (600, 4):
            write_capture(capture, 5_000_000, SESSION[:1], seconds)
            reading, whole = run(sys.executable, "-c", READ_ONLY, capture), run(*convert(parquet))
            assert flows_written() == int(reading.output.split()[-1]) == 5_000_000
            rows += [
                [f"{seconds} s", name, f"{each.seconds:.1f}", f"{each.megabytes:,.0f}"]
                for name, each in (("reading alone", reading), ("convert", whole))
            ]
        print(table(["5,000,000 lone SYNs within", "Step", "Seconds", "Peak MB"], rows))


if __name__ == "__main__":
    main()
