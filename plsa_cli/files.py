"""Writing a file whole or not at all, and leaving no scratch file behind."""

import os
import shutil
import signal
import tempfile
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from plsa_cli.errors import PlsaError

_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_scratch_paths: set[Path] = set()


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _clean_up_and_end(number: int, _: object) -> None:
    for path in list(_scratch_paths):
        _remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@contextmanager
def _removed_after(path: Path) -> Iterator[Path]:
    """Also on SIGTERM, which would otherwise end Python on the spot."""
    is_main = threading.current_thread() is threading.main_thread()
    caught = [number for number in _ENDING_SIGNALS if is_main and signal.getsignal(number) is signal.SIG_DFL]
    _scratch_paths.add(path)
    for number in caught:
        signal.signal(number, _clean_up_and_end)
    try:
        yield path
    finally:
        _remove(path)
        _scratch_paths.discard(path)
        for number in caught:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def scratch_folder(prefix: str = "plsa-", parent: Path | None = None) -> Iterator[Path]:
    with _removed_after(Path(parent or tempfile.gettempdir(), prefix + uuid.uuid4().hex)) as folder:
        folder.mkdir(0o700)
        yield folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path`, and its permissions, only if the block succeeds."""
    target = path.resolve()
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise PlsaError(
            f"Cannot write {path}: it is read-only, or not an ordinary file. Choose another path."
        )
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # The folder is private, so no one sees the content before it has its permissions.
        with scratch_folder(".part-", target.parent) as folder:
            (scratch := folder / "file").touch()
            earlier = (target if target.exists() else scratch).stat()
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            with suppress(OSError, AttributeError):
                os.chown(scratch, earlier.st_uid if os.geteuid() == 0 else -1, earlier.st_gid)
            with suppress(PermissionError):  # Some file systems have no permissions.
                scratch.chmod(earlier.st_mode)
            scratch.replace(target)
    except OSError as error:
        reason = error.strerror or error
        raise PlsaError(f"Cannot write {path}: {reason}. Choose another place, or make room.") from error


def file_and_member(path: Path) -> tuple[Path, str]:
    """`book.xlsx/Sheet1` is a file and a part of it. Any other path has no member."""
    file = next((parent for parent in path.parents if os.path.isfile(parent)), None)  # noqa: PTH113 (never raises)
    return (file, path.relative_to(file).as_posix()) if file else (path, "")


def exists(path: str | Path) -> bool:
    """As a file, a folder or a member. Path.exists raises on names that are too long."""
    return os.path.exists(file_and_member(Path(path))[0])  # noqa: PTH110


def check_not_input(target: Path, inputs: Iterable[object]) -> None:
    paths = [
        file_and_member(Path(path))[0] for path in inputs if isinstance(path, str | Path) and exists(path)
    ]
    if target.exists() and any(map(target.samefile, paths)):
        raise PlsaError(f"{target} is an input, and would be written over. Choose another --out.")


def check_writable(folder: Path) -> None:
    """Find out before long work, not after it."""
    nearest = next(
        place for place in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(place)
    )
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise PlsaError(
            f"Cannot write to {folder}: {nearest} is not a folder that you may write in. Choose another --out."
        )


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="replace"))
