"""Each conditional draw against its closed form. Many rows with the same ratings give many draws at once."""

import numpy as np
import pytest
from scipy import sparse, stats

from plsa_cli.kernels import gibbs
from plsa_cli.kernels.gibbs import NOT_ORDINAL, Effects, Given, Ordinal
from plsa_cli.kernels.gibbs.implicit import Basis, draw_implicit
from plsa_cli.kernels.layout import Rows
from plsa_cli.kernels.levels import rating_moments
from plsa_cli.kernels.runtime import simd
from plsa_cli.models.bayes.sampler import _padded

ROWS = 20_000
OWN_PRECISION = 1.7


class Case:
    def __init__(self, count, size, prior_strength=1.0):
        rng = np.random.default_rng(size)
        self.count, self.size = count, size
        self.features, self.targets = rng.normal(0, 0.5, (count, size)), rng.normal(size=count)
        self.weights, self.prior_mean = rng.uniform(0.5, 2, count), rng.normal(0, 0.3, size)
        self.prior = prior_strength * (np.eye(size) + np.cov(rng.normal(size=(size, 99))))
        self.vectors = simd.pad(np.tile(self.prior_mean, (ROWS, 1)))
        self.residuals = np.tile(self.targets - self.features @ self.prior_mean, ROWS).astype(np.float32)
        none = np.zeros(0, np.float32)
        self.effects = Effects(np.zeros((0, 0), np.int32), np.zeros((0, 0), np.int64), none, none, none)

    def draw(self, seed, relaxation=0.0, ordinal=NOT_ORDINAL):
        others = np.tile(np.arange(self.count, dtype=np.int32), ROWS)
        layout = gibbs.layout_of(
            np.arange(ROWS + 1) * self.count, others, np.arange(len(others), dtype=np.int32)
        )
        given = Given(
            self.residuals.copy(),
            simd.pad(self.features),
            self.weights.astype(np.float32),
            np.full(ROWS, OWN_PRECISION, np.float32),
            simd.pad(self.vectors[:, : self.size] - self.prior_mean),
            *map(
                _padded,
                (self.prior, np.linalg.inv(self.prior), np.linalg.inv(np.linalg.cholesky(self.prior))),
            ),
            self.size,
            relaxation,
            seed << 50,
        )
        return gibbs.draw_side(layout, given, self.effects, ordinal, self.vectors, self.residuals)


def assert_normal(draws, mean, precision):
    whitened = (draws - mean) @ np.linalg.cholesky(precision)
    assert np.abs(whitened.mean(0)).max() < 4.5 / np.sqrt(len(draws))
    assert np.abs(np.cov(whitened.T) - np.eye(len(mean))).max() < 6 / np.sqrt(len(draws))
    assert stats.kstest(whitened[:, -1], "norm").pvalue > 1e-3


@pytest.mark.parametrize(("count", "size"), [(1, 2), (3, 31), (17, 35), (32, 5), (33, 5), (70, 16), (41, 35)])
@pytest.mark.parametrize("relaxation", [0.0, 0.7])
def test_a_rows_vector(count, size, relaxation):
    case = Case(count, size)
    case.draw(1)
    squares = case.draw(2, relaxation)
    weighted = case.features.T * case.weights * OWN_PRECISION
    precision = case.prior + weighted @ case.features
    mean = np.linalg.solve(precision, case.prior @ case.prior_mean + weighted @ case.targets)
    assert_normal(case.vectors[:, :size], mean, precision)
    assert not case.vectors[:, size:].any()

    residuals = case.targets - case.vectors[:, :size] @ case.features.T
    np.testing.assert_allclose(case.residuals, residuals.ravel(), atol=1e-4)
    np.testing.assert_allclose(squares, residuals**2 @ case.weights, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("relaxation", [0.0, 0.7])
def test_time_effects(scaled, relaxation):
    case, slots = Case(7, 2, prior_strength=1e10), np.array([0, 2, 1, 0, 0, 2, 1], np.int32)
    covariates = np.linspace(-1, 2, 7, dtype=np.float32) if scaled else np.ones(7, np.float32)
    firsts, values = 3 * np.arange(ROWS + 1)[None], np.zeros(3 * ROWS, np.float32)
    case.effects = Effects(
        np.tile(slots, (1, ROWS)), firsts, values, np.float32([4]), np.tile(covariates, ROWS * scaled)
    )
    targets, design = case.residuals[:7].copy(), np.eye(3)[slots] * covariates[:, None]
    case.draw(1)
    case.draw(2, relaxation)
    weighted = design.T * case.weights * OWN_PRECISION
    precision = 4 * np.eye(3) + weighted @ design
    assert_normal(values.reshape(-1, 3), np.linalg.solve(precision, weighted @ targets), precision)
    np.testing.assert_allclose(
        case.residuals, (targets - values.reshape(-1, 3) @ design.T).ravel(), atol=1e-3
    )


def test_ordinal_latents_and_the_slopes_along_the_cuts():
    case, levels = Case(5, 2, prior_strength=1e10), np.array([0, 1, 2, 2, 0], np.uint8)
    cuts, means = np.array([-1e6, -0.4, 0.6, 1e6]), np.array([0.3, 0.2, 0.1, -1.6, -3])
    latents = (np.tile(means, ROWS) + case.residuals).astype(np.float32)
    ordinal = Ordinal(
        np.tile(levels, ROWS),
        latents,
        np.float32(cuts)[:, None].repeat(ROWS, 1),
        np.zeros((2, 4, ROWS), np.float32),
    )
    case.draw(1, ordinal=ordinal)
    deviations = (case.weights * OWN_PRECISION) ** -0.5
    for draws, level, mean, deviation in zip(
        latents.reshape(-1, 5).T, levels, means, deviations, strict=True
    ):
        assert (
            stats.kstest(
                draws, stats.truncnorm(*(cuts[level : level + 2] - mean) / deviation, mean, deviation).cdf
            ).pvalue
            > 1e-3
        )

    def log_likelihood(cuts):
        return np.log(
            stats.norm.sf(cuts[levels], means, deviations)
            - stats.norm.sf(cuts[levels + 1], means, deviations)
        ).sum()

    slopes = [
        (log_likelihood(cuts + nudge) - log_likelihood(cuts - nudge)) / 2e-5 for nudge in np.eye(4) * 1e-5
    ]
    np.testing.assert_allclose(ordinal.cut_scores[0, :, 0], slopes, rtol=0.01, atol=1e-3)


def test_implicit_vectors():
    """Many copies of one small problem. Its rows have the precision 4 and its y's 8, so the basis doubles them."""
    rng = np.random.default_rng(0)
    pattern, targets = rng.random((9, 3)) < 0.6, rng.normal(size=9)
    scales, copies = np.maximum(pattern.sum(1), 1) ** -0.5, ROWS // 16
    design = pattern * scales[:, None]
    raters = sparse.csr_array(sparse.block_diag([sparse.csr_array(pattern.T)] * copies))
    raters = Rows(raters.indptr, raters.indices, np.zeros(0, np.float32))
    masses, scales = (np.tile(np.float32(each), copies) for each in ((design**2).sum(0), scales))
    deviations, vectors = simd.pad(np.tile(targets[:, None], (copies, 16))), simd.zeros(3 * copies, 16)
    basis = Basis(_padded(2 * np.eye(16)), _padded(np.eye(16) / 2), np.full(16, 2, np.float32))
    for seed in range(20):
        draw_implicit(raters, masses, scales, basis, seed << 50, deviations, vectors)
    precision = 4 * design.T @ design + 8 * np.eye(3)
    draws = vectors.reshape(copies, 3, 16).transpose(0, 2, 1).reshape(-1, 3)
    assert_normal(draws, np.linalg.solve(precision, 4 * design.T @ targets), precision)
    np.testing.assert_allclose(deviations[:9], targets[:, None] - design @ vectors[:3], atol=1e-4)


def test_the_moments_of_an_ordinal_rating():
    levels, cuts = np.float32([-1, 0, 2]), np.float32([[-1e6, -0.5, 0.5], [-1e6, 0, 2]])
    means, variances, users = np.float32([0.2, -1, 3]), np.float32([1, 0.25, 2]), np.int32([0, 1, 1])
    above = stats.norm.sf(cuts[users], means[:, None], np.sqrt(variances)[:, None])
    probabilities = -np.diff(above, append=0)
    expected = probabilities @ levels, probabilities @ levels**2 - (probabilities @ levels) ** 2
    np.testing.assert_allclose(rating_moments(means, variances, cuts, users, levels), expected, atol=1e-4)
