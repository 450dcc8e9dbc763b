"""Numbers and times as logs, tables and spreadsheets spell them."""

import polars as pl

from flowtactic.schema import TIME

UNSET = ["", "-", "(empty)", "NaN", "nan", "NA", "N/A", "n/a", "null", "NULL", "?"]
# The year 9000: later times cannot be printed once a duration is added.
_LAST_MICROSECOND = 221_845_392_000_000_000
# Milli-, micro- and nanoseconds: the least and the most such number, and the unit in microseconds.
_FINER_UNITS = ((3e11, 1e13, 1e3), (3e14, 1e16, 1.0), (3e17, 1e19, 1e-3))
_FORMATS = (
    "%Y-%m-%dT%H:%M:%S%.fZ",
    "%Y-%m-%dT%H:%M:%S%.f%#z",
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%dT%I:%M:%S%.f%p",
    "%d-%b-%YT%H:%M:%S%.f",
)
_DIGIT_DATE = r"^(199|20\d)\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?(\.0*)?$"
# Zeek, R and Python write a small e, and only where no digit is lost.
ROUNDED_MARK = "E+"
_ROUNDED = r"^\d([.,]\d{1,8})?E\+\d+$"
# Spellings that are refused, and why.
MISLEADING = {
    r"^\d{1,2}[/-]\d{1,2}[/-]\d{2,4}\b": "may be day or month first; write the year first",
    _DIGIT_DATE: "looks like a date without separators; write it as 2024-03-31 10:00:00",
    _ROUNDED: "was rounded by a spreadsheet; export it again, with all digits of the column shown",
}


def parse_numbers(raw: pl.Series) -> pl.Series:
    """Null where a value is no number. Argus writes some ports in hexadecimal."""
    numbers = raw.cast(pl.Float64, strict=False)
    if raw.dtype != pl.String or numbers.null_count() == raw.null_count():
        return numbers
    digits = raw.str.extract(r"^0[xX]([0-9a-fA-F]+)$")
    return numbers.fill_null(digits.str.to_integer(base=16, strict=False))


def parse_times(raw: pl.Series) -> pl.Series:
    """Read epoch numbers and year-first dates as UTC. Anything else becomes null."""
    if raw.dtype == pl.Datetime:
        micros = raw.dt.epoch("us")
    else:
        micros = _from_epoch(_epoch_numbers(raw))
        if raw.dtype == pl.String and micros.null_count() > raw.null_count():
            micros = micros.fill_null(_from_text(raw))
    possible = pl.first().is_between(0, _LAST_MICROSECOND)
    return micros.to_frame().select(pl.when(possible).then(pl.first()).cast(TIME)).to_series()


def _epoch_numbers(raw: pl.Series) -> pl.Series:
    numbers = raw.cast(pl.Float64, strict=False)
    # Only early times can be dates, and only text can be rounded, so most logs skip the search.
    if (numbers < 1e8).any() or (
        raw.dtype == pl.String and raw.str.contains(ROUNDED_MARK, literal=True).any()
    ):
        return numbers.set(raw.cast(pl.String).str.contains(f"{_DIGIT_DATE}|{_ROUNDED}"), None)
    return numbers


def _from_epoch(numbers: pl.Series) -> pl.Series:
    # Seconds would pass 1e11 only in the year 5138, so size tells the unit. A finer unit must give
    # a year from 1979 to 2286, or the digits of a date, as in 20240303100000, would pass for one.
    number = pl.first()
    finer = (pl.when(number.is_between(low, high)).then(unit) for low, high, unit in _FINER_UNITS)
    scale = pl.coalesce(pl.when(number < 1e11).then(1e6), *finer)
    micros = number * (1e6 if (numbers < 1e11).all() else scale)
    return numbers.to_frame().select(micros.round().cast(pl.Int64, strict=False)).to_series()


def _from_text(text: pl.Series) -> pl.Series:
    micros = _in_format(text, _FORMATS[0])
    if micros.null_count() == text.null_count():
        return micros
    text = (
        text.str.to_uppercase()
        .str.strip_chars()
        .str.replace(r"^(\d{4})[/.](\d+)[/.](\d+)", "$1-$2-$3")
        .str.replace(r"^(\d+)\.(\d+)\.(\d{4})", "$3-$2-$1")
        .str.replace(r"^(\d+) ([A-Z]{3}) (\d{4})", "$1-$2-$3")
        .str.replace(r"^(\S+),? +(\d+:)", "${1}T$2")
        .str.replace(r"(T\d+:\d+)($|[^:\d])", "$1:00$2")
        .str.replace(r" *(UTC|GMT)$", "Z")
        .str.replace_all(" ", "", literal=True)
    )
    # A two-digit year would be taken for the first century, and so be refused as before 1970.
    for spelling in _FORMATS:
        micros = micros.fill_null(_in_format(text, spelling))
    return micros


def _in_format(text: pl.Series, spelling: str) -> pl.Series:
    parsed = text.str.to_datetime(spelling, time_unit="us", time_zone="UTC", strict=False)
    return parsed.dt.epoch("us")
