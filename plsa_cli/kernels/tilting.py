"""Histograms tilted to a given mean and variance, one for each pair."""

import math

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.runtime.jit import inline, kernel
from plsa_cli.kernels.runtime.schedule import Queue, claimed, share

_MOST_STEPS = 40


@inline
def _weigh(levels: Array, logs: Array, mean: float, a: float, b: float, chances: Array) -> float:
    """Fills `chances` with h(v) exp(a d + b d²) / Z, where d = v − mean. Returns log Z."""
    highest, total = -np.inf, 0.0
    for at in range(len(levels)):
        gap = levels[at] - mean
        chances[at] = logs[at] + (a + b * gap) * gap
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
    while above < len(levels) - 1 and levels[above] < mean:
        above += 1
    least, most = (
        (mean - levels[above - 1]) * (levels[above] - mean),
        (mean - levels[0]) * (levels[-1] - mean),
    )
    variance = min(max(variance, least + 1e-3 * (most - least)), most - 1e-2 * (most - least))

    a, b = mean, 0.5 - 0.5 / max(variance, 0.05)  # Exact if h is the standard normal.
    dual = _weigh(levels, logs, mean, a, b, chances) - b * variance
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
            tried = _weigh(levels, logs, mean, a - step_a, b - step_b, chances) - (b - step_b) * variance
            if tried <= dual:
                break
            step_a, step_b = step_a / 2, step_b / 2
        a, b, dual = a - step_a, b - step_b, tried


@kernel
def _tilted(queue: Queue, levels: Array, logs: Array, means: Array, variances: Array, chances: Array) -> None:
    for pair in claimed(queue, len(means), 256):
        _tilt(levels, logs, means[pair], variances[pair], chances[pair])


def tilted(levels: Array, heights: Array, means: Array, variances: Array) -> Array:
    """For each pair, the chance of each level."""
    chances = np.ones((len(means), len(levels)))
    if len(levels) > 1:
        share(_tilted, levels, np.log(heights), means.astype(float), variances.astype(float), chances)
    return chances
