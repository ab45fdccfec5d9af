import numba
import numpy as np
import pytest

from plsa_cli.errors import FitError
from plsa_cli.kernels import layout
from plsa_cli.kernels.neighbours import descend
from plsa_cli.kernels.runtime import simd
from plsa_cli.models.model import Recipe
from tests.samples import dense, development_split, held_out_rmse, simulated

TRAINING, TEST = development_split(simulated(60, 40, 1000, step=0, noise=0.05, low=-2, high=6))


def naive_similarity(measure, x, y, shrinkage):
    shared = np.isfinite(x + y)
    x, y, n = x[shared], y[shared], shared.sum()
    if n < 2:
        return 0
    if measure == "msd":
        similarity = 1 / (1 + np.mean(((x - y) / 2) ** 2))  # A quarter of this scale is 2.
    else:
        similarity = np.corrcoef(x, y)[0, 1] if measure == "pearson" else x @ y / np.sqrt((x @ x) * (y @ y))
    return similarity * (n - 1) / (n - 1 + shrinkage)


def baselines(model):
    return model.index.training.mean + model.index.training.spread * (
        model.parameters.biases.users[:-1, None] + model.parameters.biases.items[:-1]
    )


@pytest.mark.parametrize("name", ["knn", "knn-baseline"])
@pytest.mark.parametrize("over", ["items", "users"])
@pytest.mark.parametrize("measure", ["pearson-baseline", "pearson", "cosine", "msd"])
def test_against_a_naive_version(name, over, measure):
    settings = {"over": over, "similarity": measure, "neighbours": 4, "shrinkage": 3, "damping": 0.2}
    training = TRAINING.compact()
    model = Recipe.of(name, settings).fit(training)
    ratings, baseline = dense(training), baselines(model)
    askers, targets = model.locate(TEST)[:2]
    known = (askers < len(ratings)) & (targets < ratings.shape[1])
    if over == "users":
        ratings, baseline, askers, targets = ratings.T, baseline.T, targets, askers
    compared = ratings - baseline if measure == "pearson-baseline" else ratings

    expected = []
    for asker, target in zip(askers[known], targets[known], strict=True):
        rated = np.flatnonzero(np.isfinite(ratings[asker]))
        similarities = np.array(
            [naive_similarity(measure, compared[:, target], compared[:, j], 3) for j in rated]
        )
        nearest = np.argsort(-similarities.round(7), kind="stable")[:4]
        weights, centre = similarities[nearest].clip(0), baseline[asker, target]
        deviations = (ratings[asker] - (baseline[asker] if name == "knn-baseline" else centre))[
            rated[nearest]
        ]
        expected.append(centre + weights @ deviations / (weights.sum() + 0.2))
    np.testing.assert_allclose(model.predict(TEST)[known], np.clip(expected, -2, 6), atol=2e-4)


def test_learned_weights_are_used_as_the_formula_says():
    training = TRAINING.compact()
    model = Recipe.of("learned-knn", {"neighbours": 7}).fit(training)
    residuals = (dense(training) - baselines(model)) / model.index.training.spread
    user, item = training.users[0], training.items[0]
    assert item not in model.parameters.item_neighbours[item]
    rated = np.isfinite(values := residuals[user, model.parameters.item_neighbours[item]])
    weights, offsets = model.parameters.item_weights[item, rated].T
    pull = (
        model.index.training.spread
        * (weights @ values[rated] + offsets.sum())
        / np.sqrt(rated.sum() + model.settings.damping)
    )
    assert model.predict(training)[0] == pytest.approx(baselines(model)[user, item] + pull, abs=1e-5)


def test_the_weights_step_down_the_gradient():
    weights, features = simd.pad(np.random.default_rng(0).normal(size=(2, 20)))
    features[::3] = 0

    def loss(w):
        return ((0.7 - w @ features) ** 2 + 0.3 * np.sum(w[features != 0] ** 2)) / 2

    gradient = [(loss(weights + nudge) - loss(weights - nudge)) / 2e-4 for nudge in np.eye(32) * 1e-4]
    stepped = weights.copy()
    numba.njit(lambda w, x: descend(w, x, 0.7, 0.5, 0.3))(stepped, features)
    np.testing.assert_allclose((weights - stepped) / 0.5, gradient, atol=1e-4)


@pytest.mark.parametrize("name", ["knn-baseline", "learned-knn"])
def test_neighbours_beat_the_baseline_and_explain_all_of_the_difference(name):
    assert held_out_rmse(name, simulated()) < held_out_rmse("baseline", simulated()) - 0.03
    model = Recipe.of(name, {"neighbours": 5}).fit(TRAINING)
    _, neighbours, terms = model.neighbours(TEST, 5)
    query = model.locate(TEST)
    np.testing.assert_allclose(
        terms.sum(1),
        model.index.training.spread * (model.parameters.score(query) - model.parameters.biases.at(query)),
        atol=1e-5,
    )
    assert (np.diff(np.abs(terms)) <= 0).all()
    rated = set(zip(*model.locate(TRAINING)[:2], strict=True))
    assert all(
        (user, item) in rated
        for user, row in zip(query.users, neighbours, strict=True)
        for item in row
        if item >= 0
    )


def test_divergence_names_the_setting():
    with pytest.raises(FitError, match="diverged at learning_rate 50"):
        Recipe.of("learned-knn", {"learning_rate": 50}).fit(simulated())


def test_a_long_row_keeps_its_most_popular_columns(monkeypatch):
    monkeypatch.setattr(layout, "_LONGEST", 2)
    rows = layout.Rows(np.array([0, 4, 6]), np.int32([0, 1, 2, 3, 3, 1]), np.arange(6, dtype=np.float32))
    assert [list(part) for part in layout.bounded(rows, 4)] == [[0, 2, 4], [1, 3, 3, 1], [1, 3, 4, 5]]
