"""The E-step and M-step of Gaussian pLSA, in float32 vectors over the states.

An item's emission in a state is the curve log₂ f(v) = HEIGHT − (SHARPNESS · (v − MEAN))². The E-step never
stores the responsibilities Q: it adds them straight into the sums that the M-step needs.
"""

import math
from typing import NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import blocks_of, counts_of, gather, group
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import inline, kernel
from plsa_cli.kernels.runtime.schedule import Queue, claimed, claimed_cells, grid_shape, share
from plsa_cli.kernels.runtime.simd import (
    LANES,
    Vector,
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

MEAN, SHARPNESS, HEIGHT = range(3)
COUNT, FIRST_MOMENT, SECOND_MOMENT = range(3)  # Σ Q, Σ Q·(v − MEAN) and Σ Q·(v − MEAN)²

LN2 = math.log(2)
_BATCH = 64
# The floors on log₂ f(v) and P(z|u) keep every product clear of the slow subnormal numbers.
_LOWEST_EXPONENT = -80.0
_LOWEST_WEIGHT = 1e-10
_NEAR_UNDERFLOW = 2.0**-50


class Grid(NamedTuple):
    """Ratings sorted by block of users, then by item."""

    starts: Array
    item_cuts: Array
    users: Array
    values: Array


class Prior(NamedTuple):
    """What the priors add to the sums of the M-step. All zeros give plain maximum likelihood."""

    state_count: float  # γ − 1
    mean_count: float  # ν
    variance_count: float  # 2α + 1
    variance_sum: float  # 2β
    lowest_variance: float


class Momentum(NamedTuple):
    """Nesterov's: each new value moves on by a share of its step from the last. With empty arrays there is none."""

    share: float
    log_counts: Array
    curves: Array
    """The last values: of the users' counts, and of the items' means and log variances."""


@inline
def _moved_on(value: Vector, last: Array, place: tuple[int, ...], share: float) -> Vector:
    step = value - load(last, place)
    store(last, place, value)
    return fma(share, step, value)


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
def _e_step(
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
            for first in range(starts[run], starts[run + 1], _BATCH):
                size = min(_BATCH, starts[run + 1] - first)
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


@inline
def _update_user(
    user: int, weights: Array, sums: Array, states: int, prior: Prior, momentum: Momentum
) -> float:
    """Algorithm 2, line 6."""
    mass = logs = splat(0)
    for at in range(0, len(weights), LANES):
        counts = maximum(load(sums, at) + prior.state_count, 1e-20)
        if len(momentum.log_counts):
            log_counts = _moved_on(log2(counts), momentum.log_counts, (user, at), momentum.share)
            counts = exp2(simd.minimum(maximum(log_counts, -66), 66))
        counts = first_lanes(states - at, counts, 0.0)
        store(weights, at, counts)
        store(sums, at, 0)
        mass += counts
    scale = 1 / simd.total(mass)
    for at in range(0, len(weights), LANES):
        shares = maximum(load(weights, at) * scale, _LOWEST_WEIGHT)
        store(weights, at, first_lanes(states - at, shares, 0.0))
        logs += first_lanes(states - at, log2(shares), 0.0)
    return prior.state_count * LN2 * simd.total(logs)


@inline
def _update_item(
    item: int, curve: Array, sums: Array, centre: float, states: int, prior: Prior, momentum: Momentum
) -> float:
    """Algorithm 2, lines 7 and 8, with ν pseudo-ratings at the item's centre η."""
    penalty = splat(0)
    for at in range(0, curve.shape[1], LANES):
        count, first_moment = load(sums, (COUNT, at)), load(sums, (FIRST_MOMENT, at))
        old_mean = load(curve, (MEAN, at))
        move = fma(prior.mean_count, centre - old_mean, first_moment) / maximum(
            count + prior.mean_count, 1e-30
        )
        mean = old_mean + move
        squares = load(sums, (SECOND_MOMENT, at)) - move * (2 * first_moment - move * count)
        prior_squares = fma(prior.mean_count * (mean - centre), mean - centre, prior.variance_sum)
        variance = (squares + prior_squares) / maximum(count + prior.variance_count, 1e-30)
        variance = maximum(variance, prior.lowest_variance)
        log_variance = log2(variance)
        if len(momentum.curves):
            mean = _moved_on(mean, momentum.curves, (item, 0, at), momentum.share)
            log_variance = _moved_on(log_variance, momentum.curves, (item, 1, at), momentum.share)
            log_variance = maximum(log_variance, math.log2(prior.lowest_variance))
            variance = exp2(log_variance)
            prior_squares = fma(prior.mean_count * (mean - centre), mean - centre, prior.variance_sum)
        store(curve, (MEAN, at), mean)
        store(curve, (SHARPNESS, at), simd.sqrt((0.5 / LN2) / variance))
        store(curve, (HEIGHT, at), -0.5 * (log_variance + math.log2(2 * math.pi)))
        for row in range(3):
            store(sums, (row, at), 0)
        terms = fma(prior.variance_count * LN2, log_variance, prior_squares / variance)
        penalty += first_lanes(states - at, terms, 0.0)
    return -0.5 * simd.total(penalty)


@kernel
def _m_step(
    queue: Queue,
    states: int,
    prior: Prior,
    momentum: Momentum,
    weights: Array,
    user_sums: Array,
    curves: Array,
    item_sums: Array,
    centres: Array,
    log_priors: Array,
) -> None:
    slices = len(log_priors)
    for part in claimed(queue, slices, 1):
        log_prior = 0.0
        for item in range(len(centres) * part // slices, len(centres) * (part + 1) // slices):
            log_prior += _update_item(
                item, curves[item], item_sums[item], centres[item], states, prior, momentum
            )
        for user in range(len(weights) * part // slices, len(weights) * (part + 1) // slices):
            log_prior += _update_user(user, weights[user], user_sums[user], states, prior, momentum)
        log_priors[part] = log_prior


class Steps:
    """The arrays that the two steps work on. An emitter is an item, or under a table an item and a rating value."""

    def __init__(self, grid: Grid, weights: Array, curves: Array) -> None:
        self._grid = grid
        self._states = weights.shape[1]
        self._weights = simd.pad(weights)
        self._curves = curves
        self._user_sums, self._item_sums = simd.zeros(*weights.shape), simd.zeros(*curves.shape)
        self._momentum = Momentum(0.0, simd.zeros(0, 0), simd.zeros(0, 0, 0))

    def set_momentum(self, share: float) -> None:
        """For the M-steps to come. The first one with a share above 0 must follow one with a share of 0."""
        if not len(self._momentum.curves):
            curves = simd.zeros(len(self._curves), 2, self._states)
            self._momentum = Momentum(0.0, np.zeros_like(self._weights), curves)
        self._momentum = self._momentum._replace(share=float(share))

    @classmethod
    def with_gaussians(cls, grid: Grid, weights: Array, means: Array, variances: Array) -> "Steps":
        heights = -0.5 * np.log2(2 * np.pi * variances)
        return cls(
            grid, weights, simd.pad(np.stack([means, np.sqrt(0.5 / LN2 / variances), heights], axis=1))
        )

    @classmethod
    def with_probabilities(cls, grid: Grid, weights: Array, probabilities: Array) -> "Steps":
        """A probability is a curve with no sharpness."""
        steps = cls(grid, weights, simd.zeros(probabilities[..., 0].size, 3, weights.shape[1]))
        steps.set_probabilities(probabilities)
        return steps

    @property
    def weights(self) -> Array:
        return self._weights[:, : self._states]

    def gaussians(self) -> tuple[Array, Array]:
        curves = self._curves[..., : self._states]
        return curves[:, MEAN].copy(), 0.5 / LN2 / curves[:, SHARPNESS] ** 2

    def counts(self, items: int) -> Array:
        """Σ Q since the emissions were last set, as items × emitters per item × states."""
        return self._item_sums[:, COUNT, : self._states].reshape(items, -1, self._states)

    def set_probabilities(self, probabilities: Array) -> None:
        self._curves[:, HEIGHT, : self._states] = np.log2(probabilities).reshape(-1, self._states)
        self._item_sums[:] = 0

    def multiply_by(self, choices: Array) -> None:
        """Multiply each item's emissions by P(i|z), until they are next set."""
        emitters_per_item = len(self._curves) // len(choices)
        self._curves[:, HEIGHT, : self._states] += np.repeat(np.log2(choices), emitters_per_item, axis=0)

    def e_step(self) -> float:
        """Add the responsibilities into the sums, and return the log likelihood."""

        def scratch() -> tuple[Array, ...]:
            space = simd.zeros(self._weights.shape[1] // LANES + 1, _BATCH, LANES)
            return space[1:], space[0], simd.zeros(3, _BATCH)

        log_likelihoods = np.zeros(len(self._grid.item_cuts))
        arrays = self._weights, self._curves, self._user_sums, self._item_sums, log_likelihoods
        share(
            _e_step, self._grid, self._states, simd.chunks_of(self._states, (1, 2)), *arrays, scratch=scratch
        )
        return float(log_likelihoods.sum())

    def update_weights_and_gaussians(self, prior: Prior, centres: Array) -> float:
        """Update every user, and each item that has a centre. Clear their sums and return their log prior."""
        log_priors = np.zeros(1 + (len(centres) + len(self._weights)) // 512)
        arrays = self._weights, self._user_sums, self._curves, self._item_sums, centres, log_priors
        share(_m_step, self._states, prior, self._momentum, *arrays)
        return float(log_priors.sum())

    def update_weights(self, prior: Prior) -> float:
        return self.update_weights_and_gaussians(prior, centres=np.zeros(0, np.float32))
