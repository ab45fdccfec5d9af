"""The M-step: new weights and emissions from the E-step's sums, with the priors and any momentum."""

import math
from typing import NamedTuple

from plsa_cli.arrays import Array
from plsa_cli.kernels.em.curves import COUNT, FIRST_MOMENT, HEIGHT, LN2, MEAN, SECOND_MOMENT, SHARPNESS
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import inline, kernel
from plsa_cli.kernels.runtime.schedule import Queue, claimed
from plsa_cli.kernels.runtime.simd import (
    LANES,
    Vector,
    exp2,
    first_lanes,
    fma,
    load,
    log2,
    maximum,
    splat,
    store,
)

_LOWEST_WEIGHT = 1e-10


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
def m_step(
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
