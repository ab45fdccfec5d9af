"""Text with a row per line: where its table starts, and which line a row is on."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from pathlib import Path
from statistics import multimode

import duckdb
import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.data.io import dialect, names
from plsa_cli.data.io.database import Workspace, literal, reason
from plsa_cli.data.io.dialect import Record, records
from plsa_cli.data.io.numbers import is_number, is_value
from plsa_cli.data.io.table import SAMPLE_ROWS, Expected, Scan, SqlTable
from plsa_cli.errors import NoRowsError, PlsaError
from plsa_cli.progress import log

_SAMPLE_CHARACTERS = 1 << 17
_MOST_COLUMNS = 2_000


@dataclass(kw_only=True)
class TextTable(SqlTable):
    body: Path
    """A copy of the rows alone, in UTF-8."""
    separator: str
    first_line: int
    where: Callable[[int], str]
    """The file and line that a line number stands for."""

    def _records(self) -> Iterator[Record]:
        with self.body.open(encoding="utf-8") as lines:
            yield from records(lines, self.separator, self.name, self.first_line)

    def place(self, row: int) -> str:
        record = next(islice(self._records(), row, None), None)
        return self.where(record.line) if record else super().place(row)

    def scan(self, columns: dict[str, int]) -> Scan:
        try:
            return super().scan(columns)
        except duckdb.InvalidInputException as error:
            # DuckDB counts rows where people count lines, so look for the fault again.
            for _ in self._checked_records(stray_quotes=False):
                pass
            raise PlsaError(f"Cannot read {self.name}: {reason(error)}. Save it again as CSV.") from error

    def grid(self) -> Array:
        padding = [""] * self.width
        rows = [(record.cells + padding)[: self.width] for record in self._checked_records(stray_quotes=True)]
        return np.array(rows, object)

    def _checked_records(self, stray_quotes: bool) -> Iterator[Record]:
        """`stray_quotes` lets those pass that swallow no line, as in a title that starts with a quotation."""
        with self.body.open(encoding="utf-8") as lines:
            read = self.first_line - 1
            for record in self._records():
                text = "".join(islice(lines, record.last_line - read)).strip("\n")
                read = record.last_line
                harmless = '"' not in text or (stray_quotes and record.line == record.last_line)
                if not (harmless or dialect.is_well_quoted(text, self.separator)):
                    raise PlsaError(
                        f"{self.where(record.line)}: a quoted cell does not end with its quote. "
                        "Put quotes around the whole cell, and double any inside it."
                    )
                if any(record.cells[self.width :]):
                    raise PlsaError(
                        f"{self.where(record.line)}: {len(record.cells)} cells, where the table has "
                        f"{self.width} columns. Put quotes around any cell that holds '{self.separator}', "
                        "or give every column a name."
                    )
                yield record


def copy_rows(
    blocks: Iterable[str],
    space: Workspace,
    *,
    name: str,
    separator: str,
    header: list[str] | None,
    width: int,
    sample: list[list[str]],
    first_line: int,
    where: Callable[[int], str],
) -> TextTable:
    """Hand rows to DuckDB with nothing left for it to guess, so that it cannot skip any."""
    body, quoted = space.folder / "rows", False
    with body.open("w", encoding="utf-8", newline="") as file:
        file.write("\n")  # Else DuckDB would take a mark at the start of the first cell for a BOM.
        for block in blocks:
            quoted |= separator != "::" and '"' in block
            file.write(block)
        if quoted:  # An empty row, unless a quote is still open: DuckDB lets that swallow the file's end.
            file.write('"\N{NO-BREAK SPACE}"\n')
    columns = ", ".join(f"c{column}: 'VARCHAR'" for column in range(width + 1))
    quote = literal('"' if quoted else "")
    relation = (
        f"read_csv({literal(body)}, auto_detect = false, header = false, columns = {{{columns}}}, "
        f"delim = {literal(separator)}, quote = {quote}, escape = {quote}, comment = '', new_line = '\\n', "
        f"null_padding = true, parallel = {not quoted}, hive_partitioning = false, buffer_size = 4000000) "
        f"WHERE CASE WHEN c{width} IS NULL OR trim(c{width}) = '' THEN true ELSE error('too many cells') END"
    )
    return TextTable(
        name=name,
        header=header,
        width=width,
        sample=sample,
        decimal_commas=separator == ";",
        database=space.database,
        relation=relation,
        body=body,
        separator=separator,
        first_line=first_line - 1,
        where=where,
    )


def _usual_width(rows: list[Record]) -> int:
    return max(multimode(len(row.cells) for row in rows if row.filled > 1), default=1)


def _has_value(cells: list[str]) -> bool:
    return any(map(is_value, cells))


def _has_numeric_column(rows: list[Record]) -> bool:
    columns = zip(*(row.cells for row in rows if row.filled > 1), strict=False)
    return any(_has_value(list(cells)) and all(map(is_value, filter(None, cells))) for cells in columns)


def _numbers_its_columns(cells: list[str]) -> bool:
    """As in `user,1,2,3`, or the `,0,1,2` that pandas writes."""
    corner, *others = cells
    counts_columns = len(set(others)) == len(others) > 1 and all(map(is_number, others))
    return counts_columns and corner not in ("#", "%") and names.heads_ids(corner)


def _split_header(rows: list[Record], expected: Expected) -> tuple[Record | None, list[Record]]:
    """The header, if any, and the rows from where the table starts. Titles and notes may come before."""
    enough = min(_usual_width(rows), 3)
    numeric = _has_value(rows[-1].cells)

    def is_data(row: Record) -> bool:
        is_note = re.match(r"[#%]+( |$)", row.cells[0])
        return row.filled >= enough and not is_note and (_has_value(row.cells) or not numeric)

    for index, row in enumerate(rows):
        # Two columns of text have no number to tell them from their header by.
        least = 1 if enough == row.filled <= 2 else 2
        has_names = names.count_known(row.cells, expected.names) >= least and not _has_value(row.cells[:3])
        if has_names or _numbers_its_columns(row.cells):
            return row, rows[index + 1 :]
        if is_data(row):
            break
    could_start = [
        is_data(row) or (row.filled > 1 and not row.cells[0].startswith(("#", "%"))) for row in rows
    ]
    first, *others = rows[could_start.index(True) :] if any(could_start) else rows
    if first.filled >= enough and not _has_value(first.cells) and _has_numeric_column(others):
        return first, others
    return None, [first, *others]


def _has_row_names(header: Record, rows: list[Record]) -> bool:
    """R numbers the rows, in a column with no heading."""
    numbered = [row.cells[0] for row in rows] == [str(number + 1) for number in range(len(rows))]
    return (
        numbered
        and len(rows) > 2
        and all(len(row.cells) == row.filled == len(header.cells) + 1 for row in rows)
    )


def _from_first_row_of_matrix(rows: list[Record]) -> list[Record]:
    return list(dropwhile(lambda row: row.filled == 1 and row.cells[0] and not is_value(row.cells[0]), rows))


def open_delimited(
    blocks: Iterator[str], name: str, expected: Expected, space: Workspace, separator: str | None = None
) -> TextTable:
    start = next(blocks, "")
    if separator is None:
        lines = start[:_SAMPLE_CHARACTERS].split("\n")[:SAMPLE_ROWS]
        separator = dialect.find_separator(lines, expected.width, space)
    blocks = (dialect.with_standard_quotes(block, separator) for block in chain([start], blocks))
    if separator == dialect.BLANKS:
        blocks = map(dialect.single_blanks, blocks)
    start = next(blocks)
    sample = records(io.StringIO(start[: start.find("\n", _SAMPLE_CHARACTERS) + 1 or None]), separator, name)
    head = list(islice((row for row in sample if row.filled), SAMPLE_ROWS))
    if not head:
        raise NoRowsError(f"{name} is empty. Give a file with a row for each rating.")
    header, rows = _split_header(head, expected)
    if expected.matrix and not (header and names.is_header_of_rows(header.cells)):
        header, rows = None, _from_first_row_of_matrix(head)
    if not rows:
        raise NoRowsError(f"{name} has a header and no rows. Give a file with a row for each rating.")
    if (top := header or rows[0]) is not head[0]:
        log.info(f"{name}: the table starts on line {top.line}; skipped the text above it.")
    if header and not names.count_known(header.cells, expected.names):
        log.info(f"{name}: took line {header.line} as a header.")
    if header and separator == dialect.BLANKS and header.cells[0] == "#":  # As NumPy writes it.
        del header.cells[0]
    elif header and _has_row_names(header, rows):
        header.cells.insert(0, "")
    width = len(header.cells) if header else _usual_width(rows)
    if expected.matrix and not header:
        width = max(len(row.cells) for row in rows)
    elif width > _MOST_COLUMNS:
        raise PlsaError(
            f"{name} has {width:,} columns. If it has a row per user and a column per item, give "
            "--layout matrix. Otherwise give a row per rating: user,item,rating."
        )
    return copy_rows(
        chain([start.split("\n", rows[0].line - 1)[-1]], blocks),
        space,
        name=name,
        separator=separator,
        header=header.cells if header else None,
        width=width,
        sample=[row.cells for row in rows],
        first_line=rows[0].line,
        where=lambda line: f"{name}, line {line}",
    )
