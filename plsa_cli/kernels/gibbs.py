"""Gibbs draws for every row of one side of a factor model: the users, or the items.

A row is a bias followed by factors. Each draw is made as a change to the current value, from the
residuals of the row's ratings, and the residuals are then brought up to date.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels import normal
from plsa_cli.kernels.linear import add_gram, draw_gaussian
from plsa_cli.kernels.random import fill_uniform
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import inline, kernel
from plsa_cli.kernels.runtime.schedule import Queue, claimed, share
from plsa_cli.kernels.runtime.simd import LANES, Vector, add_to, fma, load, prefetch, splat, store

_BATCH = 64
_SHORT = 12
"""A row with no more ratings than this is drawn in the space of its ratings."""


class Layout(NamedTuple):
    """A side's ratings, row by row. `origins` says where each stands among the other side's."""

    starts: Array
    others: Array
    origins: Array
    part_starts: Array


class Given(NamedTuple):
    """All that a side's draws are conditioned on. A rating's precision is own precision × other weight."""

    residuals: Array
    features: Array
    other_weights: Array
    own_precisions: Array
    prior_means: Array
    prior_precision: Array
    prior_covariance: Array
    prior_root: Array
    """Rᵀ R is the covariance."""
    size: int
    relaxation: float
    seed: int


class Effects(NamedTuple):
    """Groups of scalars. In each group a rating has one slot, and a slot belongs to one row.

    If there are covariates, they multiply the first group.
    """

    slots: Array
    first_slots: Array
    values: Array
    precisions: Array
    covariates: Array


class Ordinal(NamedTuple):
    """A rating of level k is a latent value between its row's cuts k and k + 1. Empty for plain ratings."""

    levels: Array
    latents: Array
    cuts: Array
    cut_scores: Array
    """For each row, the log likelihood's slope along each cut, and the sum of the squares of its terms."""


NOT_ORDINAL = Ordinal(np.zeros(0, np.uint8), *(np.zeros((0,) * axes, np.float32) for axes in (1, 2, 3)))


class Scratch(NamedTuple):
    residuals: Array
    weights: Array
    first: Array
    second: Array
    noise: Array
    batch: Array
    products: Array
    precision: Array
    pull: Array
    pivots: Array
    change: Array


@inline
def _draw_latents(ordinal: Ordinal, row: int, start: int, count: int, given: Given, scratch: Scratch) -> None:
    levels, latents, cuts = ordinal.levels[start:], ordinal.latents[start:], ordinal.cuts[row]
    lows, highs = scratch.first, scratch.second
    for at in range(count):
        mean = latents[at] - scratch.residuals[at]
        lows[at], highs[at], latents[at] = cuts[levels[at]] - mean, cuts[levels[at] + 1] - mean, mean
    fill_uniform(scratch.noise, count, given.seed + start)
    for at in range(0, count, LANES):
        sharpness = simd.sqrt(load(scratch.weights, at) * given.own_precisions[row])
        low, high = load(lows, at) * sharpness, load(highs, at) * sharpness
        drawn, mass = normal.truncated(low, high, load(scratch.noise, at))
        store(scratch.residuals, at, drawn / sharpness)
        scale = sharpness / simd.maximum(mass, 1e-6)
        store(lows, at, normal.density(low) * scale)
        store(highs, at, normal.density(high) * scale)
    for at in range(count):
        latents[at] += scratch.residuals[at]
    scores = ordinal.cut_scores[row]
    scores[:] = 0
    for at in range(count):
        scores[0, levels[at]] -= lows[at]
        scores[1, levels[at]] += lows[at] ** 2
        scores[0, levels[at] + 1] += highs[at]
        scores[1, levels[at] + 1] += highs[at] ** 2


@kernel
def _draw_vector(vector: Array, row: int, others: Array, given: Given, scratch: Scratch) -> None:
    """Bayesian linear regression of the row's ratings on the other side's features. Leaves the change in scratch."""
    precision = scratch.precision
    pull = scratch.pull
    batch = scratch.batch
    size = given.size
    width = len(vector)
    for at in range(0, width, LANES):
        towards_prior = splat(0)
        for k in range(size):
            prior_row = load(given.prior_precision, (k, at))
            store(precision, (k, at), prior_row)
            towards_prior = fma(given.prior_means[row, k] - vector[k], prior_row, towards_prior)
        store(pull, at, towards_prior)

    roots, pulls = scratch.first, scratch.second
    for at in range(0, len(others), LANES):
        weights = load(scratch.weights, at) * given.own_precisions[row]
        store(roots, at, simd.sqrt(weights))
        store(pulls, at, weights * load(scratch.residuals, at))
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
    normal.fill_normal(scratch.noise, size, given.seed + (1 << 40) + row * size)
    for at in range(0, width, LANES):
        store(pull, at, load(pull, at) * (1 + given.relaxation))
        store(scratch.noise, at, load(scratch.noise, at) * np.sqrt(1 - given.relaxation**2))
    draw_gaussian(precision, pull, scratch.noise, size, scratch.pivots, scratch.change)


@inline
def _set_product(out: Array, vector: Array, matrix: Array, size: int) -> None:
    for at in range(0, len(out), LANES):
        even = odd = splat(0)
        for k in range(0, size, 2):  # Both are padded with zeros.
            even, odd = (
                fma(vector[k], load(matrix, (k, at)), even),
                fma(vector[k + 1], load(matrix, (k + 1, at)), odd),
            )
        store(out, at, even + odd)


@inline
def _products_with(vector: Array, others: Array, given: Given, scratch: Scratch) -> Vector:
    """Of the vector with the features of up to 16 others."""
    for entry in range(min(LANES, len(others))):
        product = splat(0)
        for at in range(0, len(vector), LANES):
            product = fma(load(given.features, (np.uint32(others[entry]), at)), load(vector, at), product)
        store(scratch.products, (entry, 0), product)
    return simd.totals(scratch.products, (0, 0))


@inline
def _draw_short_vector(vector: Array, row: int, others: Array, given: Given, scratch: Scratch) -> None:
    """The same draw by Matheron's rule: one from the prior, corrected through a system as small as the row."""
    change, gains, system, size, count = (
        scratch.change,
        scratch.batch,
        scratch.precision,
        given.size,
        len(others),
    )
    overshoot, jitter = np.float32(1 + given.relaxation), np.float32(np.sqrt(1 - given.relaxation**2))
    normal.fill_normal(
        scratch.noise, len(vector) + count, given.seed + (3 << 40) + row * (len(vector) + _SHORT)
    )
    _set_product(change, scratch.noise, given.prior_root, size)
    for at in range(0, len(vector), LANES):
        towards_prior = load(given.prior_means, (row, at)) - load(vector, at)
        store(change, at, fma(overshoot, towards_prior, jitter * load(change, at)))
    if not count:
        return

    variances = 1 / (load(scratch.weights, 0) * given.own_precisions[row])
    targets = fma(
        overshoot,
        load(scratch.residuals, 0),
        jitter * simd.sqrt(variances) * load(scratch.noise, len(vector)),
    )
    store(
        scratch.pull,
        0,
        simd.first_lanes(count, targets - _products_with(change, others, given, scratch), 0.0),
    )
    for entry in range(count):
        _set_product(gains[entry], given.features[others[entry]], given.prior_covariance, size)
        apart = simd.lane_numbers() - entry
        covariances = _products_with(gains[entry], others, given, scratch) + simd.where_above(
            apart * apart, 0, 0, variances
        )
        store(system, (entry, 0), simd.first_lanes(count, covariances, 0.0))
    store(scratch.noise, 0, 0)
    draw_gaussian(system, scratch.pull, scratch.noise, count, scratch.pivots, scratch.first[:LANES])
    for at in range(0, len(vector), LANES):
        sums = load(change, at)
        for entry in range(count):
            sums = fma(scratch.first[entry], load(gains, (entry, at)), sums)
        store(change, at, sums)


@inline
def _take_change(vector: Array, others: Array, given: Given, scratch: Scratch) -> None:
    for at in range(0, len(vector), LANES):
        add_to(vector, at, load(scratch.change, at))
    for first in range(0, len(others), LANES):
        first = max(first, 0)
        add_to(scratch.residuals, first, -_products_with(scratch.change, others[first:], given, scratch))


@inline
def _draw_effects(effects: Effects, row: int, start: int, count: int, given: Given, scratch: Scratch) -> None:
    residuals, weights, masses, pulls = scratch.residuals, scratch.weights, scratch.first, scratch.second
    # One call gives the noise of all groups, since a short row would wait for each call as long as for all.
    total, used = 0, 0
    for group in range(len(effects.precisions)):
        total += effects.first_slots[group, row + 1] - effects.first_slots[group, row]
    normal.fill_normal(scratch.noise, total, given.seed + (2 << 40) + start * len(effects.precisions))
    for group in range(len(effects.precisions)):
        first = effects.first_slots[group, row]
        values = effects.values[first : effects.first_slots[group, row + 1]]
        slots, covariates = effects.slots[group, start:], effects.covariates[start:]
        scaled, prior = group == 0 and len(covariates) > 0, effects.precisions[group]
        for slot in range(len(values)):
            masses[slot] = pulls[slot] = 0
        for at in range(count):
            x = covariates[at] if scaled else np.float32(1)
            masses[np.uint32(slots[at])] += weights[at] * x * x
            pulls[np.uint32(slots[at])] += weights[at] * x * residuals[at]
        noise, used = scratch.noise[used:], used + len(values)
        own, relaxation = given.own_precisions[row], np.float32(given.relaxation)
        for slot in range(len(values)):
            variance = np.float32(1) / (prior + own * masses[slot])
            towards_mean = (own * pulls[slot] - prior * values[slot]) * variance
            jitter = noise[slot] * np.sqrt(variance * (np.float32(1) - relaxation * relaxation))
            pulls[slot] = towards_mean + relaxation * towards_mean + jitter
            values[slot] += pulls[slot]
        for at in range(count):
            residuals[at] -= pulls[np.uint32(slots[at])] * (covariates[at] if scaled else np.float32(1))


@kernel
def _draw_side(
    queue: Queue,
    layout: Layout,
    given: Given,
    effects: Effects,
    ordinal: Ordinal,
    vectors: Array,
    residuals: Array,
    squares: Array,
    scratch: Scratch,
) -> None:
    for part in claimed(queue, len(layout.part_starts) - 1, 1):
        for row in range(layout.part_starts[part], layout.part_starts[part + 1]):
            start, end = layout.starts[row], layout.starts[row + 1]
            others, origins, count = layout.others[start:end], layout.origins[start:end], end - start
            for at in range(count):
                scratch.residuals[at] = given.residuals[np.uint32(origins[at])]
                scratch.weights[at] = given.other_weights[np.uint32(others[at])]
            # Lanes past the row's end are computed on, and then ignored.
            for padding, value in (
                (scratch.residuals, 0),
                (scratch.weights, 1),
                (scratch.first, 0),
                (scratch.second, 0),
            ):
                store(padding, count, value)
            if len(ordinal.levels):
                _draw_latents(ordinal, row, start, count, given, scratch)
            if count <= _SHORT:
                _draw_short_vector(vectors[row], row, others, given, scratch)
            else:
                _draw_vector(vectors[row], row, others, given, scratch)
            _take_change(vectors[row], others, given, scratch)
            _draw_effects(effects, row, start, count, given, scratch)

            weighted_squares = splat(0)
            for at in range(0, count, LANES):
                residual = simd.first_lanes(count - at, load(scratch.residuals, at), 0.0)
                weighted_squares = fma(residual * residual, load(scratch.weights, at), weighted_squares)
            squares[row], kept = simd.total(weighted_squares), residuals[start:end]
            for at in range(count):
                kept[at] = scratch.residuals[at]


def layout_of(starts: Array, others: Array, origins: Array) -> Layout:
    """Parts of about equal work. Solving for a row costs as much as some 60 ratings."""
    work = starts + 60 * np.arange(len(starts))
    part_starts = np.unique(np.searchsorted(work, np.linspace(0, work[-1], 2 + work[-1] // 8192)))
    return Layout(starts, others, origins, part_starts)


def draw_side(
    layout: Layout, given: Given, effects: Effects, ordinal: Ordinal, vectors: Array, residuals: Array
) -> Array:
    """Draw each row's latents, vector and effects. Returns its Σ other weight × residual² afterwards."""
    squares, width = np.zeros(len(vectors), np.float32), vectors.shape[1]
    longest = max(int(np.diff(layout.starts).max()), width) + 2 * LANES

    def scratch() -> tuple[Scratch]:
        matrices = simd.zeros(_BATCH, width), simd.zeros(LANES, LANES), simd.zeros(width, width)
        noise = simd.zeros(longest * max(len(effects.precisions), 1))
        return (Scratch._make([*simd.zeros(4, longest), noise, *matrices, *simd.zeros(3, width)]),)

    share(_draw_side, layout, given, effects, ordinal, vectors, residuals, squares, scratch=scratch)
    return squares
