"""The worked examples of Althoff's lecture on latent factor models, and its ladder on real ratings."""

from dataclasses import replace

import numpy as np
import pytest

from plsa_cli.models.model import Model, Recipe
from tests.samples import held_out_rmse, ratings_of

PAIR = ratings_of([("Joe", "film", 3)])


def in_stars(model, mean, user_biases=None, item_biases=None, **arrays):
    """The model with these parameters, given in stars around the mean."""
    parameters = model.parameters
    index = replace(model.index, training=model.index.training.model_copy(update={"mean": mean, "spread": 1}))
    if user_biases is not None:
        arrays["biases"] = replace(
            parameters.biases, users=np.array(user_biases), items=np.array(item_biases)
        )
    return Model(replace(parameters, index=index, **arrays))


def by_hand(name, mean, settings=None, **arrays):
    """A model of Joe and one film."""
    model = Recipe.of(name, settings).fit(ratings_of([("Joe", "film", 3)], scale=(1, 5)))
    return in_stars(model, mean, **{key: [value, value] for key, value in arrays.items()})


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
    model = Recipe.of("knn-baseline", {"damping": 0}).fit(ratings_of([*rows, ("Joe", "Signs", 3.3)]))
    stars = np.array([2, 2, 5, 5, 3.3]) - 3.7
    biases = {"user_biases": [0, 0, -0.2, 0], "item_biases": [0, 0.5, 0]}
    model = Model(replace(model.parameters, index=replace(model.index, rated_values=stars)))
    model = in_stars(model, 3.7, **biases, training_values=stars)
    assert model.predict(ratings_of([("Joe", "The Sixth Sense", 1)])) == pytest.approx(3.8)


@pytest.mark.parametrize(
    ("name", "most"),
    {
        "baseline": 0.907,
        "knn": 0.880,
        "knn-baseline": 0.854,
        "learned-knn": 0.847,
        "factors": 0.846,
        "biased-factors": 0.842,
        "implicit-factors": 0.836,
        "time-factors": 0.832,
        "blend": 0.824,
    }.items(),
)
def test_the_ladder_on_movielens(real_data, name, most):
    assert held_out_rmse(name, real_data("movielens")) <= most


@pytest.mark.parametrize("dataset", ["ml-100k", "ml-latest-small", "movietweetings"])
def test_the_defaults_hold_on_other_scales_and_densities(real_data, dataset):
    ratings = real_data(dataset)
    names = "knn-baseline learned-knn biased-factors implicit-factors time-factors blend"
    errors = {name: held_out_rmse(name, ratings) for name in ["baseline", *names.split()]}
    assert max(errors, key=errors.get) == "baseline", errors
