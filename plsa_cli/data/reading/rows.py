"""A table's cells as arrays, one for each role, and the faults that a single row can have."""

import re
import reprlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from plsa_cli.arrays import Array
from plsa_cli.data.ids import in_id_order
from plsa_cli.data.io import names
from plsa_cli.data.io.numbers import BadCellError, has_lost_digits, is_missing, parse_numbers
from plsa_cli.data.io.table import ID_ROLES, ColumnPart, RawTable
from plsa_cli.data.ratings import DAY, SMALL_TIME, Pairs
from plsa_cli.data.reading import times
from plsa_cli.data.reading.columns import Found
from plsa_cli.data.reading.options import Reading
from plsa_cli.errors import PlsaError
from plsa_cli.progress import log

Speller = Callable[[list[str]], list[str]]
"""Gives each id its one spelling."""

_SUBTOTALS = [
    spell(word) for word in ("total", "subtotal", "average") for spell in (str, str.title, str.upper)
]
_WHOLE_ROW = re.compile(r"[^,;|\t ]+([,;|\t ]+)[^,;|\t ]+\1[0-9]")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


@dataclass
class ParsedRows:
    """Until `keep` is called, a row's index is its place in the table."""

    table: RawTable
    positions: Found
    reading: Reading
    ids: dict[str, Array] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)
    """Indices into `ids`, with -1 for an empty cell; or numbers, with NaN."""
    time_facts: dict[str, Any] = field(default_factory=dict)
    _is_date: Array | None = None
    """The rows whose time is already in seconds, if any is."""

    @classmethod
    def read(
        cls,
        table: RawTable,
        positions: Found,
        reading: Reading,
        spell: Speller = list,
        date_order: str | None = None,
    ) -> "ParsedRows":
        """`date_order` is that of an earlier file."""
        rows, scan, indices = cls(table, positions, reading), table.scan(positions), {}
        rows.arrays = {
            role: np.empty(scan.rows, np.int32 if role in ID_ROLES else float) for role in positions
        }
        for role, texts in scan.ids.items():
            rows.ids[role], indices[role] = _sorted_ids(spell(list(map(str.strip, texts))))
        parsers, start = rows._parsers(date_order), 0
        for batch in scan.batches:
            part = slice(start, start + len(batch.codes["item"]))
            for role, codes in batch.codes.items():
                rows.arrays[role][part] = indices[role][codes]
            for role, cells in batch.cells.items():
                rows.arrays[role][part] = cells.numbers
                rows._fill_in_texts(role, part, cells, parsers.get(role, parsers["number"]))
            start = part.stop
        if start != scan.rows:
            raise PlsaError(f"{table.name} could not be read in full. Save it again as CSV.")
        rows.time_facts["date_order"] = parsers["time"].order
        rows._blank_summaries()
        for role in ID_ROLES:
            rows._check_ids(role)
        return rows

    def _parsers(self, date_order: str | None) -> dict[str, Any]:
        columns, missing = self.reading.roles, [text.casefold() for text in self.reading.missing]
        flags = {order: columns.flag_with(f"dates={order}") for order in times.ORDERS}
        return {
            "number": partial(parse_numbers, decimal_commas=self.table.decimal_commas, missing=missing),
            "time": times.DateReader(
                columns.dates, flags | {"none": columns.flag_with("time=none")}, date_order
            ),
            "clock": times.read_clocks,
        }

    def _fill_in_texts(self, role: str, part: slice, cells: ColumnPart, parse: Callable[..., Array]) -> None:
        if role == "time" and (cells.are_seconds or len(cells.texts)):
            self._is_date = np.zeros(len(self.arrays[role]), bool) if self._is_date is None else self._is_date
            self._is_date[part] = cells.are_seconds
        if not len(cells.texts):
            return
        codes, distinct = pd.factorize(cells.texts)
        values = times.numbers_among(distinct) if role == "time" else np.full(len(distinct), np.nan)
        unread = np.flatnonzero(np.isnan(values))
        if role == "time" and self._is_date is not None:
            self._is_date[part.start + cells.text_rows] = np.isnan(values)[codes]
        try:
            values[unread] = parse(distinct[unread].tolist())
        except BadCellError as bad:
            row, text = cells.text_rows[np.argmax(codes == unread[bad.index])], distinct[unread[bad.index]]
            raise self.error(part.start + row, role, f"{reprlib.repr(text)} {bad.problem}") from None
        self.arrays[role][part.start + cells.text_rows] = values[codes]

    # Faults.

    def error(self, row: int | np.integer, role: str, problem: str) -> PlsaError:
        return PlsaError(f"{self.table.place(int(row))}, {self.table.label(self.positions[role])}: {problem}")

    def refuse(self, bad: Array, role: str, problem: str) -> None:
        """Stop at the first bad row. `{}` in the problem stands for its value."""
        if bad.any():
            row = int(bad.argmax())
            raise self.error(row, role, problem.replace("{}", f"{self.arrays[role][row]:.15g}", 1))

    def refuse_outside(self, low: float, high: float, role: str, problem: str) -> None:
        values = self.arrays[role]
        if np.fmin.reduce(values, initial=low) < low or np.fmax.reduce(values, initial=high) > high:
            self.refuse((values < low) | (values > high), role, problem)

    def require_ids(self, wanted: Array) -> None:
        for role in ID_ROLES:
            self.refuse(wanted & (self.arrays[role] < 0), role, f"no {role}. Fill it in, or remove the row.")

    def _refuse_id(self, role: str, is_bad: Callable[[str], object], problem: str) -> None:
        for index, text in enumerate(self.ids[role]):
            if is_bad(text):
                self.refuse(self.arrays[role] == index, role, f"{reprlib.repr(text)} {problem}")

    def _check_ids(self, role: str) -> None:
        if role not in self.ids:
            return
        joined = "".join(self.ids[role])
        if joined.isdecimal():
            return
        if "E+" in joined:
            problem = (
                "has lost digits in a spreadsheet. Format the column as text there, and import it again."
            )
            self._refuse_id(role, has_lost_digits, problem)
        words = [text for text in self.ids[role] if not text.isdecimal()]
        if len(words) <= 2 < len(self.ids[role]) - len(words):
            self._refuse_id(role, is_missing, f"stands for no {role}. Fill it in, or remove the row.")
        other = ID_ROLES[role == "user"]
        if self.table.header and self.table.header[self.positions[role]] in words and other in self.ids:
            repeated = [self.ids[side] == self.table.header[self.positions[side]] for side in (role, other)]
            both = (
                np.append(repeated[0], False)[self.arrays[role]]
                & np.append(repeated[1], False)[self.arrays[other]]
            )
            self.refuse(both, role, "the header appears again. Remove this row.")

    def refuse_unsplit(self, unrated: Array) -> None:
        """A row with another separator than the rest looks like a long id with nothing beside it."""
        role = min(ID_ROLES, key=lambda role: self.positions.get(role, self.table.width))
        for row in np.flatnonzero(
            unrated & (self.arrays[role] >= 0) & (self.arrays[ID_ROLES[role == "user"]] < 0)
        ):
            if _WHOLE_ROW.match(self.ids[role][self.arrays[role][row]]):
                raise self.error(
                    row, role, "this row has another separator than the first rows. Use one throughout."
                )

    def _blank_summaries(self) -> None:
        """Rows such as `Total,820,25.5` at the end, and `ann,Average,3.5` at the end of each user's."""
        first, last = (end(self.ids, key=self.positions.__getitem__) for end in (min, max))
        outer = self.arrays[first]
        for row in np.flatnonzero(outer[-1000:] >= 0)[::-1] + max(len(outer) - 1000, 0):
            if not names.is_summary(self.ids[first][outer[row]]) or np.count_nonzero(outer == outer[row]) > 1:
                break
            self._blank(np.array([row]), self.ids[first][outer[row]])
        for index in (
            np.flatnonzero(pd.Index(self.ids[last], dtype=object).isin(_SUBTOTALS)) if first != last else []
        ):
            rows = np.flatnonzero(self.arrays[last] == index)
            if (np.append(outer, -1)[rows + 1] != outer[rows]).all():
                self._blank(rows, self.ids[last][index])

    def _blank(self, rows: Array, label: str) -> None:
        log.warning(
            f"{self.table.place(rows[0])}: skipped {counted(len(rows), 'row')} '{label}', as a summary."
        )
        for role, array in self.arrays.items():
            array[rows] = -1 if role in ID_ROLES else np.nan

    # Times.

    def settle_times(self, earlier_unit: str | None) -> None:
        """Turn the time column into seconds, or leave it out if its numbers may be no times at all."""
        if "time" not in self.arrays:
            return None
        columns, numbers = self.reading.roles, self.arrays["time"]
        plain: Any = slice(None) if self._is_date is None else ~self._is_date & ~np.isnan(numbers)
        if not np.isnan(np.fmax.reduce(numbers[plain], initial=np.nan)):
            unit = columns.unit or times.unit_of(numbers[plain], earlier_unit)
            if not unit and not self._is_said_to_be_time():
                return self._leave_times_out()
            self._convert(plain, unit or "seconds")
        ignoring = f"or ignore times with {columns.flag_with('time=none')}."
        if any(map(has_lost_digits, self.table.sample_of(self.positions["time"]))):
            raise self.error(
                0, "time", f"the times have lost digits in a spreadsheet. Export them again, {ignoring}"
            )
        problem = f"the time is outside the years 1 to 9999. Correct it, {ignoring}"
        self.refuse_outside(times.FIRST, times.END - 1e-3, "time", problem)
        if "clock" in self.arrays:
            seconds = times.clock_seconds(np.nan_to_num(self.arrays["clock"]))
            self.refuse(np.isnan(seconds), "clock", "{} is not a time of day. Write it as 18:30:00.")
            self.arrays["time"] = self.arrays["time"] // DAY * DAY + seconds
        return None

    def _is_said_to_be_time(self) -> bool:
        name = names.plain(self.table.header[self.positions["time"]]) if self.table.header else ""
        return self.reading.roles.gives("time") or name in ("timestamp", "ts") or self._is_date is not None

    def _convert(self, plain: Any, unit: str) -> None:
        numbers = self.arrays["time"]
        seconds = times.in_seconds(numbers[plain], unit)
        if unit in ("years", *times.PACKED):
            bad = np.zeros(len(numbers), bool)
            bad[plain] = np.isnan(seconds) & ~np.isnan(numbers[plain])
            flag = self.reading.roles.flag_with("unit=seconds")
            self.refuse(
                bad, "time", f"{{}} is not a date, as the rest are. Correct it, or give {flag} if none is."
            )
        numbers[plain] = seconds
        self.time_facts["time_unit"] = unit if unit in times.UNITS else None
        if unit == times.EPOCH and np.fmin.reduce(numbers) < SMALL_TIME:
            self.time_facts["time_unit"] = "seconds"

    def _leave_times_out(self) -> None:
        numbers, label = self.arrays.pop("time"), self.table.label(self.positions.pop("time"))
        flags = (self.reading.roles.flag_with(f"unit={unit}") for unit in ("seconds", "days"))
        why = (
            f"The numbers in {label}, {np.nanmin(numbers):g} to {np.nanmax(numbers):g}, could be durations or "
            f"counts. If they tell when, give their unit: {' or '.join(flags)}. Write dates as 2005-09-06."
        )
        log.warning(f"{self.table.name}: read no times. {why}")
        self.time_facts["why_no_times"] = why

    def refuse_stray_times(self) -> None:
        if "time" in self.arrays and (stray := times.strays(seconds := self.arrays["time"])) is not None:
            rest = " to ".join(times.as_day(end(seconds[~stray])) for end in (np.nanmin, np.nanmax))
            raise self.error(
                stray.argmax(),
                "time",
                f"{times.as_day(seconds[stray.argmax()])} is decades from the other times, {rest}. Correct or "
                f"remove {counted(stray.sum(), 'such row')}, or give {self.reading.roles.flag_with('time=none')}.",
            )

    # The result.

    def filled(self) -> Array:
        """The rows that are not wholly empty."""
        filled = np.zeros(len(self.arrays["item"]), bool)
        for role in self.positions:
            filled |= self.arrays[role] >= 0 if role in ID_ROLES else ~np.isnan(self.arrays[role])
        return filled

    def keep(self, wanted: Array) -> None:
        if not wanted.all():
            for role in self.arrays:  # One at a time, to hold one spare column at most.
                self.arrays[role] = self.arrays[role][wanted]

    def pair_fields(self) -> dict[str, Any]:
        when, header = self.arrays.get("time"), self.table.header
        named = [role for role in self.positions if role == "count" or self.reading.roles.gives(role)]
        return self.time_facts | {
            "name": self.table.name,
            "column_names": {role: header[self.positions[role]] for role in named} if header else {},
            "text_ids": frozenset(
                role for role in ID_ROLES if self.positions.get(role) in self.table.text_columns
            ),
            "user_ids": self.ids["user"],
            "item_ids": self.ids["item"],
            "users": self.arrays["user"],
            "items": self.arrays["item"],
            "times": None if when is None or np.isnan(when).all() else when,
        }

    def note(self, pairs: Pairs, what: str) -> None:
        """One line on what was read."""
        facts = [what]
        if pairs.times is not None:
            first, last = np.fmin.reduce(pairs.times), np.fmax.reduce(pairs.times)
            days = f"{times.as_day(first)} to {times.as_day(last)}"
            span = f"over {last - first:,.0f} seconds" if pairs.counts_from_zero else days
            facts.append(f"{span} (unit={pairs.time_unit})" if pairs.time_unit else span)
        facts += [f"in {self.table.encoding}"] * (self.table.encoding.lower() != "utf-8")
        log.info(f"Read {pairs.name}: {', '.join(facts)}; {self.table.roles_in_words(self.positions)}.")


def _sorted_ids(texts: list[str]) -> tuple[Array, Array]:
    """The distinct ids in order, and the index of each text among them: -1 for an empty one."""
    ids = in_id_order(filter(None, texts))
    if ids == texts:
        return np.array(ids, object), np.arange(len(ids), dtype=np.int32)
    index = {text: position for position, text in enumerate(ids)}
    return np.array(ids, object), np.array([index.get(text, -1) for text in texts], np.int32)
