"""DNS queries: the addresses that names led to, and the names that seem to carry data."""

import polars as pl

from flowtactic.logs import LogType, Summary, server_names
from flowtactic.schema import HOUR

# Distinct names are counted up to here, and estimated from their lowest hashes past it.
SKETCH = 256
# In characters before the domain: more than a SHA-1 and a tag, and far more.
LONG_NAME, FULL_NAME = 50, 100

# NetBIOS, multicast DNS and LLMNR share this log, but never leave the link.
_LINK_PORTS = [137, 5353, 5355]
_LONGEST_ANSWERS = 4096
_NXDOMAIN = 3
# CNAME, MX, TXT, SRV and the like can bring back data. NULL and private types have no other use.
_DATA_TYPES, _TXT = [5, 15, 16, 25, 33, 48], 16
_TYPE, _ANSWERS, _LENGTH = pl.col("qtype"), pl.col("answers"), pl.col("characters")
_RAW_TYPE = ((_TYPE == 10) | (_TYPE >= 65280)).fill_null(False)
_RAW = _RAW_TYPE & pl.col("rcode").eq_missing(0)
# Service records and mail policies, and an address that is being checked against a list.
_LOOKUP = r"(^|\.)(_[a-z]|[0-9]{1,3}(\.[0-9]{1,3}){3}(\.|$)|([0-9a-f]\.){16})"
_ADDRESS = r"^([0-9.]+|[0-9a-f]*:[0-9a-f:.]+)$"
# Words have about 38% vowels. Hexadecimal has 12%, base32 16% and base64 17%.
_VOWELS = 0.3

# Every domain under a suffix that is not public counts as the domain "".
ASKER = ("orig_h", "resp_h", "resp_p", "proto", "domain")
COUNTS = {
    "queries": pl.col("count"),
    "characters": _LENGTH,
    "long": _LENGTH >= LONG_NAME,
    "long_characters": _LENGTH * (_LENGTH >= LONG_NAME),
    "full": _LENGTH >= FULL_NAME,
    "raw": _RAW,
    # Zeek does not spell out the answers of types that it has no parser for.
    "data_answers": _RAW | (_TYPE.is_in(_DATA_TYPES) & _ANSWERS.is_not_null()),
    "answered": _RAW | _ANSWERS.is_not_null(),
    "nxdomain": pl.col("rcode") == _NXDOMAIN,
    # Blocklists answer with an address in 127.0.0.0/8.
    "verdicts": _ANSWERS.str.contains(r"(^|,)127\.[0-9.]+($|,)"),
}


def summarise(rows: pl.DataFrame) -> Summary:
    rows = rows.with_columns(
        pl.col("resp_p").fill_null(53),
        pl.col("proto").fill_null("udp"),
        _ANSWERS.str.head(_LONGEST_ANSWERS),
    ).filter(~pl.col("resp_p").is_in(_LINK_PORTS))
    rows = server_names.with_names(rows, "query").with_row_index("row")
    encoded = _carrying_data(rows).with_columns(
        **{name: count.fill_null(0).cast(pl.Int64) for name, count in COUNTS.items()}
    )
    answered = rows.drop_nulls("answers")
    answers = (
        answered.lazy()
        .with_columns(
            address=_ANSWERS.str.split(","),
            encoded=pl.col("row").is_in(encoded["row"].implode()).cast(pl.Int64),
        )
        .explode("address")
        .filter(pl.col("address").str.contains(_ADDRESS))
    )
    return merge(
        {
            # Copied, since a part of a text column holds on to all of it.
            "answers": answers.with_columns(pl.col("domain", "lowest") + "")
            .with_columns(highest="lowest")
            .collect(),
            "hours": answered.with_columns(hour=pl.col("first") // HOUR),
            "encoded": encoded.with_columns(pl.concat_list("uid")),
            "sketch": encoded.select(asker=pl.struct(ASKER).hash(), name=pl.col("name").hash()),
        }
    )


def merge(summary: Summary) -> Summary:
    sketch = summary["sketch"].unique().sort("name")
    return {
        # `encoded` counts the queries among them that seem to carry data.
        "answers": server_names.added(summary["answers"], "encoded"),
        # For each resolver, the first answer of each hour.
        "hours": summary["hours"].group_by("resp_h", "hour").agg(pl.min("first")),
        "encoded": summary["encoded"]
        .group_by(ASKER)
        .agg(
            pl.col(COUNTS).sum(),
            pl.min("first", "lowest"),
            pl.max("last"),
            pl.col("uid").explode().drop_nulls().unique().sort().head(10),
        ),
        "sketch": sketch.filter(pl.int_range(pl.len()).over("asker") < SKETCH),
    }


def encoded_queries(summary: Summary) -> pl.DataFrame:
    """The totals of each asker, with the number of distinct `names`."""
    estimate = (SKETCH - 1) * 2.0**64 / pl.max("name").cast(pl.Float64)
    names = summary["sketch"].group_by("asker")
    counts = names.agg(names=pl.when(pl.len() < SKETCH).then(pl.len()).otherwise(estimate))
    return (
        summary["encoded"]
        .with_columns(asker=pl.struct(ASKER).hash())
        .join(counts, "asker")
        .with_columns(names=pl.min_horizontal("names", "queries").round().cast(pl.Int64))
    )


def _carrying_data(rows: pl.DataFrame) -> pl.DataFrame:
    name, text = pl.col("name"), pl.col("text")
    spelt = name.str.len_bytes().cast(pl.Int64)
    rows = (
        rows.lazy()
        .with_columns(domain=pl.when("public").then("domain").otherwise(pl.lit("")))
        .with_columns(characters=spelt - pl.col("domain").str.len_bytes() - pl.col("public"))
        .filter(_LENGTH > 0, ~name.str.ends_with(".arpa"), ~name.str.ends_with(".local"))
        .filter((_LENGTH >= 12) | _RAW_TYPE | (_TYPE == _TXT))
        .with_columns(text=name.str.head(_LENGTH))
        .collect()
    )
    vowels = _LENGTH - text.str.replace_many(list("aeiou"), [""]).str.len_bytes()
    encoded = (text.str.contains(r"[^.-]{12}") | (_LENGTH >= 48)) & (vowels < _VOWELS * _LENGTH)
    fetches = (_TYPE == _TXT) & (_ANSWERS.str.len_bytes() >= 100)
    # A name that is nearly full is no lookup, however it is dressed.
    lookup = text.str.contains(_LOOKUP) & (_LENGTH < 120)
    return rows.filter(encoded | fetches | _RAW_TYPE, ~lookup)


LOG = LogType(
    name="dns",
    fields={
        "proto": pl.String,
        # Absent if the sensor saw only the reply. Zeek escapes other bytes as \xNN.
        "query": pl.String,
        "qtype": pl.UInt16,
        # Absent if no reply came.
        "rcode": pl.UInt16,
        # Addresses, names and text alike, in no telling order.
        "answers": pl.String,
    },
    recognised_by=(("query",), ("qtype",), ("rcode",), ("answers",)),
    summarise=summarise,
    merge=merge,
)
