"""A distribution over the rating values, from a prediction and its variance.

It is the training ratings' histogram h, tilted: P(v) ∝ h(v) exp(a v + b v² − 0.4 |v − mean| / deviation), with a and
b set to give that mean and variance. So it stays on the scale, and knows that half stars are rare.
"""

from typing import NamedTuple, Self

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.tilting import tilted

_MOST_LEVELS = 101
_MOST_COUNTED = 1 << 20


class Histogram(NamedTuple):
    """Of standardised ratings. With over 101 distinct values, the levels are quantiles."""

    levels: Array
    shares: Array

    @classmethod
    def of(cls, values: Array) -> Self:
        values = values[:: 1 + len(values) // _MOST_COUNTED]
        levels, counts = np.unique(values, return_counts=True)
        if len(levels) > _MOST_LEVELS:
            quantiles = np.quantile(values, (np.arange(_MOST_LEVELS) + 0.5) / _MOST_LEVELS, method="nearest")
            levels, counts = np.unique(quantiles, return_counts=True)
        return cls(levels.astype(float), counts / counts.sum())

    def chances_at_least(self, means: Array, variances: Array, threshold: float) -> Array:
        # A threshold that is a level counts as one, though standardising has rounded it.
        is_enough = self.levels >= threshold - 1e-5
        return tilted(*self, means, variances, is_enough.astype(float), np.zeros(0)).clip(0, 1)

    def ranked_probability_scores(self, means: Array, variances: Array, values: Array) -> Array:
        """∫ (F(x) − [value ≤ x])² dx, also called CRPS. For a prediction with no spread it is the absolute error."""
        return tilted(*self, means, variances, np.zeros(0), values.astype(float))
