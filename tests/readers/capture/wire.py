"""Packets and capture files, built byte by byte from their specifications."""

import io
import ipaddress
import struct

import polars as pl

from flowtactic import addresses
from flowtactic.readers.capture import reader
from flowtactic.readers.stats import FileStats

START = 1_700_000_000
CLIENT, SERVER = "10.0.0.1", "192.0.2.9"
CLIENT6, SERVER6 = "fd00::1", "2001:db8::9"


def packed(address):
    return ipaddress.ip_address(address).packed


def ip(protocol, payload, source=CLIENT, target=SERVER, *, ttl=64, identifier=1, place=0):
    hosts = packed(source) + packed(target)
    if ":" in source:
        return struct.pack(">IHBB", 6 << 28, len(payload), protocol, ttl) + hosts + payload
    header = struct.pack(">HHHHBBH", 0x4500, 20 + len(payload), identifier, place, ttl, protocol, 0)
    return header + hosts + payload


def udp(payload=b"", source=40000, target=9999):
    return struct.pack(">HHHH", source, target, 8 + len(payload), 0) + payload


def tcp(flags, seq=0, ack=0, payload=b"", source=40000, target=9999, window=1000):
    bits = sum(1 << "FSRPAUEC".index(flag) for flag in flags)
    numbers = (seq % 2**32, ack % 2**32)
    return struct.pack(">HHIIBBHI", source, target, *numbers, 0x50, bits, window, 0) + payload


def icmp(kind, code=0, payload=b""):
    return bytes([kind, code]) + bytes(6) + payload


def ethernet(payload, kind=0x0800):
    return bytes(12) + kind.to_bytes(2) + payload


def fragments(protocol, payload, size, source=CLIENT, target=SERVER, identifier=7):
    pieces = []
    for at in range(0, len(payload), size):
        piece, more = payload[at : at + size], at + size < len(payload)
        if ":" in source:
            header = struct.pack(">BBHI", protocol, 0, at | more, identifier)
            pieces.append(ip(44, header + piece, source, target))
        else:
            place = more << 13 | at // 8
            pieces.append(ip(protocol, piece, source, target, identifier=identifier, place=place))
    return pieces


def talk(script, *, first_seqs=(1000, 5000), ports=(40000, 9999), hosts=(CLIENT, SERVER)):
    """TCP segments for a script such as ">S <SA >A:10 !<A:20 +6 >FA", as (seconds, packet).

    ">" is from the client, ":10" is a payload's size, "!" is lost by the capture, "=" is sent
    again later, and "+6" lets 6 seconds pass.
    """
    seqs, now, packets = list(first_seqs), 0.0, []
    for step in script.split():
        if step.startswith("+"):
            now += float(step)
            continue
        side = int("<" in step)
        flags, _, size = step.lstrip("!=<>").partition(":")
        payload = b"x" * int(size or 0)
        segment = tcp(flags, seqs[side], seqs[1 - side], payload, ports[side], ports[1 - side])
        if "=" not in step:
            seqs[side] += len(payload) + ("S" in flags) + ("F" in flags)
        if "!" not in step:
            packets.append((now, ip(6, segment, hosts[side], hosts[1 - side])))
        now += 0.001
    return packets


def _timed(packets):
    return [each if isinstance(each, tuple) else (n / 1000, each) for n, each in enumerate(packets)]


def pcap(packets, link_type=101, *, order="<", magic=0xA1B2C3D4, snap=None):
    """Packets are bytes, a millisecond apart, or (seconds after START, bytes)."""
    ticks = 10**9 if magic == 0xA1B23C4D else 10**6
    padding = bytes(8 * (magic == 0xA1B2CD34))
    parts = [struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, snap or 65535, link_type)]
    for seconds, packet in _timed(packets):
        time = divmod(START * ticks + round(seconds * ticks), ticks)
        sizes = (len(packet[:snap]), len(packet))
        parts += [struct.pack(order + "IIII", *time, *sizes), padding, packet[:snap]]
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    length = struct.pack(order + "I", 12 + len(body))
    return struct.pack(order + "I", kind) + length + body + length


def section(order="<", major=1):
    return block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, major, 0, -1), order)


def interface(link_type=101, order="<", resolution=6, offset=0):
    options = struct.pack(order + "HHB3xHHq4x", 9, 1, resolution, 14, 8, offset)
    return block(1, struct.pack(order + "HHI", link_type, 0, 0) + options, order)


def packet_block(packet, ticks=START * 10**6, number=0, order="<"):
    header = struct.pack(order + "5I", number, *divmod(ticks, 2**32), len(packet), len(packet))
    return block(6, header + packet, order)


def pcapng(packets, link_type=101, *, order="<"):
    blocks = [
        packet_block(packet, START * 10**6 + round(seconds * 10**6), order=order)
        for seconds, packet in _timed(packets)
    ]
    return b"".join([section(order), interface(link_type, order), *blocks])


def _gre(kind, payload, flags=0):
    return ip(47, struct.pack(">HH", flags, kind) + bytes(4 * flags.bit_count()) + payload, *OUTER)


def _over_udp(port, header, payload):
    return ip(17, udp(bytes.fromhex(header) + payload, 50000, port), *OUTER)


def _after(prefix):
    return lambda packet: bytes.fromhex(prefix) + packet


OUTER = ("198.51.100.1", "198.51.100.2")
_MACS = "00" * 12
# Each way to carry an IPv4 packet: the link type, and a function that wraps it.
WRAPPINGS = {
    "raw": (101, _after("")),
    "ethernet": (1, ethernet),
    "padded ethernet": (1, lambda packet: ethernet(packet) + b"\xff" * 30),
    "vlan": (1, _after(_MACS + "8100 0001 0800")),
    "qinq": (1, _after(_MACS + "88a8 0001 8100 0002 0800")),
    "vn-tag": (1, _after(_MACS + "8926 00000000 0800")),
    "fabricpath": (1, _after(_MACS + "8903 4020" + _MACS + "0800")),
    "snap": (1, _after(_MACS + "0100 aaaa03 000000 0800")),
    "mpls": (1, _after(_MACS + "8847 00001040 00002140")),
    "pseudowire": (1, _after(_MACS + "8847 00002140 00000000" + _MACS + "0800")),
    "pppoe": (1, _after(_MACS + "8864 1100 0001 0000 0021")),
    "ppp": (9, _after("ff03 0021")),
    "compressed ppp": (9, _after("21")),
    "cisco hdlc": (104, _after("0f00 0800")),
    "cisco hdlc as ppp": (50, _after("8f00 0800")),
    "sll": (113, _after("00" * 14 + "0800")),
    "sll2": (276, _after("0800" + "00" * 18)),
    "null": (0, _after("02000000")),
    "loop": (108, _after("00000002")),
    "wi-fi": (127, _after("0000 0800 00000000 8801" + "00" * 24 + "aaaa03 000000 0800")),
    "padded wi-fi": (105, _after("8801" + "00" * 26 + "aaaa03 000000 0800")),
    "ip in ip": (101, lambda packet: ip(4, packet, *OUTER)),
    "ip in ipv6": (101, lambda packet: ip(4, packet, CLIENT6, SERVER6)),
    "gre": (101, lambda packet: _gre(0x0800, packet)),
    "gre with options": (101, lambda packet: _gre(0x0800, packet, 0xB000)),
    "gre bridge": (101, lambda packet: _gre(0x6558, ethernet(packet), 0x2000)),
    "erspan 1": (101, lambda packet: _gre(0x88BE, ethernet(packet))),
    "erspan 2": (101, lambda packet: _gre(0x88BE, bytes(8) + ethernet(packet), 0x1000)),
    "erspan 3": (101, lambda packet: _gre(0x22EB, bytes(11) + b"\1" * 9 + ethernet(packet))),
    "vxlan": (101, lambda packet: _over_udp(4789, "08000000 00000100", ethernet(packet))),
    "geneve": (101, lambda packet: _over_udp(6081, "01006558" + "00" * 8, ethernet(packet))),
    "gtp": (101, lambda packet: _over_udp(2152, "34ff0000 00000001 00000085 01000000", packet)),
}


def batches(capture, entry):
    return reader.read(io.BufferedReader(io.BytesIO(capture)), entry, features=True)


def read(capture):
    """The flows in the order of their first packets, and the account of what was skipped."""
    entry = FileStats("test", named=True)
    found = list(batches(capture, entry))
    if not found:
        return pl.DataFrame(), entry
    flows = pl.concat(found).sort("line", maintain_order=True)
    return flows.with_columns(map(addresses.canonical, flows["orig_h", "resp_h"])), entry


def flows_of(packets, *columns):
    return read(pcap(packets))[0].select(columns).rows()
