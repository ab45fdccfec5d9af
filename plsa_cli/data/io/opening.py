"""Telling a source's form from its content, and opening it as a table."""

import csv
import io
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from plsa_cli.data.io import frames, names, netflix
from plsa_cli.data.io.database import Workspace, reason, workspace
from plsa_cli.data.io.delimited import open_delimited
from plsa_cli.data.io.frames import FrameTable, as_text
from plsa_cli.data.io.streams import decode, encoding_of, open_bytes, whole_lines
from plsa_cli.data.io.table import Expected, RawTable
from plsa_cli.errors import PlsaError, suggest
from plsa_cli.files import file_and_member
from plsa_cli.progress import log

_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_NOT_A_TABLE = re.compile(r"(^|/)(\.|__MACOSX|readme|licen[cs]e)|/$|\.(md|pdf|html|png|jpg)$", re.IGNORECASE)
_OTHER_FORMS = {
    rb"SQLite format 3": "an SQLite database",
    rb".{8}DUCK": "a DuckDB database",
    rb".{257}ustar": "a tar archive",
    rb"7z\xbc\xaf": "a 7-Zip archive",
    rb"Rar!\x1a": "a RAR archive",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb"ARROW1|FEA1\0": "an Arrow or Feather file",
    rb"\x89HDF": "an HDF5 file",
    rb"MATLAB \d": "a MATLAB file",
    rb"\x93NUMPY": "a NumPy file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"RD[XAB]\d\n|X\n\0\0\0": "an R data file",
    rb"Obj\x01": "an Avro file",
    rb"%PDF-": "a PDF document",
    rb"\s*<(\?xml|!(?i:doctype)|html|table)": "an HTML or XML page",
    rb"\s*\[\s*\[": "a JSON list of lists",
    rb"version https://git-lfs": "a Git LFS pointer to a file that was never fetched",
    rb".{4}\0\0\0\0\{": "a model file",
}


@contextmanager
def open_table(source: Any, expected: Expected) -> Iterator[RawTable]:
    """`source` is a path, a pandas, Polars or Arrow frame, a sparse matrix or a NumPy array."""
    if isinstance(source, pd.DataFrame | pd.Series) or (isinstance(source, np.ndarray) and source.ndim == 2):
        yield FrameTable.of(pd.DataFrame(source), matrix=expected.matrix)
    elif hasattr(source, "tocoo"):
        yield frames.from_sparse(source, "the sparse matrix", first_id=0)
    elif isinstance(source, Path) or hasattr(source, "__arrow_c_stream__"):
        try:
            with workspace() as space:
                is_path = isinstance(source, Path)
                yield _open_path(source, expected, space) if is_path else frames.from_arrow(source, space)
        except (duckdb.Error, OSError, zipfile.BadZipFile, tarfile.TarError) as error:
            name = source if isinstance(source, Path) else "the data frame"
            raise PlsaError(
                f"Cannot read {name}: {reason(error)}. Check it, and that the temporary folder has room."
            ) from error
    else:
        raise PlsaError(f"Cannot read a {type(source).__name__}. Give a name, a path or a data frame.")


def _open_path(path: Path, expected: Expected, space: Workspace) -> RawTable:
    if not path.is_dir():
        file, member = file_and_member(path)
        return _open_file(file, member, str(file), expected, space)
    if table := netflix.open_netflix_folder(path, space):
        return table
    parts = [part for part in sorted(path.rglob("*.parquet")) if part.is_file() and part.name[0] not in "._"]
    if not parts or (path / "_delta_log").exists():  # A Delta table keeps the parts that it has replaced.
        raise PlsaError(f"{path} is a folder, and not one of Parquet parts. Name the ratings file itself.")
    log.info(f"{path}: reading {len(parts):,} Parquet files as one table.")
    return frames.from_parquet(parts, str(path), space)


def _copy(blocks: Iterable[bytes], space: Workspace) -> Path:
    """For readers that seek, which a pipe cannot."""
    path = space.new_file()
    with path.open("wb") as file:
        file.writelines(blocks)
    return path


def _open_file(path: Path, member: str, name: str, expected: Expected, space: Workspace) -> RawTable:
    with open_bytes(path) as (first, rest):
        if first.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _open_package(_copy(chain([first], rest), space), member, name, expected, space)
        if member:
            raise PlsaError(
                f"{name} is not a workbook or a zip file, so it holds no '{member}'. Check the path."
            )
        if first.startswith(b"PAR1\x15"):
            return frames.from_parquet([_copy(chain([first], rest), space)], name, space)
        if first.startswith(b"%%MatrixMarket"):
            return _open_matrix_market(_copy(chain([first], rest), space), name, expected)
        for mark, form in _OTHER_FORMS.items():
            if re.match(mark, first, re.DOTALL):
                raise PlsaError(
                    f"{name} is {form}, which is not read as a table. Give CSV, Parquet or JSON records."
                )
        encoding = encoding_of(first, expected.encoding, name)
        table = _open_text(decode(first, rest, encoding, name), name, expected, space)
    table.encoding = encoding
    return table


def _open_text(blocks: Iterator[str], name: str, expected: Expected, space: Workspace) -> RawTable:
    start = next(blocks)
    if _JSON.match(start):
        return frames.from_json(_copy(map(str.encode, chain([start], blocks)), space), name, space)
    blocks = whole_lines(chain([start], blocks), name)
    start = "".join(islice(blocks, 2))  # A last line with no line end comes as a block of its own.
    if netflix.is_netflix(start):
        return netflix.open_netflix([(name, chain([start], blocks))], name, start, space)
    return open_delimited(chain([start], blocks), name, expected, space)


def _open_matrix_market(path: Path, name: str, expected: Expected) -> RawTable:
    from scipy.io import mmread

    try:
        matrix = mmread(path, spmatrix=False)
    except (ValueError, OverflowError, MemoryError) as error:
        raise PlsaError(
            f"{name} is a damaged Matrix Market file: {reason(error)}. Get a fresh copy."
        ) from error
    if isinstance(matrix, np.ndarray):
        rows, columns = (range(1, size + 1) for size in matrix.shape)
        return FrameTable.of(pd.DataFrame(matrix, rows, columns), name, expected.matrix)
    return frames.from_sparse(matrix, name, first_id=1)


def _choose(parts: Sequence[str], member: str, name: str, is_likely: Callable[[str], object]) -> str:
    """The sheet or file that was named, or else the only one that could be meant."""
    if member:
        if member not in parts:
            raise PlsaError(f"{name} holds no '{member}'. {suggest(member, parts)}")
        return member
    if not parts:
        raise PlsaError(f"{name} holds no table. Give a file with a row for each rating.")
    likely = parts if len(parts) == 1 else list(filter(is_likely, parts))
    if len(likely) != 1:
        raise PlsaError(
            f"{name} holds several tables: {', '.join(parts[:10])}. "
            f"Name one, as in '{name}/{(likely or parts)[0]}'."
        )
    return likely[0]


def _open_package(path: Path, member: str, name: str, expected: Expected, space: Workspace) -> RawTable:
    if not zipfile.is_zipfile(path):
        return _open_workbook(path, member, name, expected, space)
    with zipfile.ZipFile(path) as archive:
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            return _open_workbook(path, member, name, expected, space)
        files = [file for file in archive.namelist() if not _NOT_A_TABLE.search(file)]
        by_name = [file for file in files if PurePosixPath(file).name == member]
        chosen = by_name[0] if len(by_name) == 1 else _choose(files, member, name, lambda _: True)
        if chosen.lower().endswith(".zip"):
            raise PlsaError(f"{name} holds another archive. Unpack it.")
        try:
            with archive.open(chosen) as packed, (unpacked := space.new_file()).open("wb") as file:
                shutil.copyfileobj(packed, file)
        except (
            RuntimeError,
            EOFError,
            zlib.error,
        ) as error:  # The first means encryption or an unknown method.
            raise PlsaError(
                f"Cannot unpack {name}: {reason(error)}. Unpack it, or get a fresh copy."
            ) from error
    return _open_file(unpacked, "", f"{name}/{chosen}", expected, space)


def _open_workbook(path: Path, member: str, name: str, expected: Expected, space: Workspace) -> RawTable:
    """A sheet is read as the CSV that it would be saved as, so that titles and empty rows are passed over alike."""
    from python_calamine import CalamineError

    try:
        with path.open("rb") as file:
            read = pd.read_excel(file, None, header=None, dtype=object, na_filter=False, engine="calamine")
    except CalamineError as error:
        raise PlsaError(
            f"{name} is a damaged workbook or archive: {reason(error)}. Get a fresh copy."
        ) from error

    sheets = {sheet: frame.to_numpy().tolist() for sheet, frame in read.items()}

    def has_names(sheet: str) -> bool:
        return any(names.count_known(list(map(as_text, row))) >= expected.width for row in sheets[sheet][:20])

    chosen = _choose([sheet for sheet, rows in sheets.items() if rows], member, name, has_names)
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
        map(as_text, row) for row in sheets[chosen]
    )
    name = f"{name}/{chosen}" if len(sheets) > 1 else name
    return open_delimited(iter([text.getvalue()]), name, expected, space, separator=",")
