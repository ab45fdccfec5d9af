from dataclasses import replace

import numpy as np
import pytest

from plsa_cli.data.ratings import DAY
from plsa_cli.errors import FitError, PlsaError
from plsa_cli.models.model import Recipe
from tests.samples import held_out_rmse, ratings_of, simulated


def planted(effect):
    """The simulated pairs and times, rated by `effect` plus noise of 0.1."""
    ratings = simulated()
    values = effect(ratings) + np.random.default_rng(0).normal(0, 0.1, len(ratings))
    return replace(ratings, values=values, scale=None)


def test_a_planted_low_rank_matrix_is_recovered():
    left, right = np.random.default_rng(1).normal(size=(2, 300, 2))
    ratings = planted(lambda r: (left[r.users] * right[r.items]).sum(1))
    settings = {
        "factors": 2,
        "user_penalty": 0,
        "item_penalty": 0,
        "factor_shrinkage": 0.02,
        "max_iterations": 200,
    }
    assert (
        held_out_rmse("biased-factors", ratings, learning_rate=0.01, **settings)
        < 0.25
        < 1
        < ratings.values.std()
    )


def test_a_planted_mood_for_each_day_is_recovered():
    ratings = planted(lambda r: np.sin(r.users * 7.0 + r.times // DAY))
    assert held_out_rmse("time-factors", ratings, day_shrinkage=0.1) < 0.5 * held_out_rmse(
        "implicit-factors", ratings
    )


def test_planted_trends_of_items_are_recovered():
    ratings = planted(lambda r: np.sin(r.items * 7.0 + r.times // (70 * DAY)))
    assert held_out_rmse("time-factors", ratings, bin_shrinkage=0.1) < 0.7 * held_out_rmse(
        "implicit-factors", ratings
    )


def test_implicit_feedback_reads_taste_from_what_was_rated():
    """Users of each kind rate their own items, all alike. Only that tells how they rate the shared one."""
    rows = [(user, f"{user % 2}-{(user + item) % 9}", 3) for user in range(400) for item in range(6)]
    shared = [(user, "shared", 1 + 4 * (user % 2)) for user in range(400)]
    training, test = ratings_of(rows + shared[:300]), ratings_of(shared[300:])
    settings = {"user_bias_penalty": 10, "implicit_penalty": 1}
    assert (
        np.abs(Recipe.of("implicit-factors", settings).fit(training).predict(test) - test.values).mean() < 1
    )
    assert (
        np.abs(
            Recipe.of("biased-factors", {"user_bias_penalty": 10}).fit(training).predict(test) - test.values
        ).mean()
        > 1.7
    )


@pytest.mark.parametrize("settings", [{}, {"start": "svd"}, {"method": "gd", "max_iterations": 100}])
def test_each_way_of_fitting_beats_the_baseline(settings):
    assert (
        held_out_rmse("biased-factors", simulated(), **settings)
        < held_out_rmse("baseline", simulated()) - 0.03
    )


@pytest.mark.parametrize("method", ["sgd", "gd"])
def test_no_penalty_is_too_stiff_to_descend(method):
    stiff = dict.fromkeys(
        ["day_shrinkage", "bin_shrinkage", "moving_shrinkage", "item_bias_penalty", "user_penalty"], 1e4
    )
    assert (
        held_out_rmse("time-factors", simulated(), method=method, max_iterations=100, **stiff)
        < 1.05 * simulated().values.std()
    )


def test_a_tolerance_stops_early():
    assert (
        len(Recipe.of("factors", {"tolerance": 0.5}).fit(simulated()).parameters.convergence.histories[0])
        == 2
    )


@pytest.mark.parametrize("name", ["factors", "time-factors"])
@pytest.mark.parametrize("method", ["sgd", "gd"])
def test_divergence_names_the_setting(name, method):
    with pytest.raises(FitError, match=r"diverged .* learning_rate 3"):
        Recipe.of(name, {"learning_rate": 3, "method": method}).fit(simulated())


def test_a_time_model_needs_times():
    with pytest.raises(PlsaError, match="has no times"):
        Recipe.of("time-factors").fit(replace(simulated(), times=None))
