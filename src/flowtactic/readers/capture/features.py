"""The packet features of the ensemble method: flags, TTL, sizes and inter-arrival times."""

import numpy as np
from numpy.typing import NDArray

from flowtactic.readers.capture.records import Record, Records, kernel, layout
from flowtactic.schema import PACKET_PREFIX

_FLAGS = ("fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr")
_RECENT_SECONDS = 10
_SECOND = 10**9

# Of the whole flow.
TOTALS = layout(
    ttl_sum="i8",
    # Seconds count from the flow's start. `recent` is a ring of the latest ones' packet counts.
    second="i8",
    recent=("u4", _RECENT_SECONDS),
    flags=("u4", len(_FLAGS)),
)
# Of what one end sent.
SPREAD = layout(first="i8", last="i8", gap_squares="f8", smallest="u4", largest="u4")


@kernel
def measure(packets: Records, flows: Records, totals: Records, spreads: Records) -> None:
    for index in range(len(packets)):
        packet: Record = packets[index]
        flow: Record = flows[packet.flow]
        total: Record = totals[packet.flow]
        total.ttl_sum += packet.ttl
        for bit in range(len(_FLAGS)):
            total.flags[bit] += packet.flags >> bit & 1
        second = max((packet.time - flow.start) // _SECOND, total.second)
        for passed in range(max(total.second, second - _RECENT_SECONDS), second):
            total.recent[(passed + 1) % _RECENT_SECONDS] = 0
        total.second = second
        total.recent[second % _RECENT_SECONDS] += 1

        spread: Record = spreads[packet.flow, packet.side]
        if not spread.largest:
            spread.first = spread.last = packet.time
            spread.smallest = packet.ip_bytes
        gap = max(packet.time - spread.last, 0)
        spread.last += gap
        spread.gap_squares += (gap / _SECOND) ** 2
        spread.smallest = min(spread.smallest, packet.ip_bytes)
        spread.largest = max(spread.largest, packet.ip_bytes)


def columns(totals: Records, ends: Records, spreads: Records) -> dict[str, NDArray[np.float64]]:
    """`ends` and `spreads` have the originator first. What an end never sent measures 0."""
    packets = ends["packets"][:, 0] + ends["packets"][:, 1]
    found = {f"{flag}_count": totals["flags"][:, bit] for bit, flag in enumerate(_FLAGS)}
    found["ttl_mean"] = totals["ttl_sum"] / packets
    found["count"] = packets
    sent = ends["packets"] > 0
    first = np.where(sent, spreads["first"], spreads["first"][:, ::-1])
    found["duration"] = (np.maximum(*spreads["last"].T) - np.minimum(*first.T)) / _SECOND
    for side, name in enumerate(("orig", "resp")):
        end, spread = ends[:, side], spreads[:, side]
        span, gaps = (spread["last"] - spread["first"]) / _SECOND, np.maximum(end["packets"] - 1, 1)
        found[f"{name}_size_mean"] = end["ip_bytes"] / np.maximum(end["packets"], 1)
        found[f"{name}_size_min"] = spread["smallest"]
        found[f"{name}_size_max"] = spread["largest"]
        found[f"{name}_size_total"] = end["ip_bytes"]
        found[f"{name}_iat_mean"] = span / gaps
    # The method takes these two of the responder only, which the loop ended on.
    found["resp_iat_total"] = span
    found["resp_iat_std"] = np.sqrt(
        np.maximum(spread["gap_squares"] / gaps - (span / gaps) ** 2, 0)
    )
    found["last_10s_count"] = totals["recent"].sum(axis=1)
    return {PACKET_PREFIX + name: values.astype(np.float64) for name, values in found.items()}
