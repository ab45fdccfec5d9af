"""The Netflix Prize's layout: a line `movie:`, and then a line for each of its users."""

import re
import tarfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

from plsa_cli.data.io.database import Workspace
from plsa_cli.data.io.delimited import TextTable, copy_rows
from plsa_cli.data.io.streams import decode, lines_of, whole_lines
from plsa_cli.errors import PlsaError
from plsa_cli.progress import track

RATINGS_FILES = ("combined_data_*.txt", "mv_*.txt")
INNER_ARCHIVE = "training_set.tar"
_START = re.compile(r"\s*\d+: *\n(?:\s*\d+: *\n)*\s*(\d+(?:,.*)?)\n")
_MOVIE = re.compile(r"\n(\d+): *$", re.MULTILINE)
_HEADERS = [["item", "user"], ["item", "user", "date"], ["item", "user", "rating", "date"]]


def is_netflix(start: str) -> bool:
    return _START.match(start) is not None


def open_netflix_folder(folder: Path, space: Workspace) -> TextTable | None:
    """None if it is no copy."""
    for place in (folder, folder / "training_set", folder / "training_set" / "training_set"):
        for pattern in RATINGS_FILES:
            if paths := sorted(place.glob(pattern)):
                files = ((str(path), lines_of(path)) for path in track(paths, "Reading"))
                return open_netflix(files, str(folder), "", space)
    if not (folder / INNER_ARCHIVE).is_file():
        return None
    with tarfile.open(folder / INNER_ARCHIVE) as archive:
        members = sorted(
            {member.name: member for member in archive if fnmatch(member.name, "*mv_*.txt")}.items()
        )
        contents = ((name, file.read()) for name, member in members if (file := archive.extractfile(member)))
        texts = ((name, whole_lines(decode(content, [], "utf-8", name), name)) for name, content in contents)
        return open_netflix(texts, str(folder), "", space)


def _with_movies(blocks: Iterable[str], name: str) -> Iterator[str]:
    """The same lines with their movie in front. A movie's own line becomes empty."""
    movie = None
    for block in blocks:
        before, *sections = _MOVIE.split("\n" + block[:-1])
        if movie is None and before.strip():
            raise PlsaError(f"{name} does not start with a movie, as in '1:'. Get a fresh copy.")
        parts = [_prefixed(before, movie)]
        for movie, lines in zip(sections[::2], sections[1::2], strict=True):
            parts.append("\n" + _prefixed(lines, movie))
        yield "".join(parts)[1:] + "\n"


def _prefixed(lines: str, movie: str | None) -> str:
    if "\n\n" in lines or lines.endswith("\n"):
        return re.sub(r"\n(?=.)", f"\n{movie},", lines)
    return lines.replace("\n", f"\n{movie},")


def open_netflix(
    files: Iterable[tuple[str, Iterable[str]]], name: str, start: str, space: Workspace
) -> TextTable:
    """One table from the text of each named file. `start` is how the first begins."""
    names: list[str] = []
    lines_before = [0]

    def rows() -> Iterator[str]:
        for file, blocks in files:
            names.append(file)
            lines_before.append(lines_before[-1])
            for block in _with_movies(blocks, file):
                lines_before[-1] += block.count("\n")
                yield block

    def where(line: int) -> str:
        file = bisect_left(lines_before, line) - 1
        return f"{names[file]}, line {line - lines_before[file]}"

    first_row = _START.match(start)
    header = _HEADERS[min(first_row[1].count(","), 2) if first_row else 2]
    return copy_rows(
        rows(),
        space,
        name=name,
        separator=",",
        header=header,
        width=len(header),
        sample=[],
        first_line=1,
        where=where,
    )
