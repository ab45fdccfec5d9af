"""Writing a file whole or not at all."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from plsa_cli.errors import PlsaError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    target = path.resolve()
    if path.exists() and not path.is_file():
        raise PlsaError(f"Cannot write {path}: it is not an ordinary file. Choose another path.")
    scratch = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        reason = error.strerror or error
        raise PlsaError(f"Cannot write {path}: {reason}. Choose another place, or make room.") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def check_not_input(target: Path, inputs: Iterable[object]) -> None:
    paths = [path for path in inputs if isinstance(path, str | Path) and os.path.exists(path)]  # noqa: PTH110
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
