"""DuckDB as the engine that reads and writes tables, with a scratch folder to work in."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import duckdb

from plsa_cli import cores, memory
from plsa_cli.files import scratch_folder


def connect() -> duckdb.DuckDBPyConnection:
    """A private database that fetches no extension and leaves no file."""
    database = duckdb.connect(
        config={
            "threads": cores.limit(),
            "memory_limit": f"{memory.total()}B",  # Left to itself, it takes Slurm's "no limit" for no memory.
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
    return f"CASE WHEN {whole} THEN try_cast({column} AS BIGINT)::VARCHAR ELSE {column}::VARCHAR END"


def reason(error: Exception) -> str:
    """What a library's error says, on one line."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return text.splitlines()[0].rstrip(".")


@dataclass
class Workspace:
    folder: Path
    cleanup: ExitStack

    def new_file(self) -> Path:
        return self.folder / uuid.uuid4().hex

    @cached_property
    def database(self) -> duckdb.DuckDBPyConnection:
        return self.cleanup.enter_context(connect())


@contextmanager
def workspace() -> Iterator[Workspace]:
    with scratch_folder() as folder, ExitStack() as cleanup:
        yield Workspace(folder, cleanup)
