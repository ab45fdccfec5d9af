"""The Gibbs sampler. `Chain.sweep` lists its conditionals, and the numbers are the steps of the story in priors.py."""

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.kernels import gibbs
from plsa_cli.kernels.gibbs import NOT_ORDINAL, Effects, Given, Layout
from plsa_cli.kernels.gibbs.implicit import Basis, draw_implicit
from plsa_cli.kernels.implicit import column_masses
from plsa_cli.kernels.layout import Rows
from plsa_cli.kernels.runtime import simd
from plsa_cli.models.bayes.design import Design
from plsa_cli.models.bayes.ordinal import Cuts
from plsa_cli.models.bayes.priors import Gamma, Priors
from plsa_cli.models.moments import gram_of, parts_of, scatter_of

_RELAXATION = 0.7
_PLAIN_SWEEPS = 2
"""From a cold start there is nothing to gain by overshooting."""
_FIRST_BIAS_PRECISION, _FIRST_FACTOR_PRECISION, _FIRST_NOISE_PRECISION = 5.0, 20.0, 1.5
_FIRST_FACTOR_DEVIATION = 0.05
_FIRST_IMPLICIT_VARIANCE = 0.3
"""As a share of the vectors'. From a start near zero it would take hundreds of sweeps to grow."""


def _padded(matrix: Array) -> Array:
    """For the kernels, on both axes."""
    padded = simd.zeros(simd.padded(len(matrix)), len(matrix))
    padded[: len(matrix), : len(matrix)] = matrix
    return padded


class Side:
    """The current draws for the users, or for the items. Each of them is a row.

    A row's prior mean is m + s log n + Σ y_j / √n, and its deviation is its vector less that.
    """

    def __init__(
        self,
        layout: Layout,
        effects: Effects,
        size: int,
        others: int,
        weight_prior: Gamma,
        rng: np.random.Generator,
    ) -> None:
        self.layout, self.effects, self.size = layout, effects, size
        self.weight_prior, self.rng, self.sweeps = weight_prior, rng, 0
        self.counts = np.diff(layout.starts)
        self.rated = Rows(layout.starts, layout.others, np.zeros(0, np.float32))
        self.ordinal, self.residuals = NOT_ORDINAL, np.empty(len(layout.others), np.float32)
        self.vectors, self.deviations = simd.zeros(2, len(self.counts), size)
        self.implicit_vectors, self._features = simd.zeros(2, others, size)
        self.weights = np.ones(len(self.counts), np.float32)
        self.line = simd.zeros(2, size)
        """m and s."""
        self.line_features = np.stack(
            [np.ones_like(self.weights), np.log(np.maximum(self.counts, 1), dtype=np.float32)]
        )
        self._line_gram = self.line_features.astype(float) @ self.line_features.T
        self.precision = np.diag([_FIRST_BIAS_PRECISION] + [_FIRST_FACTOR_PRECISION] * (size - 1))
        self._masses = column_masses(self.rated, np.ones_like(self.weights), others)
        self._scales = (np.maximum(self.counts, 1) ** -0.5).astype(np.float32)

    @property
    def precision(self) -> Array:
        """Λ. Its inverse is Rᵀ R, where R is `_root`."""
        return self._precision

    @precision.setter
    def precision(self, precision: Array) -> None:
        self._precision, self._root = precision, np.linalg.inv(np.linalg.cholesky(precision))

    def draw_rows(
        self, residuals: Array, other_vectors: Array, other_weights: Array, noise_precision: float
    ) -> float:
        """Each row's latent scores (7), vector (3), time effects (4) and weight (5). Returns Σ weights × residual²."""
        self._features[:, : other_vectors.shape[1]] = other_vectors
        self._features[:, 0] = 1  # What multiplies this side's bias.
        self.sweeps += 1
        given = Given(
            residuals=residuals,
            features=self._features,
            other_weights=other_weights,
            own_precisions=self.weights * np.float32(noise_precision),
            deviations=self.deviations,
            prior_precision=_padded(self.precision),
            prior_covariance=_padded(gram_of(self._root)),
            prior_root=_padded(self._root),
            size=self.size,
            relaxation=_RELAXATION if self.sweeps > _PLAIN_SWEEPS else 0.0,
            seed=int(self.rng.integers(2**62)),
        )
        squares = gibbs.draw_side(
            self.layout, given, self.effects, self.ordinal, self.vectors, self.residuals
        )
        self.weights = self.weight_prior.draw_precision(self.counts, noise_precision * squares, self.rng)
        return float(self.weights.astype(float) @ squares)

    def draw_shared(self, priors: Priors, raters: Rows) -> None:
        """What the rows share: the time effects' precisions (4), Λ (1), Λ_y (2), and then m, s and the y's."""
        rng, size, effects, implicit = self.rng, self.size, self.effects, self.implicit_vectors
        for group, (first, last) in enumerate(effects.first_slots[:, [0, -1]]):
            values = effects.values[first:last]
            effects.precisions[group] = priors.effects.draw_precision(len(values), values @ values, rng)

        scatter = scatter_of(self.deviations) + gram_of(self.line)
        self.precision = priors.vectors.draw_precision(len(self.vectors) + 2, scatter[:size, :size], rng)

        if self.sweeps == 1:
            implicit_precision = self.precision / _FIRST_IMPLICIT_VARIANCE
        else:
            implicit_precision = priors.implicit.draw_precision(
                len(implicit), scatter_of(implicit)[:size, :size], rng
            )
        self.draw_line()
        self.draw_implicit(raters, implicit_precision)

    def draw_line(self) -> None:
        """m and s: a regression of the rows on 1 and log n."""
        features, deviations = self.line_features, self.deviations
        covariance, root = np.linalg.inv(self._line_gram + np.eye(2)), _padded(self._root)
        pull = features @ deviations + self._line_gram @ self.line
        noise = np.linalg.cholesky(covariance) @ self.rng.standard_normal(self.line.shape) @ root
        line = (covariance @ pull + noise).astype(np.float32)
        for rows in parts_of(len(deviations)):
            deviations[rows] += features[:, rows].T @ (self.line - line)
        self.line = line

    def draw_implicit(self, raters: Rows, implicit_precision: Array) -> None:
        """Each y_j. Where Λ is the identity and Λ_y is diagonal, its dimensions can be drawn apart."""
        precisions, rotation = np.linalg.eigh(self._root @ implicit_precision @ self._root.T)
        basis = Basis(
            into=_padded(np.linalg.inv(self._root) @ rotation),
            back=_padded(rotation.T @ self._root),
            precisions=np.append(precisions, np.ones(-self.size % simd.LANES)).astype(np.float32),
        )
        seed = int(self.rng.integers(2**62))
        draw_implicit(raters, self._masses, self._scales, basis, seed, self.deviations, self.implicit_vectors)


class Chain:
    def __init__(
        self, design: Design, size: int, levels: Array, priors: Priors, rng: np.random.Generator
    ) -> None:
        table, (self.rng, user_rng, item_rng) = design.table, rng.spawn(3)
        self.design, self.levels, self.priors = design, levels, priors
        self.noise_precision = _FIRST_NOISE_PRECISION
        self.cuts = Cuts(table, levels, priors.cut_precision) if len(levels) else None
        effects = design.user_slots.effects(design.drifts)
        self.users = Side(design.users, effects, size, table.n_items, priors.user_weights, user_rng)
        self.users.ordinal = self.cuts.ordinal if self.cuts else NOT_ORDINAL
        # Before any draw, the residuals are the ratings, or the latent scores.
        self.users.residuals[:] = self.cuts.ordinal.latents if self.cuts else table.values
        self.items = Side(
            design.items, design.item_slots.effects(), size, table.n_users, priors.item_weights, item_rng
        )
        self.items.residuals[:] = self.users.residuals[design.items.origins]
        self.items.vectors[:, 1:size] = self.rng.normal(0, _FIRST_FACTOR_DEVIATION, (table.n_items, size - 1))
        self.items.deviations[:] = self.items.vectors

    def sweep(self) -> None:
        users, items, priors = self.users, self.items, self.priors
        users.draw_rows(items.residuals, items.vectors, items.weights, self.noise_precision)
        squares = items.draw_rows(users.residuals, users.vectors, users.weights, self.noise_precision)
        self.noise_precision = float(priors.noise.draw_precision(len(users.residuals), squares, self.rng))
        independent = [
            lambda: users.draw_shared(priors, items.rated),
            lambda: items.draw_shared(priors, users.rated),
        ]
        if self.cuts:
            independent.append(self.cuts.move_all)
        cores.map_parts(lambda step: step(), independent)
