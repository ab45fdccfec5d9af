"""How a text file is cut into cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from plsa_cli.data.database import Workspace, literal
from plsa_cli.errors import PlsaError

BLANKS = " "
_QUOTED = re.compile(r'(?<![^\s,;|])"(?:[^"]|"")*"')
_PLAIN_LINE = re.compile(r"\w+(::|[,;|\t])\w+(?:\1\w+)*")
_DECIMAL_COMMA = re.compile(r"([;\t]-?\d+),(?=\d+(?:[;\t]|$))", re.MULTILINE)
_WORD = re.compile(r'"(?:[^"]|"")*"|\S+')


@dataclass(frozen=True)
class Record:
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_separator(lines: list[str], space: Workspace) -> str:
    """The separator of a file that starts with these lines."""
    lines = [
        line for line in _QUOTED.sub("x", "\n".join(lines)).replace('"', "x").split("\n") if line.strip()
    ]

    def is_usual(separator: str) -> bool:
        rows = lines[len(lines) // 2 :]  # Titles and notes come first.
        return 2 * sum(separator in line for line in rows) >= len(rows)

    if lines and (plain := _PLAIN_LINE.fullmatch(lines[0])) and is_usual(plain[1]):
        return plain[1]
    if is_usual("::"):  # The sniffer knows neither this nor blanks.
        return "::"
    separators = [separator for separator in "\t;|," if is_usual(separator)]
    if len(separators) < 2:
        return separators[0] if separators else BLANKS
    sample = space.folder / "sample"
    rows = [line for line in lines if all(separator in line for separator in separators)]
    sample.write_text(_DECIMAL_COMMA.sub(r"\1.", "\n".join(rows or lines)), encoding="utf-8")
    sniffed = space.database.sql(
        f"SELECT Delimiter FROM sniff_csv({literal(sample)}, all_varchar = true, header = false, "
        "quote = '', comment = '', skip = 0, null_padding = true, ignore_errors = true)"
    ).fetchall()[0][0]
    return sniffed if sniffed in separators else separators[0]


def single_blanks(text: str) -> str:
    """The same lines, with one blank between cells and none around them."""
    cells = _WORD.findall if '"' in text else str.split
    return "\n".join([" ".join(cells(line)) for line in text.split("\n")])


def records(lines: Iterable[str], separator: str, name: str, first_line: int = 1) -> Iterator[Record]:
    """The rows as DuckDB counts them, each with the line that it starts on. For samples and for errors."""
    if separator == "::":
        for number, line in enumerate(lines, first_line):
            if line != "\n":
                yield Record(number, [cell.strip() for cell in line.split("::")])
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = first_line
    try:
        for cells in reader:
            if cells:
                yield Record(number, [cell.strip() for cell in cells])
            number = first_line + reader.line_num
    except csv.Error as error:
        raise PlsaError(f"{name}, line {number}: {error}. Look for a quote that is never closed.") from error
