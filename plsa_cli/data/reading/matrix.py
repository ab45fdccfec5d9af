"""Tables with a row per user and a column per item."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plsa_cli.arrays import Array
from plsa_cli.data.io import names
from plsa_cli.data.io.frames import FrameTable, as_text
from plsa_cli.data.io.numbers import is_missing, is_number, is_value, to_float
from plsa_cli.data.io.table import RawTable
from plsa_cli.data.reading.options import Columns, Reading
from plsa_cli.errors import PlsaError, suggest
from plsa_cli.progress import log

_LARGEST_USUAL_RATING = 100
_LAST_LINES, _CELLS_COMPARED = 3, 50


def refuse_matrix(table: RawTable) -> None:
    """Ask, if every column after the first could hold ratings of one scale."""
    rows = table.sample[1:] if not table.header and len(table.sample) > 1 else table.sample
    cells = [[cell for cell in row[1:] if not is_missing(cell)] for row in rows]
    if table.width < 3 or not all(is_value(cell) for row in cells for cell in row):
        return
    numbers = [abs(to_float(cell)) for row in cells for cell in row]
    # Four columns with no header are often user, item, rating and a time that counts up.
    largest = _LARGEST_USUAL_RATING if table.width > 4 else 10
    has_gaps = 0 in numbers or any(len(row) < table.width - 1 for row in cells)
    if numbers and max(numbers) <= largest and (has_gaps or table.header or table.width > 4):
        by_rows = "user,item,rating" if not table.header or table.header[0] else "-,user,item,rating"
        raise PlsaError(
            f"{table.name} looks like a matrix, with a row per user and a column per item. If it is, give "
            f"--layout matrix. If it has a row per rating, give its columns in order, as in --columns={by_rows}."
        )


@dataclass(kw_only=True)
class _Entries(FrameTable):
    """A matrix's filled cells, as a table with a row per rating."""

    def place(self, row: int) -> str:
        return f"{self.name}, user '{self.frame.user[row]}' and item '{self.frame.item[row]}'"

    def label(self, column: int) -> str:
        return ("its rows", "its columns", "its cells")[column]


def _are_ids(labels: Array, cells: Array) -> bool:
    """Whether a first row or column names the others: by words, by counting up, or by numbers off their scale."""
    texts = [as_text(label).strip() for label in labels]
    if not all(is_value(text) or is_missing(text) for text in texts):
        return True
    if not all(map(is_number, texts)) or len(set(texts)) < len(texts):
        return False
    numbers = np.array(list(map(to_float, texts)))
    ratings = [to_float(text) for text in map(as_text, pd.unique(cells.ravel())) if is_value(text)]
    counts_up = len(numbers) > 3 and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
    return bool(counts_up or numbers.max(initial=0) > 2 * max(ratings, default=np.inf))


def _kept_columns(table: RawTable, top: Array | None, width: int, columns: Columns) -> list[int]:
    """Without those that `--columns` skips, and those before the users'."""
    header = [] if top is None else [as_text(name).casefold() for name in top]
    first = int(len(header) > 2 and names.is_row_number(header[0]) and names.count_known(header[1:2]) > 0)
    if user := columns.names.get("user", "").casefold():
        if user not in header:
            raise PlsaError(f"{table.name} has no column '{user}'. {suggest(user, header[:20])}")
        first = header.index(user)
    skipped = [at for at, role in enumerate(columns.text.split(",")) if role == "-"]
    return [column for column in range(first, width) if column not in skipped]


def _without_summaries(name: str, ids: Array | None, cells: Array) -> tuple[Array | None, Array]:
    """The ids and the rows of cells, less any average, and any total or count at their end."""
    if ids is None:
        return ids, cells
    labels = list(map(as_text, ids))
    is_summary = np.array(list(map(names.is_average, labels)), bool)
    for at in range(len(labels) - 1, 0, -1):
        if not names.is_summary(labels[at]):
            break
        is_summary[at] = True
    for label in ids[is_summary]:
        log.warning(f"{name}: skipped '{label}', as a summary.")
    return (ids[~is_summary], cells[~is_summary]) if is_summary.any() else (ids, cells)


def _refuse_tallies(name: str, kind: str, ids: Array | None, sizes: Array) -> None:
    """Given the cells' absolute values. One of the last rows, such as a count of votes, may lie off the scale."""
    if ids is None or len(ids) <= 2 * _LAST_LINES:
        return
    highest = np.fmax.reduce(sizes[:-_LAST_LINES], axis=None, initial=np.nan)
    for label, line in zip(ids[-_LAST_LINES:], sizes[-_LAST_LINES:], strict=True):
        if 2 * (line > 1.5 * highest).sum() > max(np.isfinite(line).sum(), 2):
            raise PlsaError(
                f"{name}: {kind} '{label}' lies off the scale of the others. Remove it if it is a summary, or else "
                "declare the --scale."
            )


def _refuse_averages(name: str, kind: str, ids: Array | None, ratings: Array) -> None:
    """One of the last rows may hold the means of those above it, under any name, rounded to a tenth."""
    if ids is None or len(ids) <= 2 * _LAST_LINES:
        return
    ratings = ratings[:, :_CELLS_COMPARED]
    for at in range(len(ids) - _LAST_LINES, len(ids)):
        above = pd.DataFrame(ratings[:at])
        gaps = (above.mean() - ratings[at])[above.std() > 0.2].dropna().abs()
        if len(gaps) > 3 and gaps.max() < 0.051:
            raise PlsaError(
                f"{name}: {kind} '{ids[at]}' holds the averages of the others. Remove it, or call it 'Average'."
            )


def _refuse_other_columns(name: str, ids: Array | None, sizes: Array) -> None:
    """Given the cells' absolute values. A column such as an age lies off the scale of the items'."""
    if ids is not None and len(set(ids)) < len(ids):
        raise PlsaError(f"{name}: its first row names an item twice. Give one row of item ids, each once.")
    by_column = pd.DataFrame(sizes)
    if (
        sizes.shape[1] > 2
        and by_column[0].count() > 1
        and by_column[0].median() > 2 * by_column.max()[1:].max()
    ):
        label = "the first column of numbers" if ids is None else f"column '{ids[0]}'"
        raise PlsaError(
            f"{name}: {label} lies off the scale of the others. Remove it, or skip it with a - in --columns, as in "
            "--columns=user,- (or --columns=- with no ids). If it is an item, declare the --scale."
        )


def _labels_and_cells(table: RawTable, columns: Columns) -> tuple[str, Array | None, Array | None, Array]:
    """The corner, the ids of the rows and of the columns if there are any, and the cells between."""
    grid = table.grid()
    top: Array | None
    if table.header:
        top, cells = np.array(table.header, object), grid
    else:
        grid = grid[np.argmax((grid != "").any(1)) : len(grid) - np.argmax((grid != "").any(1)[::-1])]
        grid = grid[:, : grid.shape[1] - np.argmax((grid != "").any(0)[::-1])]
        if len(grid) > 1 and grid[0, -1] == "" and _are_ids(grid[0, :-1], grid[1:, 1:]):
            grid[0] = np.roll(grid[0], 1)  # R leaves out the corner.
        corner = as_text(grid[0, 0])
        is_corner = names.heads_ids(corner) and all(grid[0, 1:]) and len(set(grid[0])) == grid.shape[1]
        top, cells = (grid[0], grid[1:]) if is_corner or _are_ids(grid[0, 1:], grid[1:, 1:]) else (None, grid)
    kept = _kept_columns(table, top, cells.shape[1], columns)
    top, cells = None if top is None else top[kept], cells[:, kept]
    corner = "" if top is None else as_text(top[0])
    if (
        columns.gives("user")
        or (top is not None and names.heads_ids(corner))
        or _are_ids(cells[:, 0], cells[:, 1:])
    ):
        return corner, cells[:, 0], None if top is None else top[1:], cells[:, 1:]
    return "", None, top, cells


def entries_of(table: RawTable, reading: Reading) -> RawTable:
    """Rows and columns with no ids are numbered from 1. Under the corner `item`, the rows are the items."""
    corner, row_ids, column_ids, cells = _labels_and_cells(table, reading.roles)
    row_ids, cells = _without_summaries(table.name, row_ids, cells)
    column_ids, turned = _without_summaries(table.name, column_ids, cells.T)
    cells = turned.T
    codes, distinct = pd.factorize(cells.ravel(), use_na_sentinel=False)
    texts = [as_text(cell).strip() for cell in distinct]
    unrated = np.array([is_missing(text) for text in texts], bool)
    zero = np.array([is_value(text) and to_float(text) == 0 for text in texts], bool)
    is_told = reading.missing or (reading.scale and reading.scale[0] <= 0 <= reading.scale[1])
    if zero.any() and not (unrated.any() or is_told):
        if not zero[np.bincount(codes).argmax()]:
            raise PlsaError(
                f"{table.name}: a 0 could be a rating, or mean 'not rated'. Give --missing 0 for the second, or "
                f"--scale 0,{max(to_float(text) for text in texts if is_value(text)):g} for the first."
            )
        log.warning(
            f"{table.name} has no empty cell and 0 is its commonest value, so 0 is read as 'not rated'."
        )
        unrated = zero
    numbers = np.array([to_float(text) if is_value(text) else np.nan for text in texts])
    numbers[unrated | np.isin(numbers, reading.missing_numbers)] = np.nan
    ratings = numbers[codes].reshape(cells.shape)
    _refuse_averages(table.name, "column", column_ids, ratings[:-_LAST_LINES].T)
    _refuse_averages(table.name, "row", row_ids, ratings[:, :-_LAST_LINES])
    if not reading.scale:
        sizes = np.abs(ratings, out=ratings)
        _refuse_other_columns(table.name, column_ids, sizes[:200])
        if "rating" not in reading.roles.absent:
            _refuse_tallies(table.name, "column", column_ids, sizes[:-_LAST_LINES].T)
            _refuse_tallies(table.name, "row", row_ids, sizes[:, :-_LAST_LINES])
    filled = np.flatnonzero(~unrated[codes])
    rows, columns = np.divmod(filled, cells.shape[1] or 1)
    roles = ("item", "user") if names.named("item", [corner]) else ("user", "item")
    frame = pd.DataFrame(
        {
            roles[0]: rows + 1 if row_ids is None else row_ids[rows],
            roles[1]: columns + 1 if column_ids is None else column_ids[columns],
            "rating": pd.Categorical.from_codes(*_distinct(codes[filled], texts)),
        }
    )
    for role, ids in zip(roles, (row_ids, column_ids), strict=True):
        if ids is None:
            log.info(f"{table.name} names no {role}s, so they are numbered from 1.")
    if roles[0] == "item":
        log.info(f"{table.name}: read the rows as items, since they are headed '{corner}'.")
    return _Entries(
        name=table.name,
        header=list(frame.columns),
        width=3,
        sample=[],
        frame=frame,
        decimal_commas=table.decimal_commas,
        encoding=table.encoding,
    )


def _distinct(codes: Array, texts: list[str]) -> tuple[Array, pd.Index]:
    """The same cells, with texts that are equal after trimming made one."""
    merged, distinct = pd.factorize(np.array(texts, object))
    return merged[codes], pd.Index(distinct)
