"""A weighted ridge regression for each row, by conjugate gradients from its present value."""

from typing import NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import Rows
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import inline, kernel
from plsa_cli.kernels.runtime.schedule import Queue, claimed, share
from plsa_cli.kernels.runtime.simd import LANES, fma, load, splat, store


class Regressions(NamedTuple):
    """Row r solves (diag(shared) + penalty_r I + Σ weight · f fᵀ) x = Σ target · f, over its entries' features f."""

    entries: Rows
    """Their values are the weights."""
    targets: Array
    features: Array
    shared: Array
    penalties: Array


@inline
def _dot(left: Array, right: Array) -> float:
    sums = splat(0)
    for at in range(0, len(left), LANES):
        sums = fma(load(left, at), load(right, at), sums)
    return simd.total(sums)


@inline
def _apply(
    problem: Regressions, row: int, vector: Array, target_share: float, out: Array, space: Array
) -> None:
    """out = the row's matrix · vector − target_share · its right-hand side."""
    entries, features, width = problem.entries, problem.features, len(vector)
    for at in range(0, width, LANES):
        store(out, at, (load(problem.shared, at) + problem.penalties[row]) * load(vector, at))
    for first in range(entries.starts[row], entries.starts[row + 1], LANES):
        count, first = min(LANES, entries.starts[row + 1] - first), max(first, 0)
        for entry in range(count):
            other, product = np.uint32(entries.columns[first + entry]), splat(0)
            for at in range(0, width, LANES):
                product = fma(load(features, (other, at)), load(vector, at), product)
            store(space, (entry, 0), product)
        pulls = simd.totals(space, (0, 0)) * load(entries.values, first) - target_share * load(
            problem.targets, first
        )
        store(space, (LANES, 0), pulls)
        for at in range(0, width, 2 * LANES):
            low, high = load(out, at), load(out, at + LANES)
            for entry in range(count):
                other = np.uint32(entries.columns[first + entry])
                low = fma(space[LANES, entry], load(features, (other, at)), low)
                high = fma(space[LANES, entry], load(features, (other, at + LANES)), high)
            store(out, at, low)
            store(out, at + LANES, high)


@kernel
def _solve(queue: Queue, problem: Regressions, steps: int, vectors: Array, work: Array, space: Array) -> None:
    gradient, direction, curved, scales = work[0], work[1], work[2], work[3]
    for row in claimed(queue, len(vectors), 32):
        vector, width, before = vectors[row], vectors.shape[1], np.inf
        _apply(problem, row, vector, 1, gradient, space)
        for at in range(0, width, LANES):
            # The diagonal part preconditions.
            store(scales, at, 1 / (load(problem.shared, at) + problem.penalties[row]))
            store(direction, at, 0)
        for _ in range(steps):
            for at in range(0, width, LANES):
                store(curved, at, load(gradient, at) * load(scales, at))
            size = _dot(gradient, curved)
            if not size > 1e-14:
                break
            for at in range(0, width, LANES):
                store(direction, at, fma(size / before, load(direction, at), load(curved, at)))
            _apply(problem, row, direction, 0, curved, space)
            step, before = -size / _dot(direction, curved), size
            for at in range(0, width, LANES):
                store(vector, at, fma(step, load(direction, at), load(vector, at)))
                store(gradient, at, fma(step, load(curved, at), load(gradient, at)))


def width_for(factors: int) -> int:
    """Vectors and features are padded with zeros to this."""
    return -(-factors // (2 * LANES)) * 2 * LANES


def with_slack(values: Array) -> Array:
    """Weights and targets are read a whole vector at a time."""
    return np.concatenate([values, np.zeros(LANES, np.float32)], dtype=np.float32)


def solve(problem: Regressions, vectors: Array, steps: int) -> None:
    width = vectors.shape[1]
    share(
        _solve, problem, steps, vectors, scratch=lambda: (simd.zeros(4, width), simd.zeros(LANES + 1, LANES))
    )
