"""From flows to a matrix. A flow's row depends on that flow and on earlier ones only."""

from collections.abc import Sequence

import msgspec
import numpy as np
import polars as pl
import polars.selectors as cs

from flowtactic import words
from flowtactic.errors import InputError
from flowtactic.forecast.windows import FULL_SCALE, Quantised
from flowtactic.models.arrays import Floats, Mask
from flowtactic.schema import FLOW, MINUTE, SECOND, TABLE_PREFIX

# No feature looks further back than this.
LOOKBACK = 10 * MINUTE
# UNSW-NB15 counts these over a hundred flows around a flow, and may have counted later ones.
_LOOKS_AHEAD = f"{TABLE_PREFIX}ct_"
_MOST_VALUES = 8
_COMPARED_ROWS = 10_000
_MOST_RANKED = 200_000

_END = pl.col("end")


def _per(part: str, whole: str) -> pl.Expr:
    return pl.col(part) / pl.col(whole).clip(1)


def _pause(*keys: str) -> pl.Expr:
    """Milliseconds since the last flow, or since the last that shared the keys."""
    gap = _END.diff().over(keys) if keys else _END.diff()
    return gap.fill_null(LOOKBACK).clip(0, LOOKBACK) / 1000


def _recent(span: int, *keys: str) -> pl.Expr:
    """How many flows ended within the span, up to this one. A tie that comes later is not seen."""
    count = pl.int_range(pl.len()) - _END.search_sorted(_END - span, "right")
    return count.over(keys) if keys else count


_OWN = {
    "duration": pl.col("duration") * 1000,
    **{
        name: pl.col(name)
        for side in ("orig", "resp")
        for name in (f"{side}_bytes", f"{side}_pkts", f"{side}_ip_bytes")
    },
    "missed_bytes": pl.col("missed_bytes"),
    "orig_packet_size": _per("orig_ip_bytes", "orig_pkts"),
    "resp_packet_size": _per("resp_ip_bytes", "resp_pkts"),
    **{name: pl.col(name).cast(pl.String) for name in ("proto", "service", "conn_state", "resp_p")},
}
_CONTEXT = {
    "pause": _pause(),
    "source_pause": _pause("orig_h"),
    "pair_pause": _pause("orig_h", "resp_h"),
    "flows_in_second": _recent(SECOND),
    "flows_in_minute": _recent(MINUTE),
    "source_flows_in_minute": _recent(MINUTE, "orig_h"),
}


def candidates(timeline: pl.DataFrame, *, published: bool = False) -> list[str]:
    """The features on offer. The paper takes a table's columns as they are, and no context."""
    table = [name for name in timeline.columns if name.startswith(TABLE_PREFIX)]
    if published:
        return table or list(_OWN)
    sample = timeline.head(_COMPARED_ROWS).cast({cs.numeric(): pl.Float32})
    fresh = (
        name
        for name in table
        if not name.startswith(_LOOKS_AHEAD)
        and not any(sample[name].equals(sample[own], check_dtypes=True) for own in FLOW)
    )
    return [*_OWN, *_CONTEXT, *fresh]


def _measure(timeline: pl.DataFrame, name: str) -> pl.Series:
    return timeline.select((_OWN | _CONTEXT).get(name, pl.col(name))).to_series()


def _numbers(values: pl.Series, log: bool) -> Floats:
    numbers: Floats = values.cast(pl.Float64, strict=False).to_numpy()
    numbers = np.nan_to_num(numbers, nan=0, posinf=0, neginf=0).clip(-1e30, 1e30)
    return np.copysign(np.log1p(np.abs(numbers)), numbers) if log else numbers


class Feature(msgspec.Struct, frozen=True, omit_defaults=True):
    """A number, scaled from `low` to `high`, or text, with a column for each of `values`."""

    name: str
    values: tuple[str, ...] = ()
    low: float = 0.0
    high: float = 0.0
    log: bool = False

    @property
    def width(self) -> int:
        return len(self.values) or 1

    def encode(self, measured: pl.Series) -> Quantised:
        if self.values:
            text = measured.cast(pl.String).fill_null("")
            one_hot = np.column_stack([(text == value).to_numpy() for value in self.values])
            return one_hot.astype(np.uint16) * np.uint16(FULL_SCALE)
        scaled = (_numbers(measured, self.log) - self.low) / (self.high - self.low)
        return np.asarray(np.rint(scaled.clip(0, 1) * FULL_SCALE), np.uint16)[:, None]


def _fit_one(name: str, measured: pl.Series, log: bool) -> Feature | None:
    """None for a feature that never varies."""
    if measured.dtype.is_numeric() or measured.dtype == pl.Boolean:
        numbers = _numbers(measured, log)
        low, high = float(numbers.min()), float(numbers.max())
        return Feature(name, low=low, high=high, log=log) if low < high else None
    counts = measured.cast(pl.String).fill_null("").alias("value").value_counts()
    common = counts.sort("count", "value", descending=[True, False])["value"]
    return Feature(name, tuple(common[:_MOST_VALUES])) if len(common) > 1 else None


def fit(timeline: pl.DataFrame, names: Sequence[str], *, log: bool = True) -> list[Feature]:
    fitted = [each for name in names if (each := _fit_one(name, _measure(timeline, name), log))]
    if not fitted:
        raise InputError("the training flows are all alike, so there is nothing to learn from")
    return fitted


def encode(timeline: pl.DataFrame, features: Sequence[Feature]) -> Quantised:
    known = {*_OWN, *_CONTEXT, *timeline.columns}
    if missing := [each.name for each in features if each.name not in known]:
        raise InputError(
            f"the forecaster reads {words.listing(missing)}, which these flows lack; "
            "train one on flows of this kind, or with --flow-columns"
        )
    matrix = np.empty((timeline.height, sum(each.width for each in features)), np.uint16)
    column = 0
    for each in features:
        matrix[:, column : column + each.width] = each.encode(_measure(timeline, each.name))
        column += each.width
    return matrix


def anova(columns: Quantised, truth: Mask) -> Floats:
    """The F statistic of each column, for two classes."""
    from scipy.stats import f_oneway

    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = f_oneway(columns[truth].astype(float), columns[~truth].astype(float)).statistic
    return np.nan_to_num(np.asarray(statistic, np.float64))


def best(features: Sequence[Feature], rows: Quantised, truth: Mask, count: int) -> list[Feature]:
    """The features with the highest F, in their old order. Text counts as its best column."""
    step = -(-len(rows) // _MOST_RANKED)
    starts = np.cumsum([0, *(each.width for each in features[:-1])])
    statistic = np.maximum.reduceat(anova(rows[::step], truth[::step]), starts)
    return [features[place] for place in sorted(np.argsort(-statistic, kind="stable")[:count])]
