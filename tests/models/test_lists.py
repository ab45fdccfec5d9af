"""The list models, against their formulas in plain NumPy."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import plsa_cli as plsa
from plsa_cli import memory
from plsa_cli.errors import PlsaError
from plsa_cli.models.model import Recipe
from tests.samples import dense, development_split, planted_events, simulated

RATINGS = simulated(120, 70, 2000)
PICKS = np.nan_to_num(np.where(dense(RATINGS) < 4, 0.35, dense(RATINGS) * 0 + 1))
LIST_MODELS = ["ease", "ials", "rp3beta", "list-blend"]


def scores_of(name, **settings):
    return Recipe.of(name, settings).fit(RATINGS).ranker.scores(np.arange(120, dtype=np.int32))[:, :70]


def test_ease_is_a_ridge_regression_of_each_item_on_the_others():
    expected = np.zeros_like(PICKS)
    for item in range(70):
        others = np.delete(PICKS, item, axis=1)
        expected[:, item] = others @ np.linalg.solve(
            others.T @ others + 9 * np.eye(69), others.T @ PICKS[:, item]
        )
    np.testing.assert_allclose(scores_of("ease", penalty=9), expected, atol=1e-4)


def test_ease_refuses_a_catalogue_that_cannot_fit(monkeypatch):
    monkeypatch.setattr(memory, "total", lambda: 20_000)
    with pytest.raises(PlsaError, match=r"every pair of items.*list-blend"):
        scores_of("ease")


@pytest.mark.parametrize("neighbours", [8, 100])
def test_rp3beta_is_a_walk_of_three_steps(neighbours):
    def over_sums(matrix):
        return matrix / matrix.sum(1, keepdims=True)

    def strongest(matrix):
        return np.where((-matrix).argsort(1).argsort(1) < neighbours, matrix, 0)

    links = over_sums(PICKS.T) ** 0.7 @ over_sums(PICKS) ** 0.7 / (PICKS > 0).sum(0) ** 0.4
    np.fill_diagonal(links, 0)
    links = strongest(over_sums(strongest(links)).T).T
    ours = scores_of("rp3beta", alpha=0.7, beta=0.4, neighbours=neighbours)
    np.testing.assert_allclose(ours, PICKS @ links, atol=1e-5)


def test_ials_ends_where_each_item_solves_its_normal_equations():
    fitted = Recipe.of("ials", {"factors": 6, "confidence": 5, "penalty": 0.5, "max_iterations": 200}).fit(
        RATINGS
    )
    users, items = fitted.parameters.user_factors[:-1], fitted.parameters.item_factors[:-1]
    for item, extra in enumerate(5 * PICKS.T):
        gram = (users.T * (1 + extra)) @ users + 0.5 * np.sqrt(1 + extra.sum()) * np.eye(6)
        np.testing.assert_allclose(
            items[item], np.linalg.solve(gram, users.T @ ((1 + extra) * (extra > 0))), atol=3e-3
        )


@pytest.mark.parametrize("name", LIST_MODELS)
def test_planted_groups_are_found_for_known_users_and_newcomers(name):
    model = plsa.fit(planted_events(), name)
    lists = model.recommend(top=3)
    assert np.mean(lists.user.astype(int) % 5 == lists.item.astype(int) % 5) > 0.9
    newcomer = model.for_newcomers(pd.DataFrame({"item": [2, 7, 12, 17]})).recommend(top=3)
    assert set(newcomer.item.astype(int) % 5) == {2}


@pytest.mark.parametrize("name", LIST_MODELS)
def test_lists_depend_on_neither_the_scale_nor_the_order_of_users(name):
    shuffled = RATINGS.take(np.argsort(-RATINGS.users, kind="stable"))
    stretched = replace(shuffled, values=shuffled.values * 20 - 50, scale=(-30, 50))
    lists = [Recipe.of(name).fit(ratings).top_items(np.arange(120), 5)[0] for ratings in (RATINGS, stretched)]
    assert np.mean(lists[0] == lists[1]) > 0.97


def test_a_plain_fit_of_list_blend_learns_what_comes_next():
    """Each user watches twelve episodes in a row. Only the times tell the next one from the one before the first."""
    firsts = np.random.default_rng(0).integers(0, 100, 600)
    rows = [
        (user, (first + step) % 100, 1e9 + 3600 * (user + step))
        for user, first in enumerate(firsts)
        for step in range(12)
    ]
    lists = plsa.fit(pd.DataFrame(rows, columns=["user", "item", "time"]), "list-blend").recommend(top=1)
    assert np.mean(lists.item.astype(int) == (firsts + 12) % 100) > 0.9


def test_auto_is_just_its_two_members():
    auto = plsa.fit(RATINGS)
    pairs = RATINGS.to_frame()
    pd.testing.assert_frame_equal(auto.predict(pairs), plsa.fit(RATINGS, "bayes-factors").predict(pairs))
    pd.testing.assert_frame_equal(auto.recommend(), plsa.fit(RATINGS, "list-blend").recommend())


def test_list_blend_beats_the_baselines_on_real_ratings(real_data):
    training, test = development_split(real_data("ml-100k"))
    ndcg = (
        plsa.evaluate(dataset=training, test=test, models=LIST_MODELS, top=10)
        .to_frame()
        .set_index("name")
        .ndcg
    )
    assert ndcg.idxmax() == "list-blend"
    assert ndcg[LIST_MODELS].min() > 1.3 * ndcg["most-rated"]


GENRES = {
    "Horror": [1258, 1997, 1982, 1407, 1347, 1219, 1345, 2160],
    "Children": [1, 364, 588, 595, 2081, 6377, 4886, 3114],
    "Romance": [597, 539, 2671, 1307, 339, 6942, 4246, 2424],
}


def test_newcomers_get_the_genre_that_they_love_and_not_one_that_they_hate(real_data):
    model = plsa.fit(real_data("ml-latest-small"), "list-blend")
    genres = pd.read_csv(plsa.download("ml-latest-small").with_name("movies.csv"), index_col=0).genres
    for genre, films in GENRES.items():
        loved, hated = (
            genres[
                model.for_newcomers(pd.DataFrame({"item": films, "rating": stars}))
                .recommend()
                .item.astype(int)
            ]
            for stars in (5, 1)
        )
        assert loved.str.contains(genre).sum() >= 7
        assert hated.str.contains(genre).sum() <= 2
