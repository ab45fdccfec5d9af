import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from benchmarks.plain_em import PlainEM
from plsa_cli.kernels import em, simd

ALGORITHM_1 = {"alpha": -0.5, "beta": 0, "gamma": 1, "nu": 0, "floor": 0.05}
ALGORITHM_2 = {"alpha": 0.5, "beta": 3, "gamma": 1.25, "nu": 0, "floor": 0.01}


class Kernel:
    def __init__(self, users, items, values, weights, means, variances):
        self.states = weights.shape[1]
        self.grid = em.make_grid(users, items, values, len(weights), len(means), self.states)
        self.weights, self.curves = simd.pad(weights), em.gaussian_curves(means, variances)
        self.user_sums, self.item_sums = simd.zeros(*weights.shape), simd.zeros(*self.curves.shape)

    def e_step(self):
        return em.e_step(self.grid, self.states, self.weights, self.curves, self.user_sums, self.item_sums)

    def m_step(self, centres, alpha, beta, gamma, nu, floor):
        prior = em.Prior(*map(float, (gamma - 1, nu, 2 * alpha + 1, 2 * beta, floor)))
        return em.m_step(
            self.states, prior, self.weights, self.user_sums, self.curves, self.item_sums, centres
        )


def problem(states, n_users=600, n_items=12):
    """Items with from a few ratings to hundreds, so that runs end anywhere in a batch."""
    rng = np.random.default_rng(states)
    rated = rng.random((n_users, n_items)) < np.linspace(0.02, 1, n_items)
    users, items = (np.ascontiguousarray(index, np.int32) for index in np.nonzero(rated))
    start = (
        rng.dirichlet(np.ones(states), n_users),
        rng.normal(size=(n_items, states)),
        np.ones((n_items, states)),
    )
    return users, items, rng.normal(size=len(users)).astype(np.float32), *start


@pytest.mark.parametrize("states", [1, 5, 16, 17, 40])
@pytest.mark.parametrize("prior", [ALGORITHM_1, ALGORITHM_2, ALGORITHM_2 | {"nu": 2}], ids=["1", "2", "nu"])
def test_kernel_follows_the_float64_transcription(states, prior):
    centres = np.linspace(-1, 1, 12).astype(np.float32)
    fast, plain = Kernel(*problem(states)), PlainEM(*problem(states), centres, **prior)
    for _ in range(4):
        assert fast.e_step() == pytest.approx(plain.iterate(), rel=1e-5)
        assert fast.m_step(centres, **prior) == pytest.approx(plain.log_prior(), rel=1e-4)
    np.testing.assert_allclose(fast.weights[:, :states], plain.weights, atol=1e-4)
    np.testing.assert_allclose(fast.curves[:, em.MEAN, :states], plain.means, atol=5e-4)
    np.testing.assert_allclose(em.variances_of(fast.curves[..., :states]), plain.variances, atol=5e-4)


def test_a_rating_far_from_every_state_does_not_underflow():
    users, items, values, weights, means, variances = problem(20)
    values[::7] = 30
    fast = Kernel(users, items, values, weights, means, variances)
    log_joint = np.log(weights[users]) + norm.logpdf(values[:, None], means[items])
    log_likelihoods = logsumexp(log_joint, axis=1, keepdims=True)
    expected = np.zeros_like(weights)
    np.add.at(expected, users, np.exp(log_joint - log_likelihoods))

    assert fast.e_step() == pytest.approx(log_likelihoods.sum(), rel=1e-5)
    np.testing.assert_allclose(fast.user_sums[:, :20], expected, atol=1e-3)
