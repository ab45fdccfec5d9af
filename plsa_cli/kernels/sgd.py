"""Gradient steps for the latent factor models, on a grid of user blocks × item blocks."""

from typing import Any, NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import Groups, blocks_of, gather, group
from plsa_cli.kernels.random import mixed_bits
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import inline, kernel
from plsa_cli.kernels.runtime.schedule import Queue, claimed, claimed_cells, grid_shape, share
from plsa_cli.kernels.runtime.simd import LANES, fma, load, prefetch, splat, store

_AHEAD = 8
VALUE, CENTRE, PENALTY, FACTOR_PENALTY = range(4)
"""The columns of a table of scalar terms. Each rating is charged PENALTY · (VALUE − CENTRE)²."""


class Cells(NamedTuple):
    """Ratings by cell of the grid, shuffled within it. The arrays on time are empty for a model without."""

    starts: Array
    users: Array
    items: Array
    values: Array
    days: Array
    bins: Array
    drifts: Array


class Variables(NamedTuple):
    user_factors: Array
    item_factors: Array
    user_biases: Array
    item_biases: Array
    day_biases: Array
    bin_biases: Array
    bias_slopes: Array
    factor_slopes: Array


class Rates(NamedTuple):
    """A rate of zero holds its parameters still."""

    user_factors: float
    item_factors: float
    user_biases: float
    item_biases: float
    slopes: float


@kernel
def _shuffle(queue: Queue, cells: Groups, seed: int) -> None:
    order = cells.order
    for cell in claimed(queue, len(cells.starts) - 1, 1):
        first = cells.starts[cell]
        for row in range(first + 1, cells.starts[cell + 1]):
            other = first + np.int64(mixed_bits(seed + row) >> np.uint64(32)) * (row - first + 1) // 2**32
            order[row], order[other] = order[other], order[row]


def arrange(
    users: Array, items: Array, user_counts: Array, item_counts: Array, factors: int, seed: int
) -> tuple[Array, Array]:
    """Cells whose factors fit in cache together, as long as each keeps enough ratings to be worth a visit.

    Returns where the cells start and end, a row for each block of items, and the order of the ratings.
    """
    blocks_per_row, most_cells = simd.padded(factors) / 2**17, len(users) / 4096
    for_cache = (len(user_counts) + len(item_counts)) * blocks_per_row
    wanted_rows = min(for_cache, np.sqrt(most_cells), len(users) / len(user_counts) / 12)
    rows, columns = grid_shape(
        wanted_rows, min(len(user_counts) * blocks_per_row, most_cells / max(wanted_rows, 4))
    )
    keys = gather(blocks_of(item_counts, rows) * np.int32(columns), items)
    keys += gather(blocks_of(user_counts, columns), users)
    cells = group(keys, rows * columns)
    share(_shuffle, cells, seed)
    return cells.starts[columns * np.arange(rows)[:, None] + np.arange(columns + 1)], cells.order


@inline
def _decay(rate: float, penalty: float) -> float:
    """The share of a parameter that a step takes away. Past all of it, steps would swing ever wider."""
    return np.minimum(rate * penalty, np.float32(1))


@inline
def _step(terms: Array, written: Array, row: Any, pull: float, rate: float) -> None:
    excess = terms[row, VALUE] - terms[row, CENTRE]
    written[row, VALUE] += rate * pull - _decay(rate, terms[row, PENALTY]) * excess


@kernel
def _epoch(
    queue: Queue,
    cells: Cells,
    read: Variables,
    written: Variables,
    rates: Rates,
    squares: Array,
    anchors: Array | None,
    drifts: Array | None,
    factor_slopes: Array | None,
) -> None:
    """A term whose array is None is compiled out."""
    width, beyond_cache = read.user_factors.shape[1], read.user_factors.size + read.item_factors.size > 2**21
    for item_block, user_block in claimed_cells(queue, cells.starts.shape[0], cells.starts.shape[1] - 1):
        first = cells.starts[item_block, user_block]
        end = cells.starts[item_block, user_block + 1]
        cell_squares = 0.0
        for row in range(np.uint64(first), np.uint64(end)):
            if beyond_cache:
                ahead = np.uint64(min(np.int64(row) + _AHEAD, end - 1))
                for at in range(0, width, LANES):
                    prefetch(read.user_factors, (cells.users[ahead], at))
                    prefetch(read.item_factors, (cells.items[ahead], at))
            user, item = np.uint32(cells.users[row]), np.uint32(cells.items[row])
            drift = np.float32(0) if drifts is None else drifts[row]
            product = splat(0)
            for at in range(0, width, LANES):
                taste = load(read.user_factors, (user, at))
                if factor_slopes is not None:
                    taste = fma(drift, load(factor_slopes, (user, at)), taste)
                product = fma(taste, load(read.item_factors, (item, at)), product)
            error = cells.values[row] - read.user_biases[user, VALUE] - read.item_biases[item, VALUE]
            if drifts is not None:
                day, bin = np.uint32(cells.days[row]), np.uint32(cells.bins[row])
                error -= read.day_biases[day, VALUE] + read.bin_biases[bin, VALUE]
                error -= drift * read.bias_slopes[user, VALUE]
            error -= simd.total(product)
            cell_squares += error * error

            _step(read.user_biases, written.user_biases, user, error, rates.user_biases)
            _step(read.item_biases, written.item_biases, item, error, rates.item_biases)
            if drifts is not None:
                _step(read.day_biases, written.day_biases, day, error, rates.user_biases)
                _step(read.bin_biases, written.bin_biases, bin, error, rates.item_biases)
                _step(read.bias_slopes, written.bias_slopes, user, error * drift, rates.slopes)

            user_decay = -_decay(rates.user_factors, read.user_biases[user, FACTOR_PENALTY])
            item_decay = -_decay(rates.item_factors, read.item_biases[item, FACTOR_PENALTY])
            slope_decay = (
                -_decay(rates.slopes, read.bias_slopes[user, FACTOR_PENALTY])
                if factor_slopes is not None
                else np.float32(0)
            )
            for at in range(0, width, LANES):
                taste, traits = load(read.user_factors, (user, at)), load(read.item_factors, (item, at))
                own = taste - load(anchors, (user, at)) if anchors is not None else taste
                moved = fma(user_decay, own, load(written.user_factors, (user, at)))
                store(written.user_factors, (user, at), fma(rates.user_factors * error, traits, moved))
                if factor_slopes is not None:
                    slope = load(factor_slopes, (user, at))
                    moved = fma(slope_decay, slope, load(written.factor_slopes, (user, at)))
                    store(written.factor_slopes, (user, at), fma(rates.slopes * error * drift, traits, moved))
                    taste = fma(drift, slope, taste)
                moved = fma(item_decay, traits, load(written.item_factors, (item, at)))
                store(written.item_factors, (item, at), fma(rates.item_factors * error, taste, moved))
        squares[item_block] += cell_squares


def epoch(cells: Cells, read: Variables, written: Variables, anchors: Array, rates: Rates) -> float:
    """For each rating, add to `written` a step down half the gradient at `read`. Returns the squared error.

    With the same parameters for both this is SGD. With zeros for `written` it sums the whole gradient.
    A user's factors are penalised for their distance from the user's anchor, if there are anchors.
    """
    squares = np.zeros(len(cells.starts))
    optional = (array if len(array) else None for array in (anchors, cells.drifts, read.factor_slopes))
    share(_epoch, cells, read, written, Rates(*np.array(rates, np.float32)), squares, *optional)
    return float(squares.sum())
