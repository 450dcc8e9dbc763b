"""Packets to connections, by Zeek's rules for direction, timeouts, state, history and size."""

import numpy as np

from flowtactic.readers.capture.records import Numbers, Record, Records, kernel, layout

TCP, UDP = 6, 17
# What one end of a TCP connection has done. PARTIAL is traffic without a handshake.
INACTIVE, SYN_SENT, SYN_ACK_SENT, PARTIAL, ESTABLISHED, CLOSED, RESET = range(7)
HISTORY_LETTERS = 24

_FIN, _SYN, _RST, _ACK = 1, 2, 4, 16
_A, _D, _F, _G, _H, _I, _Q, _R, _S, _T, _W, _FLIPPED = b"ADFGHIQRSTW^"
_SSH_BANNER = int.from_bytes(b"SSH-")
# A SYN, a RST or an acknowledgement of 0 that is further off than this is ignored.
_FAR = 1 << 20
_HOLES = 4

_SECOND = 10**9
# After an unanswered SYN, a close or a reset.
_LINGER = 5 * _SECOND
_DATAGRAM_TIMEOUT = 60 * _SECOND
_TCP_TIMEOUT = 300 * _SECOND
_INTERACTIVE_TIMEOUT = 3600 * _SECOND
_INTERACTIVE_PORTS = (21, 22, 23, 513)
# A clock that steps back further than this has moved on to another recording.
_STEP_BACK = 60 * _SECOND

# For TCP and UDP, ports that mark their end as the responder when the start was not seen.
_SERVER_PORTS = np.zeros((2, 1 << 16), np.bool_)
_SERVER_PORTS[
    0,
    [
        *(21, 22, 25, 53, 80, 81, 88, 110, 135, 139, 143, 389, 443, 445, 465, 502, 563, 585, 587),
        *(614, 631, 636, 989, 990, 992, 993, 995, 1080, 1883, 2811, 3128, 3268, 3306, 3389, 5222),
        *(5223, 5269, 5432, 6379, 6666, 6667, 6668, 6669, 8000, 8080, 8888, 20000),
    ],
] = True
_SERVER_PORTS[
    1,
    [
        *(53, 67, 88, 123, 137, 161, 162, 389, 443, 514, 1812, 2123, 2152, 3389, 3544, 4789),
        *(5060, 5072, 5353, 5355, 6081, 20000),
    ],
] = True

FLOW = layout(
    # Its key's number in the index.
    key="i4",
    # Which of the key's endpoints is the originator.
    orig="u1",
    interactive="?",
    letters="u1",
    first_packet="i8",
    start="i8",
    last="i8",
    # The flow has ended once the clock passes this. -1 when a later flow took over its key.
    deadline="i8",
    missed_bytes="i8",
    history=("u1", HISTORY_LETTERS),
)

# One end of a flow. Positions count from its SYN, which is 0, and do not wrap.
END = layout(
    packets="i8",
    ip_bytes="i8",
    # The position after all that it sent. Outside TCP, the sum of its payloads.
    sent="i8",
    # The position up to which its peer has acknowledged.
    acked="i8",
    # The position of its FIN, or 0.
    fin="i8",
    # The position after all payload that was seen or has been given up on.
    seen="i8",
    first_seq="u4",
    # One bit for each letter that it has in the history.
    letters_seen="u4",
    syn_seq="u4",
    fin_seq="u4",
    rst_seq="u4",
    retransmissions="u4",
    zero_windows="u4",
    gaps="u4",
    state="u1",
    previous_state="u1",
    # It has closed or reset, and none of its payload is still awaited.
    finished="?",
    hole_count="u1",
    # Byte ranges before `seen` that may yet arrive: the start and the end of each.
    holes=("i8", (_HOLES, 2)),
)


@kernel
def _distance(seq: int, start: int) -> int:
    """The signed difference of two sequence numbers, which wrap at 32 bits."""
    return ((seq - start + (1 << 31)) & 0xFFFFFFFF) - (1 << 31)


@kernel
def _position(end: Record, seq: int, near: int) -> int:
    return near + _distance(seq, end.first_seq + near)


@kernel
def _add_history(flow: Record, letter: int, from_orig: bool) -> None:
    if flow.letters < HISTORY_LETTERS:
        flow.history[flow.letters] = letter if from_orig else letter | 0x20
        flow.letters += 1


@kernel
def _first_time(end: Record, letter: int) -> bool:
    bit = 1 << (letter - _A)
    first = not end.letters_seen & bit
    end.letters_seen |= bit
    return first


@kernel
def _is_power_of_ten(count: int) -> bool:
    """Frequent events enter the history on their 1st, 10th, 100th... occurrence."""
    while count >= 10 and count % 10 == 0:
        count //= 10
    return count == 1


@kernel
def _letter(end: Record, packet: Record) -> int:
    """The letter that a segment adds to the history, or 0."""
    control = packet.flags & (_SYN | _FIN | _RST)
    # These three are recorded again when their sequence number changes.
    moved = False
    if control == _SYN:
        letter, moved = _H if packet.flags & _ACK else _S, packet.seq != end.syn_seq
        end.syn_seq = packet.seq
    elif control == _FIN:
        seq = (packet.seq + packet.payload_bytes) & 0xFFFFFFFF
        letter, moved, end.fin_seq = _F, seq != end.fin_seq, seq
    elif control == _RST:
        letter, moved, end.rst_seq = _R, packet.seq != end.rst_seq, packet.seq
    elif control:
        letter = _I if control & _FIN and control & _RST else _Q
    elif packet.payload_bytes:
        letter = _D
    elif packet.flags & _ACK:
        letter = _A
    else:
        return 0
    return letter if _first_time(end, letter) or moved else 0


@kernel
def _reset_sequence(end: Record, first_seq: int, sent: int) -> None:
    end.first_seq, end.sent, end.seen = first_seq, sent, 1
    end.acked = end.hole_count = 0


@kernel
def _set_state(end: Record, state: int) -> None:
    if state != end.state:
        end.previous_state, end.state = end.state, state


@kernel
def _states_after(flow: Record, end: Record, peer: Record, packet: Record) -> tuple[int, int]:
    """The states of the sender and its peer after a segment."""
    flags, from_orig = packet.flags, packet.side == flow.orig
    state, peer_state = end.state, peer.state
    if state == INACTIVE:
        if flags & _SYN and from_orig:
            state = SYN_ACK_SENT if flags & _ACK else SYN_SENT
        elif flags & _SYN:
            if peer_state == SYN_ACK_SENT and not flags & _ACK:
                # The answer was recorded before the SYN, so the roles were guessed wrongly.
                flow.orig, peer_state = packet.side, ESTABLISHED
                _add_history(flow, _FLIPPED, True)
            state = ESTABLISHED
            if peer_state == SYN_SENT:
                peer_state = ESTABLISHED
        elif flags & _ACK and peer_state == ESTABLISHED:
            state = ESTABLISHED
        # Some servers acknowledge a SYN before they answer it.
        elif from_orig or packet.payload_bytes or peer_state != SYN_SENT:
            state = PARTIAL
    elif state == PARTIAL and peer_state == INACTIVE and flags & (_SYN | _ACK) == _SYN:
        state = SYN_SENT

    if flags & _RST:
        # A reset after both have closed changes nothing.
        if state != CLOSED or peer_state != CLOSED:
            state = RESET
    elif flags & _FIN and state not in (CLOSED, RESET):
        # Nor does one that came between the two FINs.
        if peer_state == RESET and peer.previous_state == CLOSED:
            peer_state = CLOSED
        state = CLOSED
    return state, peer_state


@kernel
def _add_hole(end: Record, start: int, stop: int) -> None:
    if start < stop and end.hole_count < _HOLES:
        end.holes[end.hole_count, 0], end.holes[end.hole_count, 1] = start, stop
        end.hole_count += 1


@kernel
def _fill_holes(end: Record, start: int, stop: int) -> int:
    """Take a byte range out of the holes, and return how many of their bytes it covered."""
    covered = 0
    for hole in range(end.hole_count - 1, -1, -1):
        low, high = end.holes[hole, 0], end.holes[hole, 1]
        if start < high and low < stop:
            covered += min(high, stop) - max(low, start)
            end.hole_count -= 1
            end.holes[hole, 0] = end.holes[end.hole_count, 0]
            end.holes[hole, 1] = end.holes[end.hole_count, 1]
            _add_hole(end, low, start)
            _add_hole(end, stop, high)
    return covered


@kernel
def _was_established(end: Record) -> bool:
    return bool((end.previous_state if end.state == CLOSED else end.state) == ESTABLISHED)


@kernel
def _count_gaps(
    flow: Record, sender: Record, receiver: Record, acked: int, from_orig: bool
) -> None:
    """Payload that is acknowledged and was never seen is a gap: the capture lost it."""
    acked = min(acked, sender.fin) if sender.fin else acked
    missed = _fill_holes(sender, acked - (1 << 62), acked) + max(acked - sender.seen, 0)
    sender.seen = max(sender.seen, acked)
    if missed and _was_established(sender) and _was_established(receiver):
        flow.missed_bytes += missed
        sender.gaps += 1
        if _is_power_of_ten(sender.gaps):
            _add_history(flow, _G, from_orig)


@kernel
def _finish(end: Record) -> bool:
    """Whether this end has just finished."""
    if end.finished or end.state < CLOSED:
        return False
    end.finished = end.state == RESET or (end.seen >= end.fin and not end.hole_count)
    return bool(end.finished)


@kernel
def _segment(flow: Record, end: Record, peer: Record, packet: Record) -> None:
    flags, from_orig = packet.flags, packet.side == flow.orig
    syn, fin, rst = flags & _SYN != 0, flags & _FIN != 0, flags & _RST != 0
    seq, ack = packet.seq, packet.ack
    # A reset's payload is diagnostic text, not part of the stream.
    payload = 0 if rst else packet.payload_bytes
    # A reset that came before the SYN may have been forged.
    may_restart = end.state < CLOSED or (end.state == RESET and end.previous_state == INACTIVE)
    if end.state == INACTIVE or (syn and may_restart and seq != end.first_seq):
        _reset_sequence(end, seq - 1 + syn, 1)
    start = _position(end, seq, end.sent) + syn
    stop = start + payload

    letter = _letter(end, packet)
    if letter:
        _add_history(flow, letter, from_orig)
    if packet.window == 0 and not rst and peer.state != CLOSED and end.state != RESET:
        end.zero_windows += 1
        if _is_power_of_ten(end.zero_windows):
            _add_history(flow, _W, from_orig)

    acked = 0
    if flags & _ACK and peer.state == INACTIVE:
        _reset_sequence(peer, ack - 1, 0)
    elif flags & _ACK and not rst:
        acked = _position(peer, ack, peer.acked)
        if ack == 0 and acked - peer.acked > _FAR:
            acked = 0
        peer.acked = max(peer.acked, acked)

    advance = stop + fin - end.sent
    if end.state != RESET and not ((syn or rst) and abs(advance) > _FAR):
        if advance > 0:
            end.sent += advance
        elif payload:
            end.retransmissions += 1
            if _is_power_of_ten(end.retransmissions):
                _add_history(flow, _T, from_orig)
    if fin:
        end.fin = max(stop, 1)

    state, peer_state = _states_after(flow, end, peer, packet)
    _set_state(end, state)
    _set_state(peer, peer_state)
    if acked > 0:
        _count_gaps(flow, peer, end, acked, not from_orig)
    if payload:
        _fill_holes(end, start, stop)
        _add_hole(end, end.seen, start)
        end.seen = max(end.seen, stop)


@kernel
def _tcp(flow: Record, end: Record, peer: Record, packet: Record) -> None:
    # The acknowledgement of the second FIN does not add to the duration.
    if not (end.finished and peer.finished):
        flow.last = max(flow.last, packet.time)
    _segment(flow, end, peer, packet)
    just_finished = _finish(end) | _finish(peer)
    orig, resp = (end, peer) if packet.side == flow.orig else (peer, end)
    flow.interactive |= packet.head >> np.uint64(32) == _SSH_BANNER or (
        end.state == ESTABLISHED
        and (packet.target_port if packet.side == flow.orig else packet.source_port)
        in _INTERACTIVE_PORTS
    )
    attempt = orig.state in (SYN_SENT, SYN_ACK_SENT) and resp.state == INACTIVE
    over = (orig.finished and (resp.finished or resp.state == INACTIVE)) or (
        RESET in (orig.state, resp.state) or (resp.finished and orig.state == INACTIVE)
    )
    if attempt or over:
        # Late packets and repeated SYNs do not extend the deadline.
        if just_finished or not 0 < flow.deadline <= flow.last + _LINGER:
            flow.deadline = flow.last + _LINGER
    else:
        flow.deadline = flow.last + (_INTERACTIVE_TIMEOUT if flow.interactive else _TCP_TIMEOUT)


@kernel
def _has_ended(flow: Record, orig: Record, resp: Record, packet: Record) -> bool:
    """Whether a packet with this flow's key belongs to a new one."""
    if not flow.start - _STEP_BACK <= packet.time <= flow.deadline:
        return True
    if not packet.flags & _SYN or (packet.flags & _ACK and orig.state != INACTIVE):
        return False
    if orig.finished or resp.finished:
        return True
    if packet.flags & _ACK:
        return bool(packet.seq != resp.first_seq)
    reordered = orig.state == SYN_ACK_SENT and resp.state == INACTIVE
    return bool(packet.seq != orig.first_seq and not (reordered and packet.seq == resp.first_seq))


@kernel
def _is_reply(packet: Record) -> bool:
    """Whether the first packet that was seen of a flow came from its responder."""
    if packet.protocol not in (TCP, UDP) or packet.broadcast:
        return False
    servers = _SERVER_PORTS[int(packet.protocol == UDP)]
    if packet.flags & (_SYN | _ACK) == _SYN or not servers[packet.source_port]:
        return False
    if not servers[packet.target_port]:
        return True
    # Between two server ports, a SYN-ACK may be a stealth scan.
    midstream = packet.protocol == TCP and not packet.flags & _SYN
    return bool(midstream and packet.source_port < packet.target_port)


@kernel
def track(
    packets: Records, keys: Numbers, current: Numbers, flows: Records, ends: Records, count: int
) -> int:
    """Apply packets to the first `count` flows, opening more in the zeroed records after them.

    `current` holds, for each key's number, the number of its flow plus one. Returns the new count.
    """
    for index in range(len(packets)):
        packet: Record = packets[index]
        number = current[keys[index]] - 1
        if number >= 0:
            flow: Record = flows[number]
            if _has_ended(flow, ends[number, flow.orig], ends[number, 1 - flow.orig], packet):
                flow.deadline = number = -1
        if number < 0:
            number, count = count, count + 1
            current[keys[index]] = count
            flow = flows[number]
            flow.key, flow.first_packet, flow.orig = keys[index], packet.number, packet.side
            flow.start = flow.last = packet.time
            if _is_reply(packet):
                flow.orig = 1 - packet.side
                _add_history(flow, _FLIPPED, True)

        packet.flow, flow = number, flows[number]
        end: Record = ends[number, packet.side]
        end.packets += 1
        end.ip_bytes += packet.ip_bytes
        if packet.protocol == TCP:
            _tcp(flow, end, ends[number, 1 - packet.side], packet)
        else:
            end.sent += packet.payload_bytes
            flow.last = max(flow.last, packet.time)
            flow.deadline = flow.last + _DATAGRAM_TIMEOUT
            if packet.protocol == UDP and end.packets == 1:
                _add_history(flow, _D, packet.side == flow.orig)
    return count
