"""Times as seconds since 1970 (UTC), from numbers or dates. A column has one unit, and one order of day and month."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from plsa_cli.arrays import Array
from plsa_cli.data.io.database import connect
from plsa_cli.data.io.frames import since_1970
from plsa_cli.data.io.numbers import BadCellError, is_missing, is_number, to_float
from plsa_cli.data.ratings import DAY, SMALL_TIME
from plsa_cli.errors import PlsaError
from plsa_cli.progress import log

FIRST, END = -62_135_596_800, 253_402_300_800  # The years 1 to 9999.
YEAR = 31_556_952
UNITS = "seconds", "milliseconds", "days", "spreadsheet", "years"
ORDERS = "dmy", "mdy", "ymd"
EPOCH = "epoch"
"""Seconds since 1970, or thousandths, millionths or billionths of them: from 1973 on, the size tells which."""

PACKED = {"%Y%m": 1e2, "%Y%m%d": 1e4, "%Y%m%d%H": 1e6, "%Y%m%d%H%M": 1e8, "%Y%m%d%H%M%S": 1e10}
"""Dates written as one number, and the place of the year in it."""
_SPREADSHEET_1970, _SPREADSHEET_1990, _SPREADSHEET_2100 = 25_569, 32_874, 73_051

_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+|(\w+,? )?(\d+[- ][A-Za-z]{3,9}[- ]|[A-Za-z]{3,9} \d+,? )\d{2}")
_ISO = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d|\d{8}T|\d{4}-\d\d$")
_IN_ANY_ORDER = re.compile(r"(\d\d?)[-/.]\d\d?[-/.](\d+)")
_GROUPED = re.compile(r"\d{1,3}([,.'’\s])\d{3}(\1\d{3})+")
_CLOCKS = ["%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S.%f", "%H:%M:%S %z"]
_ENDINGS = ["", *(f" {clock}" for clock in _CLOCKS)]


def _formats(*days: str) -> list[str]:
    # %Y would take "96" as the year 96, so %y goes first.
    return [day.replace("%Y", year) + ending for day in days for year in ("%y", "%Y") for ending in _ENDINGS]


_BY_ORDER = {
    "dmy": _formats("%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y"),
    "mdy": _formats("%m/%d/%Y", "%m-%d-%Y"),
    "ymd": _formats("%y/%m/%d", "%y-%m-%d", "%y.%m.%d"),
}
_WITH_WORDS = _formats(
    "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d %Y", "%B %d %Y", "%a %d %b %Y", "%A %B %d %Y"
)
_UNAMBIGUOUS = _WITH_WORDS + ["%Y/%m/%d" + ending for ending in _ENDINGS]


def looks_like_time(text: str) -> bool:
    """Whether this is a date, or a number too large for a rating."""
    number = _as_number(text)
    return bool(_DATE.match(text)) if number is None else number >= 1e7


def _as_number(text: str) -> float | None:
    if _GROUPED.fullmatch(text):
        return float(re.sub(r"\D", "", text))
    return to_float(text) if is_number(text) else None


def _unpacked(numbers: Array, form: str) -> Array:
    """NaN for a number that is no date of the years 1900 to 2100."""
    codes, distinct = pd.factorize(numbers, use_na_sentinel=False)
    fits = (distinct >= 1900 * PACKED[form]) & (distinct < 2101 * PACKED[form])
    seconds = np.full(len(distinct), np.nan)
    if fits.any():
        texts = distinct[fits].astype(np.int64).astype(str)
        seconds[fits] = since_1970(pd.to_datetime(texts, format=form, errors="coerce"))
    return seconds[codes]


def unit_of(numbers: Array, earlier_unit: str | None = None) -> str | None:
    """What most of these numbers count, if their size tells. `earlier_unit` is that of the training ratings."""
    sample = numbers[:: 1 + len(numbers) // 2000]
    sample = sample[np.abs(sample) > 0]  # Zero is a common stand-in for no time.
    is_small = np.abs(sample).max(initial=0) < SMALL_TIME
    if earlier_unit in ("seconds", "milliseconds") and is_small:
        return earlier_unit
    for form in PACKED:
        if 2 * np.isfinite(_unpacked(sample, form)).sum() > len(sample):
            return form
    if not is_small:
        return EPOCH
    if earlier_unit or not len(sample):
        return earlier_unit
    low, high = np.quantile(sample, [0.02, 0.98])
    if 1900 <= low <= high <= 2100 and not (sample % 1).any():
        return "years"
    return "spreadsheet" if _SPREADSHEET_1990 <= low <= high < _SPREADSHEET_2100 else None


def in_seconds(numbers: Array, unit: str) -> Array:
    """NaN for a number that is no time in this unit."""
    match unit:
        case "seconds":
            return numbers
        case "milliseconds":
            return numbers / 1000
        case "days":
            return numbers * DAY
        case "spreadsheet":
            return np.round((numbers - _SPREADSHEET_1970) * DAY)
        case "years":
            return _unpacked(numbers * 1e4 + 101, "%Y%m%d")
        case "epoch":
            for _ in range(3):
                if not np.fmax.reduce(numbers, initial=0) >= 1000 * SMALL_TIME:
                    break
                numbers = np.where(numbers < 1000 * SMALL_TIME, numbers, numbers / 1000)
            return numbers
    return _unpacked(numbers, unit)


def _strptime(texts: Array, formats: list[str]) -> Array:
    if not len(texts):
        return np.empty(0)
    with connect() as database:
        database.register("dates", pd.DataFrame({"text": texts}))
        query = "SELECT coalesce(epoch(try_strptime(replace(trim(text), ',', ''), ?)), 'nan') AS s FROM dates"
        seconds = np.asarray(database.execute(query, [formats]).fetchnumpy()["s"])
    return np.where(np.isfinite(seconds), seconds, np.nan)


def read_clocks(texts: Sequence[str]) -> Array:
    """Times of day as the number HHMMSS."""
    clocks = [clock for clock in _CLOCKS if "%z" not in clock]
    seconds = _strptime(np.array(texts, object), clocks) % DAY
    for index in np.flatnonzero(np.isnan(seconds)).tolist():
        if not is_missing(texts[index]):
            raise BadCellError(index, "is not a time of day. Write it as 18:30:00.")
    return seconds // 3600 * 10_000 + seconds // 60 % 60 * 100 + seconds % 60


def clock_seconds(clocks: Array) -> Array:
    """Seconds since midnight, from HHMMSS. NaN for a number that is no time of day."""
    hours, minutes, seconds = clocks // 10_000, clocks // 100 % 100, clocks % 100
    is_clock = (hours >= 0) & (hours < 24) & (minutes < 60) & (seconds < 60)
    return np.where(is_clock, 3600 * hours + 60 * minutes + seconds, np.nan)


@dataclass
class DateReader:
    """Reads the dates of one column, batch by batch. The first dates that tell the order settle it."""

    order: str | None = None
    flags: dict[str, str] = field(default_factory=dict)
    """What to type for each order, and under `none` for no times."""
    earlier_order: str | None = None
    """That of the training file, for dates that do not tell."""

    def __call__(self, cells: Sequence[str]) -> Array:
        texts = np.array([cell.strip().removesuffix(" UTC") for cell in cells], object)
        seconds = np.full(len(texts), np.nan)
        iso = np.array([_ISO.match(text) is not None for text in texts], bool)
        seconds[iso] = since_1970(pd.to_datetime(texts[iso], format="ISO8601", utc=True, errors="coerce"))
        unordered = np.array([_IN_ANY_ORDER.match(text) is not None for text in texts], bool)
        seconds[unordered] = self._in_one_order(texts[unordered], np.flatnonzero(unordered))
        others = [row for row in np.flatnonzero(np.isnan(seconds) & ~unordered) if _DATE.match(texts[row])]
        seconds[others] = _strptime(texts[others], _UNAMBIGUOUS)
        for row in np.flatnonzero(np.isnan(seconds)):
            if not is_missing(texts[row]):
                order = f" in {self.order} order" if unordered[row] and self.order else ""
                raise BadCellError(
                    int(row),
                    f"is not a date{order}. Write it as 2005-09-06 or 2005-09-06 18:30:00, "
                    f"or ignore times with {self.flags.get('none')}.",
                )
        return seconds

    def _in_one_order(self, texts: Array, indices: Array) -> Array:
        if self.order or not len(texts):
            return _strptime(texts, _BY_ORDER[self.order or "dmy"])
        readings = {order: _strptime(texts, _BY_ORDER[order]) for order in _possible_orders(texts)}
        failures = {order: np.isnan(seconds).sum() for order, seconds in readings.items()}
        orders = [order for order in readings if failures[order] == min(failures.values())]
        if len(orders) == 1 or failures[orders[0]]:
            self.order = orders[0]
        elif len(unclear := np.flatnonzero(np.ptp([readings[order] for order in orders], axis=0))):
            if self.earlier_order in orders:
                self.order = self.earlier_order
                day = as_day(readings[self.order][unclear[0]])
                log.info(f"Read {texts[unclear[0]]} as {day}, in the order of the training file's dates.")
                return readings[self.order]
            choices = (f"{as_day(readings[order][unclear[0]])} ({self.flags.get(order)})" for order in orders)
            raise BadCellError(indices[unclear[0]], f"could be {' or '.join(choices)}. Say which.")
        return readings[orders[0]]


def _possible_orders(texts: Array) -> Sequence[str]:
    """An end of the dates that takes most values from 1 to 31, while the other end does not, is the day."""
    ends = [match.groups() for text in texts if (match := _IN_ANY_ORDER.match(text))]
    firsts, lasts = (len(set(map(int, end))) for end in zip(*ends, strict=True))
    return ("dmy", "mdy") if firsts >= 24 and lasts <= 16 else ORDERS


def numbers_among(texts: Iterable[str]) -> Array:
    """Those with grouped digits or a decimal comma too. NaN for the rest."""
    return np.array([_as_number(text.strip()) for text in texts], float)


def parse_time(text: str, unit: str | None = None) -> float:
    """Seconds since 1970, by the rules for a time column."""
    numbers = numbers_among([text])
    try:
        is_date = np.isnan(numbers[0])
        seconds = (
            DateReader()([text]) if is_date else in_seconds(numbers, unit_of(numbers, unit) or "seconds")
        )[0]
    except BadCellError:
        seconds = np.nan
    if not FIRST <= seconds < END:
        raise PlsaError(
            f"'{text}' is not a clear time. "
            "Write it as 2005-09-06, 2005-09-06 18:30:00 or seconds since 1970."
        )
    return float(seconds)


def as_day(seconds: float) -> str:
    return str(np.datetime64(int(seconds), "s").astype("datetime64[D]"))


def strays(seconds: Array) -> Array | None:
    """A mask of the times that lie decades from the rest, and are few, or before 1971, or after 2050."""
    first, last = np.fmin.reduce(seconds), np.fmax.reduce(seconds)
    if not last - first > 10 * YEAR:
        return None
    counts, edges = np.histogram(seconds, int((last - first) / YEAR) + 1, (first, last))
    years = np.flatnonzero(counts)
    eras = np.split(years, np.flatnonzero(np.diff(years) > 10) + 1)
    for era in sorted(eras, key=lambda era: counts[era].sum()) if len(eras) > 1 else []:
        start, end = edges[era[0]], edges[era[-1] + 1]
        if start < YEAR or end > 80 * YEAR or counts[era].sum() < counts.sum() / 100:
            return (seconds >= start) & (seconds <= end)
    return None
