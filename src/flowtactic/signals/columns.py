"""The columns that behaviours read. Times and durations are in microseconds unless stated."""

# 64-bit hashes. They may change with a release of Polars, so nothing stored holds one.
KEYS = {
    "channel": "every flow from one address to one port of another",
    "source": "orig_h",
    "target": "resp_h",
    "endpoint": "the target with its port and protocol",
    "pair": "the source with the target",
    "origin": "the source with the direction",
    "destination": "the target with the direction",
    "fan_out": "the source with the direction, port and protocol: what a sweep holds fixed",
}
TOTALS = {
    "orig_h": "the source's address",
    "resp_h": "the target's address",
    "port": "the target's port; for ICMP, the message type",
    "proto": "tcp, udp, icmp or another",
    "service": "a place in `flows.SERVICES`; 0 if Zeek recognised no protocol",
    "flows": "connections",
    "opened": "those seen from their start",
    "answered": "those that the target accepted or replied to",
    "refused": "those that the target rejected",
    "empty": "those with no payload",
    "two_way": "those with payload in both directions",
    "late_replies": "those that are a server's late packets, logged backwards",
    "unrecognised": "those that Zeek saw whole, and recognised no protocol in",
    "sent": "the source's bytes of payload",
    "received": "the target's bytes of payload",
    "packets": "the source's packets",
    "duration": "the sum of the durations",
    "longest": "the longest duration",
    "first": "the start of the first flow",
    "first_two_way": "the start of the first two-way flow; null if there is none",
    "last": "the start of the last flow",
    "end": "the latest end",
    "sources_each": "how many sources a sampled channel of a heavy hitter stands for; else 1",
    "targets_each": "the same for targets",
    "ports_each": "the same for ports",
}
CONTEXT = {
    "direction": "internal, outbound, inbound, or none for multicast and the like",
    "foreign": "neither end is at home, so the direction is a guess",
    "probe": "the source sent probes but never any payload",
    "uncommon": "everyday software does not use this port on the internet",
    "peer_to_peer": "outbound to an uncommon port, as one of many that day",
    "odd_port": "outbound to an uncommon port, and not peer_to_peer",
    "routine": "a few small exchanges, or visits to a popular site; the classifier skips it",
    "examined": "behaviours are given it: it is not routine, or it may have a rhythm of its own",
    "surprise": "how far the source rose above its forecast when it began, in limits",
    "pair_ports": "ports that the source used on this target",
    "pair_probes": "those that it only probed",
    "port_hosts": "hosts that the source contacted on this port",
    "port_probes": "those that it only probed",
    "source_first": "the start of the source's first flow in this direction",
    "source_flows": "the source's flows in this direction",
    "source_two_way": "its two-way flows",
    "source_sent": "its bytes",
    "source_targets": "the addresses that it contacted",
    "source_odd_ports": "the uncommon ports that it used",
    "target_clients": "hosts that contacted the target",
    "endpoint_clients": "hosts that exchanged data with this endpoint",
    "endpoint_regulars": "hosts that connected to it often enough for a rhythm",
}
# In seconds. A channel has them over its first and last 256 flows, unless it is routine or has few.
RHYTHM = {
    "pace": "the median gap between flows",
    "period": "the median gap between calls; a call may be several flows",
    "gaps": "the number of gaps between calls",
    "regular": "the share of those within half of the period",
    "steady": "the share of those within 2% of it",
    "alike": "the share of flows that have the size of one of the last three",
    "median_sent": "bytes",
    "median_received": "bytes",
    "median_duration": "seconds",
}
# From a model that learned this network. Without one, all are false.
SITE = {
    "usual": "the channel is as it was, in rhythm or else in every amount",
    "usual_rhythm": "it calls as it did",
    "usual_length": "sessions with this endpoint were as long",
    "usual_volume": "it moved as much",
    "usual_pair": "it exchanged data then too",
    "first_seen": "outbound, to an address that was not seen",
}
CHANNEL = KEYS | TOTALS | CONTEXT | RHYTHM | SITE
# An episode has these in place of the channel's own rhythm.
EPISODE = RHYTHM | {
    "start": "the start of its first flow",
    "stop": "the start of its last flow",
    "count": "its flows",
    "among": "the flows in that span, those of other sizes included",
}
