"""Histograms tilted to a given mean and variance, one for each pair."""

import math

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.runtime.jit import inline, kernel
from plsa_cli.kernels.runtime.schedule import Queue, claimed, share

_MOST_STEPS = 40
_PEAK = 0.4
"""Errors are more peaked than a normal's. Fitted to the development splits of four sets."""


@inline
def _weigh(levels: Array, logs: Array, mean: float, peak: float, a: float, b: float, chances: Array) -> float:
    """Fills `chances` with h(v) exp(a d + b d² − peak |d|) / Z, where d = v − mean. Returns log Z."""
    highest, total = -np.inf, 0.0
    for at in range(len(levels)):
        gap = levels[at] - mean
        chances[at] = logs[at] + (a + b * gap) * gap - peak * abs(gap)
        highest = max(highest, chances[at])
    for at in range(len(levels)):
        chances[at] = math.exp(chances[at] - highest)
        total += chances[at]
    for at in range(len(levels)):
        chances[at] /= total
    return highest + math.log(total)


@inline
def _tilt(levels: Array, logs: Array, mean: float, variance: float, chances: Array) -> None:
    """Newton's method on the convex dual, log Z(a, b) − b · variance, with steps halved until it falls."""
    # Only moments strictly inside these bounds can be had.
    margin = 1e-3 * (levels[-1] - levels[0])
    mean = min(max(mean, levels[0] + margin), levels[-1] - margin)
    above = 1
    while levels[above] < mean:
        above += 1
    least, most = (
        (mean - levels[above - 1]) * (levels[above] - mean),
        (mean - levels[0]) * (levels[-1] - mean),
    )
    variance = min(max(variance, least + 1e-3 * (most - least)), most - 1e-2 * (most - least))

    peak = _PEAK / math.sqrt(variance)
    a, b = mean, 0.5 - 0.5 / max(variance, 0.05)  # Near if h is the standard normal.
    dual = _weigh(levels, logs, mean, peak, a, b, chances) - b * variance
    for _ in range(_MOST_STEPS):
        first = second = third = fourth = 0.0
        for at in range(len(levels)):
            gap = levels[at] - mean
            first, second = first + chances[at] * gap, second + chances[at] * gap**2
            third, fourth = third + chances[at] * gap**3, fourth + chances[at] * gap**4
        excess = second - variance
        if abs(first) + abs(excess) < 1e-5:
            return
        aa, ab, bb = second - first**2 + 1e-9, third - first * second, fourth - second**2 + 1e-9
        determinant = max(aa * bb - ab**2, 1e-18)
        step_a, step_b = (bb * first - ab * excess) / determinant, (aa * excess - ab * first) / determinant
        for _ in range(_MOST_STEPS):
            tried = (
                _weigh(levels, logs, mean, peak, a - step_a, b - step_b, chances) - (b - step_b) * variance
            )
            if tried <= dual:
                break
            step_a, step_b = step_a / 2, step_b / 2
        a, b, dual = a - step_a, b - step_b, tried


@inline
def _ranked_probability_score(levels: Array, chances: Array, value: float) -> float:
    """E|X − value| − E|X − X′| / 2."""
    score = below = 0.0
    for at in range(len(levels)):
        score += chances[at] * (abs(levels[at] - value) - levels[at] * (2 * below + chances[at] - 1))
        below += chances[at]
    return score


@kernel
def _tilted(
    queue: Queue,
    levels: Array,
    logs: Array,
    moments: tuple[Array, Array],
    payoffs: Array,
    values: Array,
    out: Array,
    chances: Array,
) -> None:
    for pair in claimed(queue, len(out), 512):
        chances[0] = 1
        if len(levels) > 1:
            _tilt(levels, logs, moments[0][pair], moments[1][pair], chances)
        if len(values):
            out[pair] = _ranked_probability_score(levels, chances, values[pair])
        for at in range(len(payoffs)):
            out[pair] += chances[at] * payoffs[at]


def tilted(
    levels: Array, shares: Array, means: Array, variances: Array, payoffs: Array, values: Array
) -> Array:
    """For each pair, the mean of the levels' `payoffs`; or else its ranked probability score against `values`."""
    moments, out = (means.astype(float), variances.astype(float)), np.zeros(len(means))
    share(
        _tilted,
        levels,
        np.log(shares),
        moments,
        payoffs,
        values,
        out,
        scratch=lambda: (np.zeros(len(levels)),),
    )
    return out
