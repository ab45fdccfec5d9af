import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from plsa_cli.kernels import em
from plsa_cli.models.plsa import reference

CENTRES = np.linspace(-1, 1, 12).astype(np.float32)
ALGORITHM_1 = reference.FLAT._replace(floor=0.05)
ALGORITHM_2 = reference.Hyperparameters(alpha=0.5, beta=3, gamma=1.25)


def kernel(users, items, values, weights, means, variances):
    grid = em.make_grid(users, items, values, len(weights), len(means), weights.shape[1])
    return em.Steps.with_gaussians(grid, weights, means, variances)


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
@pytest.mark.parametrize(
    "prior",
    [ALGORITHM_1, ALGORITHM_2, ALGORITHM_2._replace(nu=2, eta=CENTRES[:, None])],
    ids=["1", "2", "nu"],
)
def test_the_kernel_follows_the_reference(states, prior):
    fast, plain = kernel(*problem(states)), reference.iterate(*problem(states), prior)
    terms = em.Prior(
        *map(float, (prior.gamma - 1, prior.nu, 2 * prior.alpha + 1, 2 * prior.beta, prior.floor))
    )
    for _ in range(4):
        log_likelihood, p, mu, var = next(plain)
        assert fast.e_step() == pytest.approx(log_likelihood, rel=1e-5)
        log_prior = fast.update_weights_and_gaussians(terms, CENTRES)
        assert log_prior == pytest.approx(reference.log_prior(p, mu, var, prior), rel=1e-4)
    np.testing.assert_allclose(fast.weights, p, atol=1e-4)
    np.testing.assert_allclose(fast.gaussians(), (mu, var), atol=5e-4)


def test_a_rating_far_from_every_state_does_not_underflow():
    users, items, values, weights, means, variances = problem(20)
    values[::7] = 30
    fast = kernel(users, items, values, weights, means, variances)
    log_joint = np.log(weights[users]) + norm.logpdf(values[:, None], means[items])
    log_likelihoods = logsumexp(log_joint, axis=1, keepdims=True)
    expected = np.zeros_like(weights)
    np.add.at(expected, users, np.exp(log_joint - log_likelihoods))

    assert fast.e_step() == pytest.approx(log_likelihoods.sum(), rel=1e-5)
    np.testing.assert_allclose(fast._user_sums[:, :20], expected, atol=1e-3)
