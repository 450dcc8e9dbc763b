"""Simulated DNS and TLS logs, to write beside a conn log."""

from functools import cache

import numpy as np
import polars as pl
from traffic import HOUR, NOON, WORKSTATION, office, rng

from flowtactic.output import zeek_log
from flowtactic.simulation import attacks
from flowtactic.simulation.connections import connections
from flowtactic.simulation.network import RESOLVER

A, NULL, PTR, TXT = 1, 10, 12, 16
NXDOMAIN = 3
HEX, BASE32 = "0123456789abcdef", "abcdefghijklmnopqrstuvwxyz234567"


@cache
def browsing():
    """What an ordinary office sends to the internet."""
    return office().filter(pl.col("resp_h").str.starts_with("198.18.")).gather_every(3)


def seconds(flows):
    return flows["ts"].dt.epoch("us").to_numpy() / 1e6


def queries(times, source, names, answers=None, *, qtype=A, rcode=0, resolver=RESOLVER, port=53):
    """Rows of dns.log. An answer is the text of Zeek's TSV, with commas."""

    def column(value):
        return pl.Series(value) if isinstance(value, list) else pl.lit(value).cast(pl.String)

    return pl.select(
        pl.Series("ts", times, pl.Float64),
        column(source).alias("id.orig_h"),
        pl.lit(resolver).alias("id.resp_h"),
        pl.lit(port).alias("id.resp_p"),
        proto=pl.lit("udp"),
        query=column(names),
        qtype=qtype,
        rcode=rcode,
        answers=column(answers),
    )


def lookups(flows, name=None):
    """A lookup just before each outbound flow. Each address is a site of its own unless named."""
    flows = flows.filter(
        pl.col("orig_h").str.starts_with("10."), ~pl.col("resp_h").str.starts_with("10.")
    )
    names = name or "www.site-" + flows["resp_h"].str.replace_all(r"\W", "-") + ".com"
    return queries(seconds(flows) - 0.05, flows["orig_h"], names, "edge.example," + flows["resp_h"])


def handshakes(flows, name):
    ends = {f"id.{end}": end for end in ("orig_h", "resp_h", "resp_p")}
    return flows.select(ts=seconds(flows), **ends, server_name=pl.lit(name))


def encoded(count, length, alphabet=BASE32, seed=0):
    """Random text, cut into labels."""
    letters = np.array(list(alphabet))[rng(seed).integers(len(alphabet), size=(count, length))]
    texts = map("".join, letters)
    return [".".join(text[at : at + 60] for at in range(0, length, 60)) for text in texts]


def asked(names, answers=None, source=WORKSTATION, start=NOON, **fields):
    """Queries three seconds apart, and their flows."""
    times = start + 3 * np.arange(len(names))
    resolver, port = fields.get("resolver", RESOLVER), fields.get("port", 53)
    flows = connections(rng(), times, source, resolver, port, proto="udp", sent=150, received=200)
    return flows, queries(times, source, names, answers, **fields)


def moving_beacon(addresses, *, in_turn=False, source=WORKSTATION, **options):
    """A callback whose server changes with every call, or `in_turn` after a share of them."""
    flows = attacks.callback(rng(1), source, "", NOON - 3 * HOUR, **options)
    call = np.arange(flows.height)
    last = call * addresses // flows.height if in_turn else call % addresses
    return flows.with_columns(resp_h="203.0.113." + pl.Series(last + 1).cast(pl.String))


def write_conn(path, *flows):
    with path.open("wb") as stream:
        zeek_log.write([pl.concat(flows)], stream)


def as_tsv(*tables):
    rows = pl.concat(tables, how="diagonal_relaxed")
    body = rows.write_csv(separator="\t", null_value="-", quote_style="never", float_precision=6)
    return f"#separator \\x09\n#fields\t{body}".encode()


def as_json(*tables):
    rows = pl.concat(tables, how="diagonal_relaxed")
    return rows.with_columns(pl.col("^answers$").str.split(",")).write_ndjson().encode()
