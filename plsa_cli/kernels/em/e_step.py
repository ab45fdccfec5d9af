"""The E-step never stores the responsibilities Q: it adds them straight into the sums that the M-step needs."""

from typing import NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.em.curves import COUNT, FIRST_MOMENT, HEIGHT, LN2, MEAN, SECOND_MOMENT, SHARPNESS
from plsa_cli.kernels.layout import blocks_of, counts_of, gather, group
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import inline, kernel
from plsa_cli.kernels.runtime.schedule import Queue, claimed_cells, grid_shape
from plsa_cli.kernels.runtime.simd import (
    LANES,
    add_to,
    exp2,
    first_lanes,
    fma,
    load,
    log2,
    maximum,
    splat,
    store,
)

BATCH = 64
_LOWEST_EXPONENT = -80.0
"""With the M-step's floor on P(z|u), this keeps every product clear of the slow subnormal numbers."""
_NEAR_UNDERFLOW = 2.0**-50


class Grid(NamedTuple):
    """Ratings sorted by block of users, then by item."""

    starts: Array
    item_cuts: Array
    users: Array
    values: Array


def make_grid(users: Array, items: Array, values: Array, n_users: int, n_items: int, states: int) -> Grid:
    """Blocks of users that fit in cache, as long as an item keeps a run of ratings in each."""
    for_cache = min(n_users * simd.padded(states) / 2**16, len(users) / (32 * n_items))
    item_blocks, blocks = grid_shape(min(for_cache, len(users) / n_users / 24), for_cache)
    keys = gather(blocks_of(counts_of(users, n_users), blocks) * np.int32(n_items), users)
    keys += items
    starts, order = group(keys, blocks * n_items)
    del keys
    item_cuts = np.searchsorted(blocks_of(counts_of(items, n_items), item_blocks), np.arange(item_blocks + 1))
    return Grid(starts, item_cuts, gather(users, order), simd.with_slack(gather(values, order)))


@inline
def _weigh_far_rating(
    value: float, weights: Array, curve: Array, states: int, joint: Array, row: int
) -> tuple[float, float]:
    """For a rating far from every likely state: joint / 2^shift, its total, and the shift."""
    shift = -np.inf
    for state in range(states):
        exponent = curve[HEIGHT, state] - (curve[SHARPNESS, state] * (value - curve[MEAN, state])) ** 2
        joint[state // LANES, row, state % LANES] = exponent
        shift = max(shift, exponent)
    likelihood = splat(0)
    for chunk in range(len(joint)):
        exponents = simd.minimum(maximum(load(joint, (chunk, row, 0)) - shift, _LOWEST_EXPONENT), 0)
        product = exp2(exponents) * load(weights, chunk * LANES)
        store(joint, (chunk, row, 0), product)
        likelihood += product
    return simd.total(likelihood), shift


@kernel
def e_step(
    queue: Queue,
    grid: Grid,
    states: int,
    chunks: simd.Chunks,
    weights: Array,
    curves: Array,
    user_sums: Array,
    item_sums: Array,
    log_likelihoods: Array,
    joint: Array,
    mixed: Array,
    scales: Array,
) -> None:
    starts, item_cuts, users, values = grid
    for item_block, user_block in claimed_cells(queue, len(item_cuts) - 1, (len(starts) - 1) // len(curves)):
        log_likelihood = 0.0
        for item in range(item_cuts[item_block], item_cuts[item_block + 1]):
            run = user_block * len(curves) + item
            for first in range(starts[run], starts[run + 1], BATCH):
                size = min(BATCH, starts[run + 1] - first)
                first = max(first, 0)  # Tells the compiler that no index below counts from the end.

                # The joint P(z|u) · f(v|i,z), 16 states at a time.
                for chunk in range(len(chunks)):
                    at = chunk * LANES
                    sharpness, height = load(curves, (item, SHARPNESS, at)), load(curves, (item, HEIGHT, at))
                    offset = -sharpness * load(curves, (item, MEAN, at))
                    for row in range(size):
                        gap = fma(values[first + row], sharpness, offset)
                        store(joint, (chunk, row, 0), maximum(fma(-gap, gap, height), _LOWEST_EXPONENT))
                for row in range(size):
                    user, total = np.uint32(users[first + row]), splat(0)
                    for chunk in range(len(chunks)):
                        product = exp2(load(joint, (chunk, row, 0))) * load(weights, (user, chunk * LANES))
                        store(joint, (chunk, row, 0), product)
                        total = total + product if chunk else product
                    store(mixed, (row, 0), total)

                # Its total over the states, the likelihood, 16 ratings at a time.
                logs = splat(0)
                for row in range(0, size, LANES):
                    likelihoods = first_lanes(size - row, simd.totals(mixed, (row, 0)), 1.0)
                    if simd.largest(_NEAR_UNDERFLOW - likelihoods) > 0:
                        store(scales, (0, row), likelihoods)
                        for far in range(row, row + LANES):
                            if scales[0, far] < _NEAR_UNDERFLOW:
                                scales[0, far], shift = _weigh_far_rating(
                                    values[first + far],
                                    weights[users[first + far]],
                                    curves[item],
                                    states,
                                    joint,
                                    far,
                                )
                                log_likelihood += shift
                        likelihoods = load(scales, (0, row))
                    scale, value = 1 / likelihoods, load(values, first + row)
                    store(scales, (0, row), scale)
                    store(scales, (1, row), scale * value)
                    store(scales, (2, row), scale * value * value)
                    logs += log2(likelihoods)
                log_likelihood += simd.total(logs)

                # Q = joint / likelihood, added into the user's and the item's sums.
                for chunk in range(len(chunks)):
                    at = chunk * LANES
                    count = first_moment = second_moment = splat(0)
                    for row in range(size):
                        product, place = load(joint, (chunk, row, 0)), (np.uint32(users[first + row]), at)
                        store(user_sums, place, fma(product, scales[0, row], load(user_sums, place)))
                        count = fma(product, scales[0, row], count)
                        first_moment = fma(product, scales[1, row], first_moment)
                        second_moment = fma(product, scales[2, row], second_moment)
                    # Around the mean from here on, or long sums would cancel.
                    mean = load(curves, (item, MEAN, at))
                    second_moment = fma(-mean, first_moment, second_moment)
                    first_moment = fma(-mean, count, first_moment)
                    second_moment = fma(-mean, first_moment, second_moment)
                    add_to(item_sums, (item, COUNT, at), count)
                    add_to(item_sums, (item, FIRST_MOMENT, at), first_moment)
                    add_to(item_sums, (item, SECOND_MOMENT, at), second_moment)
        log_likelihoods[item_block] += log_likelihood * LN2
