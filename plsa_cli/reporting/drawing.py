"""Matplotlib, unswayed by the user's own backend and style."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

# Importing it fails if this names a backend that is not installed here, as a notebook's may.
_had_matplotlib = "matplotlib" in sys.modules
_backend = os.environ.pop("MPLBACKEND", None)
try:
    from matplotlib import rcParams, style
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
finally:
    if _backend is not None:
        os.environ["MPLBACKEND"] = _backend

if _backend and not _had_matplotlib:
    with suppress(ValueError):  # The user's own figures still get it.
        rcParams["backend"] = _backend

__all__ = ["Axes", "Figure", "own_style"]

P = ParamSpec("P")
R = TypeVar("R")


def own_style(draw: Callable[P, R]) -> Callable[P, R]:
    return style.context(["default", {"pdf.fonttype": 42}])(draw)
