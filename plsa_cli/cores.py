"""Sharing the machine's cores. Kernels release the GIL, so plain threads run them side by side."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import threadpoolctl

from plsa_cli.errors import PlsaError

T = TypeVar("T")
R = TypeVar("R")

_cap: ContextVar[int | None] = ContextVar("cap", default=None)
_stops: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())
_busy: set[int] = set()
_busy_lock = threading.Lock()
_blas_limits: dict[bool, Any] = {}


@cache
def available() -> int:
    """Under the process's affinity and its container's quota."""
    from loky import cpu_count

    return cpu_count()


def limit() -> int:
    """How many cores the current job may use."""
    return _cap.get() or available()


@contextmanager
def capped(jobs: int | None) -> Iterator[None]:
    if jobs is not None and jobs < 1:
        raise PlsaError(f"jobs must be at least 1, not {jobs}.")
    token = _cap.set(min(jobs, available()) if jobs else _cap.get())
    try:
        yield
    finally:
        _cap.reset(token)


@cache
def _blas(with_scipy: bool) -> Any:
    """SciPy brings a BLAS of its own, which is found only once it is loaded."""
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


@contextmanager
def _in_charge_of_blas() -> Iterator[None]:
    """Newer threadpoolctl ignores all threads but the first that set a limit, until told not to."""
    release = getattr(threadpoolctl.OpenBLASController, "clear_controlling_thread", lambda force: None)
    release(force=True)
    yield
    release(force=True)


@contextmanager
def occupied() -> Iterator[None]:
    """Count this thread as busy, and keep BLAS on one thread, since its sums vary with the thread count."""
    thread = threading.get_ident()
    if thread in _busy:
        yield
        return
    with _busy_lock:
        if (with_scipy := "scipy.linalg" in sys.modules) not in _blas_limits:
            with _in_charge_of_blas():
                _blas_limits[with_scipy] = _blas(with_scipy).limit(limits=1)
        _busy.add(thread)
    try:
        yield
    finally:
        with _busy_lock:
            _busy.discard(thread)
            while _blas_limits and not _busy:
                with _in_charge_of_blas():
                    _blas_limits.popitem()[1].restore_original_limits()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(available() - 1, 1), "plsa")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@contextmanager
def _given_up_when(event: threading.Event) -> Iterator[None]:
    """Work in this block stops at its next kernel once the event is set. Failing here sets it for the others."""
    token = _stops.set((*_stops.get(), event))
    try:
        yield
    except CancelledError:
        if not event.is_set():  # The order came from further up.
            raise
    except BaseException:
        event.set()
        raise
    finally:
        _stops.reset(token)


def together(work: Callable[[int, int], object]) -> None:
    """Call `work(thread, threads)` here and on each idle core.

    The calls share out the job among themselves, and any one of them must be able to finish it alone.
    """
    if any(stop.is_set() for stop in _stops.get()):
        raise CancelledError
    threads = 1 + max(limit() - len(_busy | {threading.get_ident()}), 0)
    helpers = [_pool().submit(copy_context().run, work, thread, threads) for thread in range(1, threads)]
    try:
        work(0, threads)
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()


def map_parts(function: Callable[[T], R], parts: Iterable[T]) -> list[R]:
    """`function` of each part, in order, computed on the idle cores."""
    waiting = list(enumerate(parts))
    results: list[Any] = [None] * len(waiting)
    shared, failed = iter(waiting), threading.Event()

    def work(*_: int) -> None:
        with occupied(), _given_up_when(failed):
            for index, part in shared:
                results[index] = function(part)

    together(work)
    return results


def in_step(runs: Sequence[Iterator[R]]) -> Iterator[list[R]]:
    """Advance the runs side by side, yielding the latest value of each, until all have ended."""
    latest: dict[int, R] = {}
    going = list(range(len(runs)))
    while True:
        steps = zip(going, map_parts(lambda at: next(runs[at], None), going), strict=True)
        advanced = {at: value for at, value in steps if value is not None}
        if not advanced:
            return
        latest, going = latest | advanced, list(advanced)
        yield list(latest.values())


def map_jobs(function: Callable[[T], R], jobs: Sequence[T], at_once: int) -> Iterator[tuple[int, R]]:
    """Yield (index, result) for long jobs as they end. The last ones spread over the cores that fall idle."""
    if min(at_once, len(jobs)) <= 1:
        yield from enumerate(map(function, jobs))
        return
    abandoned = threading.Event()

    def run(job: T) -> R:
        _stops.set((abandoned,))
        with occupied():
            return function(job)

    pool = ThreadPoolExecutor(at_once, "plsa-job")
    try:
        started = {pool.submit(copy_context().run, run, job): index for index, job in enumerate(jobs)}
        for future in as_completed(started):
            yield started[future], future.result()
    finally:
        abandoned.set()  # No waiting: a user's class may run for hours without reaching a kernel.
        pool.shutdown(wait=False, cancel_futures=True)
