import numpy as np
import pandas as pd
import pytest

from plsa_cli.data.sources import load_pairs
from plsa_cli.models.model import Recipe
from tests.samples import ratings_of, simulated

RATINGS = [("ann", "x", 5), ("ann", "y", 3), ("bo", "x", 2), ("bo", "z", 1), ("cy", "x", 4)]
PAIRS = pd.DataFrame({"user": ["ann", "bo", "new", "cy"], "item": ["z", "x", "x", "new"]})


@pytest.mark.parametrize(
    ("name", "expected"),
    [("global-mean", [3, 3, 3, 3]), ("user-mean", [4, 1.5, 3, 4]), ("pop", [1, 11 / 3, 11 / 3, 3])],
)
def test_means_by_hand(name, expected):
    assert Recipe.of(name).fit(ratings_of(RATINGS)).predict(load_pairs(PAIRS)) == pytest.approx(
        expected, abs=1e-6
    )


def test_most_rated_ranks_by_count():
    model = Recipe.of("most-rated").fit(ratings_of(RATINGS))
    items, scores = model.top_items(np.array([3]), 3)
    assert (model.index.item_ids[items[0]].tolist(), scores[0].tolist()) == (["x", "y", "z"], [3, 1, 1])


def test_baseline_solves_its_ridge_regression():
    ratings = simulated()
    design = np.hstack([np.eye(300)[ratings.users], np.eye(80)[ratings.items]])
    penalty, mean = np.diag([7.0] * 300 + [2.0] * 80), ratings.values.mean()
    biases = np.linalg.solve(design.T @ design + penalty, design.T @ (ratings.values - mean))

    settings = {"user_shrinkage": 7, "item_shrinkage": 2, "max_iterations": 200, "tolerance": 0}
    predictions = Recipe.of("baseline", settings).fit(ratings).predict(ratings)
    np.testing.assert_allclose(predictions, (mean + design @ biases).clip(1, 5), atol=1e-4)
