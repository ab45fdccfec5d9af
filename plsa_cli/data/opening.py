"""Telling a source's form from its content, and opening it as a table."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

import duckdb
import pandas as pd

from plsa_cli.data.columns import Columns
from plsa_cli.data.database import Workspace, identifier, literal, number_as_text, reason, workspace
from plsa_cli.data.delimited import open_delimited
from plsa_cli.data.netflix import is_netflix, open_netflix, open_netflix_folder
from plsa_cli.data.streams import decode, open_bytes
from plsa_cli.data.table import FrameTable, SqlTable, Table
from plsa_cli.errors import PlsaError

_PARQUET = b"PAR1\x15"
_ZIP_OR_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@contextmanager
def open_table(source: Path | pd.DataFrame, columns: Columns) -> Iterator[Table]:
    if isinstance(source, pd.DataFrame):
        yield FrameTable.of(source)
        return
    try:
        with workspace() as space:
            yield (
                open_netflix_folder(source, space) if source.is_dir() else _open_file(source, columns, space)
            )
    except (duckdb.Error, OSError) as error:
        raise PlsaError(
            f"Cannot read {source}: {reason(error)}. Check the file, and that the temporary folder has room."
        ) from error


def _open_file(path: Path, columns: Columns, space: Workspace) -> Table:
    name = str(path)
    with open_bytes(path) as (first, rest):
        if first.startswith(_PARQUET):
            return _open_parquet(chain([first], rest), name, space)
        if first.startswith(_ZIP_OR_WORKBOOK) or first[257:263] in (b"ustar\0", b"ustar "):
            raise PlsaError(f"{name} is an archive or a workbook. Unpack it, or save the sheet as CSV.")
        blocks = decode(first, rest, name)
        start = "".join(islice(blocks, 2))  # A last line with no line end comes as a block of its own.
        if is_netflix(start):
            return open_netflix([(name, chain([start], blocks))], name, start, space)
        return open_delimited(chain([start], blocks), name, columns, space)


def _open_parquet(blocks: Iterable[bytes], name: str, space: Workspace) -> Table:
    copy = space.folder / "rows"  # A pipe cannot seek, and DuckDB would take a name as a pattern.
    with copy.open("wb") as file:
        file.writelines(blocks)
    parquet = f"read_parquet({literal(copy)}, hive_partitioning = false)"
    described = space.database.sql(f"FROM {parquet}")
    selected = []
    for index, (column, kind) in enumerate(zip(described.columns, described.types, strict=True)):
        is_float = kind.id in ("float", "double", "decimal")
        text = number_as_text(identifier(column)) if is_float else f"{identifier(column)}::VARCHAR"
        selected.append(f"{text} AS c{index}")
    return SqlTable(
        name=name,
        header=described.columns,
        width=len(selected),
        sample=[],
        database=space.database,
        relation=f"(SELECT {', '.join(selected)} FROM {parquet})",
    )
