"""A table as ratings, as pairs or as predictions."""

from collections.abc import Sequence

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.data.ids import in_one_spelling
from plsa_cli.data.io import names
from plsa_cli.data.io.numbers import is_number
from plsa_cli.data.io.table import ID_ROLES, RawTable
from plsa_cli.data.ratings import Pairs, Ratings
from plsa_cli.data.reading import values
from plsa_cli.data.reading.columns import Found, locate
from plsa_cli.data.reading.matrix import entries_of
from plsa_cli.data.reading.options import Reading
from plsa_cli.data.reading.repeats import superseded
from plsa_cli.data.reading.rows import ParsedRows, Speller, counted
from plsa_cli.data.reading.times import parse_time
from plsa_cli.data.reading.values import Precedent
from plsa_cli.errors import PlsaError
from plsa_cli.progress import log


def _optional_time(precedent: Precedent | None) -> Sequence[str]:
    """Times that nothing will use need not be readable."""
    return ["time"] if precedent is None or precedent.has_times else []


def read_ratings(
    table: RawTable,
    reading: Reading,
    *,
    precedent: Precedent | None = None,
    default_user: str | None = None,
    spell: Speller = in_one_spelling,
    cutoff: str | None = None,
) -> Ratings:
    if reading.layout == "matrix" and not names.is_header_of_rows(table.header or []):
        table = entries_of(table, reading)
        reading = Reading.of({"scale": reading.scale, "missing": reading.missing})
    needed, optional = (["item", "rating"], ["user"]) if default_user else ([*ID_ROLES, "rating"], [])
    positions = locate(table, reading.roles, needed, [*optional, *_optional_time(precedent)])
    rows = ParsedRows.read(table, positions, reading, spell)
    if "user" not in positions:
        rows.ids["user"] = np.array([default_user], object)
        rows.arrays["user"] = np.zeros_like(rows.arrays["item"])
    for number in reading.missing_numbers:
        rows.arrays["rating"][rows.arrays["rating"] == number] = np.nan
    rated = _rated(rows)
    values.check(rows, precedent)
    if "time" in rows.arrays and not rated.all():
        rows.arrays["time"][~rated] = np.nan
    rows.settle_times(precedent.time_unit if precedent else None)
    rows.refuse_stray_times()
    rows.keep(rated)
    _drop_repeats(rows, np.inf if cutoff is None else parse_time(cutoff, rows.time_facts.get("time_unit")))
    ratings = Ratings(**rows.pair_fields(), values=rows.arrays["rating"], scale=reading.scale).compact()
    who = f"{counted(len(ratings.user_ids), 'user')} and {counted(len(ratings.item_ids), 'item')}"
    low, high = ratings.bounds
    rows.note(ratings, f"{counted(len(ratings), 'rating')} from {low:g} to {high:g}, {who}")
    if len(ratings.user_ids) == len(ratings) >= 100 and not precedent:
        log.warning(
            f"{table.name}: every row has another user. Is {table.label(positions['user'])} the user?"
        )
    return ratings


def _rated(rows: ParsedRows) -> Array:
    rated = ~np.isnan(rows.arrays["rating"])
    if not rated.any():
        column = rows.table.label(rows.positions["rating"])
        raise PlsaError(f"{rows.table.name} has no ratings in {column}. Add some, or use --columns.")
    rows.require_ids(rated)
    if not rated.all() and (count := int((rows.filled() & ~rated).sum())):
        rows.refuse_unsplit(~rated)
        log.warning(f"{rows.table.name}: skipped {counted(count, 'row')} with no rating.")
    return rated


def _drop_repeats(rows: ParsedRows, cutoff: float) -> None:
    earlier = superseded(rows.arrays["user"], rows.arrays["item"], rows.arrays.get("time"), cutoff)
    if len(earlier):
        latest_of = "the latest rating" if cutoff == np.inf else "the latest rating before the cut-off"
        dropped = counted(len(earlier), "row")
        log.warning(f"{rows.table.name}: dropped {dropped} of repeated pairs; {latest_of} wins.")
        latest = np.ones(len(rows.arrays["item"]), bool)
        latest[earlier] = False
        rows.keep(latest)


def _every_pair(rows: ParsedRows, filled: Array, noun: str) -> Pairs:
    rows.require_ids(filled)
    rows.keep(filled)
    pairs = Pairs(**rows.pair_fields()).compact()
    rows.note(pairs, counted(len(pairs), noun))
    return pairs


def read_pairs(table: RawTable, reading: Reading, precedent: Precedent | None) -> Pairs:
    rows = ParsedRows.read(table, locate(table, reading.roles, ID_ROLES, _optional_time(precedent)), reading)
    rows.settle_times(precedent.time_unit if precedent else None)
    return _every_pair(rows, rows.filled(), "pair")


def _prediction_column(table: RawTable, ids: Found) -> int:
    """A column that is called so, or else the only one of numbers. A file may still hold the true ratings."""
    header = table.header or [""] * table.width
    taken = [*ids.values(), *names.named("time", header)]
    if table.header:
        taken += [column for column, name in enumerate(header) if names.is_row_number(name)]
    others = [column for column in range(table.width) if column not in taken]
    rivals = names.named("prediction", header) or [
        column for column in others if any(map(is_number, table.sample_of(column)))
    ]
    if sorted(names.plain(header[column]) for column in rivals) == ["rating", "score"]:
        return max(rivals, key=lambda column: names.plain(header[column]))
    if len(rivals) != 1:
        could_be = f"could be {' or '.join(map(table.label, rivals))}" if rivals else "is missing"
        raise PlsaError(
            f"{table.name}: the prediction {could_be}. Give a header that calls one column 'prediction'."
        )
    return rivals[0]


def read_predictions(table: RawTable, reading: Reading) -> tuple[Pairs, Array, bool]:
    """Also whether the header calls them predictions."""
    ids = locate(table, reading.roles, ID_ROLES, []) if table.header else {"user": 0, "item": 1}
    rows = ParsedRows.read(table, ids | {"prediction": _prediction_column(table, ids)}, reading)
    filled = rows.filled()
    problem = "the prediction is missing or not finite. Give a number for every pair."
    rows.refuse(filled & ~np.isfinite(rows.arrays["prediction"]), "prediction", problem)
    is_named = bool(names.named("prediction", table.header or []))
    return _every_pair(rows, filled, "prediction"), rows.arrays["prediction"], is_named
