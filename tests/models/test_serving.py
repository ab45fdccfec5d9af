"""Filters, single calls, similar items, reasons and vectors, for every model."""

import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plsa_cli as plsa
from plsa_cli.models.serving import lists
from tests.models.test_contract import TRAINING, VARIANTS, every_model, fitted
from tests.samples import planted_events

RATED = TRAINING.to_frame().astype(float)
PLAIN = {"global-mean", "user-mean", "pop", "most-rated", "baseline", "blend"}
ITEMS = st.sets(st.integers(1, 85))


def served(variant):
    return plsa.Recommender(fitted(variant))


@every_model
@pytest.mark.parametrize("prepared", [True, False])
def test_single_calls_give_the_batchs_lists_on_any_thread(variant, prepared, monkeypatch):
    monkeypatch.setattr(lists, "_MOST_PREPARED", 10**9 * prepared)
    model, users = plsa.Recommender(type(fitted(variant))(fitted(variant).parameters)), [*range(1, 25), 999]
    with ThreadPoolExecutor(8) as pool:
        threaded = list(pool.map(model.top_items, users))
    np.testing.assert_equal(threaded, list(map(model.top_items, users)))
    np.testing.assert_allclose(
        np.concatenate([own for _, own in threaded]), model.recommend(users).score, atol=1e-3
    )
    assert model.recommend(3).item.tolist() == threaded[2][0].tolist()


@pytest.mark.parametrize("variant", ["auto", "ials", "knn-baseline"])
@given(exclude=ITEMS, candidates=st.none() | ITEMS, keep_rated=st.booleans())
def test_a_filtered_list_is_the_full_ranking_less_those_items(variant, exclude, candidates, keep_rated):
    model, filters = served(variant), {"exclude": exclude, "candidates": candidates, "keep_rated": keep_rated}
    hidden = exclude | set([] if keep_rated else RATED.item[RATED.user == 5])
    for user in 5, [5]:
        full = model.recommend(user, top=80, keep_rated=True).item
        expected = [
            item for item in full if item not in hidden and (candidates is None or item in candidates)
        ]
        assert (len(full), model.recommend(user, top=7, **filters).item.tolist()) == (80, expected[:7])
    assert model.top_items(5, 7, **filters)[0].tolist() == expected[:7]


@pytest.mark.parametrize("name", ["ease", "ials", "rp3beta"])
def test_an_unknown_user_gets_the_most_popular_items(name):
    expected = served("most-rated").top_items(999)[0].tolist()
    assert served(name).top_items(999)[0].tolist() == served(name).recommend([999]).item.tolist() == expected


def test_a_model_in_use_can_go_to_another_process():
    model = served("auto")
    expected = model.top_items(5)
    np.testing.assert_equal(pickle.loads(pickle.dumps(model)).top_items(5), expected)


def test_filters_may_differ_by_user():
    model = served("ease")
    full = model.recommend([3, 1, 2], top=80)
    named = full[(full.user < 3) & (full.item % 3 == full.user)]
    assert model.recommend([3, 1, 2], top=80, candidates=named).item.tolist() == named.item.tolist()
    assert (
        model.recommend([3, 1, 2], top=80, exclude=named).item.tolist()
        == full.drop(named.index).item.tolist()
    )


@pytest.mark.parametrize("variant", sorted(VARIANTS.keys() - PLAIN - {"knn over users"}))
def test_reasons_come_from_the_history(variant):
    model = served(variant)
    entries = model.recommend([5, 999], top=2, explain=True)
    terms = model.explain(5, entries.item[0])
    assert sorted(terms.item) == sorted(RATED.item[RATED.user == 5])
    assert entries.because[0].startswith(f"{terms.item[0]}: +")
    assert entries.because[3] == ""
    assert terms.attrs["score"] == pytest.approx(entries.score[0], abs=1e-4)


@pytest.mark.parametrize(("name", "settings"), [("ease", {}), ("rp3beta", {}), ("ials", {"factors": 8})])
def test_a_linear_models_terms_add_up_to_the_score(name, settings):
    model = plsa.fit(TRAINING, name, **settings)
    for user, item, score in model.recommend([1, 2, 3], top=3)[["user", "item", "score"]].itertuples(
        index=False
    ):
        assert model.explain(user, item).term.sum() == pytest.approx(
            score, abs=2e-3 if name == "ials" else 1e-5
        )


def test_the_neighbours_terms_and_the_baseline_add_up_to_the_score():
    model = served("knn-baseline")
    rest, biases = model.explain(5, 9).attrs["rest"], model.model.parameters.biases
    assert rest == pytest.approx(
        model.model.index.training.on_scale(biases.users[4] + biases.items[8]), abs=1e-4
    )


@pytest.mark.parametrize("name", ["auto", "ease", "ials", "rp3beta"])
def test_similar_items_and_reasons_stay_in_a_planted_group(name):
    model = plsa.fit(planted_events(), name)
    similar = model.similar(top=3)
    assert (len(similar), (similar.item == similar.similar).any()) == (300, False)
    assert np.mean(similar.item % 5 == similar.similar % 5) > 0.95
    entries = model.recommend(range(30), top=1, explain=True)
    assert np.mean(entries.because.str.extract(r"^(\d+)")[0].astype(int) % 5 == entries.item % 5) > 0.9


@every_model
def test_similar_items_or_the_models_that_have_them(variant):
    if variant in PLAIN:
        with pytest.raises(plsa.PlsaError, match="Use one of: auto"):
            served(variant).similar(1)
    else:
        one, every = served(variant).similar(7, top=3), served(variant).similar(top=3)
        assert one.similar.tolist() == every.similar[every.item == 7].tolist() != []


def test_the_neighbours_similarity_by_hand():
    rows = [
        (user, item, stars)
        for user, both in enumerate([(1, 2), (2, 1), (5, 4)])
        for item, stars in zip("ab", both, strict=True)
    ]
    model = plsa.fit(pd.DataFrame(rows), "knn", similarity="cosine", shrinkage=0)
    assert model.similar("a").score.tolist() == pytest.approx([24 / np.sqrt(30 * 21)])


@pytest.mark.parametrize("variant", ["ials", "biased-factors", "prior-plsa", "free"])
def test_the_vectors_give_the_ranking(variant):
    model = served(variant)
    products = model.item_vectors() @ model.user_vectors().loc[5]
    assert products.nlargest(10).index.tolist() == model.top_items(5, keep_rated=True)[0].tolist()


def test_a_film_is_like_its_series(real_data):
    model = plsa.fit(real_data("ml-latest-small"), "list-blend")
    bond = "Dr. No|From Russia|Thunderball|Only Live Twice|Live and Let|Golden Gun|Who Loved Me|Moonraker|Diamonds Are"
    for film, series in (1374, "Star Trek"), (2947, bond), (4896, "Harry Potter"):
        assert model.similar(film, top=5).title.str.contains(series).sum() >= 3


@pytest.mark.parametrize("picks", [8, 70])
def test_an_entry_has_the_same_reasons_in_a_list_of_any_length(picks):
    model = plsa.fit(planted_events()).for_newcomers(list(range(picks)), user="x")
    first, among_many = (model.recommend("x", top=top, explain=True).iloc[0] for top in (1, 10))
    terms = model.explain("x", first["item"])
    for entry in first, among_many:
        assert re.findall(r"(\d+):", entry.because) == list(map(str, terms.item[terms.term > 0][:3]))
    assert (terms.term != 0).sum() == min(picks, 10)


@pytest.mark.parametrize("name", ["auto", "ease", "ials", "rp3beta"])
@pytest.mark.parametrize("basket", [[], ["brand new"]])
def test_a_basket_with_nothing_known_adds_nothing(name, basket):
    model = plsa.fit(planted_events(), name)
    for user in 42, "visitor":
        served, own = model.for_newcomers(basket, user=user).top_items(user)[0], model.top_items(user)[0]
        assert len(set(served) & set(own)) >= 9
