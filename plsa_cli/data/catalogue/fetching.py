"""Getting named files out of an archive, a folder or an address."""

import gzip
import io
import logging
import lzma
import shutil
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from plsa_cli.data.io.database import reason
from plsa_cli.data.io.netflix import INNER_ARCHIVE
from plsa_cli.data.io.streams import open_bytes
from plsa_cli.errors import PlsaError
from plsa_cli.progress import log

_TIMEOUT_SECONDS = 30
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, lzma.LZMAError, zlib.error, EOFError)

Member = tuple[str, Callable[[], IO[bytes] | None]]


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def is_archive(path: Path) -> bool:
    if zipfile.is_zipfile(path) or path.suffix.lower() in (".zip", ".tar", ".tgz"):
        return True
    try:
        return tarfile.is_tarfile(path)
    except _DAMAGE:
        return True


def fetch(url: str, target: Path) -> None:
    """Raises OSError if the address does not give a whole file."""
    import pooch

    log.info(f"Downloading {url}")
    show_bar = log.isEnabledFor(logging.INFO) and sys.stderr.isatty()
    pooch.HTTPDownloader(progressbar=show_bar, timeout=_TIMEOUT_SECONDS)(url, str(target), None)


def _tar_members(archive: tarfile.TarFile) -> Iterator[Member]:
    for member in archive:
        if member.isfile() and PurePosixPath(member.name).name == INNER_ARCHIVE:
            with tarfile.open(fileobj=archive.extractfile(member), mode="r|") as inner:
                yield from _tar_members(inner)
        elif member.isfile():
            yield member.name, partial(archive.extractfile, member)


def _members(source: Path) -> Iterator[Member]:
    if source.is_dir():
        for path in [*source.glob("*"), *source.glob("training_set/**/*")]:
            if path.name == INNER_ARCHIVE:
                yield from _members(path)
            elif path.is_file():
                yield path.name, partial(io.FileIO, path)
    elif source.suffix.lower() == ".zip" or zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            yield from ((name, partial(archive.open, name)) for name in archive.namelist())
    else:
        with tarfile.open(source) as tar:
            yield from _tar_members(tar)


def extract(
    source: Path, shown: str, stored_name: Callable[[PurePosixPath], str | None], folder: Path
) -> None:
    """Copy the members that have a stored name into a folder. An archive's own paths are never used."""
    try:
        for name, open_member in _members(source):
            stored = stored_name(PurePosixPath(name.replace("\\", "/")))
            if stored and not (folder / stored).exists() and (member := open_member()):
                with member, (folder / stored).open("wb") as file:
                    shutil.copyfileobj(member, file)
    except (*_DAMAGE, RuntimeError) as error:  # zipfile's word for encryption or an unknown method.
        raise PlsaError(f"{shown} is damaged or cut short: {reason(error)}. Get a fresh copy.") from error


def copy_bare_file(source: Path, target: Path) -> None:
    with open_bytes(source) as (first, rest), target.open("wb") as file:
        file.write(first)
        file.writelines(rest)
