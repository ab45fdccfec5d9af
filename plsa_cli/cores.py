"""Sharing the machine's cores. Kernels release the GIL, so plain threads run them side by side."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from plsa_cli.errors import PlsaError

T = TypeVar("T")
R = TypeVar("R")

_cap: ContextVar[int | None] = ContextVar("cap", default=None)
_stops: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())
_busy: set[int] = set()
_busy_lock = threading.Lock()
_blas_limits: list[Any] = []


def available() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def occupied() -> Iterator[None]:
    """Count this thread as busy, and keep BLAS on one thread, since its sums vary with the thread count."""
    thread = threading.get_ident()
    if thread in _busy:
        yield
        return
    with _busy_lock:
        if not _busy:
            _blas_limits.append(_blas().limit(limits=1, user_api="blas"))
        _busy.add(thread)
    try:
        yield
    finally:
        with _busy_lock:
            _busy.discard(thread)
            if not _busy:
                _blas_limits.pop().restore_original_limits()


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
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)
