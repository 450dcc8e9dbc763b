"""Protocol headers: frames to packets, through links, tags and tunnels.

These bytes come from attackers and Numba checks no bounds. So a frame is read only through `_u8`,
`_u16` and `_u32`, which give 0 past its end, and a header that ends past it is then dropped.
"""

from collections import Counter

import numpy as np

from flowtactic.readers.capture.records import (
    FRAGMENT,
    KEY_WORDS,
    PACKET,
    Bytes,
    Numbers,
    Record,
    Records,
    kernel,
)

# IP headers in one frame: the outermost and four tunnels, which is Zeek's limit too.
MOST_DEPTH = 5

# A layer is an EtherType, _LINK plus a link type, or one of our own from _OWN on.
_LINK, _OWN = 1 << 16, 2 << 16
_IPV4, _IPV6, _PPP, _PPPOE, _VN_TAG, _BRIDGED = 0x0800, 0x86DD, 0x880B, 0x8864, 0x8926, 0x6558
_VLAN, _MPLS = (0x8100, 0x88A8, 0x9100), (0x8847, 0x8848)
_ERSPAN_2, _ERSPAN_3, _FABRIC_PATH = 0x88BE, 0x22EB, 0x8903
_ETHERNET, _WIFI, _RADIOTAP, _SLL, _SLL2 = (_LINK + kind for kind in (1, 105, 127, 113, 276))
_RAW_IP = tuple(_LINK + kind for kind in (101, 12, 14, 228, 229))
_LOOPBACK, _PPP_LINKS = (_LINK + 0, _LINK + 108), (_LINK + 9, _LINK + 50, _LINK + 104)
_ANY_IP = _RAW_IP[0]
_LLC, _DONE, _FRAGMENT, _BROKEN, _MISDATED, _TOO_DEEP, _PPP_OTHER, _WIFI_OTHER, _LAYERS = range(
    _OWN, _OWN + 9
)

MISDATED = "misdated packet"
_SKIP_NAMES = {
    0x0806: "ARP packet",
    0x8035: "ARP packet",
    0x8863: "PPPoE discovery packet",
    0x888E: "EAPOL packet",
    0x88CC: "LLDP packet",
    _LLC: "LLC packet",
    _BROKEN: "cut or malformed packet",
    _MISDATED: MISDATED,
    _TOO_DEEP: "too deeply tunnelled packet",
    _PPP_OTHER: "non-IP PPP packet",
    _WIFI_OTHER: "control or encrypted Wi-Fi packet",
}

_ICMP, _IP_IN_IP, _TCP, _UDP, _IPV6_IN_IP, _GRE, _ICMP6 = 1, 4, 6, 17, 41, 47, 58
_IPV6_FRAGMENT, _AUTHENTICATION = 44, 51
_IPV6_OPTIONS = (0, 43, 60)
_GTP_PORT, _VXLAN_PORT, _GENEVE_PORT = 2152, 4789, 6081
_MAPPED = 0xFFFF << 32
_SNAP = 0xAAAA0300

# For ICMP and ICMPv6, the message type that pairs with each type, or -1.
_COUNTERPARTS = np.full((2, 256), -1)
for _version, _pairs in enumerate(
    (
        ((8, 0), (10, 9), (13, 14), (15, 16), (17, 18)),
        ((128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145)),
    )
):
    _COUNTERPARTS[_version, _pairs] = np.fliplr(_pairs)


class Decoder:
    def __init__(self) -> None:
        self._stopped_at = np.zeros(_LAYERS, np.int64)

    def decode(self, data: Bytes, frames: Records) -> tuple[Numbers, Records, Records]:
        """Keys, their packets, and fragments, which refer to `data`."""
        keys = np.empty((len(frames) * MOST_DEPTH, KEY_WORDS), np.int64)
        packets, fragments = np.empty(len(keys), PACKET), np.empty(len(frames), FRAGMENT)
        whole, pieces = _decode(data, frames, keys, packets, fragments, self._stopped_at)
        return keys[:whole], packets[:whole], fragments[:pieces]

    def skipped(self) -> Counter[str]:
        kinds: Counter[str] = Counter()
        for layer in set(np.flatnonzero(self._stopped_at).tolist()) - {_DONE, _FRAGMENT}:
            other = "other non-IP packet" if layer < _LINK else f"link type {layer - _LINK} packet"
            kinds[_SKIP_NAMES.get(layer, other)] += int(self._stopped_at[layer])
        return kinds


@kernel
def _u8(frame: Bytes, at: int) -> int:
    # Unsigned, so that one comparison checks both bounds.
    place = np.uint64(at)
    return int(np.int64(frame[place])) if place < np.uint64(len(frame)) else 0


@kernel
def _u16(frame: Bytes, at: int) -> int:
    return _u8(frame, at) << 8 | _u8(frame, at + 1)


@kernel
def _u32(frame: Bytes, at: int) -> int:
    return _u16(frame, at) << 16 | _u16(frame, at + 2)


@kernel
def _u64(frame: Bytes, at: int) -> int:
    return _u32(frame, at) << 32 | _u32(frame, at + 4)


@kernel
def _ether_type(frame: Bytes, at: int) -> int:
    kind = _u16(frame, at)
    # Smaller numbers are lengths.
    return kind if kind >= 0x0600 else _LLC


@kernel
def _next_layer(frame: Bytes, layer: int, at: int) -> tuple[int, int]:
    """The layer inside a non-IP layer, and where it starts. Itself, if there is none."""
    if layer in (_ETHERNET, _BRIDGED):
        return _ether_type(frame, at + 12), at + 14
    if layer in _VLAN:
        return _ether_type(frame, at + 2), at + 4
    if layer in _RAW_IP:
        version = _u8(frame, at) >> 4
        return _IPV4 if version == 4 else _IPV6 if version == 6 else _BROKEN, at
    if layer == _SLL:
        return _ether_type(frame, at + 14), at + 16
    if layer == _SLL2:
        return _ether_type(frame, at), at + 20
    if layer in _LOOPBACK:
        # The address family is numbered differently on each system.
        return _ANY_IP, at + 4
    if layer in _MPLS:
        if not _u8(frame, at + 2) & 1:
            return layer, at + 4
        # Nothing names what follows the last label. A pseudowire starts with a word of zeros.
        return (_ANY_IP, at + 4) if _u8(frame, at + 4) >> 4 else (_ETHERNET, at + 8)
    if layer == _VN_TAG:
        return _ether_type(frame, at + 4), at + 6
    if layer == _FABRIC_PATH:
        return _ETHERNET, at + 2
    if layer == _PPPOE:
        return _PPP, at + 6
    # Cisco's HDLC has a link type of its own, but is written under those of PPP too.
    if layer in _PPP_LINKS and _u8(frame, at) in (0x0F, 0x8F):
        return _ether_type(frame, at + 2), at + 4
    if layer == _PPP or layer in _PPP_LINKS:
        at += 2 * (_u16(frame, at) == 0xFF03)
        # An odd first byte is a protocol number compressed to one byte.
        kind, at = (_u8(frame, at), at + 1) if _u8(frame, at) & 1 else (_u16(frame, at), at + 2)
        return _IPV4 if kind == 0x21 else _IPV6 if kind == 0x57 else _PPP_OTHER, at
    if layer == _ERSPAN_2:
        return _ETHERNET, at + 8
    if layer == _ERSPAN_3:
        return _ETHERNET, at + 12 + 8 * (_u8(frame, at + 11) & 1)
    if layer == _LLC and _u32(frame, at) == _SNAP and _u16(frame, at + 4) == 0:
        return _ether_type(frame, at + 6), at + 8
    if layer == _RADIOTAP:
        return _WIFI, at + (_u8(frame, at + 2) | _u8(frame, at + 3) << 8)
    if layer == _WIFI:
        kind, flags = _u8(frame, at), _u8(frame, at + 1)
        if kind & 0x4C != 0x08 or flags & 0x40:
            return _WIFI_OTHER, at
        quality = kind >> 7
        at += 24 + 6 * (flags & 3 == 3) + 2 * quality + 4 * (quality & flags >> 7)
        # Some drivers pad the header to a multiple of 4 bytes.
        return _LLC, at + 2 * (_u32(frame, at + 2) == _SNAP)
    return layer, at


@kernel
def _ipv4(
    frame: Bytes, at: int, on_wire: int, key: Numbers, packet: Record
) -> tuple[int, int, int]:
    """Where the payload starts, or -1; the datagram's identifier; and its place as a fragment.

    The place is the offset in bytes, plus 1 if more fragments follow.
    """
    header_bytes = 4 * (_u8(frame, at) & 15)
    # Segmentation offload leaves the length for the network card to fill in.
    packet.ip_bytes = _u16(frame, at + 2) or on_wire - at
    packet.ttl, packet.protocol = _u8(frame, at + 8), _u8(frame, at + 9)
    key[0], key[1] = 0, _MAPPED | _u32(frame, at + 12)
    key[2], key[3] = 0, _MAPPED | _u32(frame, at + 16)
    valid = _u8(frame, at) >> 4 == 4 and header_bytes >= 20
    place = _u16(frame, at + 6)
    identifier = _u8(frame, at + 9) << 16 | _u16(frame, at + 4)
    return at + header_bytes if valid else -1, identifier, (place & 0x1FFF) << 3 | place >> 13 & 1


@kernel
def _ipv6(
    frame: Bytes, at: int, on_wire: int, key: Numbers, packet: Record
) -> tuple[int, int, int]:
    """As `_ipv4`. The payload starts after the fragment header, if there is one."""
    protocol, payload_bytes = _u8(frame, at + 6), _u16(frame, at + 4)
    packet.ip_bytes = 40 + payload_bytes if payload_bytes else on_wire - at
    packet.ttl = _u8(frame, at + 7)
    for word in range(4):
        key[word] = _u64(frame, at + 8 + 8 * word)
    protocol, inside = _skip_options(frame, protocol, at + 40)
    identifier = place = 0
    if protocol == _IPV6_FRAGMENT:
        identifier, place = _u32(frame, inside + 4), _u16(frame, inside + 2) & 0xFFF9
        protocol, inside = _u8(frame, inside), inside + 8
    packet.protocol = protocol
    return inside if _u8(frame, at) >> 4 == 6 else -1, identifier, place


@kernel
def _skip_options(frame: Bytes, protocol: int, at: int) -> tuple[int, int]:
    while (protocol in _IPV6_OPTIONS or protocol == _AUTHENTICATION) and at <= len(frame):
        unit = 4 if protocol == _AUTHENTICATION else 8
        protocol, at = _u8(frame, at), at + 8 + unit * _u8(frame, at + 1)
    return protocol, at


@kernel
def _tunnel(frame: Bytes, protocol: int, at: int) -> tuple[int, int]:
    """The layer that an IP payload carries and where it starts, or _DONE."""
    if protocol in (_IP_IN_IP, _IPV6_IN_IP):
        return _ANY_IP, at
    if protocol == _GRE:
        flags, kind = _u16(frame, at), _u16(frame, at + 2)
        # Checksum, key, sequence number and acknowledgement are each present or not.
        at += 4 * (1 + (flags >> 15) + (flags >> 13 & 1) + (flags >> 12 & 1) + (flags >> 7 & 1))
        if kind == _ERSPAN_2 and not flags & 0x1000:  # type I, which has no header
            return _ETHERNET, at
        if kind in (_IPV4, _IPV6, _BRIDGED, _ERSPAN_2, _ERSPAN_3) or kind in _MPLS:
            return kind, at
        if kind == _PPP and _next_layer(frame, kind, at)[0] != _PPP_OTHER:
            return kind, at
    if protocol == _UDP:
        port, at = _u16(frame, at + 2), at + 8
        flags = _u8(frame, at)
        if port == _VXLAN_PORT and flags & 0x08:
            return _ETHERNET, at + 8
        if port == _GENEVE_PORT and flags >> 6 == 0:
            return _ether_type(frame, at + 2), at + 8 + 4 * flags
        if port == _GTP_PORT and flags >> 4 == 3 and _u8(frame, at + 1) == 0xFF:
            at += 12 if flags & 7 else 8
            while flags & 4 and _u8(frame, at - 1) and _u8(frame, at):
                at += 4 * _u8(frame, at)
            return _ANY_IP, at
    return _DONE, at


@kernel
def _transport(frame: Bytes, at: int, end: int, key: Numbers, packet: Record) -> bool:
    """Complete the packet and its key, unless the header is cut or malformed."""
    protocol = packet.protocol
    source_port, target_port = _u16(frame, at), _u16(frame, at + 2)
    header_bytes = needed = 8
    one_way = False
    packet.flags = 0
    if protocol == _TCP:
        # What follows the flags may be cut off, as tcpdump's old 68 bytes do over IPv6.
        header_bytes, needed = 4 * (_u8(frame, at + 12) >> 4), 14
        if header_bytes < 20:
            return False
        packet.seq, packet.ack = _u32(frame, at + 4), _u32(frame, at + 8)
        packet.flags = _u8(frame, at + 13)
        packet.window = _u16(frame, at + 14) if at + 16 <= len(frame) else 1
    elif protocol == _UDP:
        if _u16(frame, at + 4) >= 8:
            end = min(end, at + _u16(frame, at + 4))
    elif protocol in (_ICMP, _ICMP6):
        source_port = _u8(frame, at)
        target_port = _COUNTERPARTS[int(protocol == _ICMP6), source_port]
        one_way = target_port < 0
        if one_way:
            target_port = _u8(frame, at + 1)
    else:
        source_port = target_port = needed = 0
        header_bytes = end - at
    if at + needed > len(frame) or at + header_bytes > end:
        return False
    packet.payload_bytes = end - at - header_bytes
    packet.head = _u64(frame, at + header_bytes) if packet.payload_bytes else 0
    packet.source_port, packet.target_port = source_port, target_port
    packet.broadcast = key[2] == 0 and key[3] == _MAPPED | 0xFFFFFFFF

    # The lesser endpoint comes first, in the order that Community ID uses.
    word = 0 if key[0] != key[2] else 1
    source, target = np.uint64(key[word]), np.uint64(key[word + 2])
    packet.side = not one_way and (
        source_port > target_port if source == target else source > target
    )
    if packet.side:
        key[0], key[1], key[2], key[3] = key[2], key[3], key[0], key[1]
        source_port, target_port = target_port, source_port
    key[4] = np.int64(protocol) << 32 | source_port << 16 | target_port
    return True


@kernel
def _decode(
    data: Bytes,
    frames: Records,
    keys: Numbers,
    packets: Records,
    fragments: Records,
    stopped_at: Numbers,
) -> tuple[int, int]:
    packet_count = fragment_count = 0
    for index in range(len(frames)):
        record: Record = frames[index]
        frame = data[record.start : record.start + record.captured]
        on_wire = min(max(record.on_wire, record.captured), 1 << 30)
        reassembled = record.reassembled
        layer = _LINK + record.link_type if record.time >= 0 else _MISDATED
        at = depth = 0
        while layer != _DONE:
            if layer not in (_IPV4, _IPV6):
                inner, inside = _next_layer(frame, layer, at)
                if inner == layer and inside == at:
                    break
                layer, at = inner if inside <= len(frame) else _BROKEN, inside
                continue
            if depth == MOST_DEPTH:
                layer = _TOO_DEEP
                break
            depth += 1

            key = keys[packet_count]
            packet: Record = packets[packet_count]
            if layer == _IPV4:
                inside, identifier, place = _ipv4(frame, at, on_wire, key, packet)
            else:
                inside, identifier, place = _ipv6(frame, at, on_wire, key, packet)
            end = at + packet.ip_bytes
            if reassembled:
                end, place, reassembled = inside + reassembled, 0, 0
                packet.ip_bytes = end - at - 8 * (layer == _IPV6)
            # What follows the IP packet is the link's padding.
            frame, on_wire = frame[: max(end, 0)], end
            if layer == _IPV6 and not place and inside >= 0:
                packet.protocol, inside = _skip_options(frame, packet.protocol, inside)
            if not 0 <= inside <= len(frame):
                layer = _BROKEN
                break

            if place:
                piece: Record = fragments[fragment_count]
                fragment_count += 1
                for word in range(4):
                    piece.datagram[word] = key[word]
                piece.datagram[4], piece.number, piece.time = identifier, record.number, record.time
                piece.header, piece.payload = record.start + at, record.start + inside
                piece.captured, piece.length = len(frame) - inside, end - inside
                piece.offset, piece.last = place & ~1, not place & 1
                layer = _FRAGMENT
                break

            layer, at = _tunnel(frame, packet.protocol, inside)
            # As in Zeek, a tunnel is a flow of its own only over UDP.
            if layer == _DONE or packet.protocol == _UDP:
                if not _transport(frame, inside, end, key, packet):
                    layer = _BROKEN
                    break
                packet.number, packet.time = record.number, record.time
                packet_count += 1
        stopped_at[layer] += 1
    return packet_count, fragment_count
