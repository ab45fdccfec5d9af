"""Tables whose cells have types: frames, Parquet, JSON and sparse matrices. A value is spelt alike in all."""

import glob
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plsa_cli.arrays import Array
from plsa_cli.data.io import names
from plsa_cli.data.io.database import Workspace, identifier, literal, number_as_text
from plsa_cli.data.io.table import ID_ROLES, SAMPLE_ROWS, Batch, RawTable, Scan, SqlTable, cells_of
from plsa_cli.errors import PlsaError


def as_text(value: object) -> str:
    """A whole number has no point. Bytes are UTF-8, or else spelt in hexadecimal."""
    if isinstance(value, str):
        return value
    if isinstance(value, int):  # As most ids are. The checks below would take four times as long.
        return str(value)
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating | Decimal) and abs(float(value)) < 1e18 and value == int(value):
        return str(int(value))
    if isinstance(value, bytes):
        text = value.decode(errors="ignore")
        return text if text.encode() == value else value.hex()
    return str(value)


def _sql_as_text(column: str, kind: str) -> str:
    """The spelling of `as_text`."""
    match kind:
        case "float" | "double":
            return number_as_text(f"{column}::DOUBLE")
        case "decimal":
            return number_as_text(column)
        case "blob":
            return f"coalesce(try(decode({column})), lower(hex({column})))"
        case "boolean":
            return f"CASE {column} WHEN true THEN 'True' WHEN false THEN 'False' END"
        case "json":
            number = number_as_text(f"try_cast({column} AS DOUBLE)")
            return f"CASE json_type({column}) WHEN 'DOUBLE' THEN {number} ELSE {column} ->> '$' END"
    return f"{column}::VARCHAR"


def since_1970(moments: pd.Series | pd.DatetimeIndex) -> Array:
    """Datetimes as seconds. Those without a zone are UTC."""
    utc = pd.DatetimeIndex(pd.to_datetime(moments, utc=True)).tz_localize(None).as_unit("us").to_numpy()
    return (utc - np.datetime64(0, "us")) / np.timedelta64(1, "s")


@dataclass(kw_only=True)
class FrameTable(RawTable):
    frame: pd.DataFrame

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str = "the data frame", matrix: bool = False) -> "FrameTable":
        """An index that has a name is a column. That of a matrix is its users, named or not."""
        nameless = list(frame.columns) == list(range(frame.shape[1]))
        if matrix and isinstance(frame.columns, pd.MultiIndex):
            frame = frame.set_axis(frame.columns.get_level_values(-1), axis=1)
        if any(frame.index.names) or (matrix and not _has_column_of_users(frame)):
            frame, nameless = frame.reset_index(allow_duplicates=True), False
        rows = frame.iloc[:SAMPLE_ROWS, :SAMPLE_ROWS].to_numpy(object)
        return cls(
            name=name,
            header=None if nameless else list(map(as_text, frame.columns)),
            width=frame.shape[1],
            sample=[list(map(as_text, row)) for row in rows],
            text_columns=frozenset(
                at for at, cells in enumerate(rows.T) if any(isinstance(cell, str) for cell in cells)
            ),
            frame=frame,
        )

    def grid(self) -> Array:
        return self.frame.to_numpy(object)

    def scan(self, columns: dict[str, int]) -> Scan:
        ids, batch = {}, Batch({}, {})
        for role, position in columns.items():
            column = self.frame.iloc[:, position]
            if role in ID_ROLES:
                batch.codes[role], distinct = self._factorize(column)
                ids[role] = [*map(as_text, distinct), ""]  # A missing id has the code -1.
            elif role == "time" and column.dtype.kind == "M":
                batch.cells[role] = cells_of(since_1970(column), column)._replace(are_seconds=True)
            elif column.dtype.kind in "biuf":
                batch.cells[role] = cells_of(column.to_numpy(float, na_value=np.nan), column)
            else:
                batch.cells[role] = cells_of(np.full(len(column), np.nan), column)
        return Scan(len(self.frame), ids, iter([batch]))

    def _factorize(self, column: pd.Series) -> tuple[Array, list]:
        if isinstance(column.dtype, pd.CategoricalDtype):
            return column.cat.codes.to_numpy(), column.cat.categories.tolist()
        try:
            codes, distinct = pd.factorize(np.asarray(column) if column.dtype == "str" else column)
        except TypeError as error:
            raise PlsaError(
                f"{self.name}: column '{column.name}' holds several ids per row. Give a row for each."
            ) from error
        if column.dtype.kind == "f" and (np.spacing(np.abs(np.asarray(distinct))) > 1).any():
            raise PlsaError(
                f"{self.name}: column '{column.name}' holds floats too large to keep their last digits, so ids "
                "may have merged. Read that column as text."
            )
        return codes, distinct.tolist()


def _has_column_of_users(frame: pd.DataFrame) -> bool:
    if not (isinstance(frame.index, pd.RangeIndex) and frame.shape[1]):
        return False
    return names.heads_ids(str(frame.columns[0])) or frame.dtypes.iloc[0].kind == "O"


def from_sparse(matrix: Any, name: str, first_id: int) -> FrameTable:
    """Each stored entry is a rating, by its row's number of its column's."""
    entries = matrix.tocoo(copy=True)
    if matrix.format == "bsr":  # Its blocks are padded with zeros.
        entries.eliminate_zeros()
    ids = {"user": entries.row + first_id, "item": entries.col + first_id}
    return FrameTable.of(pd.DataFrame(ids | {"rating": entries.data}), name)


def _from_sql(rows: str, name: str, space: Workspace, is_frame: bool = True) -> SqlTable:
    """Parquet counts as a frame: pandas reads its text as text."""
    described = space.database.sql(f"FROM {rows}")
    kinds = ["json" if str(kind) == "JSON" else kind.id for kind in described.types]
    texts = map(_sql_as_text, map(identifier, described.columns), kinds)
    relation = f"(SELECT {', '.join(f'{text} AS c{at}' for at, text in enumerate(texts))} FROM {rows})"
    sample = space.database.sql(f"FROM {relation} LIMIT {SAMPLE_ROWS}").fetchall()
    return SqlTable(
        name=name,
        header=described.columns,
        width=len(kinds),
        sample=[[cell or "" for cell in row] for row in sample],
        text_columns=frozenset(
            at for at, kind in enumerate(kinds) if kind in ("varchar", "enum") and is_frame
        ),
        database=space.database,
        relation=relation,
    )


def from_parquet(parts: list[Path], name: str, space: Workspace) -> SqlTable:
    """Folders named as in `year=2020` add a column."""
    files = ", ".join(literal(glob.escape(str(part))) for part in parts)
    options = f"hive_partitioning = {len(parts) > 1}, hive_types_autocast = false"
    return _from_sql(f"read_parquet([{files}], {options})", name, space)


def from_json(path: Path, name: str, space: Workspace) -> SqlTable:
    """A record per line, or a list of records. No type is guessed, so dates meet the same rules as in CSV."""
    options = "records = true, maximum_depth = 1, hive_partitioning = false"
    return _from_sql(f"read_json({literal(path)}, {options})", name, space, is_frame=False)


def from_arrow(frame: Any, space: Workspace) -> SqlTable:
    space.database.from_arrow(frame.__arrow_c_stream__()).create("frame")  # A stream can be read only once.
    return _from_sql("frame", "the data frame", space)
