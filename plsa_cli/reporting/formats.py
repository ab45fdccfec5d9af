"""A table of text, and how to write it so that users' text stays text."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd
from tabulate import tabulate

from plsa_cli.progress import printable


@dataclass(frozen=True)
class ResultTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    text_columns: int = 1
    """This many columns on the left hold words. The others hold figures, and are set flush right."""
    bold: frozenset[tuple[int, int]] = frozenset()
    """Cells, by row and column."""
    in_caption: int | None = None
    """In LaTeX, only so many of the notes stand in the caption, and the others under the table."""


class Picture(NamedTuple):
    description: str
    png: bytes
    pdf: bytes = b""


def _laid_out(table: ResultTable, escape: Callable[[str], str], form: str, bold: str = "**{}**") -> str:
    sides = ["left" if at < table.text_columns else "right" for at in range(len(table.header))]
    header, *rows = ([escape(cell) for cell in row] for row in (table.header, *table.rows))
    for row, column in table.bold:
        rows[row][column] = bold.format(rows[row][column])
    return tabulate(rows, header, form, disable_numparse=True, colalign=sides)


def as_text(table: ResultTable) -> str:
    notes = "\n".join(map(printable, table.notes))
    return "\n\n".join([printable(table.title), _laid_out(table, printable, "simple"), notes]).rstrip()


def as_html(table: ResultTable) -> str:
    """For a notebook."""
    cells = _laid_out(table, printable, "html")  # tabulate escapes them.
    return f"<p><b>{html.escape(table.title)}</b></p>\n{cells}\n<p>{html.escape(' '.join(table.notes))}</p>"


def markdown_text(text: str) -> str:
    text = printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*_\[\]|#~$])", r"\\\1", text)


def as_markdown(table: ResultTable) -> str:
    notes = "\n".join(map(markdown_text, table.notes))
    return "\n\n".join(
        [f"## {markdown_text(table.title)}", _laid_out(table, markdown_text, "pipe"), notes]
    ).rstrip()


def spreadsheet_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if re.match(r"[\t\r]|\s*[=+\-@]", text) else text


def as_csv(frame: pd.DataFrame) -> str:
    safe = frame.map(lambda cell: spreadsheet_text(cell) if isinstance(cell, str) else cell)
    return safe.to_csv(index=False, lineterminator="\r\n")


_LATEX_SYMBOLS = {
    **{symbol: rf"\{symbol}" for symbol in "&%$#_{}"},
    **{symbol: f"{{{symbol}}}" for symbol in "[]*`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "²": "$^2$",
    "†": r"$^\dagger$",
    "–": "{--}",
    **{
        letter: rf"$\{name}$"
        for letter, name in zip(
            "αβγλμνσ", ["alpha", "beta", "gamma", "lambda", "mu", "nu", "sigma"], strict=True
        )
    },
}


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-\0", printable(text)).translate(str.maketrans(_LATEX_SYMBOLS | {"\0": "{}"}))


def as_latex(table: ResultTable, label: str) -> str:
    """A float that needs the package booktabs."""

    def cell(text: str) -> str:
        return re.sub(r"(?<!\S)-(?=\d)", "$-$", latex_text(text))

    caption = latex_text(" ".join([f"{table.title}.", *table.notes[: table.in_caption]]))
    below = [] if table.in_caption is None else table.notes[table.in_caption :]
    tabular = (
        _laid_out(table, cell, "latex_raw", r"{{\boldmath\bfseries {}}}")
        .replace(r"\hline", r"\toprule", 1)
        .replace(r"\hline", r"\midrule", 1)
    )
    lines = (
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption}}}",
        rf"\label{{tab:{label}}}",
        r"\medskip\small\setlength{\tabcolsep}{4pt}",
        tabular.replace(r"\hline", r"\bottomrule"),
        *[rf"\par\medskip\parbox{{\linewidth}}{{\footnotesize {latex_text(' '.join(below))}}}"] * bool(below),
    )
    return "\n".join([*lines, r"\end{table}", ""])
