"""Bringing a model's own variances into line with its errors on held-out ratings."""

import numpy as np

from plsa_cli.arrays import Array

UNCALIBRATED = np.array([0, 1, 1, 0, 0], np.float32)
_RIDGE = np.array([1e-3, 20, 20, 5, 5])


def variance_features(
    mixture_variances: Array, scales: Array, user_support: Array, item_support: Array
) -> Array:
    """The log variance is a weighted sum of 1, two log variances, and the rarity of the user and of the item."""
    rarity = 1 / (1 + user_support), 1 / (1 + item_support)
    return np.column_stack([np.ones(len(scales)), np.log(mixture_variances), 2 * np.log(scales), *rarity])


def calibrate(features: Array, errors: Array) -> Array:
    """The weights under which the errors are likeliest, by Fisher scoring. Then (error / deviation)² averages 1."""
    weights = np.array([0.0, 0, 1, 0, 0])  # The user's variance alone is a safe start.
    information = features.T @ features + np.diag(_RIDGE)
    squares = np.maximum(np.square(errors, dtype=float), 1e-6)
    for _ in range(30):
        slope = features.T @ (squares / np.exp(features @ weights) - 1) - _RIDGE * (weights - UNCALIBRATED)
        weights += np.linalg.solve(information, slope).clip(-0.3, 0.3)
    # Held-out ratings seldom reach users or items with no ratings, so those weights are kept plausible.
    weights[3:] = weights[3:].clip(0.25, 0.6)
    weights[0] += np.log((squares / np.exp(features @ weights)).mean()) if len(squares) else 0
    return weights
