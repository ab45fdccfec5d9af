"""Sharing a kernel's work among threads without letting their number change the result.

The data alone cuts the work into parts. Every thread runs the same kernel and claims parts from one
queue. Parts that touch the same memory run in a fixed order, so the sums are the same bits on any number
of cores. A thread prefers the same stretch of parts in every call, because moving a cache line to another
core can cost more than the arithmetic on it.
"""

import ctypes
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.kernels.runtime.jit import inline
from plsa_cli.kernels.runtime.simd import address

MOST_ROWS = 64
_COUNTERS_PER_LINE = 8
_SPINS = 2000
"""Tens of microseconds. After that, the thread that is waited for may well have no core."""

# Cached code finds the function by its name, wherever it lies in this process.
if sys.platform == "win32":
    _SLEEP, _NAP = ctypes.windll.kernel32.Sleep, 0
else:
    _SLEEP, _NAP = ctypes.CDLL(None).usleep, 20
binding.add_symbol("plsa_sleep", ctypes.cast(_SLEEP, ctypes.c_void_p).value)
_sleep = types.ExternalFunction("plsa_sleep", types.void(types.uint32))


class Queue(NamedTuple):
    counters: Array
    thread: int
    threads: int


def share(kernel: Callable[..., object], *arguments: Any, scratch: Callable[[], tuple] = tuple) -> None:
    """Run `kernel(queue, *arguments, *scratch())` on the idle cores, with scratch space for each."""
    counters = np.zeros(max(2 * MOST_ROWS, _COUNTERS_PER_LINE * cores.limit()), np.int64)
    cores.together(lambda thread, threads: kernel(Queue(counters, thread, threads), *arguments, *scratch()))


def grid_shape(wanted_rows: float, wanted_columns: float) -> tuple[int, int]:
    """Rows are a power of two, and at least 4 so that small sets use several cores. Columns are a multiple."""
    rows = int(2 ** np.round(np.log2(np.clip(wanted_rows, 4, MOST_ROWS))))
    return rows, rows * max(round(wanted_columns / rows), 1)


@intrinsic
def _count_up(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = address(context, builder, signature, args)
        return builder.atomic_rmw("add", pointer, ir.IntType(64)(1), "acq_rel")

    return types.int64(array, index), generate


@intrinsic
def _count_up_from(_: Any, array: Any, index: Any, expected: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = address(context, builder, signature, args)
        following = builder.add(args[2], ir.IntType(64)(1))
        return builder.extract_value(builder.cmpxchg(pointer, args[2], following, "acq_rel", "acquire"), 1)

    return types.boolean(array, index, types.int64), generate


@intrinsic
def _read(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(address(context, builder, signature, args), "acquire", 8)

    return types.int64(array, index), generate


@inline
def claimed(queue: Queue, end: int, step: int) -> Iterator[int]:
    """This thread's share of range(end), `step` numbers at a time: its own stretch, then others' leftovers."""
    for turn in range(queue.threads):
        owner = (queue.thread + turn) % queue.threads
        start, stop = end * owner // queue.threads, end * (owner + 1) // queue.threads
        while True:
            first = start + step * _count_up(queue.counters, owner * _COUNTERS_PER_LINE)
            if first >= stop:
                break
            for number in range(first, min(first + step, stop)):  # noqa: UP028 (Numba has no `yield from`)
                yield number


@inline
def claimed_cells(queue: Queue, rows: int, columns: int) -> Iterator[tuple[int, int]]:
    """This thread's share of a grid's cells, never two of a row or of a column at once.

    In step s, row r meets column r XOR s. So the grid is worked a square at a time, and a thread that keeps
    its rows seldom changes its columns. A row's counter goes up when a cell is taken and again when it is
    done. A column's goes up when a cell is done, and passes on to the same column of the next square.
    """
    counters, spins = queue.counters, 0
    while True:
        best_rank, best_row, best_step, all_taken = 2 * columns, 0, 0, True
        for row in range(rows):
            step, running = divmod(_read(counters, row), 2)
            all_taken &= step + running == columns
            if step < columns and not running and _read(counters, MOST_ROWS + (row ^ step) % rows) == step:
                rank = step + columns * (row * queue.threads // rows != queue.thread)
                if rank < best_rank:
                    best_rank, best_row, best_step = rank, row, step
        if all_taken:
            return
        if best_rank < 2 * columns and _count_up_from(counters, best_row, 2 * best_step):
            yield best_row, best_row ^ best_step
            _count_up(counters, MOST_ROWS + (best_row ^ best_step) % rows)
            _count_up(counters, best_row)
            spins = 0
        elif (spins := spins + 1) > _SPINS:
            _sleep(_NAP)
