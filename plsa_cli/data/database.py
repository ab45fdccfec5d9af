"""DuckDB as the engine that reads and writes tables, with a scratch folder to work in."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import duckdb

from plsa_cli import cores


def connect() -> duckdb.DuckDBPyConnection:
    """A private database that fetches no extension and leaves no file."""
    database = duckdb.connect(
        config={
            "threads": cores.limit(),
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": "",
        }
    )
    database.execute("SET enable_progress_bar = false")
    return database


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def number_as_text(column: str) -> str:
    """SQL that spells a float in full, and a whole one without `.0`."""
    whole = f"{column} = trunc({column}) AND abs({column}) < 1e18"
    return f"CASE WHEN {whole} THEN {column}::BIGINT::VARCHAR ELSE {column}::VARCHAR END"


def reason(error: Exception) -> str:
    """What a library's error says, on one line."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return text.splitlines()[0].rstrip(".")


@dataclass
class Workspace:
    folder: Path
    cleanup: ExitStack

    @cached_property
    def database(self) -> duckdb.DuckDBPyConnection:
        return self.cleanup.enter_context(connect())


@contextmanager
def workspace() -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="plsa-") as folder, ExitStack() as cleanup:
        yield Workspace(Path(folder), cleanup)
