"""A pcap or pcapng capture as raw rows, in one pass."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from io import BufferedIOBase
from itertools import starmap

import numpy as np
import polars as pl

from flowtactic import words
from flowtactic.errors import InputError
from flowtactic.readers.capture import framing, table
from flowtactic.readers.capture.decode import MISDATED, MOST_DEPTH, Decoder
from flowtactic.readers.capture.fragments import Reassembler
from flowtactic.readers.capture.records import Bytes, Numbers, Records
from flowtactic.readers.capture.rows import rows
from flowtactic.readers.stats import FileStats

# A datagram may be fragmented, and the tunnel that carries its fragments as well.
_REASSEMBLIES = 2
# A few large transfers can fill gigabytes in which no flow ends.
_BATCHES_PER_PROGRESS = 16


def read(stream: BufferedIOBase, entry: FileStats, *, features: bool) -> Iterator[pl.DataFrame]:
    """Yield flows as they end. Damage raises InputError after the flows that precede it."""
    return read_frames(framing.frames(stream), entry, features=features)


def read_frames(
    batches: Iterable[tuple[Bytes, Records]], entry: FileStats, *, features: bool
) -> Iterator[pl.DataFrame]:
    """Now and then a table has no rows, and only lets the caller show its progress."""
    decoder, reassembler = Decoder(), Reassembler()
    most_packets = framing.BATCH_FRAMES * MOST_DEPTH * (1 + _REASSEMBLIES)
    flows = table.FlowTable(most_packets, with_features=features)
    as_rows = partial(rows, with_features=features)
    no_rows = cache(lambda: as_rows(*flows.take(np.arange(0))))
    damage = None
    # One thread updates the flows while this one decodes the next batch.
    with ThreadPoolExecutor(1) as worker:
        update: Future[None] | None = None
        try:
            for number, (data, frames) in enumerate(batches, 1):
                keys, packets = _packets(data, frames, decoder, reassembler, entry)
                if update:
                    update.result()
                yield from starmap(as_rows, flows.sweep())
                update = worker.submit(flows.add, keys, packets)
                if not number % _BATCHES_PER_PROGRESS:
                    yield no_rows()
        except InputError as error:
            damage = error
        if update:
            update.result()
    yield from starmap(as_rows, flows.close())

    entry.skipped.update(decoder.skipped())
    entry.skip("unmatched IP fragment", reassembler.unmatched)
    if flows.evicted:
        entry.note = (
            f"more than {table.MOST_OPEN:,} flows were open at once, so "
            f"{words.count(flows.evicted, 'idle flow')} ended early"
        )
    if damage:
        raise damage
    if not flows.packets and entry.skipped[MISDATED]:
        raise InputError("its packets are dated outside 1970 to 2199, so their times are unknown")


def _packets(
    data: Bytes, frames: Records, decoder: Decoder, reassembler: Reassembler, entry: FileStats
) -> tuple[Numbers, Records]:
    """Each reassembled datagram takes the place of the fragment that completed it."""
    keys, packets, fragments = decoder.decode(data, frames)
    for _ in range(_REASSEMBLIES):
        if not len(fragments):
            return keys, packets
        data, frames = reassembler.add(data, fragments)
        more_keys, more, fragments = decoder.decode(data, frames)
        places = np.searchsorted(packets["number"], more["number"], side="right")
        keys, packets = np.insert(keys, places, more_keys, axis=0), np.insert(packets, places, more)
    entry.skip("unmatched IP fragment", len(fragments))
    return keys, packets
