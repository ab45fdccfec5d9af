"""Implicit feedback: explaining each user's vector by Σ y_j / √n over the n items that the user rated."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import Rows
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import kernel
from plsa_cli.kernels.runtime.schedule import Queue, claimed, share
from plsa_cli.kernels.runtime.simd import LANES, add_to, fma, load, splat, store


@kernel
def _sum_rows(queue: Queue, rated: Rows, vectors: Array, sums: Array) -> None:
    for user in claimed(queue, len(sums), 64):
        items = rated.columns[rated.starts[user] : rated.starts[user + 1]]
        for at in range(0, sums.shape[1], LANES):
            total = splat(0)
            for item in items:
                total += load(vectors, (item, at))
            store(sums, (user, at), total * max(len(items), 1) ** -0.5)


def implicit_sums(rated: Rows, vectors: Array) -> Array:
    """Σ y_j / √n for each row of `rated`."""
    sums = simd.zeros(len(rated.starts) - 1, vectors.shape[1])
    share(_sum_rows, rated, vectors, sums)
    return sums


def column_masses(rated: Rows, weights: Array, columns: int) -> Array:
    """For each item j, Σ w_u / n_u over its raters: the curvature of the regression along y_j."""
    masses = np.zeros(columns)
    _add_masses(rated, weights, masses)
    return masses.astype(np.float32)


@kernel
def _add_masses(rated: Rows, weights: Array, masses: Array) -> None:
    for user in range(len(weights)):
        for item in rated.columns[rated.starts[user] : rated.starts[user + 1]]:
            masses[item] += weights[user] / (rated.starts[user + 1] - rated.starts[user])


@kernel
def _sweep(
    queue: Queue,
    raters: Rows,
    scales: Array,
    weights: Array,
    masses: Array,
    penalties: Array,
    residuals: Array,
    vectors: Array,
    pulls: Array,
    shares: Array,
) -> None:
    for chunk in claimed(queue, vectors.shape[1] // LANES, 1):
        at = chunk * LANES
        for user in range(len(residuals)):
            store(pulls, (user, 0), load(residuals, (user, at)) * (weights[user] * scales[user]))
            shares[user] = weights[user] * scales[user] ** 2
        for item in range(len(vectors)):
            users = raters.columns[raters.starts[item] : raters.starts[item + 1]]
            even = odd = splat(0)
            for pair in range(len(users) // 2):
                even += load(pulls, (users[2 * pair], 0))
                odd += load(pulls, (users[2 * pair + 1], 0))
            if len(users) % 2:
                even += load(pulls, (users[-1], 0))
            old, precision = load(vectors, (item, at)), load(penalties, at) + masses[item]
            new = fma(masses[item], old, even + odd) / precision
            store(vectors, (item, at), new)
            for user in users:
                add_to(pulls, (user, 0), (old - new) * shares[np.uint32(user)])
        for user in range(len(residuals)):
            store(residuals, (user, at), load(pulls, (user, 0)) / (weights[user] * scales[user]))


def sweep_implicit(
    raters: Rows,
    counts: Array,
    weights: Array,
    masses: Array,
    penalties: Array,
    residuals: Array,
    vectors: Array,
) -> None:
    """Solve for each y_j in turn in Σ_u w_u ‖residual_u‖² + Σ_j Σ_f penalty_f y_jf², and update the residuals.

    The dimensions do not interact, so threads take 16 each.
    """
    scales = (np.maximum(counts, 1) ** -0.5).astype(np.float32)
    arguments = raters, scales, weights, masses, penalties, residuals, vectors
    share(
        _sweep,
        *arguments,
        scratch=lambda: (simd.zeros(len(residuals), LANES), np.empty_like(scales)),
    )
