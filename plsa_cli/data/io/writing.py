"""Writing a frame as CSV that reads back exactly."""

import shutil
from pathlib import Path
from typing import BinaryIO

import duckdb
import pandas as pd

from plsa_cli.data.io.database import identifier, literal, number_as_text, reason, workspace
from plsa_cli.errors import PlsaError
from plsa_cli.files import replacing


def write_csv(frame: pd.DataFrame, target: Path | BinaryIO) -> None:
    """Write UTF-8 with a header. A path is written whole or not at all."""
    try:
        with workspace() as space:
            if isinstance(target, Path):
                with replacing(target) as scratch:
                    _copy(frame, scratch, space.database)
            else:
                _copy(frame, space.folder / "rows", space.database)
                with (space.folder / "rows").open("rb") as rows:
                    shutil.copyfileobj(rows, target)
                target.flush()
    except BrokenPipeError:
        raise
    except (duckdb.IOException, OSError) as error:
        name = target if isinstance(target, Path) else "the output"
        cause = (
            reason(error).rpartition(": ")[2].partition('"')[0]
        )  # DuckDB wraps it in a file name and JSON.
        raise PlsaError(f"Cannot write {name}: {cause}. Choose another place, or make room.") from error


def _copy(frame: pd.DataFrame, path: Path, database: duckdb.DuckDBPyConnection) -> None:
    selected = []
    for name, kind in frame.dtypes.items():
        column = identifier(str(name))
        selected.append(f"{number_as_text(column)} AS {column}" if kind.kind == "f" else column)
    database.register("frame", frame)
    database.execute(
        f"COPY (SELECT {', '.join(selected)} FROM frame) TO {literal(path)} "
        "(FORMAT csv, HEADER, USE_TMP_FILE false)"
    )
