"""What every model promises."""

from dataclasses import FrozenInstanceError, replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest

from plsa_cli import cores, memory
from plsa_cli.data.sources import load_pairs
from plsa_cli.errors import FitError, PlsaError
from plsa_cli.models import storage, time_slots
from plsa_cli.models.contract import Iterative, PredictsRatings
from plsa_cli.models.model import Model, Recipe, fault_of
from plsa_cli.models.registry import MODELS
from tests.samples import development_split, ratings_of, simulated

VARIANTS = {name: (name, {}) for name in MODELS} | {
    "paper": ("prior-plsa", {"preset": "paper", "states": 5}),
    "knn over users": ("knn-baseline", {"over": "users", "similarity": "pearson"}),
    "svd and gd": ("biased-factors", {"start": "svd", "method": "gd", "factors": 5}),
    "gaussian bayes": (
        "bayes-factors",
        {"likelihood": "gaussian", "time": "none", "factors": 4, "chains": 2},
    ),
    "free": ("prior-plsa", {"prediction": "free"}),
    "multinomial": ("prior-plsa", {"emission": "multinomial", "states": 4}),
}
every_model = pytest.mark.parametrize("variant", VARIANTS)
RATERS = [name for name in VARIANTS if issubclass(Recipe.of(*VARIANTS[name]).kind, PredictsRatings)]
every_rating_model = pytest.mark.parametrize("variant", RATERS)
TRAINING, TEST = development_split(simulated())


def fit(variant, ratings=TRAINING, seed=0):
    return Recipe.of(*VARIANTS[variant]).fit(ratings, seed)


@cache
def fitted(variant):
    return fit(variant)


def unclipped(model):
    return model.index.training.on_scale(model.parameters.score(model.locate(TEST)))


def answers(model):
    """All that it says: the first users' lists and, if it has any, its predictions."""
    return [*model.top_items(np.arange(9), 5), *([model.predict(TEST)] if model.predicts else [])]


def error(model, test=TEST):
    return np.sqrt(np.mean((model.predict(test) - test.values) ** 2))


@every_model
def test_a_seed_gives_the_same_bits_on_any_number_of_threads(variant, monkeypatch):
    monkeypatch.setattr(cores, "available", lambda: 3)
    for jobs in 1, 3:
        with cores.capped(jobs):
            np.testing.assert_equal(answers(fit(variant)), answers(fitted(variant)))


@every_model
def test_a_loaded_model_does_all_that_the_saved_one_did(variant, tmp_path):
    saved = fitted(variant)
    storage.save(saved, tmp_path / "model.plsa")
    loaded = storage.load(tmp_path / "model.plsa")
    assert (loaded.settings, loaded.parameters.convergence) == (saved.settings, saved.parameters.convergence)
    np.testing.assert_equal(answers(loaded), answers(saved))
    np.testing.assert_equal(answers(loaded.for_newcomers(TEST)), answers(saved.for_newcomers(TEST)))


@every_rating_model
def test_unknown_ids_and_times_get_a_sensible_fallback(variant):
    users = ["new", "1", "new", "1", "1"]
    items = ["1", "new", "new", "1", "1"]
    times = [None, None, None, 1e6, 4e9]
    pairs = load_pairs(pd.DataFrame({"user": users, "item": items, "time": times}))
    predictions = fitted(variant).predict(pairs)
    assert fitted(variant).index.count_unknown(fitted(variant).locate(pairs)) == (2, 2)
    assert predictions[2] == pytest.approx(TRAINING.values.mean(), abs=0.35)
    assert np.abs(predictions - TRAINING.values.mean()).max() < 1.4
    assert np.abs(predictions[3:] - predictions[3]).max() < 0.5


@every_model
def test_top_lists_are_the_best_unrated_items(variant):
    model = fitted(variant)
    items, scores = model.top_items(np.array([4]), 1000)
    rated = TRAINING.items[TRAINING.users == 4]
    items, scores = items[0, : 80 - len(rated)], scores[0, : 80 - len(rated)]
    assert sorted([*items, *rated]) == list(range(80))
    assert (np.diff(scores) <= 0).all()
    if model.ranker.are_ratings:
        pairs = load_pairs(
            pd.DataFrame({"user": model.index.user_ids[4], "item": model.index.item_ids[items]})
        )
        np.testing.assert_allclose(scores.clip(1, 5), model.predict(pairs), atol=1e-4)


@every_model
def test_no_users_get_no_lists(variant):
    assert fitted(variant).top_items(np.zeros(0, int), 5)[0].shape == (0, 5)


def test_the_memory_check_counts_every_axis(monkeypatch):
    monkeypatch.setattr(memory, "total", lambda: 1_000_000)
    Recipe.of("bayes-factors", {"rank": 1, "max_iterations": 3}).fit(TRAINING)
    with pytest.raises(PlsaError, match="lower rank"):
        Recipe.of("bayes-factors", {"rank": 1024}).fit(TRAINING)


def test_more_users_than_a_time_key_holds_are_refused(monkeypatch):
    monkeypatch.setattr(time_slots, "_PERIOD_BITS", 56)
    with pytest.raises(PlsaError, match=r"up to 127 users.*time=none"):
        Recipe.of("time-factors").fit(TRAINING)


@every_rating_model
def test_newcomers_do_about_as_well_as_if_they_had_been_trained_on(variant):
    is_new, tested = TRAINING.users % 5 == 0, TEST.take(TEST.users % 5 == 0)
    model = fit(variant, TRAINING.take(~is_new))
    before = model.predict(TEST)
    assert error(model.for_newcomers(TRAINING.take(is_new)), tested) < error(fitted(variant), tested) + 0.03
    np.testing.assert_array_equal(model.predict(TEST), before)


@every_rating_model
def test_ratings_need_not_stand_user_by_user(variant):
    shuffled = TRAINING.take(np.random.default_rng(0).permutation(len(TRAINING)))
    assert error(fit(variant, shuffled)) == pytest.approx(error(fitted(variant)), abs=0.02)
    assert not set(fit(variant, shuffled).top_items(np.array([4]), 80)[0][0]) & set(
        TRAINING.items[TRAINING.users == 4]
    )


@every_rating_model
def test_the_scale_changes_nothing_but_the_scale(variant):
    stretched = fit(variant, replace(TRAINING, values=TRAINING.values * 20 - 50, scale=(-30, 50)))
    gaps = unclipped(stretched) - (20 * unclipped(fitted(variant)) - 50)
    assert np.sqrt(np.mean(gaps**2)) < 20 * 0.06
    assert error(stretched, replace(TEST, values=TEST.values * 20 - 50)) == pytest.approx(
        20 * error(fitted(variant)), rel=2e-3
    )


@every_rating_model
@pytest.mark.parametrize("scale", [None, (1, 5)])
def test_all_fours_predict_four(variant, scale):
    """A file of fours holds events, but a split can leave a model with nothing else."""
    rows = [(user, item, 4, 1000 * item) for user in range(5) for item in range(user, 6)]
    ratings = ratings_of([*rows, (5, 5, 1, 0)], scale=scale)
    fours = ratings.take(ratings.values == 4)
    assert set(fit(variant, fours).predict(TEST)) == {4}


@every_model
@pytest.mark.parametrize(
    "rows",
    [
        [("1", "1", 3, 0)],
        [("1", "1", 1, 0), ("2", "2", 5, 0)],
        [("1", item, 1 + item % 5, item) for item in range(30)],
        [(user, "1", 1 + user % 5, user) for user in range(30)],
        [(user, item, 5 if user else 1 + item % 5, 9) for user in range(4) for item in range(9)],
    ],
    ids=["one rating", "nothing shared", "one user", "one item", "constant users"],
)
def test_degenerate_ratings_give_whole_lists_and_predictions_near_them(variant, rows):
    model, ratings = fit(variant, ratings_of(rows)), [row[2] for row in rows]
    items, scores = model.top_items(np.array([len(model.index.user_ids)]), 100)
    assert (sorted(items[0]), np.isfinite(scores).all()) == (list(range(len(model.index.item_ids))), True)
    if model.predicts:
        predictions, room = unclipped(model), np.ptp(ratings) / 2
        assert min(ratings) - room <= predictions.min() <= predictions.max() <= max(ratings) + room


@pytest.mark.parametrize("name", MODELS)
def test_every_value_in_a_search_space_is_a_valid_setting(name):
    for key, values in Recipe.of(name).settings.search_space().items():
        assert [getattr(Recipe.of(name, {key: value}).settings, key) for value in values] == list(values)


def is_valid(name, settings):
    try:
        return bool(Recipe.of(name, settings))
    except PlsaError:
        return False


@pytest.mark.parametrize("name", MODELS)
def test_extreme_settings_fit_and_only_a_huge_step_diverges(name):
    ratings, fields = simulated(40, 30, 300), Recipe.of(name).kind.settings_type().model_fields
    quick = {key: 3 for key in ("max_iterations", "restarts") if key in fields}
    for key, value in product(fields.keys() - {"max_iterations", "members"}, [0, 1e-30, 1, 1e6]):
        if not is_valid(name, quick | {key: value}):
            continue
        try:
            model = Recipe.of(name, quick | {key: value}).fit(ratings).for_newcomers(TEST)
        except FitError as refusal:
            assert (key in ("learning_rate", "start_deviation"), value >= 1, key in str(refusal)) == (
                True,
            ) * 3
        else:
            assert np.isfinite(model.top_items(np.arange(9), 5)[1]).all(), (key, value)
            assert not model.predicts or np.abs(unclipped(model) - 3).max() < 10, (key, value)


@pytest.mark.parametrize(
    "variant", [name for name in VARIANTS if issubclass(Recipe.of(*VARIANTS[name]).kind, Iterative)]
)
def test_each_iteration_is_usable_and_looking_changes_nothing(variant):
    name, settings = VARIANTS[variant]
    recipe = Recipe.of(name, settings | {"max_iterations": 25})

    def iterations():
        with cores.occupied():
            yield from recipe.kind.iterate(
                recipe.settings, recipe.table(TRAINING, 0), np.random.default_rng(0)
            )

    watched = [Model(iteration.parameters()) for iteration in iterations()]
    assert all(fault_of(model.parameters) is None for model in watched)
    assert variant not in RATERS or error(watched[-1], TRAINING) < error(watched[0], TRAINING)
    *_, last = iterations()
    with cores.occupied():
        np.testing.assert_equal(answers(Model(last.parameters())), answers(watched[-1]))


def test_parameters_are_frozen():
    with pytest.raises(FrozenInstanceError):
        fitted("pop").parameters.means = None


def test_a_missing_capability_names_the_models_that_have_it():
    with pytest.raises(
        PlsaError, match=r"pop gives no uncertainty. Use one of: .*bayes-factors, plsa, prior-plsa"
    ):
        fitted("pop").deviation(TEST)


def test_settings_that_would_do_nothing_are_not_offered():
    assert not is_valid("factors", {"user_bias_penalty": 1})
    assert "beta" not in Recipe.of("prior-plsa", {"emission": "multinomial"}).settings.search_space()


@pytest.mark.parametrize("name", [name for name in MODELS if not Recipe.of(name).kind.has_luck])
def test_a_model_that_claims_no_luck_ignores_the_seed(name):
    np.testing.assert_equal(answers(fit(name, seed=1)), answers(fitted(name)))
