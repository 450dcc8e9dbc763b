"""Signs about a destination. None means much alone; callbacks and uploads add them up.

A row here also has `peers`, the hosts that do the like there, and what `Names.describe` adds.
"""

import math

import polars as pl

from flowtactic import attack, words
from flowtactic.attack import Technique
from flowtactic.behaviours.behaviour import Observations
from flowtactic.behaviours.finding import Row, port_name
from flowtactic.behaviours.weights import FAIR, LEAD, LEAD_AT_MOST, STRONG, WEAK, Evidence, evidence
from flowtactic.signals import ports
from flowtactic.signals.prevalence import ENOUGH_HOSTS, NEW_FACTOR, OLD

# The most payload that a packet of an ordinary ping holds, and that a ping session sends.
_PING_BYTES, _PING_SESSION_BYTES = 128, 100_000
# From this many hosts, something plain that they all began the day with is installed software.
_INSTALLED_ON = 3

TCP = pl.col("proto") == "tcp"
# Not a server's late packets, logged as flows of their own.
FORWARDS = 2 * pl.col("late_replies") < pl.col("flows")
ODD_TCP = TCP & pl.col("odd_port")
LARGE_PINGS = (pl.col("proto") == "icmp") & (pl.col("sent") > _PING_BYTES * pl.col("packets"))
OTHER_UDP = (pl.col("proto") == "udp") & ~pl.col("port").is_in(ports.INFRASTRUCTURE)
CALLBACK_TECHNIQUES = (
    attack.APPLICATION_PROTOCOL,
    attack.NON_APPLICATION_PROTOCOL,
    attack.NON_STANDARD_PORT,
)


def without_habits(rows: pl.DataFrame, odd: pl.Expr, observed: Observations) -> pl.DataFrame:
    """Drop what is broad or old among rows that are not `odd`, and mark the rest if `broad`."""
    peers, odd = pl.col("peers"), odd.fill_null(False)
    enough = observed.broad * pl.when(odd & ~OLD).then(NEW_FACTOR).otherwise(1)
    rows = rows.with_columns(broad=peers >= enough, old=OLD, all_new=~OLD.any().over("destination"))
    installed = (peers >= _INSTALLED_ON) & (OLD.mean().over("destination") >= 0.5)
    return rows.filter(odd | ~(pl.col("broad") | installed))


def ceiling(row: Row) -> float:
    return math.inf if row["direction"] == "outbound" and not row["broad"] else LEAD_AT_MOST


def unknown_protocol(row: Row, observed: Observations) -> bool:
    # Zeek has no analyser for many everyday protocols, but it knows the web's.
    expected = row["odd_port"] or row["port"] in (80, 443)
    unknown = not row["service"] and 2 * row["unrecognised"] >= row["flows"] - row["empty"] > 0
    return bool(observed.traffic.names_services and expected and unknown)


def signs(row: Row, observed: Observations, doing: str) -> tuple[Evidence, ...]:
    """`doing` says what the peers do, as in "upload to"."""
    if row["direction"] != "outbound":
        return ()
    traffic, peers = observed.traffic, row["peers"]
    domain = row.get("domain")
    there = f"{doing} this {'domain' if domain else 'address'}"
    # A service's many addresses are each rare, and each new some day.
    popular = (row["endpoint_regulars" if domain else "users"] or 0) >= observed.broad
    rare = not (popular or row["broad"] or row["endpoint_regulars"] - peers >= observed.broad)
    rare &= traffic.home_hosts >= ENOUGH_HOSTS
    tunnelled = row["proto"] == "icmp" and row["sent"] > max(
        _PING_BYTES * row["packets"], _PING_SESSION_BYTES
    )
    return evidence(
        (
            row["odd_port"],
            # Calls, games and VPNs take any UDP port.
            STRONG if row["proto"] == "tcp" else WEAK,
            f"Everyday software does not use {port_name(row)}",
        ),
        (unknown_protocol(row, observed), FAIR, "Zeek recognised no protocol in the traffic"),
        (tunnelled, LEAD, "Pings do not carry this much data"),
        (
            row["port"] == 53 and traffic.names_services and not row["service"] and row["two_way"],
            STRONG,
            "It uses the port of DNS, and Zeek recognised no DNS in it",
        ),
        (row["broad"], -STRONG, f"{peers:,} home hosts {there}, as they would a product's"),
        (
            rare and peers == 1,
            WEAK,
            f"None of the {words.count(traffic.home_hosts - 1, 'other home host')} {there}",
        ),
        (
            rare and peers > 1,
            FAIR if row["all_new"] else WEAK,
            f"{peers:,} of {words.count(traffic.home_hosts, 'home host')} {there}",
        ),
        (popular, -WEAK, f"Many home hosts use {domain or row['site']}"),
        (
            not popular and row["first_seen"],
            # The more of the day's destinations are new, the less it says.
            round(4 * (1 - traffic.novelty)) / 4,
            "This address was never contacted in the traffic that the model learned from",
        ),
        (
            row["looked_up"] and not row["told_name"],
            WEAK,
            f"Nobody looked this address up, unlike {words.share(row['looked_up'] or 0)} of the "
            "host's web servers",
        ),
        (
            # A forged name looks no different from one program's own resolver.
            row["looked_up"] and row["told_name"],
            0,
            f"The client asked for {row['told_name']}, but no lookup in the DNS log led there",
        ),
    )


def callback_techniques(row: Row, observed: Observations) -> tuple[Technique, ...]:
    raw = row["proto"] == "icmp" or unknown_protocol(row, observed)
    carrier = attack.NON_APPLICATION_PROTOCOL if raw else attack.APPLICATION_PROTOCOL
    return (carrier, attack.NON_STANDARD_PORT) if row["odd_port"] else (carrier,)
