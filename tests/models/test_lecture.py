"""The lecture's worked examples, and its ladder on real ratings."""

import numpy as np
import pytest

from plsa_cli.models.registry import create
from tests.samples import held_out_rmse, ratings_of

PAIR = ratings_of([("Joe", "film", 3)])


def by_hand(name, mean, settings=None, **arrays):
    """A model of Joe and one film, with its parameters set in stars."""
    model = create(name, settings).fit(ratings_of([("Joe", "film", 3)], scale=(1, 5)))
    model.training = model.training.model_copy(update={"mean": mean, "spread": 1})
    for key, value in arrays.items():
        getattr(model, key)[0] = value
    return model


@pytest.mark.parametrize(("user_bias", "expected"), [(-0.2, 4), (-1, 3.2)])
def test_baseline_estimates(user_bias, expected):
    assert by_hand("baseline", 3.7, user_biases=user_bias, item_biases=0.5).predict(PAIR) == pytest.approx(
        expected
    )


def test_a_rating_as_a_product_of_factors():
    model = by_hand("factors", 0, {"factors": 3}, item_factors=[-0.5, 0.6, 0.5], user_factors=[-2, 0.3, 2.4])
    assert model.predict(PAIR) == pytest.approx(2.38)


def test_a_disliked_neighbour_pulls_the_estimate_down():
    """Joe's baseline for The Sixth Sense is 4. He put Signs 0.2 under its own, and so gets 3.8."""
    rows = [(fan, film, stars) for fan, stars in enumerate([2, 5]) for film in ("Signs", "The Sixth Sense")]
    model = create("knn-baseline", {"damping": 0}).fit(ratings_of([*rows, ("Joe", "Signs", 3.3)]))
    mean, spread = model.training.mean, model.training.spread
    model.user_biases = np.array([0, 0, -0.2, 0]) / spread
    model.item_biases = np.array([3.7 - mean, 4.2 - mean, 0]) / spread
    assert model.predict(ratings_of([("Joe", "The Sixth Sense", 1)])) == pytest.approx(3.8)


@pytest.mark.parametrize(
    ("name", "most"),
    {
        "baseline": 0.912,
        "knn": 0.912,
        "knn-baseline": 0.855,
        "learned-knn": 0.850,
        "factors": 0.850,
        "biased-factors": 0.843,
        "implicit-factors": 0.838,
        "time-factors": 0.833,
        "blend": 0.826,
    }.items(),
)
def test_the_ladder_on_movielens(real_data, name, most):
    assert held_out_rmse(name, real_data("movielens")) <= most


@pytest.mark.parametrize("dataset", ["ml-100k", "ml-latest-small", "movietweetings"])
def test_the_defaults_hold_on_other_scales_and_densities(real_data, dataset):
    ratings, names = (
        real_data(dataset),
        "knn-baseline learned-knn biased-factors implicit-factors time-factors blend",
    )
    errors = {name: held_out_rmse(name, ratings) for name in ["baseline", *names.split()]}
    assert max(errors, key=errors.get) == "baseline", errors
