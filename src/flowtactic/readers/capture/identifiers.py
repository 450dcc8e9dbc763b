"""A flow's identifiers as text: its addresses, its uid and its Community ID."""

import string

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowtactic.readers.capture.records import Bytes, Numbers

_BASE_62 = np.frombuffer((string.digits + string.ascii_letters).encode(), np.uint8)
_OCTETS = pl.Series(range(256)).cast(pl.String)
_WITH_PORTS = (1, 6, 17, 58)
_SCTP = 132


def binary(rows: Bytes) -> pl.Series:
    """One value for each row of bytes."""
    flat = pl.Series(np.ascontiguousarray(rows).ravel())
    return flat.reshape(rows.shape).cast(pl.List(pl.UInt8)).cast(pl.Binary)


def _is_ipv4(words: Numbers) -> NDArray[np.bool_]:
    return np.asarray((words[:, 0] == 0) & (words[:, 1] >> 32 == 0xFFFF))


def _big_endian(words: Numbers) -> Bytes:
    return words.astype(">i8", order="C").view(np.uint8)


def addresses(words: Numbers) -> pl.Series:
    """Format addresses of two words each. IPv6 is left for `normalise` to shorten."""
    octets = _big_endian(words)
    dotted = [_OCTETS.gather(octets[:, place]) for place in range(12, 16)]
    text = pl.select(pl.concat_str(dotted, separator=".")).to_series()
    if (ipv6 := np.flatnonzero(~_is_ipv4(words))).size:
        groups = binary(octets[ipv6]).bin.encode("hex").str.replace_all("(....)", "$1:")
        text.scatter(ipv6, groups.str.strip_suffix(":"))
    return text


def uids(keys: Numbers, starts: Numbers, first_packets: Numbers) -> pl.Series:
    """Shaped like Zeek's, but a hash of the flow, so that every run gives the same."""
    letters = np.full((len(keys), 18), ord("C"), np.uint8)
    mixed = np.zeros(len(keys), np.uint64)
    for half in (letters[:, 1:10], letters[:, 10:]):
        for word in (*keys.T, starts, first_packets):
            mixed = (mixed ^ word.view(np.uint64)) * np.uint64(0xBF58476D1CE4E5B9)
            mixed = (mixed ^ mixed >> 32) * np.uint64(0x94D049BB133111EB)
        rest = mixed >> 8
        for place in half.T:
            rest, before = rest // 62, rest
            place[:] = _BASE_62.take((before - rest * 62).view(np.int64))
    return binary(letters).cast(pl.String)


def community_ids(keys: Numbers) -> pl.Series:
    """Version 1 with seed 0, of github.com/corelight/community-id-spec."""
    octets, protocols = _big_endian(keys), keys[:, 4] >> 32
    # The seed, both addresses, the protocol, a zero and both ports.
    message = np.zeros((len(keys), 64), np.uint8)
    ipv4 = _is_ipv4(keys[:, :2]) & _is_ipv4(keys[:, 2:4])
    message[:, 2:14] = octets[:, np.r_[12:16, 28:32, 35, 32, 36:38]]
    message[:, 14:16] = octets[:, 38:]
    message[~ipv4, 2:40] = octets[~ipv4][:, np.r_[:32, 35, 32, 36:40]]
    lengths = np.where(ipv4, 12, 36) + 4 * np.isin(protocols, _WITH_PORTS)
    text = "1:" + binary(_sha1(message, lengths)).bin.encode("base64")
    # SCTP's ID needs ports, which neither Zeek nor we decode.
    return text.scatter(np.flatnonzero(protocols == _SCTP), None)


def _rotate(words: NDArray[np.uint32], bits: int) -> NDArray[np.uint32]:
    return words << np.uint32(bits) | words >> np.uint32(32 - bits)


def _sha1(blocks: Bytes, lengths: Numbers) -> Bytes:
    """FIPS 180-4 for one-block messages, all at once: hashlib would need a call per flow."""
    blocks[np.arange(len(blocks)), lengths] = 0x80
    blocks.view(">u4")[:, -1] = 8 * lengths
    schedule = list(blocks.view(">u4").T.astype(np.uint32, order="C"))
    initial = np.array([0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0], np.uint32)
    a, b, c, d, e = initial[:, None]
    for step in range(80):
        if step < 20:
            mixed = (d ^ b & (c ^ d)) + 0x5A827999
        elif 40 <= step < 60:
            mixed = (b & c | d & (b | c)) + 0x8F1BBCDC
        else:
            mixed = (b ^ c ^ d) + (0x6ED9EBA1 if step < 40 else 0xCA62C1D6)
        word = schedule.pop(0)
        schedule.append(_rotate(schedule[12] ^ schedule[7] ^ schedule[1] ^ word, 1))
        a, b, c, d, e = _rotate(a, 5) + mixed + e + word, a, _rotate(b, 30), c, d
    return np.asarray(np.stack([a, b, c, d, e], axis=1) + initial, ">u4").view(np.uint8)
