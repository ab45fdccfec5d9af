"""Titles by item id."""

import io
import re
from pathlib import Path

from plsa_cli.data.columns import named
from plsa_cli.data.database import workspace
from plsa_cli.data.delimited import first_lines
from plsa_cli.data.dialect import BLANKS, find_separator, records
from plsa_cli.data.streams import text_blocks
from plsa_cli.errors import PlsaError

_NETFLIX_ROW = re.compile(r"^(\d+),(\d{4}|NULL),(.*)", re.MULTILINE)
_HEADER_ROWS = 10


def read_titles(path: Path) -> dict[str, str]:
    """Read an id and a title from each row: by their usual names, or else from the first two columns."""
    text = "".join(text_blocks(path))
    lines = [line for line in first_lines(text) if line]
    if lines and all(map(_NETFLIX_ROW.match, lines)):  # Its titles hold commas without quotes.
        found = _NETFLIX_ROW.findall(text)
        return {movie: title if year == "NULL" else f"{title} ({year})" for movie, year, title in found}
    with workspace() as space:
        separator = find_separator(lines, space)
    if separator == BLANKS:
        rows = [line.strip().split(maxsplit=1) for line in text.split("\n")]
    else:
        rows = [record.cells for record in records(io.StringIO(text), separator, str(path))]
    item, title, start = _layout(rows)
    titles = {row[item]: row[title] for row in rows[start:] if len(row) > max(item, title) and row[title]}
    if not titles:
        raise PlsaError(f"{path} holds no titles. Give a file with the columns item,title.")
    return titles


def _layout(rows: list[list[str]]) -> tuple[int, int, int]:
    """The column of ids, the column of titles, and the first row after any header."""
    for index, row in enumerate(rows[:_HEADER_ROWS]):
        titles = named("title", row)
        ids = [column for column in named("item", row) if column not in titles]
        ids += [column for column, name in enumerate(row) if name.casefold() == "id"]
        if titles and (ids or index == 0):
            return ids[0] if ids else int(titles[0] == 0), titles[0], index + 1
    return 0, 1, 0
