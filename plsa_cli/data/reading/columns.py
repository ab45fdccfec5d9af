"""Which column holds what: by `--columns`, by the usual names, or by position."""

import re
from collections.abc import Sequence

import numpy as np

from plsa_cli.data.io import names
from plsa_cli.data.io.numbers import BadCellError, is_missing, is_number, is_value
from plsa_cli.data.io.table import ID_ROLES, RawTable
from plsa_cli.data.ratings import DAY
from plsa_cli.data.reading import times
from plsa_cli.data.reading.matrix import refuse_matrix
from plsa_cli.data.reading.options import ROLES, Columns
from plsa_cli.errors import PlsaError, suggest
from plsa_cli.progress import log

Found = dict[str, int]
"""The column of each role. Beside a column of dates, `clock` is one of times of day."""

_VERDICT = re.compile(
    r"[★⭐👍👎]|\d[.,\d]* ?(/\d+$|out of|star)|(dis)?liked?$|(thumbs? )?(up|down)$|good$|bad$", re.IGNORECASE
)


def are_guessed(columns: Columns, table: RawTable) -> bool:
    return table.header is None and not columns.positions


def locate(table: RawTable, columns: Columns, needed: Sequence[str], optional: Sequence[str]) -> Found:
    """Where the rating is optional and none is found, the rows are events."""
    roles = [role for role in ROLES if role in needed or (role in optional and role not in columns.absent)]
    found = columns.positions | {role: _column_called(name, table) for role, name in columns.names.items()}
    if are_guessed(columns, table):
        found = _by_position(table, needed, roles)
    elif table.header and not columns.positions:
        for role in (role for role in roles if role not in found):
            found |= (
                _time_by_name(table, columns, found)
                if role == "time"
                else _by_name(role, table, columns, found)
            )
    if "rating" in found and "rating" in roles and not columns.gives("rating"):
        _refuse_halves(table, found["rating"], columns)
    for role in (*needed, *(role for role in roles if role in found)):
        if found.get(role, table.width) >= table.width:
            raise _no_column(role, table, columns, found)
    if "rating" in roles and "rating" not in found and table.header and not columns.positions:
        _refuse_possible_rating(table, columns, found)
    if "user" in roles and "user" not in found and table.header and not columns.positions:
        _refuse_possible_user(table, columns, found)
    if "time" in roles and "time" not in found and table.header and not columns.positions:
        _note_possible_time(table, columns, found)
    found = {role: found[role] for role in (*roles, "clock") if role in found}
    if len(set(found.values())) < len(found):
        raise PlsaError(f"--columns gives one column of {table.name} two roles. Give each its own.")
    return found


def _refuse_possible_rating(table: RawTable, columns: Columns, found: Found) -> None:
    for column, name in enumerate(table.header or []):
        cells = [cell for cell in table.sample_of(column) if not is_missing(cell)]
        are_verdicts = all(is_value(cell) or _VERDICT.match(cell) for cell in cells) and not any(
            map(times.looks_like_time, cells)
        )
        has_other_role = column in found.values() or names.is_no_rating(name) or names.named("time", [name])
        if not has_other_role and ((cells and are_verdicts) or names.may_be_rating(name)):
            raise PlsaError(
                f"{table.name} has no rating column by a usual name. If {table.label(column)} is the rating, give "
                f"{_flag('rating', column, table, columns)}. If it counts events, give "
                f"{_flag('count', column, table, columns)}. To read events without it, give "
                f"{columns.flag_with('rating=none')}."
            )


def _refuse_possible_user(table: RawTable, columns: Columns, found: Found) -> None:
    """Rows with no user are one person's, or everybody's. A column of names that repeat says otherwise."""
    for column, name in enumerate(_free_header(table, found)):
        cells = table.sample_of(column)
        is_title = names.plain(name) == "name" and len(set(cells)) == len(cells)
        if names.may_be_user(name) and len(set(cells)) > 1 and not is_title:
            raise PlsaError(
                f"{table.name} has no user column by a usual name. If {table.label(column)} is the user, call it "
                "'user'. If not, remove it."
            )


def _may_hold(role: str, table: RawTable, found: Found) -> list[int]:
    """The free columns that could be the `time`, or the `count`."""

    def holds(name: str, cells: list[str]) -> bool:
        if role == "count":
            are_small = all(is_number(cell) and not times.looks_like_time(cell) for cell in cells)
            return (
                bool(cells) and are_small and not (names.is_no_rating(name) or names.named("rating", [name]))
            )
        dates = [cell for cell in cells if names.has_time_word(name) or not is_number(cell)]
        return 2 * sum(map(times.looks_like_time, dates)) > len(cells) and not names.is_other_date(name)

    free = enumerate(_free_header(table, found))
    return [column for column, name in free if name and holds(name, table.sample_of(column))]


def _note_possible_time(table: RawTable, columns: Columns, found: Found) -> None:
    """Only a note, since a date may as well be the item's."""
    for column in _may_hold("time", table, found):
        log.warning(
            f"{table.name}: read no times. If {table.label(column)} tells when each row happened, give "
            f"{_flag('time', column, table, columns)}."
        )


def refuse_renamed(role: str, table: RawTable, columns: Columns, found: Found) -> None:
    """For a role that the training log had, and this table lacks."""
    if rivals := _may_hold(role, table, found):
        choices = (f"{table.label(column)} ({_flag(role, column, table, columns)})" for column in rivals[:5])
        raise PlsaError(
            f"The training log had a {role} column, and {table.name} has none by that name. It could be "
            f"{' or '.join(choices)}. Say which, or give {columns.flag_with(f'{role}=none')}."
        )


def _flag(role: str, column: int, table: RawTable, columns: Columns) -> str:
    """A name that the flag cannot hold, or that appears twice, is given as the column's number."""
    header = table.header or []
    is_usable = header[column] and "," not in header[column] and header.count(header[column]) == 1
    return columns.flag_with(f"{role}={header[column] if is_usable else column + 1}")


def _no_column(role: str, table: RawTable, columns: Columns, found: Found) -> PlsaError:
    if not table.header:
        return PlsaError(f"{table.name} has no {role} column: it has {table.width}, and no header. Add it.")
    if not names.is_header_of_rows(table.header):
        refuse_matrix(table)
    problem = f"{table.name} has no {role} column (its columns: {', '.join(map(repr, table.header[:20]))})."
    with_a_role = {
        column
        for other in ("user", "item", "rating", "prediction", "time")
        for column in names.named(other, table.header)
    }
    free = [column for column in range(table.width) if column not in {*found.values(), *with_a_role}]
    if not free:
        return PlsaError(f"{problem} Add one.")
    if len(free) > 1 or columns.positions:
        return PlsaError(f"{problem} Name it with {columns.flag_with(f'{role}=NAME')}.")
    return PlsaError(
        f"{problem} If {table.label(free[0])} is the {role}, give {_flag(role, free[0], table, columns)}."
    )


def _column_called(name: str, table: RawTable) -> int:
    if table.header is None:
        raise PlsaError(
            f"{table.name} has no header with a column '{name}'. "
            "Give the roles in order, as in --columns user,item,rating."
        )
    for spell in (str, str.casefold):
        if spell(name) in (header := [spell(cell) for cell in table.header]):
            return header.index(spell(name))
    if name.isdecimal() and 1 <= int(name) <= table.width:
        return int(name) - 1
    raise PlsaError(f"{table.name} has no column '{name}'. {suggest(name, table.header)}")


def _free_header(table: RawTable, found: Found) -> list[str]:
    return ["" if column in found.values() else name for column, name in enumerate(table.header or [])]


def _one_of(role: str, rivals: list[int], table: RawTable, columns: Columns) -> Found:
    if len(rivals) > 1:
        choices = (f"{table.label(column)} ({_flag(role, column, table, columns)})" for column in rivals[:5])
        raise PlsaError(f"{table.name}: the {role} could be {' or '.join(choices)}. Say which.")
    return {role: rivals[0]} if rivals else {}


def _by_name(role: str, table: RawTable, columns: Columns, found: Found) -> Found:
    header = _free_header(table, found)
    rivals = names.named(role, header)
    others = [column for column in range(len(header)) if column not in rivals]
    if role == "rating" and rivals:
        rivals += [column for column in others if names.may_be_rating(header[column])]
    if role == "item" and rivals and names.is_description(header[rivals[0]]):
        # A first column `id` numbers the rows.
        ids = [at for at in others if names.is_id(header[at]) and (at, names.plain(header[at])) != (0, "id")]
        rivals = ids + rivals
    return _one_of(role, rivals, table, columns)


def _sample_moments(table: RawTable, column: int, columns: Columns) -> np.ndarray | None:
    """The first rows' times, if they are dates or numbers whose size tells their unit."""
    cells = [row[column] if column < len(row) else "" for row in table.sample]
    numbers = times.numbers_among(cells)
    if np.isfinite(numbers).any():
        unit = times.unit_of(numbers)
        return times.in_seconds(numbers, unit) if unit else None
    try:
        return times.DateReader(columns.dates)(cells)
    except BadCellError:  # Reading the whole column will settle these dates, or name the fault.
        return np.full(len(cells), np.nan) if any(map(times.looks_like_time, cells)) else None


def _holds_clocks(cells: list[str]) -> bool:
    if all(map(is_number, cells)):
        numbers = times.numbers_among(cells)
        has_hours = 6 in map(len, cells)
        return has_hours and bool(np.isfinite(times.clock_seconds(numbers)).all())
    try:
        return bool(np.isfinite(times.read_clocks(cells)).any())
    except BadCellError:
        return False


def _time_by_name(table: RawTable, columns: Columns, found: Found) -> Found:
    """Of several: a date with its time of day, or the first of those that agree."""
    header = _free_header(table, found)
    rivals = names.named("time", header)
    if len(rivals) < 2:
        return _one_of("time", rivals, table, columns)
    if len(rivals) == 2:
        day, clock = sorted(rivals, key=lambda column: names.plain(header[column]) != "date")
        if names.plain(header[day]) == "date" and _holds_clocks(table.sample_of(clock)):
            return {"time": day, "clock": clock}
    read = {column: _sample_moments(table, column, columns) for column in rivals}
    moments = {column: seconds for column, seconds in read.items() if seconds is not None}
    if not moments:
        return {"time": rivals[0]}
    best = next(iter(moments))
    differing = [column for column in moments if (np.abs(moments[column] - moments[best]) > 2 * DAY).any()]
    return _one_of("time", [best, *differing], table, columns)


def _by_position(table: RawTable, needed: Sequence[str], wanted: Sequence[str]) -> Found:
    def holds_times(column: int) -> bool:
        cells = table.sample_of(column)
        return 2 * sum(map(times.looks_like_time, cells)) > len(cells)

    is_rated = "rating" in needed or (
        "rating" in wanted and table.width > 2 and not (table.width == 3 and holds_times(2))
    )
    _refuse_other_shapes(table, [role for role in ROLES if role in needed or (role == "rating" and is_rated)])
    if "user" not in needed and (table.width <= 1 + is_rated or holds_times(1 + is_rated)):
        roles = ["item", "rating", "time"] if is_rated else ["item", "time"]
    elif not is_rated and holds_times(2):
        roles = [*ID_ROLES, "time"]
    else:
        roles = [*ID_ROLES, "rating"]
        if holds_times(3) or all(map(is_number, table.sample_of(3))):
            roles.append("time")
    if table.width > len(roles):
        log.warning(f"{table.name}: read the columns as {','.join(roles)} and ignored the rest.")
    found = {role: column for column, role in enumerate(roles[: table.width])}
    if "time" in found and ":" not in "".join(table.sample_of(found["time"])):
        clocks = table.sample_of(found["time"] + 1)
        if ":" in "".join(clocks) and _holds_clocks(clocks):  # Blanks have cut a date from its time of day.
            found["clock"] = found["time"] + 1
    return found


def _refuse_halves(table: RawTable, rating: int, columns: Columns) -> None:
    is_ragged = any(len(row) == rating + 1 for row in table.sample)
    if {"5"} <= set(table.sample_of(rating + 1)) <= {"0", "5"} and (is_ragged or not table.header):
        flag = _flag("rating", rating, table, columns) if table.header else "--columns user,item,rating"
        raise PlsaError(
            f"{table.name}: {table.label(rating + 1)} looks like the halves of ratings with a decimal comma. Save the "
            f"file with semicolons, or give {flag} if {table.label(rating)} holds the whole rating."
        )


def _refuse_other_shapes(table: RawTable, needed: Sequence[str]) -> None:
    """Tables with no header whose first columns may not be user, item and rating."""

    def ask(doubt: str, remedy: str) -> None:
        raise PlsaError(
            f"{table.name} has no header, and {doubt}. {remedy}, or give --columns {roles} if it is right."
        )

    roles, width = ",".join(needed), len(needed)
    if table.width > 4 or (table.width == 4 and not {"5"} <= set(table.sample_of(3)) <= {"0", "5"}):
        refuse_matrix(table)
    first_cells, later = table.sample_of(0), range(width, table.width)
    if table.sample[:1] == [["0", "1", "2"]] and len(first_cells) > 2 and first_cells.count("0") == 1:
        ask("its first row, 0,1,2, looks like the one that pandas writes", "Remove that row")
    dated = [column for column in later if any(map(times.looks_like_time, table.sample_of(column)))]
    if "rating" in needed and dated and dated[0] > 3:
        ask("more columns than user, item and rating before the time", "Give each one's role with --columns")
    counts_up = len(first_cells) > 9 and (np.diff(times.numbers_among(first_cells)) == 1).all()
    may_be_rated_pairs = (
        "rating" not in needed and times.numbers_among(table.sample_of(2)).max(initial=0) <= 10
    )
    if counts_up and later and width not in dated and "user" in needed and not may_be_rated_pairs:
        ask("column 1 counts up", f"Give --columns=-,{roles} if that numbers the rows")
