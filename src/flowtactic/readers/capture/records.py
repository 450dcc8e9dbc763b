"""What the stages share: the record layouts that pass between them, and how they are compiled."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowtactic.kernels import jit

Bytes = NDArray[np.uint8]
Numbers = NDArray[np.int64]
Records = NDArray[np.void]
# One element of a record array. Kernels read and write its fields as attributes.
Record = Any


kernel = jit(forceinline=True)


def layout(**fields: Any) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


FRAME = layout(
    # Counted from 1, as Wireshark does.
    number="i8",
    # Nanoseconds since 1970, or -1 for a time that cannot be right.
    time="i8",
    start="i8",
    captured="i8",
    on_wire="i8",
    link_type="i8",
    # The payload's length where the frame stands for a reassembled datagram, else 0.
    reassembled="i8",
)

# A key is five 64-bit words: two addresses, with IPv4 as ::ffff:a.b.c.d, and then
# protocol << 32 | first port << 16 | second port. Both directions of a flow have the same key.
KEY_WORDS = 5

PACKET = layout(
    number="i8",
    time="i8",
    # The first 8 bytes of the payload, big-endian and padded with zeros.
    head="u8",
    ip_bytes="i4",
    payload_bytes="i4",
    seq="u4",
    ack="u4",
    # Filled in by `connections`.
    flow="i4",
    source_port="u2",
    target_port="u2",
    window="u2",
    protocol="u1",
    flags="u1",
    ttl="u1",
    # Which of the key's two endpoints sent it.
    side="u1",
    broadcast="?",
)

FRAGMENT = layout(
    number="i8",
    time="i8",
    # Addresses as in a key, and then the datagram's identifier.
    datagram=("i8", KEY_WORDS),
    # Where in the buffer the IP header and the payload start.
    header="i8",
    payload="i8",
    captured="i8",
    # The payload's place in the whole datagram.
    offset="i8",
    length="i8",
    last="?",
)
