"""Raw rows to their schema. A row with an impossible value is set aside with the reason."""

from collections.abc import Callable

import polars as pl

from flowtactic import addresses
from flowtactic.logs import COMMON, LogType
from flowtactic.readers import columns
from flowtactic.readers.features import Features
from flowtactic.readers.labels import parse_labels
from flowtactic.readers.values import MISLEADING, UNSET, parse_numbers, parse_times
from flowtactic.schema import FEATURE_PREFIXES, FLOW

_UNSET = ["", "-", "(empty)"]
_FLAGS = dict.fromkeys(["t", "true", "yes", "1", "1.0"], "T")
_FLAGS |= dict.fromkeys(["f", "false", "no", "0", "0.0"], "F")
# Zeek calls both versions of ICMP icmp.
_PROTOCOLS = dict.fromkeys(["1", "58", "icmp6", "icmpv6", "ipv6-icmp"], "icmp")
_PROTOCOLS |= {"6": "tcp", "17": "udp"}
# Zeek works these out from TCP sequence numbers, so the hosts can make them as large as they like.
_FROM_SEQUENCE = ("orig_bytes", "resp_bytes", "missed_bytes")
# A century, and a petabyte.
_LONGEST_DURATION = 3.2e9
_LARGEST_COUNT = 10**15

_VALUE = pl.first()


def _apply(raw: pl.Series, expression: pl.Expr) -> pl.Series:
    return raw.to_frame().select(expression).to_series()


def _respelt(spell: Callable[[str], str | None]) -> Callable[[pl.Series], pl.Series]:
    """A parser for a column with few distinct words, which seldom need changing."""

    def parse(raw: pl.Series) -> pl.Series:
        text = raw.cast(pl.String)
        seen = text.unique().drop_nulls()
        spelt = {word: None if word.strip() in _UNSET else spell(word.strip()) for word in seen}
        changes = {word: spelling for word, spelling in spelt.items() if word != spelling}
        return text.replace(changes) if changes else text

    return parse


def _identifier(raw: pl.Series) -> pl.Series:
    text = raw.cast(pl.String)
    # Zeek's uids are never this short, so clean logs skip the work.
    short = (text.str.len_bytes() <= len("(empty)")).any()
    return text.replace(dict.fromkeys(_UNSET)) if short else text


def _flag(raw: pl.Series) -> pl.Series:
    if raw.dtype != pl.String:
        return raw.cast(pl.Boolean, strict=False)
    as_zeek = ((raw == "T") | (raw == "F")).all()
    return (raw if as_zeek else _respelt(lambda word: _FLAGS.get(word.lower()))(raw)) == "T"


def _duration(raw: pl.Series) -> pl.Series:
    if raw.dtype == pl.Duration:
        raw = raw.dt.total_microseconds() / 1e6
    # Zeek reports slightly negative durations when a capture's clock steps back.
    possible = _VALUE.abs() <= _LONGEST_DURATION
    return _apply(raw.cast(pl.Float64, strict=False), pl.when(possible).then(_VALUE))


def _whole(largest: int) -> Callable[[pl.Series], pl.Series]:
    def parse(raw: pl.Series) -> pl.Series:
        whole = raw.cast(pl.Int64, strict=False)
        if raw.dtype.is_float() or whole.null_count() > raw.null_count():
            whole = _from_decimal(raw)
        possible = _VALUE.is_between(0, largest)
        if _apply(whole, possible).all():
            return whole
        return _apply(whole, pl.when(possible).then(_VALUE))

    return parse


def _from_decimal(raw: pl.Series) -> pl.Series:
    number = pl.lit(parse_numbers(raw))
    whole = number == number.floor()
    if raw.dtype == pl.String:
        # "12.0" is twelve, but "1.000" may be one or a thousand.
        whole &= ~_VALUE.str.contains(r"\.\d{3}$")
    return _apply(raw, pl.when(whole).then(number).cast(pl.Int64, strict=False))


def _protocol(word: str) -> str:
    word = word.lower().removesuffix(".0")
    return _PROTOCOLS.get(word, word)


def _address(raw: pl.Series) -> pl.Series:
    return addresses.canonical(raw.cast(pl.String))


# For each column: its parser, and what a value must be. None where any value will do.
_PARSERS: dict[str, tuple[Callable[[pl.Series], pl.Series], str | None]] = {
    **dict.fromkeys(FLOW, (_whole(_LARGEST_COUNT), "a count")),
    "ts": (parse_times, "a time"),
    "uid": (_identifier, None),
    **dict.fromkeys(["orig_h", "resp_h"], (_address, "an IP address")),
    **dict.fromkeys(["orig_p", "resp_p"], (_whole(65535), "a port")),
    "proto": (_respelt(_protocol), "a protocol"),
    "service": (_respelt(str.lower), None),
    "duration": (_duration, "a number of seconds"),
    "conn_state": (_respelt(str.upper), None),
    "history": (_respelt(str), None),
    **dict.fromkeys(["local_orig", "local_resp"], (_flag, None)),
}


def _parse_column(raw: pl.Series, placeless: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    """The column's values and, if any is wrong or missing, the reasons."""
    name = raw.name
    parser, kind = _PARSERS[name]
    required = name in columns.REQUIRED

    def clean(values: pl.Series) -> bool:
        return kind is None or values.null_count() == (0 if required else raw.null_count())

    if clean(values := parser(raw)):
        return values, None
    if raw.dtype == pl.String:
        raw = raw.str.strip_chars().replace(dict.fromkeys(UNSET))
    elif raw.dtype.is_float():
        raw = raw.fill_nan(None)
    if name in _FROM_SEQUENCE:
        # The size is unknown, but the connection must not vanish with it.
        absurd = parse_numbers(raw).is_between(_LARGEST_COUNT, 2.0**64, closed="right")
        raw = _apply(raw, pl.when(~absurd.fill_null(False)).then(_VALUE))
    if clean(values := parser(raw)):
        return values, None
    text = pl.col("raw").cast(pl.String)
    advice = MISLEADING if name == "ts" else {}
    cause = pl.coalesce(
        *(pl.when(text.str.contains(form)).then(pl.lit(why)) for form, why in advice.items()),
        pl.lit(f"is not {kind}"),
    )
    reason = (
        pl.when(pl.col("value").is_not_null())
        .then(None)
        .when(text.is_null())
        .then(pl.when(~placeless & required).then(pl.lit(f"{name} is missing")))
        .otherwise(pl.format(f"{name} '{{}}' {{}}", text.str.head(40), cause))
    )
    return values, pl.DataFrame({"raw": raw, "value": values}).select(reason).to_series()


def normalise(raw: pl.DataFrame, features: Features) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split raw rows into flows, with `_file` and `still_open`, and faults."""
    parsed, reasons = [], [raw["fault"]] if "fault" in raw.columns else []
    unmarked = pl.repeat(False, raw.height, eager=True)
    placeless = raw.get_column("placeless", default=unmarked)
    for name, kind in FLOW.items():
        if name in raw.columns:
            values, reason = _parse_column(raw[name], placeless)
            reasons += [] if reason is None else [reason]
        else:
            values = pl.repeat(None, raw.height, dtype=kind, eager=True)
        parsed.append(values.cast(kind).alias(name))
    if any(raw[name].count() for name in columns.LABEL_COLUMNS if name in raw.columns):
        parsed += parse_labels(raw)
    if "community_id" in raw.columns and raw["community_id"].count():
        parsed.append(_identifier(raw["community_id"]))
    for name in raw.columns:
        if name.startswith(FEATURE_PREFIXES):
            feature, reason = features.parse(raw[name])
            parsed += [] if feature is None else [feature.alias(name)]
            reasons += [] if reason is None else [reason]
    still_open = "still_open" if "still_open" in raw.columns else False
    flows = raw.select(*parsed, "_file", still_open=still_open)
    return _without_faults(flows, raw, reasons)


def normalise_protocol(raw: pl.DataFrame, log: LogType) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The same for a protocol log. Only its time and addresses can make a row unusable."""

    def parse(name: str, kind: pl.DataType) -> pl.Expr | pl.Series:
        if name not in raw.columns:
            return pl.lit(None, kind)
        if name in COMMON:
            return _PARSERS[name][0](raw[name]).cast(kind)
        return _field(raw[name], kind)

    fields = (parse(name, kind).alias(name) for name, kind in log.schema.items())
    rows = raw.select(*fields, "_file")
    unplaced = pl.when(pl.any_horizontal(pl.col(columns.PLACE).is_null()))
    reason = rows.select(unplaced.then(pl.lit("no usable time or addresses"))).to_series()
    return _without_faults(rows, raw, [raw.get_column("fault", default=reason), reason])


def _field(raw: pl.Series, kind: pl.DataType) -> pl.Series:
    if kind == pl.Boolean:
        return _flag(raw)
    if kind == pl.String:
        return _apply(raw.cast(kind), pl.when(~_VALUE.is_in(_UNSET)).then(_VALUE))
    values = raw.cast(kind, strict=False)
    if kind.is_integer() and values.null_count() > raw.null_count():
        return values.fill_null(_from_decimal(raw).cast(kind, strict=False))
    return values


def _without_faults(
    rows: pl.DataFrame, raw: pl.DataFrame, reasons: list[pl.Series]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    if not any(reason.count() for reason in reasons):
        return rows, pl.DataFrame(schema=["_file", "line", "fault"])
    faults = raw.select("_file", "line", fault=pl.coalesce(reasons))
    return rows.filter(faults["fault"].is_null()), faults.drop_nulls("fault")
