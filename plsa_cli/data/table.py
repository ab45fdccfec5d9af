"""A table in any form, before its columns have a meaning."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from plsa_cli.arrays import Array
from plsa_cli.data.times import since_1970

ID_ROLES = ("user", "item")
SAMPLE_ROWS = 200
_VECTORS_A_BATCH = 128  # Of 2,048 rows each.


@dataclass(frozen=True)
class Cells:
    """Part of a column: plain numbers as numbers, and anything else as text."""

    numbers: Array
    text_rows: Array
    texts: Array


@dataclass(frozen=True)
class Batch:
    codes: dict[str, Array]
    cells: dict[str, Cells]


@dataclass(frozen=True)
class Scan:
    """Every row of a table, in order. A batch's codes point into `ids`, where a missing id is empty."""

    rows: int
    ids: dict[str, list[str]]
    batches: Iterator[Batch]


@dataclass(kw_only=True)
class Table(ABC):
    name: str
    header: list[str] | None
    width: int
    sample: list[list[str]]
    """The first rows, for a table without a header."""
    decimal_commas: bool = False

    def sample_of(self, column: int) -> list[str]:
        return [row[column] for row in self.sample if column < len(row) and row[column]]

    def label(self, column: int) -> str:
        return f"column '{self.header[column]}'" if self.header else f"column {column + 1}"

    def place(self, row: int) -> str:
        return f"{self.name}, row {row + 1}"

    @abstractmethod
    def scan(self, columns: dict[str, int]) -> Scan:
        """Read the columns that have a role."""


@dataclass(kw_only=True)
class SqlTable(Table):
    """A file that DuckDB reads twice, first for its ids, so that memory never holds its text."""

    database: duckdb.DuckDBPyConnection
    relation: str
    """SQL for the rows, as text columns c0, c1 and so on."""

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
        while len(frame := result.fetch_df_chunk(_VECTORS_A_BATCH)):
            yield Batch(
                {role: frame[role].to_numpy() for role in roles if role in ID_ROLES},
                {
                    role: _cells(frame[f"{role}_number"].to_numpy(), frame[f"{role}_text"])
                    for role in roles
                    if role not in ID_ROLES
                },
            )


def _cells(numbers: Array, column: pd.Series) -> Cells:
    rows = np.flatnonzero(np.isnan(numbers))
    texts = column.iloc[rows]
    return Cells(numbers, rows[texts.notna()], texts.dropna().astype(str).to_numpy(object))


def as_text(value: object) -> str:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return "" if pd.isna(value) is True else str(value)


@dataclass(kw_only=True)
class FrameTable(Table):
    frame: pd.DataFrame

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "FrameTable":
        if any(frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        nameless = list(frame.columns) == list(range(frame.shape[1]))
        rows = frame.head(SAMPLE_ROWS if nameless else 0).itertuples(index=False)
        return cls(
            name="the data frame",
            header=None if nameless else [str(name) for name in frame.columns],
            width=frame.shape[1],
            sample=[[as_text(cell) for cell in row] for row in rows],
            frame=frame,
        )

    def scan(self, columns: dict[str, int]) -> Scan:
        ids, batch = {}, Batch({}, {})
        for role, position in columns.items():
            column = self.frame.iloc[:, position]
            if role in ID_ROLES:
                batch.codes[role], distinct = _factorize(column)
                ids[role] = [*map(as_text, distinct), ""]  # A missing id has the code -1.
            elif role == "time" and column.dtype.kind == "M":
                batch.cells[role] = _cells(since_1970(column), column)
            elif column.dtype.kind in "biuf":
                batch.cells[role] = _cells(column.to_numpy(float, na_value=np.nan), column)
            else:
                batch.cells[role] = _cells(np.full(len(column), np.nan), column)
        return Scan(len(self.frame), ids, iter([batch]))


def _factorize(column: pd.Series) -> tuple[Array, list]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(), column.cat.categories.tolist()
    codes, distinct = pd.factorize(np.asarray(column) if column.dtype == "str" else column)
    return codes, distinct.tolist()
