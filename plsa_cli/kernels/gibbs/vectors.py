"""A row's vector: a Bayesian linear regression of its ratings on the other side's features."""

from typing import NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels import normal
from plsa_cli.kernels.gibbs.block import LONG_ROWS, SHORT_ROWS, Block, Given, Layout, PerRating
from plsa_cli.kernels.linear import add_gram, dot, draw_gaussian, products_with, set_product
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import inline, kernel
from plsa_cli.kernels.runtime.simd import LANES, add_to, fma, load, prefetch, splat, store

_BATCH = 64
SHORT = 32
"""A row with no more ratings than this is drawn in the space of its ratings."""


class PerRow(NamedTuple):
    """A thread's scratch space. A draw leaves its result in `change`."""

    batch: Array
    products: Array
    precision: Array
    noise: Array
    pivots: Array
    pull: Array
    change: Array


def space_for(width: int) -> PerRow:
    matrices = simd.zeros(_BATCH, width), simd.zeros(LANES, LANES), simd.zeros(width, width)
    return PerRow._make([*matrices, *simd.zeros(2, width + SHORT), *simd.zeros(2, width)])


@kernel
def _draw_long(row: int, others: Array, roots: Array, pulls: Array, given: Given, space: PerRow) -> None:
    """`roots` are of the ratings' precisions, and `pulls` are their precisions × residuals."""
    precision, pull, batch = space.precision, space.pull, space.batch
    size, width = given.size, len(pull)
    for at in range(0, width, LANES):
        towards_prior = splat(0)
        for k in range(size):
            prior_row = load(given.prior_precision, (k, at))
            store(precision, (k, at), prior_row)
            towards_prior = fma(-given.deviations[row, k], prior_row, towards_prior)
        store(pull, at, towards_prior)

    for first in range(0, len(others), _BATCH):
        first, count = max(first, 0), min(_BATCH, len(others) - first)
        for at in range(0, width, LANES):
            towards_ratings = splat(0)
            for entry in range(count):
                features = load(given.features, (others[first + entry], at))
                store(batch, (entry, at), features * roots[first + entry])
                towards_ratings = fma(pulls[first + entry], features, towards_ratings)
            add_to(pull, at, towards_ratings)
        for other in others[first + _BATCH : first + 2 * _BATCH]:
            for at in range(0, width, LANES):
                prefetch(given.features, (other, at))
        add_gram(batch, count, size, precision)

    # Adler's over-relaxation: overshooting the conditional mean, with less noise, keeps the distribution.
    normal.fill_normal(space.noise, size, given.seed + LONG_ROWS + row * size)
    for at in range(0, width, LANES):
        store(pull, at, load(pull, at) * (1 + given.relaxation))
        store(space.noise, at, load(space.noise, at) * np.sqrt(1 - given.relaxation**2))
    draw_gaussian(precision, pull, space.noise, size, space.pivots, space.change)


@inline
def _draw_from_prior(row: int, count: int, given: Given, chunks: simd.Chunks, space: PerRow) -> None:
    """It leaves `count` more normal numbers at the end of the noise."""
    width = len(chunks) * LANES
    overshoot, jitter = np.float32(1 + given.relaxation), np.float32(np.sqrt(1 - given.relaxation**2))
    normal.fill_normal(
        space.noise,
        width + (count + LANES - 1) // LANES * LANES,
        given.seed + SHORT_ROWS + row * (width + SHORT),
    )
    set_product(space.change, space.noise, given.prior_root, chunks)
    for at in range(0, width, LANES):
        deviation = load(given.deviations, (row, at))
        store(space.change, at, jitter * load(space.change, at) - overshoot * deviation)


@inline
def _correct_short(
    others: Array,
    ratings: PerRating,
    first: int,
    gains: Array,
    given: Given,
    chunks: simd.Chunks,
    space: PerRow,
) -> None:
    """Matheron's rule turns a draw from the prior into one from the posterior, here by a Kalman update per rating.

    With features f, and the covariance Σ that the earlier ratings have left, the gain is Σ f, and
    change += gain × (perturbed residual − f · change) / (f · gain + σ²).
    """
    _, residuals, _, root_precisions, _, moves = ratings
    change, taken, scales, width = space.change, space.batch, space.pivots, len(chunks) * LANES
    overshoot, jitter = np.float32(1 + given.relaxation), np.float32(np.sqrt(1 - given.relaxation**2))
    for entry in range(len(others)):
        other = np.uint32(others[entry])
        features, gain = given.features[other], taken[entry]
        for at in range(0, width, LANES):
            store(gain, at, load(gains, (other, at)))
        for earlier in range(entry):
            share = dot(taken[earlier], features, chunks) * scales[earlier]
            for at in range(0, width, LANES):
                store(gain, at, fma(-share, load(taken, (earlier, at)), load(gain, at)))
        sigma = np.float32(1) / root_precisions[first + entry]
        scales[entry] = np.float32(1) / (dot(gain, features, chunks) + sigma * sigma)
        target = overshoot * residuals[first + entry] + jitter * sigma * space.noise[width + entry]
        step = (target - dot(change, features, chunks)) * scales[entry]
        for at in range(0, width, LANES):
            store(change, at, fma(step, load(gain, at), load(change, at)))
    for entry in range(len(others)):
        moves[first + entry] = dot(change, given.features[np.uint32(others[entry])], chunks)


@inline
def draw_vectors(
    vectors: Array,
    block: Block,
    layout: Layout,
    gains: Array,
    given: Given,
    chunks: simd.Chunks,
    ratings: PerRating,
    space: PerRow,
) -> None:
    """`gains` are the features times the prior covariance."""
    _, residuals, precisions, roots, pulls, moves = ratings
    for at in range(0, block.ratings, LANES):
        store(roots, at, simd.sqrt(load(precisions, at)))
        store(pulls, at, load(precisions, at) * load(residuals, at))
    for row in layout.by_length[block.first_row : block.end_row]:
        others = layout.others[layout.starts[row] : layout.starts[row + 1]]
        first = max(layout.starts[row] - block.start, 0)
        if len(others) <= SHORT:
            _draw_from_prior(row, len(others), given, chunks, space)
            _correct_short(others, ratings, first, gains, given, chunks, space)
        else:
            _draw_long(row, others, roots[first:], pulls[first:], given, space)
            for at in range(0, len(others), LANES):
                products = products_with(space.change, given.features, others[at:], chunks, space.products)
                of_later_rows = load(moves, first + at)
                store(moves, first + at, simd.first_lanes(len(others) - at, products, of_later_rows))
        for at in range(0, len(chunks) * LANES, LANES):
            add_to(vectors, (row, at), load(space.change, at))
            add_to(given.deviations, (row, at), load(space.change, at))
    for at in range(block.ratings):
        residuals[at] -= moves[at]
