"""RMSE and MAE (the paper's eq. 24 and 25)."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.evaluation.resampling import UserTotals


def rmse(errors: Array) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def mae(errors: Array) -> float:
    return float(np.mean(np.abs(errors)))


def error_totals(users: Array, errors: Array, n_users: int) -> dict[str, UserTotals]:
    return {
        "rmse": UserTotals.of(users, np.square(errors), n_users, root=True),
        "mae": UserTotals.of(users, np.abs(errors), n_users),
    }
