"""Which column holds what: by `--columns`, by the usual names, or by position."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from plsa_cli.data.numbers import is_number
from plsa_cli.data.table import Table
from plsa_cli.data.times import looks_like_time
from plsa_cli.errors import PlsaError, suggest
from plsa_cli.progress import log


def _with_ids(nouns: str) -> list[str]:
    return [noun + ending for noun in nouns.split() for ending in ("id", "", "idx", "index")]


# Where a header has several, the earlier name wins.
_USUAL_NAMES = {
    "user": [*_with_ids("user customer cust reviewer person member rater viewer voter"), "uid", "username"],
    "item": [
        *_with_ids("item movie product film book anime business game song track artist joke recipe"),
        *["iid", "asin", "isbn", "sku", "title", "movietitle", "booktitle"],
    ],
    "rating": ["rating", "ratings", "bookrating", "userrating", "stars", "score", "overall", "vote", "value"],
    "prediction": [
        "prediction",
        "predicted",
        "predictedrating",
        "pred",
        "estimate",
        "est",
        "score",
        "rating",
    ],
    "time": ["timestamp", "time", "datetime", "date", "ts", "unixreviewtime", "ratedat", "createdat"],
    "title": ["title", "name", "movietitle", "booktitle", "itemname", "productname", "moviename"],
}
_ROLES = ["user", "item", "rating", "time"]


def _plain(name: str) -> str:
    """A name without its case, punctuation, or a type as in `user_id:token`."""
    return re.sub(r":\w+$|\(.*\)|[\W_]", "", name.casefold())


def named(role: str, header: Sequence[str]) -> list[int]:
    """The columns that bear the likeliest usual name of a role."""
    plain = [_plain(name) for name in header]
    best = next((name for name in _USUAL_NAMES[role] if name in plain), None)
    return [column for column, name in enumerate(plain) if name == best]


@dataclass(frozen=True)
class Columns:
    """The `--columns` flag."""

    positions: dict[str, int] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    timeless: bool = False
    dates: str | None = None
    """`dmy` or `mdy`."""

    @classmethod
    def parse(cls, text: str | None) -> Self:
        positions: dict[str, int] = {}
        names: dict[str, str] = {}
        parts = [part.strip() for part in text.split(",")] if text else []
        for position, part in enumerate(sorted(parts, key=lambda part: "=" in part)):
            role, by_name, name = (piece.strip() for piece in part.partition("="))
            if part == "-":
                continue
            if role not in (choices := [*_ROLES, "dates"] if by_name else _ROLES):
                raise PlsaError(f"--columns: '{role}' is not a role. {suggest(role, choices)}")
            if role in positions or role in names:
                raise PlsaError(f"--columns names {role} twice. Name it once.")
            if by_name:
                names[role] = name
            else:
                positions[role] = position
        dates = names.pop("dates", None)
        if dates not in (None, "dmy", "mdy"):
            raise PlsaError(f"--columns: dates={dates} is not an order. Use dates=dmy or dates=mdy.")
        if timeless := names.get("time", "").lower() == "none":
            del names["time"]
        return cls(positions, names, timeless, dates)

    def is_header(self, cells: Sequence[str], least: int = 2) -> bool:
        """Whether these cells name at least so many roles."""
        given = {name.casefold() for name in self.names.values()}
        found = {column for role in _USUAL_NAMES for column in named(role, cells)}
        return len(found | {column for column, cell in enumerate(cells) if cell.casefold() in given}) >= least

    def are_guessed(self, table: Table) -> bool:
        return table.header is None and not self.positions

    def locate(self, table: Table, needed: Sequence[str], optional: Sequence[str]) -> dict[str, int]:
        """The column of each role that the table has."""
        roles = [role for role in (*needed, *optional) if not (role == "time" and self.timeless)]
        found = self.positions | {role: _column_called(name, table) for role, name in self.names.items()}
        if self.are_guessed(table):
            found = _by_position(table, needed)
        elif table.header and not self.positions:
            for role in roles:
                if role not in found:
                    found |= _by_usual_name(role, table, taken=list(found.values()))
        found = {role: found[role] for role in roles if role in found}
        for role in (*needed, *found):
            if found.get(role, table.width) >= table.width:
                raise PlsaError(_no_column(role, table, needed))
        if len(set(found.values())) < len(found):
            raise PlsaError(f"--columns gives one column of {table.name} two roles. Give each its own.")
        return found


def _no_column(role: str, table: Table, needed: Sequence[str]) -> str:
    has = ", ".join(map(repr, table.header[:20])) if table.header else f"{table.width}, with no header"
    remedy = f"Name it with --columns {role}=NAME, or give" if table.header else "Add it, or give"
    if role == "prediction":
        return f"{table.name} has no prediction column (its columns: {has}). Give user,item,prediction."
    return (
        f"{table.name} has no {role} column (its columns: {has}). "
        f"{remedy} the roles in order, as in --columns {','.join(needed)}."
    )


def _column_called(name: str, table: Table) -> int:
    if table.header is None:
        raise PlsaError(
            f"{table.name} has no header with a column '{name}'. "
            "Give the roles in order, as in --columns user,item,rating."
        )
    for spell in (str, str.casefold):
        if spell(name) in (header := [spell(cell) for cell in table.header]):
            return header.index(spell(name))
    raise PlsaError(f"{table.name} has no column '{name}'. {suggest(name, table.header)}")


def _by_usual_name(role: str, table: Table, taken: list[int]) -> dict[str, int]:
    columns = [column for column in named(role, table.header or []) if column not in taken]
    if len(columns) > 1:
        raise PlsaError(
            f"{table.name}: columns {columns[0] + 1} and {columns[1] + 1} could both be the {role}. "
            "Rename one, or give the roles in order with --columns, with - for a column to skip."
        )
    return {role: columns[0]} if columns else {}


def _by_position(table: Table, needed: Sequence[str]) -> dict[str, int]:
    def holds_times(column: int) -> bool:
        cells = table.sample_of(column)
        return 2 * sum(map(looks_like_time, cells)) > len(cells)

    if "user" not in needed and (table.width == 2 or holds_times(2)):
        roles = ["item", "rating", "time"]
    elif list(needed) == ["user", "item"] and holds_times(2):
        roles = ["user", "item", "time"]
    else:
        roles = ["user", "item", "prediction" if "prediction" in needed else "rating"]
        if holds_times(3) or all(map(is_number, table.sample_of(3))):
            roles.append("time")
    if table.width > len(roles):
        log.warning(f"{table.name}: read the columns as {','.join(roles)} and ignored the rest.")
    return {role: column for column, role in enumerate(roles[: table.width])}
