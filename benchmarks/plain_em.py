"""Algorithms 1 and 2 in plain float64 NumPy: what the kernel is tested and timed against."""

import numpy as np
from scipy import sparse


class PlainEM:
    """With gamma=1, alpha=-0.5 and beta=nu=0, the prior terms vanish and this is Algorithm 1."""

    def __init__(self, users, items, values, weights, means, variances, centres, **prior):
        self.users, self.items, self.values = users, items, values.astype(float)[:, None]
        self.weights, self.means, self.variances = (np.array(a, float) for a in (weights, means, variances))
        self.centres, self.prior = centres.astype(float)[:, None], prior
        ones, rows = np.ones(len(users)), np.arange(len(users))
        self.by_user = sparse.csr_array((ones, (users, rows)), (len(weights), len(rows)))
        self.by_item = sparse.csr_array((ones, (items, rows)), (len(means), len(rows)))

    def iterate(self):
        """One E-step and one M-step. Returns the log likelihood before them."""
        alpha, beta, gamma, nu, floor = (self.prior[key] for key in ("alpha", "beta", "gamma", "nu", "floor"))
        variances = self.variances[self.items]
        densities = np.exp(-((self.values - self.means[self.items]) ** 2) / (2 * variances))
        joint = self.weights[self.users] * densities / np.sqrt(2 * np.pi * variances)
        likelihoods = joint.sum(axis=1, keepdims=True)
        responsibilities = joint / likelihoods

        counts = self.by_user @ responsibilities + gamma - 1
        self.weights = counts / counts.sum(axis=1, keepdims=True)
        mass = self.by_item @ responsibilities
        self.means = (self.by_item @ (responsibilities * self.values) + nu * self.centres) / (mass + nu)
        squares = self.by_item @ (responsibilities * (self.values - self.means[self.items]) ** 2)
        squares += nu * (self.means - self.centres) ** 2 + 2 * beta
        self.variances = np.maximum(squares / (mass + 2 * alpha + 1), floor)
        return np.log(likelihoods).sum()

    def log_prior(self):
        alpha, beta, gamma, nu = (self.prior[key] for key in ("alpha", "beta", "gamma", "nu"))
        squares = 2 * beta + nu * (self.means - self.centres) ** 2
        penalty = (alpha + 0.5) * np.log(self.variances) + squares / (2 * self.variances)
        return (gamma - 1) * np.log(self.weights).sum() - penalty.sum()
