"""UNSW-NB15: the 49 columns of the full set, and the 45 of its training and test partitions."""

from collections.abc import Sequence

import polars as pl

from flowtactic.readers import estimates
from flowtactic.readers.estimates import number
from flowtactic.readers.stats import FileStats
from flowtactic.readers.tables.plan import Plan, feature_columns, find_columns

_HEADER = """
srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service sload dload
spkts dpkts swin dwin stcpb dtcpb smeansz dmeansz trans_depth res_bdy_len sjit djit stime ltime
sintpkt dintpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl ct_flw_http_mthd is_ftp_login
ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm ct_src_dport_ltm ct_dst_sport_ltm
ct_dst_src_ltm attack_cat label
"""
_ALWAYS = {
    "proto": "proto",
    "service": "service",
    "duration": "dur",
    "orig_ip_bytes": "sbytes",
    "resp_ip_bytes": "dbytes",
    "orig_pkts": "spkts",
    "resp_pkts": "dpkts",
    "_state": "state",
}
_SOMETIMES = {
    "ts": "stime",
    "orig_h": "srcip",
    "orig_p": "sport",
    "resp_h": "dstip",
    "resp_p": "dsport",
    "label": "label",
    "label_attack": "attack_cat",
}
# Argus names an ICMP message in the state, and packs the ports in no one way.
_ICMP_TYPES = {"ECO": 8, "ECR": 0, "URN": 3, "URH": 3, "URP": 3, "TXD": 11, "PAR": 12, "TST": 13}


def header_for(row: Sequence[str]) -> list[str] | None:
    """The originals have no header."""
    names = _HEADER.split()
    return names if len(row) == len(names) and row[0].count(".") == 3 else None


def plan(names: Sequence[str]) -> Plan | None:
    found = find_columns(names, _ALWAYS | _SOMETIMES)
    if not _ALWAYS.keys() <= found.keys():
        return None
    return Plan(found | feature_columns(names), (_derive,))


def _derive(rows: pl.DataFrame, entry: FileStats) -> pl.DataFrame:
    proto = pl.col("proto").cast(pl.String).str.strip_chars().str.to_lowercase()
    state = pl.col("_state").cast(pl.String).str.strip_chars().str.to_uppercase()
    answered = number("resp_pkts") > 0
    named = pl.col("service").cast(pl.String).str.strip_chars(" -").fill_null("") != ""
    sizes = {}
    for side in ("orig", "resp"):
        ip_bytes, packets = number(f"{side}_ip_bytes"), number(f"{side}_pkts")
        sizes[f"{side}_bytes"] = estimates.payload(ip_bytes, packets, proto, pl.lit(False), named)
    # Argus does not say who sent a reset.
    of_tcp = estimates.first_true(
        (~answered, "S0"),
        (state.is_in(["FIN", "CLO"]), "SF"),
        (state.is_in(["CON", "ACC"]), "S1"),
        ((state == "RST") & (sizes["resp_bytes"] == 0), "REJ"),
        (state == "RST", "RSTO"),
    )
    icmp_ports = {"orig_p": state.replace_strict(_ICMP_TYPES, default=0), "resp_p": pl.lit(0)}
    ports = (
        pl.when(proto == "icmp").then(value).otherwise(pl.col(name).cast(pl.String)).alias(name)
        for name, value in icmp_ports.items()
        if name in rows.columns
    )
    return rows.with_columns(
        *ports, **sizes, conn_state=estimates.conn_state(proto, answered, of_tcp)
    )
