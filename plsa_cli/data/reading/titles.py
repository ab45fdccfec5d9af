"""Titles by item id."""

import re
from typing import Any

import pandas as pd

from plsa_cli.data.io import names
from plsa_cli.data.io.delimited import TextTable
from plsa_cli.data.io.dialect import BLANKS
from plsa_cli.data.io.frames import as_text
from plsa_cli.data.io.numbers import is_missing, is_number
from plsa_cli.data.io.opening import open_table
from plsa_cli.data.io.table import Expected, RawTable
from plsa_cli.data.reading.rows import counted
from plsa_cli.errors import PlsaError
from plsa_cli.progress import log

_NETFLIX_ROW = re.compile(r"^(\d+),(\d{4}|NULL),(.*)", re.MULTILINE)
_REMEDY = "Give a header that calls one column 'item' and one 'title'."


def read_titles(source: Any, encoding: str | None, announce: bool) -> dict[str, str]:
    """An id and a title from each row: by their usual names, or else from the first two columns."""
    if isinstance(source, dict | pd.Series):
        source = pd.Series(source).rename("title").rename_axis("item").reset_index()
    elif isinstance(source, pd.DataFrame) and source.shape[1] == 1:
        source = source.reset_index()
    with open_table(source, Expected(width=2, encoding=encoding)) as table:
        rows, roles = _unquoted_rows(table), ""
        if rows is None:
            item, title = _columns(table)
            _refuse_bare_commas(table, title)
            rows = [(as_text(row[item]).strip(), as_text(row[title]).strip()) for row in table.grid()]
            roles = "; " + table.roles_in_words({"item": item, "title": title})
    rows = [row for row in rows if all(row)]
    if not (titles := dict(rows)):
        raise PlsaError(f"{table.name} holds no titles. Give a file with the columns item,title.")
    if announce and len(set(rows)) > len(titles):
        log.warning(f"{table.name} gives some items more than one title; the last wins.")
    spelt_in = f", in {table.encoding}" * (table.encoding.lower() != "utf-8")
    if announce:
        log.info(f"Read {table.name}: {counted(len(titles), 'title')}{spelt_in}{roles}.")
    return titles


def _unquoted_rows(table: RawTable) -> list[tuple[str, str]] | None:
    """Where a title runs to the end of its line, separators and all: after one blank, or in Netflix's layout."""
    if not isinstance(table, TextTable):
        return None
    text = table.body.read_text(encoding="utf-8").removesuffix('"\N{NO-BREAK SPACE}"\n')
    lines = list(filter(None, text.split("\n")))
    if not table.header and all(map(_NETFLIX_ROW.match, lines)):
        found = _NETFLIX_ROW.findall(text)
        return [(movie, title if year == "NULL" else f"{title} ({year})") for movie, year, title in found]
    if table.separator == BLANKS and len(table.header or "12") == 2:
        return [(item, title.strip('"')) for item, _, title in (line.partition(" ") for line in lines)]
    return None


def _one_of(role: str, rivals: list[int], table: RawTable) -> int:
    if len(rivals) != 1:
        could_be = f"could be {' or '.join(map(table.label, rivals[:5]))}" if rivals else "is missing"
        raise PlsaError(f"{table.name}: the {role} {could_be}. {_REMEDY}")
    return rivals[0]


def _columns(table: RawTable) -> tuple[int, int]:
    def holds_words(column: int) -> bool:
        return not all(is_number(cell) or is_missing(cell) for cell in table.sample_of(column))

    if not table.header:
        if table.width < 2 or (table.width > 2 and not holds_words(1)):
            raise PlsaError(f"{table.name} has no header, and no titles in column 2. {_REMEDY}")
        return 0, 1
    header, columns = table.header, range(table.width)
    titles = names.named("title", header)
    titles = titles or [at for at in columns if re.search("title|name", header[at], re.IGNORECASE)]
    free = ["" if at in titles else name for at, name in enumerate(header)]
    ids = [at for at in columns if names.is_id(free[at])]
    items = [at for at in names.named("item", free) if not (ids and names.is_description(free[at]))]
    unnumbered = [at for at in columns if at not in titles and not names.is_row_number(header[at])]
    others = [at for at in columns if at not in titles]
    item = _one_of("item", items or ids or (unnumbered or others)[: 1 if not titles else None], table)
    return item, _one_of("title", titles or [at for at in columns if at != item and holds_words(at)], table)


def _refuse_bare_commas(table: RawTable, title: int) -> None:
    """A blank after one comma and not after the one before is prose, as in `1,The Good, the Bad`."""
    if isinstance(table, TextTable) and table.separator == ",":
        text = table.body.read_text(encoding="utf-8")
        if cut := re.search(rf'^(?:[^,"\n]*,){{{title}}}[^ ,"\n][^,"\n]*, [^ "\n]', text, re.MULTILINE):
            place = table.where(table.first_line + text.count("\n", 0, cut.start()))
            raise PlsaError(f"{place}: the title seems to hold a comma. Put quotes around it.")
