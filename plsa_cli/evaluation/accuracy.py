"""RMSE and MAE (the paper's eq. 24 and 25), and how well deviations match the errors."""

from itertools import pairwise

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.evaluation.resampling import UserTotals

_NORMAL_95 = 1.644854


def rmse(errors: Array) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def mae(errors: Array) -> float:
    return float(np.mean(np.abs(errors)))


def error_totals(users: Array, errors: Array, n_users: int) -> dict[str, UserTotals]:
    return {
        "rmse": UserTotals.of(users, np.square(errors), n_users, root=True),
        "mae": UserTotals.of(users, np.abs(errors), n_users),
    }


def spread_terms(errors: Array, deviations: Array, crps: Array) -> dict[str, Array]:
    """For each test rating: whether its 90% interval holds it, (error / deviation)², and its proper score."""
    squares = np.square(errors / np.maximum(deviations, 1e-12))
    terms = {"interval_coverage": squares <= _NORMAL_95**2, "squared_z": squares}
    return terms | {"crps": crps} if crps.size else terms


def support_bands(support: Array) -> dict[str, Array]:
    """The rows in each band of numbers of training ratings, for the bands that have any."""
    bands = {}
    for low, high in pairwise([0, 1, 10, 30, 100, 300, 1000, np.inf]):
        label = "0" if high == 1 else f"{low}+" if high == np.inf else f"{low}-{high - 1}"
        bands[label] = np.flatnonzero((support >= low) & (support < high))
    return {label: rows for label, rows in bands.items() if len(rows)}
