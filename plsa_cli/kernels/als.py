"""A weighted ridge regression for each row, by conjugate gradients from its present value."""

from typing import NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import Rows
from plsa_cli.kernels.linear import dot, products_with
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import inline, kernel
from plsa_cli.kernels.runtime.schedule import Queue, claimed, share
from plsa_cli.kernels.runtime.simd import LANES, Chunks, fma, load, splat, store


class Regressions(NamedTuple):
    """Row r solves (diag(shared) + penalty_r I + Σ weight · f fᵀ) x = Σ target · f, over its entries' features f."""

    entries: Rows
    """Their values are the weights."""
    targets: Array
    features: Array
    shared: Array
    penalties: Array


@inline
def _apply(
    problem: Regressions,
    row: int,
    vector: Array,
    target_share: float,
    out: Array,
    chunks: Chunks,
    space: Array,
) -> None:
    """out = the row's matrix · vector − target_share · its right-hand side."""
    entries, features, width = problem.entries, problem.features, len(chunks) * LANES
    for at in range(0, width, LANES):
        store(out, at, (load(problem.shared, at) + problem.penalties[row]) * load(vector, at))
    for first in range(entries.starts[row], entries.starts[row + 1], LANES):
        count, first = min(LANES, entries.starts[row + 1] - first), max(first, 0)
        products = products_with(
            vector, problem.features, entries.columns[first : first + count], chunks, space
        )
        if target_share:  # The first pass over a row fetches what the next entries need.
            for other in entries.columns[first + count : first + count + LANES]:
                for at in range(0, width, LANES):
                    simd.prefetch(features, (np.uint32(other), at))
        store(
            space,
            (LANES, 0),
            products * load(entries.values, first) - target_share * load(problem.targets, first),
        )
        for at in range(0, width, 4 * LANES):
            is_wide = at + 2 * LANES < width
            a = b = c = d = splat(0)
            for entry in range(count):
                other, pull = np.uint32(entries.columns[first + entry]), space[LANES, entry]
                a, b = (
                    fma(pull, load(features, (other, at)), a),
                    fma(pull, load(features, (other, at + LANES)), b),
                )
                if is_wide:
                    c = fma(pull, load(features, (other, at + 2 * LANES)), c)
                    d = fma(pull, load(features, (other, at + 3 * LANES)), d)
            for part, sums in enumerate((a, b, c, d)):
                if part < 2 or is_wide:
                    simd.add_to(out, at + part * LANES, sums)


@inline
def _curvature(problem: Regressions, row: int, vector: Array, chunks: Chunks, space: Array) -> float:
    """vector · the row's matrix · vector, at half the cost of `_apply`."""
    entries, sums = problem.entries, splat(0)
    for at in range(0, len(chunks) * LANES, LANES):
        sums = fma(
            (load(problem.shared, at) + problem.penalties[row]) * load(vector, at), load(vector, at), sums
        )
    for first in range(entries.starts[row], entries.starts[row + 1], LANES):
        count, first = min(LANES, entries.starts[row + 1] - first), max(first, 0)
        products = products_with(
            vector, problem.features, entries.columns[first : first + count], chunks, space
        )
        sums += simd.first_lanes(count, products * products * load(entries.values, first), 0.0)
    return simd.total(sums)


@kernel
def _solve(
    queue: Queue, problem: Regressions, steps: int, vectors: Array, chunks: Chunks, work: Array, space: Array
) -> None:
    gradient, direction, curved, scales = work[0], work[1], work[2], work[3]
    for row in claimed(queue, len(vectors), 32):
        vector, width, before = vectors[row], len(chunks) * LANES, np.inf
        _apply(problem, row, vector, 1, gradient, chunks, space)
        for at in range(0, width, LANES):
            # The diagonal part preconditions.
            store(scales, at, 1 / (load(problem.shared, at) + problem.penalties[row]))
            store(direction, at, 0)
        for steps_left in range(steps - 1, -1, -1):
            for at in range(0, width, LANES):
                store(curved, at, load(gradient, at) * load(scales, at))
            size = dot(gradient, curved, chunks)
            if not size > 1e-14:
                break
            for at in range(0, width, LANES):
                store(direction, at, fma(size / before, load(direction, at), load(curved, at)))
            if steps_left:
                _apply(problem, row, direction, 0, curved, chunks, space)
                step = -size / dot(direction, curved, chunks)
            else:
                step = -size / _curvature(problem, row, direction, chunks, space)
            before = size
            for at in range(0, width, LANES):
                store(vector, at, fma(step, load(direction, at), load(vector, at)))
                store(gradient, at, fma(step, load(curved, at), load(gradient, at)))


def width_for(factors: int) -> int:
    """Vectors and features are padded with zeros to this."""
    return -(-factors // (2 * LANES)) * 2 * LANES


def solve(problem: Regressions, vectors: Array, steps: int) -> None:
    width = vectors.shape[1]
    share(
        _solve,
        problem,
        steps,
        vectors,
        simd.chunks_of(width),
        scratch=lambda: (simd.zeros(4, width), simd.zeros(LANES + 1, LANES)),
    )
