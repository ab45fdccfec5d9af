"""One run of EM for pLSA: the paper's Algorithms 1 and 2, and their variants."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels import em, simd
from plsa_cli.kernels.layout import counts_of
from plsa_cli.models.means import item_means
from plsa_cli.models.ordinal import nearest_levels
from plsa_cli.models.plsa_settings import MixtureSettings
from plsa_cli.models.table import Table

_CHOICE_COUNT = 0.01
"""Pseudo-counts in P(i|z), so that no item is impossible in a state."""


class Emissions(NamedTuple):
    """What the states say of the items. The last axis is the state."""

    means: Array
    variances: Array
    level_probabilities: Array | None = None
    """P(v|i,z), items × levels × states, under multinomial emission."""
    choices: Array | None = None
    """P(i|z), under free prediction."""


Fit = tuple[Array, Emissions]


def _shares(counts: Array, axis: int) -> Array:
    counts = np.maximum(counts, 1e-12)
    return counts / counts.sum(axis, keepdims=True)


class Observations:
    """Normalised ratings, laid out for the kernel.

    Under multinomial emission each (item, level) is an item of its own to the kernel, with a flat curve.
    """

    def __init__(self, table: Table, settings: MixtureSettings, levels: Array | None) -> None:
        self.count, self.n_users, self.levels = len(table), table.n_users, levels
        # η, the items' shrunk means. The baseline has already taken those out of its residuals.
        self.centres = item_means(table, settings.q).astype(np.float32) * (not settings.on_baseline)
        emitters, n_emitters = table.items, table.n_items
        if levels is not None:
            nearest = nearest_levels(levels, table.values)
            emitters, n_emitters = table.items * np.int32(len(levels)) + nearest, n_emitters * len(levels)
            counts = counts_of(emitters, n_emitters).reshape(table.n_items, -1)
            self.histograms = _shares(counts + settings.q * _shares(counts.sum(0), 0), 1)[:, :, None]
        self.grid = em.make_grid(
            table.users, emitters, table.values, self.n_users, n_emitters, settings.states
        )


class Mixture:
    def __init__(
        self, settings: MixtureSettings, data: Observations, weights: Array, start: Emissions
    ) -> None:
        self.data, self.states, self.prior = data, settings.states, settings.prior()
        self.level_probabilities, self.choices = start.level_probabilities, start.choices
        self._weights = simd.pad(weights)
        if self.level_probabilities is None:
            self._curves = em.gaussian_curves(start.means, start.variances)
        else:
            self._curves = simd.zeros(self.level_probabilities[..., 0].size, 3, self.states)
        self._apply_tables()
        self._user_sums, self._item_sums = simd.zeros(*weights.shape), simd.zeros(*self._curves.shape)

    @classmethod
    def at_random(cls, settings: MixtureSettings, data: Observations, rng: np.random.Generator) -> "Mixture":
        """The means start far apart: from close together, EM gains too little at first to go on."""
        weights = _shares(rng.random((data.n_users, settings.states), np.float32), 1)
        noise = rng.standard_normal((len(data.centres), settings.states))
        start = Emissions(data.centres[:, None] + noise, np.ones_like(noise))
        if data.levels is not None:
            tilt = np.exp(np.clip(noise[:, None, :] * data.levels[:, None], -20, 20))
            start = start._replace(level_probabilities=_shares(data.histograms * tilt, 1))
        if settings.prediction == "free":
            start = start._replace(choices=_shares(rng.random(noise.shape), 0))
        return cls(settings, data, weights, start)

    def climb(self, max_iterations: int, tolerance: float) -> Iterator[float]:
        """Iterate until the log posterior gains under `tolerance` a rating, yielding it each time."""
        self.e_step()
        objective = -np.inf
        for _ in range(max_iterations):
            log_prior = self.m_step()
            log_likelihood = self.e_step()
            before, objective = objective, (log_likelihood + log_prior) / max(self.data.count, 1)
            yield objective
            if tolerance and objective - before < tolerance:
                return

    def e_step(self) -> float:
        """Line 4: the responsibilities Q(z|u,i,v), summed by user and by item. Returns the log likelihood."""
        return em.e_step(
            self.data.grid, self.states, self._weights, self._curves, self._user_sums, self._item_sums
        )

    def m_step(self) -> float:
        """Lines 6 to 8: P(z|u), μ and σ² from those sums. Returns the log prior."""
        centres, log_prior = self.data.centres, 0.0
        counts = self._item_sums[:, em.COUNT, : self.states].reshape(len(centres), -1, self.states)
        if self.choices is not None:
            self.choices = _shares(counts.sum(1) + _CHOICE_COUNT, 0)
            log_prior += _CHOICE_COUNT * np.log(self.choices).sum(dtype=float)
        if self.level_probabilities is not None:
            pseudo_counts = self.prior.mean_count * self.data.histograms
            self.level_probabilities = _shares(counts + pseudo_counts, 1)
            log_prior += (pseudo_counts * np.log(self.level_probabilities)).sum()
            self._item_sums[:], centres = 0, centres[:0]
        log_prior += self._update(centres)
        self._apply_tables()
        return log_prior

    def fold_in(self, iterations: int) -> None:
        """EM on P(z|u) alone."""
        for _ in range(iterations):
            self.e_step()
            self._update(self.data.centres[:0])

    def _update(self, centres: Array) -> float:
        sums = self._weights, self._user_sums, self._curves, self._item_sums
        return em.m_step(self.states, self.prior, *sums, centres)

    def _apply_tables(self) -> None:
        heights = self._curves[:, em.HEIGHT, : self.states]
        if self.level_probabilities is not None:
            heights[:] = np.log2(self.level_probabilities).reshape(heights.shape)
        if self.choices is not None:
            heights += np.repeat(np.log2(self.choices), len(heights) // len(self.choices), axis=0)

    @property
    def weights(self) -> Array:
        """P(z|u)."""
        return self._weights[:, : self.states]

    @property
    def fit(self) -> Fit:
        return self.weights, self.emissions

    @property
    def emissions(self) -> Emissions:
        if self.level_probabilities is None or self.data.levels is None:
            curves = self._curves[..., : self.states]
            return Emissions(curves[:, em.MEAN], em.variances_of(curves), None, self.choices)
        levels = self.data.levels[:, None]
        means = (self.level_probabilities * levels).sum(1)
        variances = (self.level_probabilities * (levels - means[:, None]) ** 2).sum(1)
        return Emissions(means, np.maximum(variances, 1e-6), self.level_probabilities, self.choices)
