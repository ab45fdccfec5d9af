"""The generative story, and every prior in it.

What follows for the users holds for the items too, with the two swapped. A *vector* is a bias followed by factors.

1. Λ ~ Wishart (`vectors`), and the mean vector m and the slope s each ~ N(0, Λ⁻¹).
2. Λ_y ~ Wishart (`implicit`), and for each item j an implicit vector y_j ~ N(0, Λ_y⁻¹).
3. User u's vector (b_u, p_u) ~ N(m + s log n_u + Σ y_j / √n_u, Λ⁻¹), over the n_u items j that they rated.
4. Each group of time effects has a precision ~ Gamma (`effects`), and each effect in it is normal around 0.
5. The noise has a precision τ ~ Gamma (`noise`), and each user a weight w_u ~ Gamma (`user_weights`) on it.
6. A score ~ N(b_u + b_i + p_u · q_i + time effects, 1 / (τ w_u w_i)).
7. Under the Gaussian likelihood the score is the rating. Under the ordinal one, the rating is the level between
   whose cuts the score falls, and a user's cuts are normal around the common ones (`cut_precision`).

Where τ w_u w_i passes 100 on the standard scale, the sampler holds it back, so the noise never quite vanishes.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.models.moments import gram_of


class Gamma(NamedTuple):
    shape: float
    rate: float

    def draw_precision(self, counts: Array | int, squares: Array | float, rng: np.random.Generator) -> Array:
        """Given so many zero-mean normal terms with that sum of squares."""
        return np.asarray(rng.standard_gamma(self.shape + counts / 2) / (self.rate + squares / 2), np.float32)


class Wishart(NamedTuple):
    """With a diagonal scatter, and so many more degrees of freedom than dimensions."""

    scatter: float
    surplus: float
    bias_scatter: float
    """In place of `scatter`, for the first dimension."""

    def draw_precision(self, count: int, scatter: Array, rng: np.random.Generator) -> Array:
        """Given so many zero-mean rows with that scatter, by Bartlett's triangle of normal and chi variates."""
        size = len(scatter)
        chi = np.sqrt(rng.chisquare(size + self.surplus + count - np.arange(size)))
        triangle = np.tril(rng.standard_normal((size, size)), -1) + np.diag(chi)
        own = np.diag([self.bias_scatter] + [self.scatter] * (size - 1))
        root = np.linalg.solve(np.linalg.cholesky(scatter + own).T, triangle)
        return gram_of(root.T)


class Priors(NamedTuple):
    """A factor's variance is 0.02 and a bias's 0.1, worth 30 rows: thin data stays near the biases."""

    vectors: Wishart = Wishart(0.6, surplus=30, bias_scatter=3)
    implicit: Wishart = Wishart(0.5, surplus=30, bias_scatter=0.3)
    effects: Gamma = Gamma(1, 0.005)
    noise: Gamma = Gamma(2, 0.5)
    user_weights: Gamma = Gamma(5, 5)
    item_weights: Gamma = Gamma(20, 20)
    cut_precision: float = 12


def for_levels(levels: Array) -> Priors:
    """Under the ordinal likelihood, a user's cuts take over part of their weight's work."""
    return Priors(user_weights=Gamma(15, 15)) if len(levels) else Priors()
