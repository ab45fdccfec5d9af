"""A table as ratings, as pairs or as predictions."""

from collections.abc import Sequence

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.data.ids import in_one_spelling, in_two_cases
from plsa_cli.data.io import names
from plsa_cli.data.io.numbers import is_number
from plsa_cli.data.io.table import ID_ROLES, RawTable
from plsa_cli.data.ratings import Pairs, Ratings
from plsa_cli.data.reading import values
from plsa_cli.data.reading.columns import Found, locate, refuse_renamed
from plsa_cli.data.reading.matrix import entries_of
from plsa_cli.data.reading.options import Reading
from plsa_cli.data.reading.repeats import superseded
from plsa_cli.data.reading.rows import ParsedRows, Speller, counted
from plsa_cli.data.reading.times import parse_time
from plsa_cli.data.reading.values import Precedent
from plsa_cli.errors import NoRowsError, PlsaError
from plsa_cli.progress import log

_KINDS_OF_EVENT = {"event", "eventtype", "action", "actiontype", "behavior", "behaviortype", "behaviour"}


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
    is_update: bool = False,
) -> Ratings:
    if reading.layout == "matrix" and not names.is_header_of_rows(table.header or []):
        table = entries_of(table, reading)
        roles = "user,item,count" if "rating" in reading.roles.absent else None
        reading = Reading.of({"columns": roles, "scale": reading.scale, "missing": reading.missing})
    positions = _locate_ratings(table, reading, precedent, has_users=default_user is None)
    rows = ParsedRows.read(table, positions, reading, spell, precedent.date_order if precedent else None)
    adds_events = is_update and "rating" not in positions
    if precedent and adds_events:
        _check_nothing_lost(rows, precedent)
    if "user" not in positions:
        rows.ids["user"] = np.array([default_user], object)
        rows.arrays["user"] = np.zeros_like(rows.arrays["item"])
    if "rating" in positions and precedent and precedent.min_rating is not None:
        kept = _liked(rows, precedent.min_rating)
    else:
        kept = _rated(rows, precedent) if "rating" in positions else _happened(rows)
    if "time" in rows.arrays and not kept.all():
        rows.arrays["time"][~kept] = np.nan
    rows.settle_times(precedent.time_unit if precedent else None)
    rows.refuse_stray_times()
    rows.keep(kept)
    if "rating" in positions and precedent is None and kept.sum() > 1 and np.ptp(rows.arrays["rating"]) == 0:
        log.warning(
            f"Every rating in {table.name} is {rows.arrays.pop('rating')[0]:g}, so its rows are read as events."
        )
    if events := "rating" not in rows.arrays:
        rows.arrays.setdefault("count", np.ones(len(rows.arrays["item"])))
    if not adds_events:
        _merge_repeats(
            rows, np.inf if cutoff is None else parse_time(cutoff, rows.time_facts.get("time_unit"))
        )
    amounts, scale = (rows.arrays["count"], None) if events else (rows.arrays["rating"], reading.scale)
    ratings = Ratings(**rows.pair_fields(), values=amounts, events=events, scale=scale).compact()
    low, high = ratings.bounds
    what = (
        counted(len(ratings), "event")
        if events
        else f"{counted(len(ratings), 'rating')} from {low:g} to {high:g}"
    )
    rows.note(
        ratings,
        f"{what}, {counted(len(ratings.user_ids), 'user')} and {counted(len(ratings.item_ids), 'item')}",
    )
    if len(ratings.user_ids) == len(ratings) >= 100 and not precedent:
        log.warning(
            f"{table.name}: every row has another user. Is {table.label(positions['user'])} the user?"
        )
    for role, ids in zip(ID_ROLES, (ratings.user_ids, ratings.item_ids), strict=True):
        if twins := in_two_cases(ids):
            log.warning(
                f"{table.name}: '{twins[0]}' and '{twins[1]}' count as two {role}s. If ids that differ only in letter "
                "case are one, spell them alike."
            )
    return ratings


def _locate_ratings(table: RawTable, reading: Reading, precedent: Precedent | None, has_users: bool) -> Found:
    """A second file holds what the training file held: ratings, or events."""
    needed, optional = ["user", "item"] if has_users else ["item"], ["user", *_optional_time(precedent)]
    if precedent and not precedent.events:
        return locate(table, reading.roles, [*needed, "rating"], optional)
    reads_ratings = not precedent or precedent.min_rating is not None
    positions = locate(table, reading.roles, needed, [*optional, "count", *["rating"] * reads_ratings])
    if precedent and not reads_ratings and names.named("rating", table.header or []):
        log.warning(f"{precedent.name} has no ratings, so every row of {table.name} counts as an event.")
    return {
        role: column for role, column in positions.items() if role != "count" or "rating" not in positions
    }


def _check_nothing_lost(rows: ParsedRows, precedent: Precedent) -> None:
    """Without the times or counts that the training log had, an update's events would add up to other counts."""
    had = {"time": precedent.has_times, "count": "count" in precedent.column_names}
    for role, effect in ("time", "as new"), ("count", "once"):
        if not had[role] or role in rows.reading.roles.absent:
            continue
        if role not in rows.positions:
            refuse_renamed(role, rows.table, rows.reading.roles, rows.positions)
        if lacking := (rows.filled() & np.isnan(rows.arrays.get(role, np.nan))).sum():
            log.warning(
                f"{rows.table.name}: read no {role}s in {counted(lacking, 'row')}, though the training log had "
                f"them, so each counts {effect}."
            )


def _rated(rows: ParsedRows, precedent: Precedent | None) -> Array:
    for number in rows.reading.missing_numbers:
        rows.arrays["rating"][rows.arrays["rating"] == number] = np.nan
    rated = ~np.isnan(rows.arrays["rating"])
    if not rated.any():
        column = rows.table.label(rows.positions["rating"])
        raise PlsaError(f"{rows.table.name} has no ratings in {column}. Add some, or use --columns.")
    rows.require_ids(rated)
    if not rated.all() and (count := int((rows.filled() & ~rated).sum())):
        rows.refuse_unsplit(~rated)
        are_most = count > rated.sum() and not precedent
        hint = " --columns rating=none reads every row as an event." if are_most else ""
        log.warning(f"{rows.table.name}: skipped {counted(count, 'row')} with no rating.{hint}")
    values.check(rows, precedent)
    return rated


def _liked(rows: ParsedRows, min_rating: float) -> Array:
    """For a model whose events are high ratings."""
    liked = _rated(rows, None) & (rows.arrays.pop("rating") >= min_rating)
    if not liked.any():
        raise NoRowsError(
            f"The model takes only ratings from {min_rating:g} up, and {rows.table.name} has none."
        )
    log.info(
        f"{rows.table.name}: the {counted(liked.sum(), 'rating')} from {min_rating:g} up count as events."
    )
    return liked


def _happened(rows: ParsedRows) -> Array:
    """A row with no count is one event. One with a count of 0 or less, as a return has, is none."""
    happened = rows.filled()
    if "count" in rows.arrays:
        counts = rows.arrays["count"]
        rows.refuse(counts > values.LARGEST_RATING, "count", "{} cannot be a count. Correct it.")
        counts[np.isnan(counts)] = 1
        if (nothing := happened & ((counts <= 0) | np.isin(counts, rows.reading.missing_numbers))).any():
            why = "0 or less" + ", or --missing" * bool(rows.reading.missing)
            log.warning(
                f"{rows.table.name}: skipped {counted(nothing.sum(), 'row')} whose count is {why}. "
                "A return does not undo its purchase."
            )
            happened &= ~nothing
    # Logs have guests, whose events belong to nobody.
    if (guests := happened & (rows.arrays["user"] < 0) & (rows.arrays["item"] >= 0)).any():
        log.warning(f"{rows.table.name}: skipped {counted(guests.sum(), 'row')} with no user.")
        happened &= ~guests
    for column, name in enumerate(rows.table.header or []):
        if names.plain(name) in _KINDS_OF_EVENT and len(set(rows.table.sample_of(column))) > 1:
            log.warning(
                f"{rows.table.name}: every kind of '{name}' counts alike. Remove the rows that should not."
            )
    if not happened.any():
        raise NoRowsError(f"{rows.table.name} has no ratings and no events. Add some, or use --columns.")
    rows.require_ids(happened)
    return happened


def _merge_repeats(rows: ParsedRows, cutoff: float) -> None:
    """A pair keeps its latest rating, or its latest time and the sum of its counts."""
    times = rows.arrays.get("time")
    earlier, latest = superseded(rows.arrays["user"], rows.arrays["item"], times, cutoff)
    if not len(earlier):
        return
    if "rating" in rows.arrays:
        latest_of = "the latest rating" if cutoff == np.inf else "the latest rating before the cut-off"
        log.warning(
            f"{rows.table.name}: dropped {counted(len(earlier), 'row')} of repeated pairs; {latest_of} wins."
        )
    else:
        same_side = True if times is None else (times[earlier] >= cutoff) == (times[latest] >= cutoff)
        np.add.at(rows.arrays["count"], latest, rows.arrays["count"][earlier] * same_side)
        log.info(
            f"{rows.table.name}: added {counted(len(earlier), 'repeated event')} to the counts of their pairs."
        )
    kept = np.ones(len(rows.arrays["item"]), bool)
    kept[earlier] = False
    rows.keep(kept)


def _every_pair(rows: ParsedRows, filled: Array, noun: str) -> Pairs:
    rows.require_ids(filled)
    rows.keep(filled)
    pairs = Pairs(**rows.pair_fields()).compact()
    rows.note(pairs, counted(len(pairs), noun))
    return pairs


def read_pairs(table: RawTable, reading: Reading, precedent: Precedent | None) -> Pairs:
    positions = locate(table, reading.roles, ID_ROLES, _optional_time(precedent))
    rows = ParsedRows.read(table, positions, reading, date_order=precedent.date_order if precedent else None)
    rows.settle_times(precedent.time_unit if precedent else None)
    return _every_pair(rows, rows.filled(), "pair")


def read_item_sets(table: RawTable, reading: Reading) -> Pairs:
    """Items, for all users or each with its own. With no user column, they belong to the id ''."""
    if table.header is None and table.width > 2:
        raise PlsaError(
            f"{table.name} has no header and {table.width} columns. Name its item column, and any user's."
        )
    if table.header and not (reading.roles.gives("item") or names.named("item", table.header)):
        raise PlsaError(
            f"{table.name} has no item column (its columns: {', '.join(map(repr, table.header[:20]))}). Call it 'item'."
        )
    positions = locate(table, reading.roles, ["item"], ["user"])
    rows = ParsedRows.read(table, positions, reading)
    if "user" not in positions:
        rows.ids["user"], rows.arrays["user"] = np.array([""], object), np.zeros_like(rows.arrays["item"])
        return _every_pair(rows, rows.arrays["item"] >= 0, "item")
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
