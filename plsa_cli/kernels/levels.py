"""From a latent normal score and cuts to the moments of an ordinal rating."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels import normal
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import kernel
from plsa_cli.kernels.runtime.simd import LANES, fma, load, splat, store


@kernel
def _rating_moments(means: Array, variances: Array, cuts: Array, rows: Array, levels: Array) -> None:
    for query in range(len(means)):
        for at in range(0, means.shape[1], LANES):
            mean, sharpness = load(means, (query, at)), 1 / simd.sqrt(load(variances, (query, at)))
            first, second = splat(levels[0]), splat(levels[0] ** 2)
            for level in range(1, len(levels)):
                cut = splat(cuts[rows[query], level]) if len(rows) else load(cuts, (level, at))
                above = normal.cdf((mean - cut) * sharpness)
                first = fma(levels[level] - levels[level - 1], above, first)
                second = fma(levels[level] ** 2 - levels[level - 1] ** 2, above, second)
            store(means, (query, at), first)
            store(variances, (query, at), simd.maximum(second - first * first, 1e-6))


def rating_moments(
    means: Array, variances: Array, cuts: Array, users: Array, levels: Array
) -> tuple[Array, Array]:
    """The mean and variance of ordinal ratings, from their latent values': for pairs, or users × items."""
    if not len(levels):
        return means, variances
    count = means.shape[-1]
    moments = simd.pad(np.atleast_2d(means)), simd.pad(np.atleast_2d(variances))
    if means.ndim == 1:
        cuts, users = simd.pad(cuts[users].T), users[:0]
    _rating_moments(*moments, cuts, users, levels)
    return moments[0][:, :count].reshape(means.shape), moments[1][:, :count].reshape(means.shape)
