"""Draws from the conjugate posteriors of precisions."""

import numpy as np

from plsa_cli.arrays import Array


def draw_precision(
    shape: float, rate: float, counts: Array | int, squares: Array | float, rng: np.random.Generator
) -> Array:
    """Under a Gamma(shape, rate) prior, given so many zero-mean normal terms with that sum of squares."""
    return np.asarray(rng.standard_gamma(shape + counts / 2) / (rate + squares / 2), np.float32)


def draw_precision_matrix(
    prior_scatter: Array, count: int, scatter: Array, rng: np.random.Generator
) -> Array:
    """Under a Wishart prior with d + 2 degrees of freedom, given so many zero-mean rows with that scatter.

    The draw is Bartlett's: a triangle of normal and chi variates, in the basis of the whole scatter.
    """
    size = len(prior_scatter)
    chi = np.sqrt(rng.chisquare(size + 2 + count - np.arange(size)))
    triangle = np.tril(rng.standard_normal((size, size)), -1) + np.diag(chi)
    root = np.linalg.solve(np.linalg.cholesky(scatter[:size, :size] + np.diag(prior_scatter)).T, triangle)
    return root @ root.T
