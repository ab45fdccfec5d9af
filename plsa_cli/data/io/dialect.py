"""How a text file is cut into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from plsa_cli.data.io.database import Workspace, literal
from plsa_cli.data.io.numbers import is_number
from plsa_cli.errors import PlsaError

BLANKS = " "
_SEPARATORS = ("::", "\t", ";", "|", ",")
_QUOTED = re.compile(r'(?<![^\s,;|])"(?:[^"]|"")*"')
_PLAIN_LINE = re.compile(r"\w+(::|[,;|\t])\w+(?:\1\w+)*")
_DECIMAL_COMMA = re.compile(r"(;-?\d+),(?=\d+(?:;|$))", re.MULTILINE)
_STRAY_QUOTE = re.compile(r'"(?<![^\t\n]")(?!(?:[^"\t\n]|"")*" *[\t\n])[^\t\n]*')
_WORD = re.compile(r'"(?:[^"]|"")*"|\S+')


@dataclass(frozen=True)
class Record:
    line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_separator(lines: list[str], width: int, space: Workspace) -> str:
    """The separator of a file that starts with these lines, and has at least so many columns."""
    unquoted = _QUOTED.sub("x", "\n".join(lines)).replace('"', "x")
    lines = [line for line in _DECIMAL_COMMA.sub(r"\1.", unquoted).split("\n") if line.strip()]
    rows = lines[len(lines) // 2 :]  # Titles and notes come first.
    usual = [mark for mark in _SEPARATORS if rows and 2 * sum(mark in row for row in rows) >= len(rows)]
    words = [len(line.split()) for line in lines]
    if not usual and width == 1 and (words[:1] == [1] or set(words[1:]) == {1}):
        return "\t"  # One column, whose name or cells may hold blanks.
    if not usual or (usual == ["\t"] and _has_blanks_among_tabs(lines, width)):
        return BLANKS
    if (plain := _PLAIN_LINE.fullmatch(lines[0])) and plain[1] in usual:
        return plain[1]
    agreeing = {mark: _lines_that_agree(lines, mark) for mark in usual}
    best = [mark for mark in usual if agreeing[mark] == max(agreeing.values())]
    if len(best) == 1 or best[0] in ("::", "\t"):  # These two are hardly ever part of a cell.
        return best[0]
    sniffed = _sniff(rows, space)
    return sniffed if sniffed in best else best[0]


def _has_blanks_among_tabs(lines: list[str], width: int) -> bool:
    """Whether the rows have equally many words, and tabs alone would cut them otherwise or too little."""
    first_row = next((at for at, line in enumerate(lines) if any(map(is_number, line.split()))), 0)
    rows = lines[first_row:] if len(lines) < 10 else lines[5:]
    words = {len(row.split()) for row in rows}
    cells = {sum(bool(cell.strip()) for cell in row.split("\t")) for row in rows}
    return len(words) == 1 and cells != words and (len(cells) > 1 or max(cells) < width)


def _lines_that_agree(lines: list[str], separator: str) -> int:
    return max(Counter(line.count(separator) for line in lines if separator in line).values())


def _sniff(rows: list[str], space: Workspace) -> str:
    """Ask DuckDB for the separator alone. Left to itself it skips rows, and knows neither `::` nor blanks."""
    sample = space.folder / "sample"
    sample.write_text("\n".join(rows), encoding="utf-8")
    return space.database.sql(
        f"SELECT Delimiter FROM sniff_csv({literal(sample)}, all_varchar = true, header = false, "
        "quote = '', comment = '', skip = 0, null_padding = true, ignore_errors = true)"
    ).fetchall()[0][0]


def single_blanks(text: str) -> str:
    """The same lines, with one blank between cells and none around them."""
    cells = _WORD.findall if '"' in text else str.split
    return "\n".join([" ".join(cells(line)) for line in text.split("\n")])


def is_well_quoted(row: str, separator: str, inside: str = '[^"]|""') -> bool:
    """Whether each cell that starts with a quote also ends with it."""
    cell = rf' *"(?:{inside})*" *|(?! *")[^{separator}]*'
    return separator == "::" or re.fullmatch(rf"(?:{cell})(?:[{separator}](?:{cell}))*", row) is not None


def with_standard_quotes(text: str, separator: str) -> str:
    """The same lines, mended where they make sense only if a quote is plain text, or a backslash escapes it."""
    has_strays = separator == "\t" and '"' in text and _STRAY_QUOTE.search(text)
    if has_strays and len({line.count("\t") for line in text.split("\n") if line}) == 1:
        # With as many tabs on every line, no cell holds a tab or a line end.
        return _STRAY_QUOTE.sub(lambda cell: '"' + cell[0].replace('"', '""') + '"', text)
    if "\\" not in text:
        return text
    lines = text.split("\n")
    for at, line in enumerate(lines):
        if '\\"' in line and not is_well_quoted(line, separator):
            escaped = is_well_quoted(line, separator, inside=r'[^"\\]|\\.')
            lines[at] = line.replace('\\"', '""') if escaped else line
    return "\n".join(lines)


def records(lines: Iterable[str], separator: str, name: str, first_line: int = 1) -> Iterator[Record]:
    """The rows as DuckDB counts them, each with the line that it starts on. For samples and for errors."""
    if separator == "::":
        for number, line in enumerate(lines, first_line):
            if line != "\n":
                yield Record(number, number, [cell.strip() for cell in line.split("::")])
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = first_line
    try:
        for cells in reader:
            if cells:
                yield Record(number, first_line + reader.line_num - 1, [cell.strip() for cell in cells])
            number = first_line + reader.line_num
    except csv.Error as error:
        raise PlsaError(f"{name}, line {number}: {error}. Look for a quote that is never closed.") from error
