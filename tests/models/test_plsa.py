from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from plsa_cli.data.simulation import Simulation, simulate
from plsa_cli.errors import PlsaError
from plsa_cli.models.baseline import BiasSettings
from plsa_cli.models.model import Model, Recipe
from plsa_cli.models.plsa import reference
from tests.samples import dense, development_split, held_out_rmse, ratings_of, simulated

VARIANTS = [
    ("plsa", {"preset": "paper", "early_stopping": False, "states": 5}),
    ("prior-plsa", {"preset": "paper"}),
    ("prior-plsa", {}),
    ("prior-plsa", {"prediction": "free"}),
    ("prior-plsa", {"emission": "multinomial"}),
    ("prior-plsa", {"emission": "multinomial", "prediction": "free"}),
]


@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_the_objective_never_falls(name, settings):
    history = (
        Recipe.of(name, settings | {"max_iterations": 150, "tolerance": 0})
        .fit(simulated())
        .parameters.convergence.histories[0]
    )
    assert len(history) == 150
    assert np.diff(history).min() > -2e-6  # float32 rounding
    assert history[-1] > history[0] + 0.01


def test_planted_communities_are_recovered():
    planted = simulate(Simulation(users=600, items=200, ratings=50_000, communities=3))
    settings = {"states": 3, "restarts": 1, "max_iterations": 300}
    found = Recipe.of("prior-plsa", settings).fit(planted.ratings).parameters.state_weights[:-1, 0]
    correlations = np.corrcoef(planted.state_weights.T, found.T)[:3, 3:]
    assert correlations[linear_sum_assignment(-correlations)].min() > 0.9


def test_one_state_gives_equations_20_to_23_by_hand():
    ratings = simulated()
    matrix, q = dense(ratings), 5
    counts = np.isfinite(matrix).sum(1)
    means = (np.nansum(matrix, 1) + q * ratings.values.mean()) / (counts + q)
    deviations = np.sqrt(
        (np.nansum((matrix - means[:, None]) ** 2, 1) + q * ratings.values.var()) / (counts + q)
    )
    item_means = np.nanmean((matrix - means[:, None]) / deviations[:, None], 0)
    expected = means[ratings.users] + deviations[ratings.users] * item_means[ratings.items]

    model = Recipe.of("prior-plsa", {"preset": "paper", "states": 1}).fit(ratings)
    np.testing.assert_allclose(model.predict(ratings), expected.clip(1, 5), atol=1e-4)


def test_the_model_is_the_reference_from_the_same_start():
    """Normalisation, ten iterations of Algorithm 2, and prediction."""
    ratings, prior = simulated(), reference.Hyperparameters(alpha=0.5, beta=3, gamma=1.25)
    recipe = Recipe.of("prior-plsa", {"preset": "paper", "states": 4, "max_iterations": 11, "tolerance": 0})
    iterations = recipe.kind.iterate(recipe.settings, recipe.table(ratings, 0), np.random.default_rng(0))
    first, *_, last = (iteration.parameters() for iteration in iterations)
    start = (array[:-1, 0] for array in (first.state_weights, first.means, first.variances))

    v, mu_u, sigma_u = reference.normalise(ratings.users, ratings.values, q=5)
    *_, (_, p, mu, _) = islice(reference.iterate(ratings.users, ratings.items, v, *start, prior), 10)
    expected = reference.predict(ratings.users, ratings.items, p, mu, mu_u, sigma_u)
    np.testing.assert_allclose(Model(last).predict(ratings), expected.clip(1, 5), atol=1e-3)


def test_iteration_stops_at_the_first_gain_below_the_tolerance():
    gains = np.diff(
        Recipe.of("prior-plsa", {"preset": "paper", "tolerance": 1e-4})
        .fit(simulated())
        .parameters.convergence.histories[0]
    )
    assert gains[-1] < 1e-4 <= gains[:-1].min()


def test_early_stopping_beats_running_on():
    stopped = held_out_rmse("plsa", simulated(), preset="paper")
    assert stopped < held_out_rmse("plsa", simulated(), preset="paper", early_stopping=False) - 0.02


def test_the_last_iteration_learns_from_the_validation_ratings():
    rows = [(user, item, 3) for user in range(20) for item in "ab"] + [
        (user, "held", 5) for user in range(20)
    ]
    ratings = ratings_of(rows)
    held = ratings.item_ids[ratings.items] == "held"
    model = Recipe.of("plsa", {"preset": "paper", "states": 2}).fit(ratings, validation=held)
    assert model.predict(ratings.take(held)) == pytest.approx(5, abs=1e-3)


@pytest.mark.parametrize("name", ["plsa", "prior-plsa"])
def test_the_paper_preset_pins_every_setting_that_it_reads(name):
    kind = Recipe.of(name).kind.settings_type()
    assert kind.model_fields.keys() - kind.presets["paper"].keys() == {"preset", *BiasSettings.model_fields}
    assert held_out_rmse(name, simulated(), preset="paper") == held_out_rmse(
        name, simulated(), preset="paper", user_shrinkage=99, item_shrinkage=99
    )


def test_one_multinomial_state_is_the_items_histogram():
    ratings = simulated()
    model = Recipe.of("prior-plsa", {"emission": "multinomial", "states": 1, "nu": 0}).fit(ratings)
    np.testing.assert_allclose(
        model.predict(ratings), np.nanmean(dense(ratings), 0)[ratings.items], atol=1e-4
    )


def test_one_free_state_chooses_items_by_their_share_of_the_ratings():
    ratings = simulated()
    model = Recipe.of("prior-plsa", {"prediction": "free", "states": 1}).fit(ratings)
    np.testing.assert_allclose(
        model.parameters.choices[:-1, 0, 0], np.bincount(ratings.items) / len(ratings), atol=1e-5
    )


def test_multinomial_emission_finds_what_item_means_miss():
    settings = {"emission": "multinomial", "states": 4}
    assert held_out_rmse("prior-plsa", simulated(), **settings) < held_out_rmse("pop", simulated()) - 0.03


def test_multinomial_emission_refuses_continuous_ratings():
    with pytest.raises(PlsaError, match="Use emission: gaussian"):
        Recipe.of("prior-plsa", {"emission": "multinomial"}).fit(simulated(step=0))


@pytest.mark.parametrize("name", ["plsa", "prior-plsa", "bayes-factors"])
@pytest.mark.parametrize("dataset", ["movielens", "ml-latest-small", "movietweetings"])
def test_uncertainty_is_calibrated(real_data, name, dataset):
    training, test = development_split(real_data(dataset))
    model = Recipe.of(name).fit(training)
    errors, deviations = model.predict(test) - test.values, model.deviation(test)
    assert 0.9 < np.mean((errors / deviations) ** 2) < 1.1
    fifths = [np.mean(errors[rows] ** 2) for rows in np.array_split(np.argsort(deviations), 5)]
    assert fifths == sorted(fifths)


@pytest.mark.parametrize("name", ["prior-plsa", "bayes-factors"])
def test_unknown_ids_are_less_certain(real_data, name):
    training, test = development_split(real_data("ml-100k"))
    model = Recipe.of(name).fit(training)
    for ids in "user_ids", "item_ids":
        unknown = replace(test, **{ids: getattr(test, ids) + "?"})
        assert 1.05 < model.deviation(unknown).mean() / model.deviation(test).mean() < 1.5


def test_restarts_are_averaged():
    assert held_out_rmse("prior-plsa", simulated(), restarts=8) < held_out_rmse(
        "prior-plsa", simulated(), restarts=1
    )


def test_communities_name_the_items_that_set_them_apart():
    liked = {user: "ab" if user < 30 else "cd" for user in range(40)}
    ratings = ratings_of([(user, item, 5 if item in liked[user] else 1) for user in liked for item in "abcd"])
    model = Recipe.of("prior-plsa", {"states": 2, "gamma": 1, "beta": 0.1}).fit(ratings)
    found = [
        (round(size), sorted(model.index.item_ids[items])) for size, items in model.parameters.communities(2)
    ]
    assert found == [(30, ["a", "b"]), (10, ["c", "d"])]


@pytest.mark.parametrize(
    ("name", "most"), [("ml-latest-small", 0.864), ("movietweetings", 1.503), ("movielens", 0.869)]
)
def test_defaults_are_safe_on_real_ratings(real_data, name, most):
    ratings = real_data(name)
    assert held_out_rmse("prior-plsa", ratings) <= min(most, held_out_rmse("baseline", ratings))
    model = Recipe.of("prior-plsa").fit(development_split(ratings)[0])
    items, _ = model.top_items(np.arange(len(model.index.user_ids)), 10)
    assert np.median(model.index.item_counts[items]) >= 20


def test_momentum_gets_as_far_in_half_the_iterations():
    def objective(**settings):
        model = Recipe.of("prior-plsa", {"restarts": 1, "calibrate": False, "tolerance": 0} | settings).fit(
            simulated()
        )
        return model.parameters.convergence.histories[0][-1]

    assert objective(max_iterations=30) > objective(max_iterations=60, momentum=0)


def test_items_with_many_raters_do_not_spend_their_states_on_single_stars():
    ratings = simulated(users=5000, items=200, ratings=400_000)

    def error(**settings):
        return held_out_rmse("prior-plsa", ratings, restarts=1, calibrate=False, **settings)

    converged = error(max_iterations=150)
    assert converged < error(max_iterations=25) + 0.002
    assert converged < error(max_iterations=150, variance_floor=0.01) - 0.01
