"""Refusing at once what would end with the system killing the process."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from plsa_cli.errors import PlsaError

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_UNKNOWN = 1 << 50


def _container_limits() -> Iterator[int]:
    """Of this process's control group and those above it, in either version."""
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controller, group = line.split(":", 2)
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents) if controller in ("", "memory") else ():
                with suppress(OSError, ValueError):
                    file = "memory.limit_in_bytes" if controller else "memory.max"
                    yield int((_GROUPS / controller / folder / file).read_text())


@cache
def total() -> int:
    """The bytes that this process may take."""
    installed = (
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else _UNKNOWN
    )
    return min([installed, *_container_limits()])


def require(size: float, job: str, remedy: str) -> None:
    if size > total():
        raise PlsaError(
            f"{job} would take some {size / 1e9:,.1f} GB, and there are {total() / 1e9:,.1f}. {remedy}"
        )
