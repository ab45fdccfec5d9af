"""The paper's Algorithms 1 and 2 in plain NumPy. The fast kernel is tested and timed against this.

Rating n is (users[n], items[n], v[n]). The other names are the paper's: p[u, z] is P(z|u), mu[i, z] is μ, and
var[i, z] is σ². Algorithm 1 is Algorithm 2 under a prior that adds nothing, as `FLAT` does.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from plsa_cli.arrays import Array


class Hyperparameters(NamedTuple):
    alpha: float
    beta: float
    gamma: float
    nu: float = 0
    """Eq. 9 has ν pseudo-ratings at η. Algorithm 2, as printed, has none."""
    eta: Array | float = 0
    floor: float = 0.01
    """The least σ². The paper has none, but without priors a state that holds one rating has no variance."""


FLAT = Hyperparameters(alpha=-0.5, beta=0, gamma=1)


def normalise(users: Array, v: Array, q: float) -> tuple[Array, Array, Array]:
    """Each rating as v′, and each user's μ_u and σ_u."""
    n = np.bincount(users)
    mu_u = (np.bincount(users, v) + q * v.mean()) / (n + q)  # Eq. 22
    sigma_u = np.sqrt((np.bincount(users, (v - mu_u[users]) ** 2) + q * v.var()) / (n + q))  # Eq. 21
    return (v - mu_u[users]) / sigma_u[users], mu_u, sigma_u  # Eq. 20


def iterate(
    users: Array, items: Array, v: Array, p: Array, mu: Array, var: Array, prior: Hyperparameters
) -> Iterator[tuple[float, Array, Array, Array]]:
    """From the start of line 1, yield the log likelihood of each E-step, and p, mu and var after its M-step."""
    alpha, beta, gamma, nu, eta, floor = prior
    rows, v = np.arange(len(v)), v[:, None]
    sum_per_user = csr_array((np.ones(len(v)), (users, rows)), (len(p), len(v))).dot
    sum_per_item = csr_array((np.ones(len(v)), (items, rows)), (len(mu), len(v))).dot

    def step(p: Array, mu: Array, var: Array) -> tuple[float, Array, Array, Array]:
        variances = var[items]
        f = np.exp(-((v - mu[items]) ** 2) / (2 * variances)) / np.sqrt(2 * np.pi * variances)  # Eq. 3
        joint = f * p[users]
        likelihood = joint.sum(axis=1, keepdims=True)  # Eq. 2
        Q = joint / likelihood  # Line 4

        counts, mass = sum_per_user(Q) + gamma - 1, sum_per_item(Q)
        p = counts / counts.sum(axis=1, keepdims=True)  # Line 6
        mu = (sum_per_item(Q * v) + nu * eta) / (mass + nu)  # Line 7
        squares = sum_per_item(Q * (v - mu[items]) ** 2) + nu * (mu - eta) ** 2
        var = np.maximum((squares + 2 * beta) / (mass + 2 * alpha + 1), floor)  # Line 8
        return np.log(likelihood).sum(), p, mu, var  # Eq. 16, without its minus sign

    while True:  # Line 2. The caller judges the convergence of line 9.
        log_likelihood, p, mu, var = step(p, mu, var)
        yield log_likelihood, p, mu, var


def log_prior(p: Array, mu: Array, var: Array, prior: Hyperparameters) -> float:
    """What lines 6 to 8 maximise beside the likelihood: the priors of eq. 19, each counted once, less constants."""
    alpha, beta, gamma, nu, eta, _ = prior
    dirichlet = (gamma - 1) * np.log(p)  # Eq. 6, which line 6 follows. Eq. 5 has γ + 1 for γ.
    # Eq. 9 has the power α + 3/2 of σ², where line 8 implies α + 1/2. This follows line 8.
    normal_gamma = -(alpha + 0.5) * np.log(var) - (2 * beta + nu * (mu - eta) ** 2) / (2 * var)
    return dirichlet.sum() + normal_gamma.sum()


def predict(users: Array, items: Array, p: Array, mu: Array, mu_u: Array, sigma_u: Array) -> Array:
    return mu_u[users] + sigma_u[users] * (p[users] * mu[items]).sum(axis=1)  # Eq. 23
