"""How a state rates an item, P(v|i,z): by a Gaussian, as in the paper, or by a table over the rating values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.errors import PlsaError
from plsa_cli.kernels import em
from plsa_cli.kernels.layout import counts_of, nearest_levels
from plsa_cli.models.means import item_means
from plsa_cli.models.plsa.settings import MixtureSettings
from plsa_cli.models.table import Table

MOST_LEVELS = 32


class Opinions(NamedTuple):
    """What the states say of the items. The first axis is the item, and the last the state."""

    means: Array
    variances: Array
    level_probabilities: Array | None = None
    """P(v|i,z), under multinomial emission."""
    choices: Array | None = None
    """P(i|z), under free prediction."""


def shares(counts: Array, axis: int) -> Array:
    counts = np.maximum(counts, 1e-12)
    return counts / counts.sum(axis, keepdims=True)


class Gaussian:
    """N(v; μ_iz, σ²_iz), on normalised ratings."""

    def __init__(self, settings: MixtureSettings, table: Table) -> None:
        self.prior = settings.prior()
        # η, the items' shrunk means. The baseline has already taken those out of its residuals.
        self.centres = np.array(
            np.zeros(table.n_items) if settings.on_baseline else item_means(table, settings.q), np.float32
        )
        self.grid = em.make_grid(
            table.users, table.items, table.values, table.n_users, table.n_items, settings.states
        )

    def at_random(self, noise: Array) -> Opinions:
        """The means start far apart: from close together, EM gains too little at first to go on."""
        return Opinions(self.centres[:, None] + noise, np.ones_like(noise))

    def start(self, weights: Array, opinions: Opinions) -> em.Steps:
        return em.Steps.with_gaussians(self.grid, weights, opinions.means, opinions.variances)

    def m_step(self, steps: em.Steps) -> tuple[float, Callable[[], Opinions]]:
        """Lines 6 to 8. Returns the log prior, and what reads the new opinions."""
        return steps.update_weights_and_gaussians(self.prior, self.centres), lambda: Opinions(
            *steps.gaussians()
        )


class Multinomial:
    """A probability per rating value, smoothed by ν pseudo-ratings from the item's histogram."""

    def __init__(self, settings: MixtureSettings, table: Table, levels: Array) -> None:
        self.prior, self.levels, outcomes = settings.prior(), levels[:, None], table.n_items * len(levels)
        rated = table.items * np.int32(len(levels)) + nearest_levels(levels, table.values)
        counts = counts_of(rated, outcomes).reshape(table.n_items, -1)
        self.histograms = shares(counts + settings.q * shares(counts.sum(0), 0), 1)[:, :, None]
        self.grid = em.make_grid(table.users, rated, table.values, table.n_users, outcomes, settings.states)

    def at_random(self, noise: Array) -> Opinions:
        tilt = np.exp(np.clip(noise[:, None, :] * self.levels, -20, 20))
        return self._opinions(shares(self.histograms * tilt, 1))

    def start(self, weights: Array, opinions: Opinions) -> em.Steps:
        assert opinions.level_probabilities is not None
        return em.Steps.with_probabilities(self.grid, weights, opinions.level_probabilities)

    def m_step(self, steps: em.Steps) -> tuple[float, Callable[[], Opinions]]:
        pseudo_counts = self.prior.mean_count * self.histograms
        probabilities = shares(steps.counts(len(pseudo_counts)) + pseudo_counts, 1)
        steps.set_probabilities(probabilities)
        log_prior = (pseudo_counts * np.log(probabilities)).sum() + steps.update_weights(self.prior)
        return log_prior, lambda: self._opinions(probabilities)

    def _opinions(self, probabilities: Array) -> Opinions:
        means = (probabilities * self.levels).sum(1)
        variances = (probabilities * (self.levels - means[:, None]) ** 2).sum(1)
        return Opinions(means, np.maximum(variances, 1e-6), probabilities)


Emission = Gaussian | Multinomial


def levels_of(settings: MixtureSettings, table: Table) -> Array | None:
    """The distinct rating values, if the emission is a table over them."""
    if table.index.training.events:  # One value, which every state emits for certain.
        return np.zeros(1, np.float32)
    if settings.emission == "gaussian":
        return None
    if len(levels := np.unique(table.values)) > MOST_LEVELS:
        raise PlsaError(
            f"emission: multinomial takes up to {MOST_LEVELS} distinct rating values, and "
            f"{table.index.training.dataset} has {len(levels):,}. Use emission: gaussian."
        )
    return levels
