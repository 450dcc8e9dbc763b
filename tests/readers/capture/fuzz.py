"""Feed the capture reader damaged files, with Numba's bounds checks on.

    python tests/readers/capture/fuzz.py --seconds 1200 [--seed 0] [CAPTURE...]

Named captures are damaged too. A failure names the seed that repeats it with `--cases 1`.
"""

import argparse
import faulthandler
import os
import random
import sys
import tempfile
import time
from collections import Counter
from itertools import count, islice
from pathlib import Path
from unittest import mock

EDGES = (0, 1, 4, 6, 8, 17, 0x2C, 0x2F, 0x3A, 0x45, 0x4F, 0x60, 0x7F, 0x80, 0xF0, 0xFF)
# Bytes at the start of a frame that are likely to be headers.
HEADERS = 120


def damage(chance, data, reach):
    data = bytearray(data)
    for _ in range(chance.choice((1, 1, 2, 3, 8))):
        at = chance.randrange(min(reach, len(data)) + 1)
        match chance.randrange(7):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + chance.choice((1, 2, 4, 8))]
            case 2:
                data[at:at] = data[chance.randrange(at + 1) : at][:200] * chance.randrange(1, 8)
            case 3:
                data[at : at + 4] = bytes([chance.choice((0, 0xFF))]) * 4
            case 4:
                data[at : at + 1] = chance.randbytes(1)
            case _:
                data[at : at + 1] = [chance.choice(EDGES)]
    return bytes(data)


def traffic(chance):
    """A few IP packets of one kind."""
    hosts = chance.choice(((wire.CLIENT, wire.SERVER), (wire.CLIENT6, wire.SERVER6)))
    match chance.randrange(5):
        case 0:
            payload = wire.udp(bytes(chance.choice((9, 300, 3000))), target=chance.choice((53, 9)))
            size = chance.choice((8, 64, 1480))
            pieces = wire.fragments(17, payload, size, *hosts, chance.randrange(2000))[:50]
            return chance.sample(pieces, len(pieces))
        case 1:
            protocol = chance.choice((0, 1, 43, 44, 50, 51, 58, 60, 132))
            start = bytes(chance.choices(EDGES, k=chance.randrange(40)))
            return [wire.ip(protocol, start + wire.udp(), *hosts)]
    flags = ("S", "SA", "FA", "R", "RA", "SF", "FR", "", "A", *["A"] * 8)
    steps = [
        chance.choice(("", "", "", "!", "="))
        + chance.choice("<>")
        + f"{chance.choice(flags)}:{chance.choice((0, 1, 30))}"
        for _ in range(chance.randrange(40))
    ]
    script = " ".join([chance.choice(("", ">S <SA >A")), *steps])
    seqs = chance.choices((0, 2**31 - 9, 2**32 - 9), k=2)
    ports = chance.choices((22, 80, 40000, chance.randrange(65536)), k=2)
    return [packet for _, packet in wire.talk(script, first_seqs=seqs, ports=ports, hosts=hosts)]


def case(chance, samples):
    if samples and chance.random() < 0.2:
        capture = bytearray(chance.choice(samples))
        for _ in range(chance.choice((1, 10, 100))):
            capture[chance.randrange(len(capture))] = chance.choice(EDGES)
        return bytes(capture)
    link_type, wrap = chance.choice(list(wire.WRAPPINGS.values()))
    tunnels = [wrap for link_type, wrap in wire.WRAPPINGS.values() if link_type == 101]
    whole_file = chance.random() < 0.4
    packets, now = [], 0.0
    for _ in range(chance.choice((1, 5)) if whole_file else 100):
        group = traffic(chance)
        for _ in range(chance.choice((0, 0, 0, 1, 2, 5))):
            tunnel = chance.choice(tunnels)
            group = [tunnel(packet) for packet in group]
        for _ in range(chance.choice((0,) * 8 + (1, 3))):
            group = [piece for packet in group[:4] for piece in wire.fragments(4, packet, 160)]
        for packet in map(wrap, group):
            now += chance.choice((0, 0, 0, 0, 0.001, 0.5, 6)) + chance.choice(
                (0,) * 98 + (-99, 400)
            )
            packets.append(
                (now, damage(chance, packet, HEADERS) if chance.random() < 0.4 else packet)
            )
    write = chance.choice((wire.pcap, wire.pcapng))
    capture = write([each for each in packets if each[1]], link_type, order=chance.choice("<>"))
    if whole_file:
        return damage(chance, capture * chance.choice((1, 2)), chance.choice((100, 10**9)))
    return capture


def outcome(capture):
    entry, found, refusal = FileStats("fuzz", named=True), [], None
    try:
        found.extend(wire.batches(capture, entry))
    except InputError as error:
        refusal = str(error)
    return pl.concat(found).sort("uid") if found else None, entry.skipped, refusal


def check(capture, chance):
    flows, skipped, refusal = outcome(capture)
    packets = 0
    if flows is not None:
        numbers = flows.select(pl.selectors.numeric().cast(pl.Float64).fill_null(0)).to_numpy()
        assert ((numbers >= 0) & (numbers < 1e15)).all(), "an impossible number"
        assert flows["uid"].is_unique().all()
        packets = int(flows["packet_count"].sum())

    if packets and chance.random() < 0.1:
        with mock.patch.multiple(table, MOST_OPEN=chance.choice((1, 20)), _BATCH_FLOWS=100):
            assert outcome(capture)[0]["packet_count"].sum() == packets

    # Reading past a record's end stays inside the buffer, unseen by bounds checks. It shows here,
    # where other bytes follow each record in the buffer.
    if chance.random() < 0.2:
        with mock.patch.object(framing, "BATCH_FRAMES", 1):
            whole, *expected = outcome(capture[: 1 << 13])
            with mock.patch.object(framing, "_READ_BYTES", chance.choice((1, 999))):
                again, *rest = outcome(capture[: 1 << 13])
        assert rest == expected, (rest, expected)
        assert again is whole or again.equals(whole)
    return Counter(cases=1, refused=bool(refusal), packets=packets, skipped=skipped.total())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captures", nargs="*", type=Path)
    parser.add_argument("--seconds", type=float, default=float("inf"))
    parser.add_argument("--cases", type=int)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    samples = [path.read_bytes()[:100_000] for path in options.captures]
    # Small tables are quicker to set up, and their ends are easier to reach.
    framing.BATCH_FRAMES, table.MOST_OPEN = 200, 1000
    stop, tally = time.monotonic() + options.seconds, Counter()
    for seed in islice(count(options.seed), options.cases):
        if time.monotonic() > stop:
            break
        chance = random.Random(seed)
        # An endless loop in a kernel is a failure too.
        faulthandler.dump_traceback_later(300, exit=True)
        try:
            tally += check(case(chance, samples), chance)
        except Exception as error:
            error.add_note(f"with --seed {seed}")
            raise
    print(", ".join(f"{number:,} {name}" for name, number in tally.items()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        # Set before Numba is imported. The usual cache holds kernels without bounds checks.
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=cache)
        import polars as pl
        import wire

        from flowtactic.errors import InputError
        from flowtactic.readers.capture import framing, table
        from flowtactic.readers.stats import FileStats

        sys.exit(main())
