import numpy as np
import pytest

from plsa_cli.kernels import sgd
from plsa_cli.kernels.implicit import column_masses, implicit_sums, sweep_implicit
from plsa_cli.kernels.layout import Rows
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.sgd import CENTRE, FACTOR_PENALTY, PENALTY, VALUE, Cells, Rates, Variables

USERS, ITEMS, FACTORS, RATINGS = 6, 5, 18, 40


def objective(cells, p, anchors):
    """Half the squared errors and penalties, with each penalty charged once a rating."""
    total = 0
    for user, item, value, day, bin, drift in zip(*cells[1:], strict=True):
        scalars = (
            p.user_biases[user],
            p.item_biases[item],
            p.day_biases[day],
            p.bin_biases[bin],
            p.bias_slopes[user],
        )
        prediction = np.dot([term[VALUE] for term in scalars], [1, 1, 1, 1, drift])
        prediction += (p.user_factors[user] + drift * p.factor_slopes[user]) @ p.item_factors[item]
        total += (value - prediction) ** 2 + sum(
            term[PENALTY] * (term[VALUE] - term[CENTRE]) ** 2 for term in scalars
        )
        total += p.user_biases[user, FACTOR_PENALTY] * np.sum((p.user_factors[user] - anchors[user]) ** 2)
        total += p.item_biases[item, FACTOR_PENALTY] * np.sum(p.item_factors[item] ** 2)
        total += p.bias_slopes[user, FACTOR_PENALTY] * np.sum(p.factor_slopes[user] ** 2)
    return total / 2


@pytest.mark.parametrize("name", Variables._fields)
def test_gradients_match_finite_differences(name):
    rng = np.random.default_rng(0)
    users, items, days, bins = (
        rng.integers(size, size=RATINGS, dtype=np.int32) for size in (USERS, ITEMS, 3, 4)
    )
    starts, order = sgd.arrange(users, items, np.bincount(users), np.bincount(items), FACTORS, 0)
    assert sorted(order) == list(range(RATINGS))
    values, drifts = rng.standard_normal((2, RATINGS), np.float32)
    cells = Cells(starts, users[order], items[order], values, days, bins, drifts)
    *factors, slopes, anchors = (
        simd.pad(rng.normal(0, 0.3, (rows, FACTORS))) for rows in (USERS, ITEMS, USERS, USERS)
    )
    parameters = Variables(
        *factors, *(rng.random((rows, 4), np.float32) for rows in (USERS, ITEMS, 3, 4, USERS)), slopes
    )
    step = Variables(*map(np.zeros_like, parameters))
    sgd.epoch(cells, parameters, step, anchors, Rates(1, 1, 1, 1, 1))

    exact = Variables(*(array.astype(float) for array in parameters))
    array = getattr(exact, name)
    for index in np.ndindex(len(array), FACTORS if "factor" in name else 1):
        ends = []
        for nudge in 1e-5, -2e-5:
            array[index] += nudge
            ends.append(objective(cells, exact, anchors))
        array[index] += 1e-5
        assert -getattr(step, name)[index] == pytest.approx((ends[0] - ends[1]) / 2e-5, abs=1e-3)


def test_implicit_sweeps_solve_their_ridge_regression():
    rng = np.random.default_rng(0)
    pattern = rng.random((30, 8)) < 0.3
    counts = pattern.sum(1)
    rated = Rows(
        np.append(0, counts.cumsum()), np.nonzero(pattern)[1].astype(np.int32), np.zeros(0, np.float32)
    )
    targets = rng.normal(size=(30, 32))
    weights = rng.random(30, np.float32) + 1
    penalties = rng.random(32, np.float32) + 1
    residuals, vectors, masses = simd.pad(targets), simd.zeros(8, 32), column_masses(rated, weights, 8)
    for _ in range(60):
        sweep_implicit(rated.transposed(8), counts, weights, masses, penalties, residuals, vectors)

    design = pattern / np.sqrt(np.maximum(counts, 1))[:, None]
    for at in 0, 31:
        normal = (design.T * weights) @ design + penalties[at] * np.eye(8)
        np.testing.assert_allclose(
            vectors[:, at], np.linalg.solve(normal, design.T @ (weights * targets[:, at])), atol=1e-4
        )
    np.testing.assert_allclose(residuals, targets - design @ vectors, atol=1e-4)
    np.testing.assert_allclose(implicit_sums(rated, vectors), design @ vectors, atol=1e-5)
