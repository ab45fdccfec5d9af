"""From a table's cells to checked ratings, pairs or predictions."""

import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from plsa_cli.arrays import Array
from plsa_cli.data import times
from plsa_cli.data.columns import Columns
from plsa_cli.data.numbers import BadCellError, parse_numbers
from plsa_cli.data.ratings import Pairs, Ratings, in_id_order
from plsa_cli.data.repeats import superseded
from plsa_cli.data.table import ID_ROLES, Cells, Table
from plsa_cli.errors import PlsaError
from plsa_cli.progress import log

LARGEST_RATING = 1e15
_LARGEST_GUESSED_RATING = 1_000

Scale = tuple[float, float]


def _sorted_ids(texts: list[str]) -> tuple[Array, Array]:
    """The distinct ids in order, and the index of each text among them: -1 for an empty one."""
    ids = in_id_order(filter(None, texts))
    if ids == texts:
        return np.array(ids, object), np.arange(len(ids), dtype=np.int32)
    index = {text: position for position, text in enumerate(ids)}
    return np.array(ids, object), np.array([index.get(text, -1) for text in texts], np.int32)


@dataclass
class _Rows:
    """A table's columns as arrays, by role. Until `keep` is called, a row's index is its place there."""

    table: Table
    positions: dict[str, int]
    ids: dict[str, Array]
    arrays: dict[str, Array]

    def error(self, row: int, role: str, problem: str) -> PlsaError:
        return PlsaError(f"{self.table.place(int(row))}, {self.table.label(self.positions[role])}: {problem}")

    def refuse(self, bad: Array, role: str, problem: str) -> None:
        """Stop at the first bad row. `{}` in the problem stands for its value."""
        if bad.any():
            row = int(bad.argmax())
            raise self.error(row, role, problem.format(f"{self.arrays[role][row]:.15g}"))

    def refuse_outside(self, low: float, high: float, role: str, problem: str) -> None:
        self.refuse((self.arrays[role] < low) | (self.arrays[role] > high), role, problem)

    def require_ids(self, wanted: Array) -> None:
        for role in ID_ROLES:
            self.refuse(wanted & (self.arrays[role] < 0), role, f"no {role}. Fill it in, or remove the row.")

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
        when = self.arrays.get("time")
        return {
            "name": self.table.name,
            "user_ids": self.ids["user"],
            "item_ids": self.ids["item"],
            "users": self.arrays["user"],
            "items": self.arrays["item"],
            "times": None if when is None or np.isnan(when).all() else when,
        }


def _read(
    table: Table, positions: dict[str, int], columns: Columns, spell: Callable[[str], str] = str.strip
) -> _Rows:
    scan = table.scan(positions)
    arrays = {role: np.empty(scan.rows, np.int32 if role in ID_ROLES else float) for role in positions}
    rows, indices = _Rows(table, positions, {}, arrays), {}
    for role, texts in scan.ids.items():
        rows.ids[role], indices[role] = _sorted_ids(list(map(spell, texts)))
    read_dates = times.DateReader(columns.dates)
    read_numbers = partial(parse_numbers, decimal_commas=table.decimal_commas)
    start = 0
    for batch in scan.batches:
        part = slice(start, start + len(batch.codes["item"]))
        for role, codes in batch.codes.items():
            arrays[role][part] = indices[role][codes]
        for role, cells in batch.cells.items():
            arrays[role][part] = times.from_numbers(cells.numbers) if role == "time" else cells.numbers
            _fill_in_texts(rows, role, start, cells, read_dates if role == "time" else read_numbers)
        start = part.stop
    if start != scan.rows:
        raise PlsaError(f"{table.name} could not be read in full. Save it again as CSV.")
    if "time" in arrays:
        rows.refuse_outside(times.FIRST, times.END - 1e-3, "time", f"the time {times.OUT_OF_RANGE}")
        if (seconds := times.from_spreadsheet_days(arrays["time"])) is not None:
            log.info(f"{table.name}: read the times as a spreadsheet's day numbers.")
            arrays["time"] = seconds
    _note_export_marks(rows)
    return rows


def _note_export_marks(rows: _Rows) -> None:
    """Point out what is read as written, but was probably changed by the program that saved it."""
    for role, ids in rows.ids.items():
        if len(ids) and all(text.endswith(".0") for text in ids):
            log.warning(f"{rows.table.name}: ids are text, so {role} '{ids[0]}' is not '{ids[0][:-2]}'.")


def _fill_in_texts(
    rows: _Rows, role: str, start: int, cells: Cells, parse: Callable[[Sequence[str]], Array]
) -> None:
    if not len(cells.texts):
        return
    codes, distinct = pd.factorize(cells.texts)
    try:
        rows.arrays[role][start + cells.text_rows] = parse(distinct.tolist())[codes]
    except BadCellError as bad:
        row = cells.text_rows[np.argmax(codes == bad.index)]
        raise rows.error(start + row, role, f"{reprlib.repr(distinct[bad.index])} {bad.problem}") from None


def read_ratings(
    table: Table,
    columns: Columns,
    scale: Scale | None = None,
    default_user: str | None = None,
    spell: Callable[[str], str] = str.strip,
    cutoff: float = np.inf,
) -> Ratings:
    """`spell` gives the one spelling of an id."""
    if default_user is None:
        positions = columns.locate(table, ["user", "item", "rating"], ["time"])
    else:
        positions = columns.locate(table, ["item", "rating"], ["user", "time"])
    rows = _read(table, positions, columns, spell)
    if "user" not in positions:
        rows.ids["user"] = np.array([default_user], object)
        rows.arrays["user"] = np.zeros_like(rows.arrays["item"])
    _check_ratings(rows, scale, guessed=columns.are_guessed(table))
    _drop_unrated(rows)
    _drop_repeats(rows, cutoff)
    ratings = Ratings(**rows.pair_fields(), values=rows.arrays["rating"], scale=scale).compact()
    _note_stray_rating(ratings)
    return ratings


def _check_ratings(rows: _Rows, scale: Scale | None, guessed: bool) -> None:
    problem = "{} cannot be a rating. Give a finite number within ±1e15."
    rows.refuse_outside(-LARGEST_RATING, LARGEST_RATING, "rating", problem)
    if scale:
        problem = f"{{}} is outside the scale {scale[0]:g} to {scale[1]:g}. Correct it, or widen the scale."
        rows.refuse_outside(*scale, "rating", problem)
    elif guessed:
        problem = (
            "{} looks like a time or an id, not a rating, and there is no header. Give the roles in order, "
            "as in --columns user,item,time,rating; or --columns user,item,rating if it is a rating."
        )
        rows.refuse_outside(-np.inf, _LARGEST_GUESSED_RATING, "rating", problem)
        if "time" in rows.arrays and {"5"} <= set(rows.table.sample_of(rows.positions["time"])) <= {"0", "5"}:
            raise PlsaError(
                f"{rows.table.name}: column 4 looks like the halves of ratings with a decimal comma, not like "
                "times. Save the file with semicolons, or give --columns user,item,rating,time if it is right."
            )


def _note_stray_rating(ratings: Ratings) -> None:
    """One mistyped rating widens the scale and swamps the squared error."""
    usual = np.quantile(ratings.values[:: 1 + len(ratings) // 10**5], [0.01, 0.99], method="nearest")
    for value in ratings.bounds:
        if not ratings.scale and abs(value - usual.mean()) > 4 * np.ptp(usual) > 0:
            log.warning(
                f"{ratings.name}: the rating {value:g} lies far from the others. --scale finds its line."
            )


def _drop_unrated(rows: _Rows) -> None:
    rated = ~np.isnan(rows.arrays["rating"])
    if not rated.any():
        column = rows.table.label(rows.positions["rating"])
        raise PlsaError(f"{rows.table.name} has no ratings in {column}. Add some, or use --columns.")
    rows.require_ids(rated)
    if not rated.all() and (count := int((rows.filled() & ~rated).sum())):
        log.warning(f"{rows.table.name}: skipped {_rows(count)} with no rating.")
    rows.keep(rated)


def _drop_repeats(rows: _Rows, cutoff: float) -> None:
    earlier = superseded(rows.arrays["user"], rows.arrays["item"], rows.arrays.get("time"), cutoff)
    if len(earlier):
        latest_of = "the latest rating" if cutoff == np.inf else "the latest rating before the cut-off"
        log.warning(f"{rows.table.name}: dropped {_rows(len(earlier))} of repeated pairs; {latest_of} wins.")
        latest = np.ones(len(rows.arrays["item"]), bool)
        latest[earlier] = False
        rows.keep(latest)


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _every_pair(rows: _Rows, filled: Array) -> Pairs:
    rows.require_ids(filled)
    rows.keep(filled)
    return Pairs(**rows.pair_fields()).compact()


def read_pairs(table: Table, columns: Columns) -> Pairs:
    rows = _read(table, columns.locate(table, ["user", "item"], ["time"]), columns)
    return _every_pair(rows, rows.filled())


def read_predictions(table: Table) -> tuple[Pairs, Array]:
    columns = Columns()
    rows = _read(table, columns.locate(table, ["user", "item", "prediction"], []), columns)
    filled = rows.filled()
    problem = "the prediction is missing or not finite. Give a number for every pair."
    rows.refuse(filled & ~np.isfinite(rows.arrays["prediction"]), "prediction", problem)
    return _every_pair(rows, filled), rows.arrays["prediction"]
