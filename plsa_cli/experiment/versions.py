"""What a result was made with."""

import platform
from functools import cache
from importlib.metadata import version

from plsa_cli import __version__


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "numba", "scipy", "pandas", "duckdb")}
    return {"plsa": __version__, "python": platform.python_version(), **libraries}
