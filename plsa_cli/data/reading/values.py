"""Numbers in a rating column that may be no ratings: codes for "not rated", times, and other scales."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.data.io import names
from plsa_cli.data.io.table import SAMPLE_ROWS
from plsa_cli.data.reading.columns import are_guessed
from plsa_cli.data.reading.options import Scale
from plsa_cli.data.reading.rows import ParsedRows, counted
from plsa_cli.errors import PlsaError

LARGEST_RATING = 1e15
_LARGEST_GUESSED_RATING = 1_000
_CODES = {sign * code for sign in (1, -1) for code in (77, 88, 97, 98, 99, 998, 999, 9999, 99999)}


class Precedent(NamedTuple):
    """The training ratings that a second file goes with."""

    name: str
    low: float
    high: float
    size: int
    time_unit: str | None
    has_times: bool
    events: bool
    min_rating: float | None = None
    """If its events are the ratings from this one up."""
    column_names: Mapping[str, str] = MappingProxyType({})
    date_order: str | None = None

    def plausible(self, declared: bool = False) -> Scale:
        """Few ratings need not have reached the ends of their scale."""
        room = (self.high - self.low) * (0.2 if self.size >= 100 and not declared else 0.5)
        return self.low - room, self.high + room


def check(rows: ParsedRows, precedent: Precedent | None) -> None:
    problem = "{} cannot be a rating. Give a finite number within ±1e15."
    rows.refuse_outside(-LARGEST_RATING, LARGEST_RATING, "rating", problem)
    if scale := rows.reading.scale:
        remedy = "Correct it, widen the scale, or name it with --missing if it means 'not rated'."
        rows.refuse_outside(
            *scale, "rating", f"{{}} is outside the scale {scale[0]:g} to {scale[1]:g}. {remedy}"
        )
    elif not precedent:
        _refuse_times_and_ids(rows)
    if precedent and precedent.high > precedent.low:
        problem = (
            f"{{}} is far outside the scale of {precedent.name}, {precedent.low:g} to {precedent.high:g}. Give the "
            "ratings on that scale, name it with --missing if it means 'not rated', or train with a wider --scale."
        )
        rows.refuse_outside(*precedent.plausible(declared=bool(scale)), "rating", problem)
    if not scale:
        _refuse_codes(rows, precedent)


def _refuse_times_and_ids(rows: ParsedRows) -> None:
    table, column = rows.table, rows.positions["rating"]
    first = rows.arrays["rating"][:SAMPLE_ROWS]
    low, high = np.fmin.reduce(first), np.fmax.reduce(first)
    is_called_time = table.header and names.named("time", [table.header[column]])
    if (is_called_time and rows.reading.roles.positions) or 1e7 < low <= high < 4 * low:
        in_order = "give the roles in order, as in --columns user,item,time,rating"
        remedy = in_order if table.width > 3 else "give --columns user,item,time to read the rows as events"
        raise PlsaError(
            f"{table.name}, {table.label(column)} looks like times, not ratings. If so, {remedy}. "
            "If they are ratings, declare their --scale."
        )
    if are_guessed(rows.reading.roles, table):
        problem = (
            "{} looks like an id or a count, not a rating, and there is no header. Give the roles in order, "
            "as in --columns user,item,rating if it is a rating."
        )
        rows.refuse_outside(-np.inf, _LARGEST_GUESSED_RATING, "rating", problem)
        if low > 0 and high > 10 and (first <= high / 3).mean() > 0.8 and len(np.unique(first)) > 10:
            raise PlsaError(
                f"{table.name} has no header, and {table.label(column)} has the long tail of counts or prices. Give "
                "--columns user,item,count, or user,item,rating if it is a rating, or user,item to leave it out."
            )


def _refuse_codes(rows: ParsedRows, precedent: Precedent | None) -> None:
    values = rows.arrays["rating"]
    sample = np.append(values[:: 1 + len(values) // 50_000], [np.fmin.reduce(values), np.fmax.reduce(values)])
    levels, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
    codes = _codes_among(levels, counts)
    if precedent:
        codes = [code for code in codes if not precedent.low <= code <= precedent.high]
    if codes:
        others, coded = levels[~np.isin(levels, codes)], np.isin(values, codes)
        missing = ",".join([*rows.reading.missing, *(f"{code:.15g}" for code in codes)])
        problem = (
            f"{{}} stands apart from the other ratings, {others[0]:g} to {others[-1]:g} "
            f"({counted(coded.sum(), 'such row')}). If it means 'not rated' or is a slip, give --missing {missing}. "
            f"If it is a rating, give --scale {levels[0]:.15g},{levels[-1]:.15g}."
        )
        rows.refuse(coded, "rating", problem)


def _codes_among(levels: Array, counts: Array) -> list[float]:
    """The outermost levels that stand apart from the others."""
    for size in range(min(3, len(levels) - 1), 0, -1):
        for outer, inner in (slice(-size, None), slice(-size)), (slice(size), slice(size, None)):
            if _are_far(levels[outer], levels[inner], counts[inner].sum()):
                return sorted([*levels[outer], *_codes_among(levels[inner], counts[inner])])
    if len(levels) < 2:
        return []
    # A scale with a negative end reaches about as far to either side, as thumbs do.
    lone_negative = levels[0] < 0 <= levels[1] and levels[0] % 1 == 0 and (levels[-1] > 2 or levels[0] < -2)
    is_even = np.ptp(np.diff(levels)) == 0 and levels[0] == -levels[-1]
    heap_of_zeros = (
        levels[0] == 0
        and 5 <= len(levels) <= 11
        and counts[0] > max(counts.sum() / 5, 3 * counts[1], 20)
        and counts[2:].max() > 0.8 * counts[1]
    )
    return [levels[0]] if (lone_negative and not is_even) or heap_of_zeros else []


def _are_far(outer: Array, inner: Array, inner_count: int) -> bool:
    gap = max(outer[0] - inner[-1], inner[0] - outer[-1])
    if set(outer) <= _CODES and gap > 3 * np.abs(inner).max():
        return True
    if inner_count < 20 or len(inner) < 3 or len(outer) >= len(inner):
        return False
    # Counts have a long tail, so beside many levels it takes a wider gap.
    spans = 1 if len(inner) <= 21 else 3
    return gap >= max(spans * np.ptp(inner), 4 * np.median(np.diff(inner)))


def refuse_shorter_scale(values: Array, name: str, precedent: Precedent) -> None:
    """Test ratings of 1 to 5 lie within a scale of 1 to 10, but are not on it."""
    if (
        not precedent.events
        and len(values) >= 50
        and values.max() <= (precedent.low + precedent.high) / 2
        and precedent.size >= 50
    ):
        raise PlsaError(
            f"{name} has ratings from {values.min():g} to {values.max():g}, all in the lower half of the scale of "
            f"{precedent.name}. Give them on that scale; or, if they are on it, give "
            f"--scale {precedent.low:g},{precedent.high:g}."
        )
