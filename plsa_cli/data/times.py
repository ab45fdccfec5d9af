"""Times as seconds since 1970 (UTC), from epoch numbers or dates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plsa_cli.arrays import Array
from plsa_cli.data.database import connect
from plsa_cli.data.numbers import BadCellError, is_missing, is_number, to_float

FIRST, END = -62_135_596_800, 253_402_300_800  # The years 1 to 9999.
OUT_OF_RANGE = "is outside the years 1 to 9999. Give seconds or milliseconds since 1970, or a date."
_MILLISECONDS = 1e11  # As seconds this is the year 5138; as milliseconds, 1973.

_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+|(\w+,? )?(\d+[- ][A-Za-z]{3,9}[- ]|[A-Za-z]{3,9} \d+,? )\d{2}")
_ISO = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d|\d{8}T")
_SLASHED = re.compile(r"\d\d?[-/]\d\d?[-/]")
_GROUPED = re.compile(r"\d{1,3}([,.'’\s])\d{3}(\1\d{3})+")
_CLOCKS = ["", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S.%f", " %H:%M:%S %z"]


def _formats(*days: str) -> list[str]:
    # %Y would take "96" as the year 96, so %y goes first.
    return [day.replace("%Y", year) + clock for day in days for year in ("%y", "%Y") for clock in _CLOCKS]


_BY_ORDER = {"dmy": _formats("%d/%m/%Y", "%d-%m-%Y"), "mdy": _formats("%m/%d/%Y", "%m-%d-%Y")}
_UNAMBIGUOUS = _formats(
    "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d %Y", "%B %d %Y", "%a %d %b %Y", "%A %B %d %Y"
) + ["%Y/%m/%d" + clock for clock in _CLOCKS]


def looks_like_time(text: str) -> bool:
    """Whether this is a date, or a number too large for a rating."""
    number = _as_number(text)
    return bool(_DATE.match(text)) if number is None else number >= 1e7


def _as_number(text: str) -> float | None:
    if _GROUPED.fullmatch(text):
        return float(re.sub(r"\D", "", text))
    return to_float(text) if is_number(text) else None


def since_1970(moments: pd.Series | pd.DatetimeIndex) -> Array:
    """Datetimes as seconds. Those without a zone are UTC."""
    utc = pd.DatetimeIndex(pd.to_datetime(moments, utc=True)).tz_localize(None).as_unit("us").to_numpy()
    return (utc - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def _range(numbers: Array) -> tuple[float, float]:
    return np.fmin.reduce(numbers, initial=np.inf), np.fmax.reduce(numbers, initial=-np.inf)


def from_spreadsheet_days(numbers: Array) -> Array | None:
    """A spreadsheet's day numbers as seconds, if all are from 1990 to 2099. As seconds they would fill one day."""
    low, high = _range(numbers)
    return np.round((numbers - 25_569) * 86_400) if 32_874 <= low <= high < 73_051 else None


def from_numbers(numbers: Array) -> Array:
    """Epoch seconds or milliseconds, or days such as 20050906 where every number is one."""
    low, high = _range(numbers)
    if 1900_01_01 <= low <= high <= 2100_12_31:
        codes, distinct = pd.factorize(numbers, use_na_sentinel=False)
        texts = [f"{number:.10g}" for number in distinct]
        days = since_1970(pd.to_datetime(texts, format="%Y%m%d", errors="coerce"))[codes]
        if np.array_equal(np.isnan(days), np.isnan(numbers)):
            return days
    if max(-low, high) < _MILLISECONDS:
        return numbers
    return np.where(abs(numbers) < _MILLISECONDS, numbers, numbers / 1000)


def _strptime(texts: Array, formats: list[str]) -> Array:
    if not len(texts):
        return np.empty(0)
    with connect() as database:
        database.register("dates", pd.DataFrame({"text": texts}))
        query = "SELECT coalesce(epoch(try_strptime(replace(trim(text), ',', ''), ?)), 'nan') AS s FROM dates"
        seconds = np.asarray(database.execute(query, [formats]).fetchnumpy()["s"])
    return np.where(np.isfinite(seconds), seconds, np.nan)


@dataclass
class DateReader:
    """Reads the dates of one column, batch by batch, and keeps to one order of day and month."""

    order: str | None = None
    remedy: str = "Say which with --columns dates=dmy or --columns dates=mdy."

    def __call__(self, cells: Sequence[str]) -> Array:
        texts = np.array([cell.strip().removesuffix(" UTC") for cell in cells], object)
        seconds = np.full(len(texts), np.nan)
        iso = np.array([_ISO.match(text) is not None for text in texts], bool)
        seconds[iso] = since_1970(pd.to_datetime(texts[iso], format="ISO8601", utc=True, errors="coerce"))
        slashed = np.array([_SLASHED.match(text) is not None for text in texts], bool)
        seconds[slashed] = self._day_and_month(texts[slashed], np.flatnonzero(slashed))
        others = [row for row in np.flatnonzero(np.isnan(seconds) & ~slashed) if _DATE.match(texts[row])]
        seconds[others] = _strptime(texts[others], _UNAMBIGUOUS)
        for row in np.flatnonzero(np.isnan(seconds)):
            if (number := _as_number(texts[row])) is not None:
                seconds[row] = from_numbers(np.array([number]))[0]
            elif not is_missing(texts[row]):
                order = f" in {self.order} order" if slashed[row] and self.order else ""
                raise BadCellError(
                    int(row),
                    f"is not a date{order}. Write it as 2005-09-06 or 2005-09-06 18:30:00, "
                    "or ignore times with --columns time=none.",
                )
        return seconds

    def _day_and_month(self, texts: Array, indices: Array) -> Array:
        if self.order:
            return _strptime(texts, _BY_ORDER[self.order])
        readings = {order: _strptime(texts, formats) for order, formats in _BY_ORDER.items()}
        dmy, mdy = readings.values()
        if len(telling := np.flatnonzero(np.isnan(dmy) != np.isnan(mdy))):
            self.order = "mdy" if np.isnan(dmy[telling[0]]) else "dmy"
            return readings[self.order]
        if len(unclear := np.flatnonzero(abs(dmy - mdy) > 0)):
            raise BadCellError(indices[unclear[0]], f"may have the day or the month first. {self.remedy}")
        return dmy
