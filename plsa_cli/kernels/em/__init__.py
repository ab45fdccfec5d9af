"""EM for pLSA, in float32 vectors over the states."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.em.curves import COUNT, HEIGHT, LN2, MEAN, SHARPNESS
from plsa_cli.kernels.em.e_step import BATCH, Grid, e_step, make_grid
from plsa_cli.kernels.em.m_step import Momentum, Prior, m_step
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.schedule import share
from plsa_cli.kernels.runtime.simd import LANES

__all__ = ["Grid", "Prior", "Steps", "make_grid"]


class Steps:
    """The arrays that the two steps work on. An emitter is an item, or under a table an item and a rating value."""

    def __init__(self, grid: Grid, weights: Array, curves: Array) -> None:
        self._grid = grid
        self._states = weights.shape[1]
        self._weights = simd.pad(weights)
        self._curves = curves
        self._user_sums, self._item_sums = simd.zeros(*weights.shape), simd.zeros(*curves.shape)
        self._momentum = Momentum(0.0, simd.zeros(0, 0), simd.zeros(0, 0, 0))

    def set_momentum(self, share: float) -> None:
        """For the M-steps to come. The first one with a share above 0 must follow one with a share of 0."""
        if not len(self._momentum.curves):
            curves = simd.zeros(len(self._curves), 2, self._states)
            self._momentum = Momentum(0.0, np.zeros_like(self._weights), curves)
        self._momentum = self._momentum._replace(share=float(share))

    @classmethod
    def with_gaussians(cls, grid: Grid, weights: Array, means: Array, variances: Array) -> "Steps":
        heights = -0.5 * np.log2(2 * np.pi * variances)
        return cls(
            grid, weights, simd.pad(np.stack([means, np.sqrt(0.5 / LN2 / variances), heights], axis=1))
        )

    @classmethod
    def with_probabilities(cls, grid: Grid, weights: Array, probabilities: Array) -> "Steps":
        """A probability is a curve with no sharpness."""
        steps = cls(grid, weights, simd.zeros(probabilities[..., 0].size, 3, weights.shape[1]))
        steps.set_probabilities(probabilities)
        return steps

    @property
    def weights(self) -> Array:
        return self._weights[:, : self._states]

    def gaussians(self) -> tuple[Array, Array]:
        curves = self._curves[..., : self._states]
        return curves[:, MEAN].copy(), 0.5 / LN2 / curves[:, SHARPNESS] ** 2

    def counts(self, items: int) -> Array:
        """Σ Q since the emissions were last set, as items × emitters per item × states."""
        return self._item_sums[:, COUNT, : self._states].reshape(items, -1, self._states)

    def set_probabilities(self, probabilities: Array) -> None:
        self._curves[:, HEIGHT, : self._states] = np.log2(probabilities).reshape(-1, self._states)
        self._item_sums[:] = 0

    def multiply_by(self, choices: Array) -> None:
        """Multiply each item's emissions by P(i|z), until they are next set."""
        emitters_per_item = len(self._curves) // len(choices)
        self._curves[:, HEIGHT, : self._states] += np.repeat(np.log2(choices), emitters_per_item, axis=0)

    def e_step(self) -> float:
        """Add the responsibilities into the sums, and return the log likelihood."""

        def scratch() -> tuple[Array, ...]:
            space = simd.zeros(self._weights.shape[1] // LANES + 1, BATCH, LANES)
            return space[1:], space[0], simd.zeros(3, BATCH)

        log_likelihoods = np.zeros(len(self._grid.item_cuts))
        arrays = self._weights, self._curves, self._user_sums, self._item_sums, log_likelihoods
        share(
            e_step, self._grid, self._states, simd.chunks_of(self._states, (1, 2)), *arrays, scratch=scratch
        )
        return float(log_likelihoods.sum())

    def update_weights_and_gaussians(self, prior: Prior, centres: Array) -> float:
        """Update every user, and each item that has a centre. Clear their sums and return their log prior."""
        log_priors = np.zeros(1 + (len(centres) + len(self._weights)) // 512)
        arrays = self._weights, self._user_sums, self._curves, self._item_sums, centres, log_priors
        share(m_step, self._states, prior, self._momentum, *arrays)
        return float(log_priors.sum())

    def update_weights(self, prior: Prior) -> float:
        return self.update_weights_and_gaussians(prior, centres=np.zeros(0, np.float32))
