"""The Gibbs sampler of `bayes-factors`."""

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.kernels import gibbs, simd
from plsa_cli.kernels.gibbs import NOT_ORDINAL, Effects, Given, Layout
from plsa_cli.kernels.implicit import column_masses, sweep_implicit
from plsa_cli.kernels.layout import Rows
from plsa_cli.models.bayes_design import Design
from plsa_cli.models.bayes_time import NO_COVARIATES
from plsa_cli.models.conjugate import draw_precision, draw_precision_matrix
from plsa_cli.models.ordinal import Cuts, cuts_by_frequency, nearest_levels

_RELAXATION = 0.7
_PLAIN_SWEEPS = 2
"""From a cold start there is nothing to gain by overshooting."""
_ITEM_NOISE_SHAPE = 20
_BIAS_SCATTER, _FACTOR_SCATTER, _IMPLICIT_SCATTER = 0.3, 0.3, 0.1
_FIRST_IMPLICIT_VARIANCE = 0.3
"""As a share of the rows'. From a start near zero it would take hundreds of sweeps to grow."""


def square(matrix: Array) -> Array:
    """Padded for the kernels on both axes."""
    padded = simd.zeros(simd.padded(len(matrix)), len(matrix))
    padded[: len(matrix), : len(matrix)] = matrix
    return padded


class Side:
    """The current draws for the users, or for the items. A vector is a bias followed by factors."""

    def __init__(
        self,
        layout: Layout,
        effects: Effects,
        size: int,
        others: int,
        noise_shape: float,
        rng: np.random.Generator,
    ) -> None:
        self.layout, self.effects, self.size, self.noise_shape, self.rng = (
            layout,
            effects,
            size,
            noise_shape,
            rng,
        )
        self.counts, self.rated = np.diff(layout.starts), Rows(layout.starts, layout.others, NO_COVARIATES)
        self.ordinal, self.residuals = NOT_ORDINAL, np.empty(len(layout.others), np.float32)
        self.vectors, self.prior_means, self._deviations, self._turned = simd.zeros(4, len(self.counts), size)
        self.implicit_vectors, self._features = simd.zeros(2, others, size)
        self.weights, self._ones = np.ones((2, len(self.counts)), np.float32)
        self.mean, self.precision = simd.zeros(size), np.diag([5.0] + [20.0] * (size - 1))
        self.sweeps = 0
        self._masses = column_masses(self.rated, self._ones, others)

    def draw_rows(
        self, residuals: Array, other_vectors: Array, other_weights: Array, noise_precision: float
    ) -> float:
        """Draw each row's latents, vector, time effects and noise weight. Returns Σ weights × residual²."""
        self._features[:, : other_vectors.shape[1]], self._features[:, 0] = other_vectors, 1
        self.sweeps += 1
        given = Given(
            residuals=residuals,
            features=self._features,
            other_weights=other_weights,
            own_precisions=self.weights * np.float32(noise_precision),
            prior_means=self.prior_means,
            prior_precision=square(self.precision),
            size=self.size,
            relaxation=_RELAXATION * (self.sweeps > _PLAIN_SWEEPS),
            seed=int(self.rng.integers(2**62)),
        )
        squares = gibbs.draw_side(
            self.layout, given, self.effects, self.ordinal, self.vectors, self.residuals
        )
        self.weights = draw_precision(
            self.noise_shape, self.noise_shape, self.counts, noise_precision * squares, self.rng
        )
        return float(self.weights.astype(float) @ squares)

    def draw_priors(self, raters: Rows) -> None:
        """Draw what the rows share: the time effects' variances, Λ, m and the implicit vectors."""
        rng, size, effects = self.rng, self.size, self.effects
        for group, (first, last) in enumerate(effects.first_slots[:, [0, -1]]):
            values = effects.values[first:last]
            effects.precisions[group] = draw_precision(1, 0.005, len(values), values @ values, rng)

        deviations, implicit = (
            np.subtract(self.vectors, self.prior_means, out=self._deviations),
            self.implicit_vectors,
        )
        prior_scatter = np.array([_BIAS_SCATTER] + [_FACTOR_SCATTER] * (size - 1))
        scatter = deviations.T @ deviations + np.outer(self.mean, self.mean)
        self.precision = draw_precision_matrix(prior_scatter, len(deviations) + 1, scatter, rng)
        implicit_precision = self.precision / _FIRST_IMPLICIT_VARIANCE
        if self.sweeps > 1:
            implicit_precision = draw_precision_matrix(
                np.full(size, _IMPLICIT_SCATTER), len(implicit), implicit.T @ implicit, rng
            )
        self.draw_prior_means(raters, implicit_precision)

    def draw_prior_means(self, raters: Rows, implicit_precision: Array) -> None:
        """Draw m and each y_j, in the basis where Λ is the identity and the y's precision is diagonal."""
        root = np.linalg.cholesky(self.precision)
        inverse_root = np.linalg.inv(root)
        penalties, rotation = np.linalg.eigh(inverse_root @ implicit_precision @ inverse_root.T)
        there, back = square(root @ rotation), square(rotation.T @ inverse_root)
        deviations = np.matmul(self._deviations, there, out=self._turned)
        implicit = np.matmul(self.implicit_vectors, there, out=self._features)

        rows, old_mean = len(deviations), self.mean @ there
        mean = (self._ones @ deviations + rows * old_mean) / (rows + 1)
        mean += self.rng.standard_normal(len(mean), np.float32) / np.float32(np.sqrt(rows + 1))
        deviations += old_mean - mean
        penalties = np.append(penalties, np.ones(len(mean) - self.size)).astype(np.float32)
        seed = int(self.rng.integers(1, 2**62))
        sweep_implicit(raters, self.counts, self._ones, self._masses, penalties, seed, deviations, implicit)

        self.mean = mean @ back
        np.matmul(implicit, back, out=self.implicit_vectors)
        np.subtract(self.vectors, np.matmul(deviations, back, out=self._deviations), out=self.prior_means)


def user_side(
    design: Design, size: int, levels: Array, common_cuts: Array | None, rng: np.random.Generator
) -> tuple[Side, Cuts | None]:
    """The users before any draw: their residuals are the ratings, or the latent values."""
    table = design.table
    # Under the ordinal likelihood, a user's cuts take over part of the noise weight's work.
    noise_shape = 15 if len(levels) else 5
    users = Side(
        design.users, design.user_slots.effects(design.drifts), size, table.n_items, noise_shape, rng
    )
    if not len(levels):
        users.residuals[:] = table.values
        return users, None
    rated = nearest_levels(levels, table.values)
    cuts = Cuts(
        rated, cuts_by_frequency(rated, len(levels)) if common_cuts is None else common_cuts, table.n_users
    )
    users.ordinal, users.residuals[:] = cuts.ordinal, cuts.ordinal.latents
    return users, cuts


class Chain:
    def __init__(self, design: Design, size: int, levels: Array, rng: np.random.Generator) -> None:
        self.rng, user_rng, item_rng = rng.spawn(3)
        self.users, self.cuts = user_side(design, size, levels, None, user_rng)
        effects = design.item_slots.effects(NO_COVARIATES)
        self.items = Side(design.items, effects, size, design.table.n_users, _ITEM_NOISE_SHAPE, item_rng)
        self.items.residuals[:] = self.users.residuals[design.items.origins]
        self.items.vectors[:, 1:size] = self.rng.normal(0, 0.05, (design.table.n_items, size - 1))
        self.noise_precision = 1.5

    def sweep(self) -> None:
        users, items = self.users, self.items
        users.draw_rows(items.residuals, items.vectors, items.weights, self.noise_precision)
        squares = items.draw_rows(users.residuals, users.vectors, users.weights, self.noise_precision)
        self.noise_precision = float(draw_precision(2, 0.5, len(users.residuals), squares, self.rng))
        steps = [
            lambda: users.draw_priors(items.rated),
            lambda: items.draw_priors(users.rated),
            self._move_cuts,
        ]
        cores.map_parts(lambda step: step(), steps)

    def _move_cuts(self) -> None:
        if self.cuts:
            self.cuts.move_common()
            self.cuts.move_users()
