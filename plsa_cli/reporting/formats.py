"""A table of text, and how to write it so that users' text stays text."""

import re
from dataclasses import dataclass, field

import pandas as pd

from plsa_cli.progress import printable


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    text_columns: int = 1
    """This many columns on the left hold words. The others hold figures, and are set flush right."""


def _aligned(table: Table, rows: list[list[str]]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        [
            cell.ljust(widths[at]) if at < table.text_columns else cell.rjust(widths[at])
            for at, cell in enumerate(row)
        ]
        for row in rows
    ]


def as_text(table: Table) -> str:
    header, *rows = _aligned(table, [list(map(printable, row)) for row in (table.header, *table.rows)])
    lines = ["  ".join(row).rstrip() for row in (header, ["-" * len(cell) for cell in header], *rows)]
    return "\n".join(
        [printable(table.title), "", *lines, *[""] * bool(table.notes), *map(printable, table.notes)]
    )


def markdown_text(text: str) -> str:
    text = printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*_\[\]|#~$])", r"\\\1", text)


def as_markdown(table: Table) -> str:
    header, *rows = _aligned(table, [list(map(markdown_text, row)) for row in (table.header, *table.rows)])
    rule = [
        "-" * max(len(cell) - 1, 1) + ("-" if at < table.text_columns else ":")
        for at, cell in enumerate(header)
    ]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    return "\n".join(
        [f"## {markdown_text(table.title)}", "", *lines, "", *map(markdown_text, table.notes)]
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
    **{
        letter: rf"$\{name}$"
        for letter, name in zip(
            "αβγλμνσ", ["alpha", "beta", "gamma", "lambda", "mu", "nu", "sigma"], strict=True
        )
    },
}


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", printable(text).translate(str.maketrans(_LATEX_SYMBOLS)))


def as_latex(table: Table) -> str:
    """A float that needs the package booktabs."""

    def line(row: list[str]) -> str:
        cells = [latex_text(cell) for cell in row]
        cells[table.text_columns :] = [
            re.sub("^-", "$-$", cell).replace(" -", " $-$") for cell in cells[table.text_columns :]
        ]
        return "    " + " & ".join(cells) + r" \\"

    caption = latex_text(" ".join([f"{table.title}.", *table.notes]))
    columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    lines = [
        r"\begin{table}",
        r"  \centering",
        rf"  \caption{{{caption}}}",
        rf"  \begin{{tabular}}{{{columns}}}",
    ]
    lines += [
        r"    \toprule",
        line(table.header),
        r"    \midrule",
        *map(line, table.rows),
        r"    \bottomrule",
    ]
    return "\n".join([*lines, r"  \end{tabular}", r"\end{table}", ""])
