"""Refusing at once what would end with the system killing the process."""

import os

from plsa_cli.errors import PlsaError


def require(size: float, job: str, remedy: str) -> None:
    if hasattr(os, "sysconf") and size > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise PlsaError(f"{job} would take some {size / 1e9:,.0f} GB, more than this machine has. {remedy}")
