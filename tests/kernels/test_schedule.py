import threading

import numpy as np
import pytest

from plsa_cli.kernels.runtime.jit import kernel
from plsa_cli.kernels.runtime.schedule import MOST_ROWS, Queue, claimed, claimed_cells


@kernel
def visit_numbers(queue, visits):
    for number in claimed(queue, len(visits), 7):
        visits[number] += 1


@kernel
def visit_cells(queue, rows, columns):
    """Digests that depend on the order in which each row and each column is visited."""
    for row, column in claimed_cells(queue, len(rows), len(columns)):
        for _ in range(2000):
            rows[row], columns[column] = (rows[row] * 31 + columns[column] + 1) % 9973, (rows[row] + 7) % 9973


def run(function, threads, *arguments, started=None):
    counters = np.zeros(2 * MOST_ROWS, np.int64)
    queues = [Queue(counters, thread, threads) for thread in range(started or threads)]
    running = [threading.Thread(target=function, args=(queue, *arguments)) for queue in queues]
    for thread in running:
        thread.start()
    for thread in running:
        thread.join()


@pytest.mark.parametrize(("threads", "started"), [(1, 1), (3, 3), (5, 5), (4, 1)])
def test_every_part_is_done_once_and_in_order_whichever_threads_turn_up(threads, started):
    visits = np.zeros(1000, np.int64)
    run(visit_numbers, threads, visits, started=started)
    assert (visits == 1).all()

    rows, columns = np.arange(4), np.arange(12)
    run(visit_cells, threads, rows, columns, started=started)
    expected_rows, expected_columns = list(range(4)), list(range(12))
    for step, row in np.ndindex(12, 4):
        a, b = expected_rows[row], expected_columns[row ^ step]
        for _ in range(2000):
            a, b = (a * 31 + b + 1) % 9973, (a + 7) % 9973
        expected_rows[row], expected_columns[row ^ step] = a, b
    assert (rows.tolist(), columns.tolist()) == (expected_rows, expected_columns)
