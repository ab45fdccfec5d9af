"""Where the known data sets are kept, and how they get there."""

import hashlib
import os
from pathlib import Path

import platformdirs

from plsa_cli.data.catalogue.fetching import copy_bare_file, extract, fetch, is_archive, is_url
from plsa_cli.data.catalogue.known import CATALOGUE, DataSet
from plsa_cli.data.io.database import reason
from plsa_cli.errors import PlsaError, suggest
from plsa_cli.files import scratch_folder
from plsa_cli.progress import log

_ENDINGS = ("", ".zip", ".tar.gz", ".tgz", ".tar")


class MissingDataError(PlsaError):
    """A known set is not here and cannot be fetched."""


def data_folder() -> Path:
    if chosen := os.environ.get("PLSA_DATA_DIR"):
        return Path(chosen).expanduser()
    if Path("plsa_cli/data/catalogue/store.py").is_file() and Path("pyproject.toml").is_file():
        return Path("data")
    return platformdirs.user_cache_path("plsa")


def download(name: str, source: str | None = None) -> Path:
    """The ratings file of a known set (for Netflix, its folder), fetched if absent or if given a source."""
    if name not in CATALOGUE:
        raise PlsaError(f"'{name}' is not a known data set. {suggest(name, CATALOGUE)}")
    data_set = CATALOGUE[name]
    folder = data_folder() / data_set.name
    try:
        if source or not _ratings_in(folder, data_set):
            _install(data_set, source or _default_source(data_set), folder)
            log.info(f"{data_set.name} is in {folder}. Terms: {data_set.terms}")
    except OSError as error:
        raise PlsaError(
            f"Cannot store {data_set.name} in {folder}: {reason(error)}. "
            "Make room, or set PLSA_DATA_DIR to another folder."
        ) from error
    return folder if data_set.in_parts else _ratings_in(folder, data_set)[0]


def beside(ratings: Path, file: str) -> Path:
    return (ratings if ratings.is_dir() else ratings.parent) / file


def file_of(data_set: DataSet, member: str) -> Path:
    """One of its official folds and the like; with no member, its ratings."""
    if member and member not in data_set.members:
        raise PlsaError(f"{data_set.name} has no member '{member}'. {suggest(member, data_set.members)}")
    path = download(data_set.name)
    if member and not (path := beside(path, member)).exists():
        raise MissingDataError(
            f"This copy of {data_set.name} lacks {member}. "
            f"Run `plsa download --dataset {data_set.name} --from PATH` with the whole archive."
        )
    return path


def _ratings_in(folder: Path, data_set: DataSet) -> list[Path]:
    found = (path for path in folder.glob("*") if data_set.is_ratings(path.name))
    return sorted(found, key=lambda path: path.name != data_set.ratings_file)


def _missing(data_set: DataSet, cause: str) -> MissingDataError:
    return MissingDataError(
        f"{cause}. Get a copy, then run `plsa download --dataset {data_set.name} --from PATH` "
        "or set PLSA_DATA_SOURCE to the folder that holds it."
    )


def _package_in(folder: Path, data_set: DataSet) -> Path | None:
    """The set's archive or own folder, among others."""
    paths = (folder / (name + ending) for name in (data_set.name, *data_set.packages) for ending in _ENDINGS)
    return next((path for path in paths if path.is_file() or _holds_ratings(path, data_set)), None)


def _holds_ratings(folder: Path, data_set: DataSet) -> bool:
    return bool(_ratings_in(folder, data_set)) or (data_set.in_parts and any(folder.glob("training_set*")))


def _default_source(data_set: DataSet) -> str:
    if shelf := os.environ.get("PLSA_DATA_SOURCE"):
        folder = Path(shelf).expanduser()
        if package := _package_in(folder, data_set):
            return str(package)
        # A loose ratings.dat or train.txt could belong to any of several sets.
        if not (data_set.ratings_file.startswith("ratings.") or data_set.tidy) and _holds_ratings(
            folder, data_set
        ):
            return str(folder)
    if data_set.url is None:
        raise _missing(data_set, f"{data_set.name} is not here, and has no address to fetch it from")
    return data_set.url


def _install(data_set: DataSet, source: str, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(".download-", folder.parent) as scratch:
        staged = scratch / "files"
        staged.mkdir()
        copy = _local_copy(data_set, source, scratch)
        packed = copy.is_file() and is_archive(copy)
        if packed or copy.is_dir():
            extract(copy, source, data_set.stored_name, staged)
        else:
            copy_bare_file(copy, staged / data_set.ratings_file)
        if not _ratings_in(staged, data_set):
            raise _missing(data_set, f"{source} holds no {' or '.join(data_set.ratings)}")
        if data_set.tidy:
            data_set.tidy(staged)
        _verify(data_set, source, staged, copy if packed else None)
        _move_in(staged, folder, data_set)


def _local_copy(data_set: DataSet, source: str, scratch: Path) -> Path:
    if is_url(source):
        try:
            fetch(source, scratch / "download")
        except (OSError, ValueError) as error:
            raise _missing(data_set, f"Cannot download {source}: {reason(error)}") from error
        return scratch / "download"
    path = Path(source).expanduser()
    if not path.exists():
        raise _missing(data_set, f"There is no file or folder {source}")
    return (path.is_dir() and _package_in(path, data_set)) or path


def _verify(data_set: DataSet, source: str, staged: Path, archive: Path | None) -> None:
    if data_set.sha256:
        checked, expected, what = staged / data_set.ratings_file, data_set.sha256, data_set.ratings_file
    elif data_set.archive_sha256 and archive:
        checked, expected, what = archive, (data_set.archive_sha256,), "the archive"
    else:
        log.warning(f"No checksum is known for this copy of {data_set.name}, so it is taken as it is.")
        return
    with checked.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if found not in expected:
        raise PlsaError(
            f"Bad checksum for {data_set.name} from {source}: {what} has SHA-256 {found}, not {expected[0]}. "
            "Get a fresh copy, or give the path of its ratings file as --dataset to use it as it is."
        )


def _move_in(staged: Path, folder: Path, data_set: DataSet) -> None:
    try:
        staged.rename(folder)
    except OSError:  # The folder is there, and may hold files of the user's own.
        for file in sorted(staged.iterdir(), key=lambda file: data_set.is_ratings(file.name)):
            file.replace(folder / file.name)
