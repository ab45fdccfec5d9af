"""A distribution over the rating values, from a prediction and its variance.

It is a histogram h, tilted to have that mean and variance: P(v) ∝ h(v) exp(a v + b v²). So it stays on the scale, and
knows that half stars are rare. h is fitted so that these distributions, all together, give the training ratings' own.
"""

from collections.abc import Callable
from typing import Annotated, Self

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.tilting import tilted
from plsa_cli.models.index import Query
from plsa_cli.models.stored import Arrays, Stored
from plsa_cli.models.table import Table

_MOST_LEVELS = 101
_MOST_COUNTED, _MOST_FITTED, _ROUNDS = 200_000, 2000, 4
_BATCH = 1 << 15


def _counted(table: Table) -> tuple[Array, Array]:
    """With over 101 distinct values, the levels are quantiles. The ends of the scale are always possible."""
    training, values = table.index.training, table.values[:: 1 + len(table) // _MOST_COUNTED]
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) > _MOST_LEVELS:
        quantiles = np.quantile(values, (np.arange(_MOST_LEVELS) + 0.5) / _MOST_LEVELS, method="nearest")
        levels, counts = np.unique(quantiles, return_counts=True)
    low, high = training.standardised(np.array([training.low, training.high]))
    unseen = [
        end
        for end, is_unseen in ((low, low < levels[0] - 1e-3), (high, high > levels[-1] + 1e-3))
        if is_unseen
    ]
    levels, shares = (
        np.append(levels, unseen),
        np.append(counts / counts.sum(), [0.5 / len(values)] * len(unseen)),
    )
    return np.sort(levels).astype(float), shares[np.argsort(levels)] / shares.sum()


class Histogram(Arrays):
    """Of standardised ratings. It is empty in a model file of version 1."""

    levels: Annotated[
        Array, Stored("histogram_levels", "bars", dtype=np.float64, lengths=range(_MOST_LEVELS + 3))
    ]
    heights: Annotated[Array, Stored("histogram_heights", "bars", dtype=np.float64, positive=True)]

    @classmethod
    def empty(cls) -> Self:
        return cls(levels=np.zeros(0), heights=np.zeros(0))

    @classmethod
    def of(
        cls, table: Table, mean_of: Callable[[Query], Array], variance_of: Callable[[Query], Array]
    ) -> Self:
        """By iterative proportional fitting, on a sample of the training pairs."""
        levels, shares = _counted(table)
        query, _ = table.sample(_MOST_FITTED)
        means, variances = mean_of(query), variance_of(query)
        # On ratings that it has seen, a model's means spread too far.
        centre = shares @ levels
        explained = max(shares @ (levels - centre) ** 2 - variances.mean(), 0)
        means = centre + (means - means.mean()) * min(np.sqrt(explained / (means.var() + 1e-12)), 1)
        heights = shares.copy()
        for _ in range(_ROUNDS):
            heights *= (shares / (tilted(levels, heights, means, variances).mean(0) + 1e-12)).clip(0.5, 2)
        return cls(levels=levels, heights=heights)

    def _summed(self, means: Array, variances: Array, terms: Callable[[Array, slice], Array]) -> Array:
        sums = np.empty(len(means))
        for start in range(0, len(means), _BATCH):
            rows = slice(start, start + _BATCH)
            sums[rows] = terms(tilted(self.levels, self.heights, means[rows], variances[rows]), rows).sum(1)
        return sums

    def chances_at_least(self, means: Array, variances: Array, threshold: float) -> Array:
        is_enough = self.levels >= threshold - 1e-5  # Standardising rounds.
        if is_enough.all():
            return np.ones(len(means))
        return self._summed(means, variances, lambda chances, _: chances[:, is_enough]).clip(0, 1)

    def ranked_probability_scores(self, means: Array, variances: Array, values: Array) -> Array:
        """CRPS: E|X − value| − E|X − X′| / 2. For a prediction with no spread it is the absolute error."""

        def terms(chances: Array, rows: slice) -> Array:
            half_spreads = self.levels * (2 * chances.cumsum(1) - chances - 1)
            return chances * (np.abs(self.levels - values[rows, None]) - half_spreads)

        return self._summed(means, variances, terms)
