"""A table in any form, before its columns have a meaning."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pandas as pd

from plsa_cli.arrays import Array

ID_ROLES = ("user", "item")
SAMPLE_ROWS = 200
_VECTORS_PER_BATCH = 128  # Of 2,048 rows each.


@dataclass(frozen=True, kw_only=True)
class Expected:
    """What is known of a table before it is opened."""

    width: int = 3
    """The fewest columns that will do."""
    names: tuple[str, ...] = ()
    """Names in its header that are not the usual ones."""
    encoding: str | None = None
    matrix: bool = False
    """A matrix may be of any width, and its first row is not taken off as a header."""


class ColumnPart(NamedTuple):
    """Part of a column: plain numbers as numbers, and anything else as text."""

    numbers: Array
    text_rows: Array
    texts: Array
    are_seconds: bool = False
    """Whether the numbers come from datetimes, so that their unit is known."""


@dataclass(frozen=True)
class Batch:
    codes: dict[str, Array]
    cells: dict[str, ColumnPart]


@dataclass(frozen=True)
class Scan:
    """Every row of a table, in order. A batch's codes point into `ids`, where a missing id is empty."""

    rows: int
    ids: dict[str, list[str]]
    batches: Iterator[Batch]


@dataclass(kw_only=True)
class RawTable(ABC):
    name: str
    header: list[str] | None
    width: int
    sample: list[list[str]]
    """The first rows, as text."""
    decimal_commas: bool = False
    encoding: str = "UTF-8"
    text_columns: frozenset[int] = frozenset()
    """In a table whose cells have types."""

    def sample_of(self, column: int) -> list[str]:
        return [row[column] for row in self.sample if column < len(row) and row[column]]

    def label(self, column: int) -> str:
        name = self.header and self.header[column]
        return f"column '{name}'" if name else f"column {column + 1}"

    def roles_in_words(self, columns: dict[str, int]) -> str:
        return ", ".join(f"{role} = {self.label(column)}" for role, column in columns.items()).replace(
            "column '", "'"
        )

    def place(self, row: int) -> str:
        return f"{self.name}, row {row + 1}"

    @abstractmethod
    def scan(self, columns: dict[str, int]) -> Scan:
        """Read the columns that have a role."""

    @abstractmethod
    def grid(self) -> Array:
        """Every cell below the header, as objects."""


@dataclass(kw_only=True)
class SqlTable(RawTable):
    """A file that DuckDB reads twice, first for its ids, so that memory never holds its text."""

    database: duckdb.DuckDBPyConnection
    relation: str
    """SQL for the rows, as text columns c0, c1 and so on."""

    def grid(self) -> Array:
        return self.database.sql(f"FROM {self.relation}").df().to_numpy(object)

    def scan(self, columns: dict[str, int]) -> Scan:
        ids = {role: f"coalesce(c{column}, '')" for role, column in columns.items() if role in ID_ROLES}
        rows = self._count_ids(ids)
        if not rows:
            return Scan(0, {role: [] for role in ids}, iter([]))
        texts: dict[str, Any] = {}
        selected = []
        for role, column in columns.items():
            if role in ids:
                distinct = f'SELECT "{role}" AS id FROM ids WHERE id IS NOT NULL ORDER BY length(id), id'
                self.database.execute(f"CREATE TYPE {role}_id AS ENUM ({distinct})")
                texts[role] = self.database.execute(distinct).fetchnumpy()["id"].tolist()
                selected.append(f'enum_code({ids[role]}::{role}_id) AS "{role}"')
            else:
                number = f"try_cast(c{column} AS DOUBLE)"
                selected.append(f"{number} AS {role}_number")
                selected.append(f"CASE WHEN {role}_number IS NULL THEN c{column} END AS {role}_text")
        return Scan(rows, texts, self._batches(selected, list(columns)))

    def _count_ids(self, ids: dict[str, str]) -> int:
        selected = ", ".join(f'{text} AS "{role}"' for role, text in ids.items())
        roles = ", ".join(f'"{role}"' for role in ids)
        self.database.execute(
            f"CREATE TABLE ids AS SELECT {roles}, count(*) AS count "
            f"FROM (SELECT {selected} FROM {self.relation}) GROUP BY GROUPING SETS ({roles})"
        )
        return self.database.sql("SELECT coalesce(sum(count), 0) FROM ids").fetchall()[0][0] // len(ids)

    def _batches(self, selected: list[str], roles: list[str]) -> Iterator[Batch]:
        self.database.execute("SET streaming_buffer_size = '64MB'")
        result = self.database.execute(f"SELECT {', '.join(selected)} FROM {self.relation}")
        while len(frame := result.fetch_df_chunk(_VECTORS_PER_BATCH)):
            yield Batch(
                {role: frame[role].to_numpy() for role in roles if role in ID_ROLES},
                {
                    role: cells_of(frame[f"{role}_number"].to_numpy(), frame[f"{role}_text"])
                    for role in roles
                    if role not in ID_ROLES
                },
            )


def cells_of(numbers: Array, column: pd.Series) -> ColumnPart:
    rows = np.flatnonzero(np.isnan(numbers))
    texts = column.iloc[rows]
    return ColumnPart(numbers, rows[texts.notna()], texts.dropna().astype(str).to_numpy(object))
