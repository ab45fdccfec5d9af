"""How kernels are compiled and cached.

Two things here reach past Numba's public interface, for speed and for safety. If a release changes either, kernels are
slower or are compiled again, and nothing fails.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event

from plsa_cli.progress import log

F = TypeVar("F", bound=Callable[..., Any])


def _options_taken(**wanted: bool) -> dict[str, bool]:
    with suppress(Exception):
        from numba.core.cpu import CPUTargetOptions

        return {name: value for name, value in wanted.items() if hasattr(CPUTargetOptions, name)}
    return {}


# Kernels allocate nothing, so they can do without reference counts, whose atomics stall inner loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", **_options_taken(_nrt=False, no_cfunc_wrapper=True)}
_INLINE_OPTIONS = _options_taken(forceinline=True, no_cpython_wrapper=True)
CHECKS_BOUNDS = bool(numba.config.BOUNDSCHECK)
"""NUMBA_BOUNDSCHECK=1 is for tests. It covers vectors too."""


@cache
def _cache_folder() -> str:
    """Numba notices edits to a kernel's own file only, so the folder is named after all of them."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("plsa"))
    return str(root / f"kernels-{hashlib.sha256(sources).hexdigest()[:16]}{'-checked' * CHECKS_BOUNDS}")


@cache
def _cache_class() -> Any:
    """Numba's `cache=True` keeps a kernel's signatures in one index, where two processes can swap each other's code."""
    from numba.core import caching

    class Cache(caching.FunctionCache):
        def _index_key(self, signature: Any, codegen: Any) -> Any:
            """Each signature gets files of its own."""
            key = super()._index_key(signature, codegen)
            name = f"{self._impl.filename_base}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"
            self._cache_file = caching.IndexDataCacheFile(
                self._cache_path, name, source_stamp=_cache_folder()
            )
            return key

        def load_overload(self, signature: Any, context: Any) -> Any:
            """Numba's own method first loads the whole compiler, a third of a second that cached code can spare."""
            for load in "_load_overload", "load_overload":
                with suppress(Exception):  # Whatever is wrong with the cache, compiling again mends it.
                    return getattr(super(), load)(signature, context)
            return None

        def save_overload(self, signature: Any, compiled: Any) -> None:
            with suppress(Exception):
                super().save_overload(signature, compiled)

    return Cache


def kernel(function: F, fastmath: Any = False) -> F:
    """Compile on first use, and keep the machine code on disk."""
    compiled = numba.njit(fastmath=fastmath, **_OPTIONS)(function)
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder()
    with suppress(Exception):  # There is nowhere to write, or Numba has changed: compile in every run.
        compiled._cache = _cache_class()(function)
    numba.config.CACHE_DIR = theirs
    return cast(F, compiled)


def reordering_kernel(function: F) -> F:
    """A kernel whose sums the compiler may regroup into vectors."""
    return kernel(function, fastmath={"reassoc", "contract"})


def inline(function: F) -> F:
    """A piece of a kernel, compiled into its callers."""
    return cast(F, numba.njit(**_INLINE_OPTIONS, **_OPTIONS)(function))


class _CompileNote(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("plsa_cli"):
            self.said = True
            log.info("Compiling kernels for this machine. Each is compiled once and then kept.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNote())
