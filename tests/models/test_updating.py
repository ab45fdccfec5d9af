"""What `update` promises, for every model."""

from functools import cache, reduce

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plsa_cli as plsa
from plsa_cli import cores
from tests.models.test_contract import TEST, TRAINING, VARIANTS, error, every_model, fit, fitted
from tests.samples import planted_events

# Thirty users and six items are new, and sixty users have given only a few of their ratings.
IS_LATE = (TRAINING.users >= 270) | (TRAINING.items >= 74) | ((TRAINING.users < 60) & (TRAINING.items >= 10))
LATE = TRAINING.take(IS_LATE).compact()


@cache
def stale(variant):
    return plsa.Recommender(fit(variant, TRAINING.take(~IS_LATE)))


def held(recommender):
    """Each pair's value, as the model holds it."""
    index = recommender.model.index
    pairs = zip(index.user_ids.repeat(index.user_counts[:-1]), index.item_ids[index.rated_items], strict=True)
    return dict(zip(pairs, index.training.on_scale(index.rated_values).round(4), strict=True))


@every_model
def test_an_update_comes_close_to_a_full_fit_at_once_or_in_parts(variant):
    parts = [LATE.take(rows).compact() for rows in np.array_split(np.argsort(LATE.times), 8)]
    full = fitted(variant)
    for updated in stale(variant).update(LATE), reduce(plsa.Recommender.update, parts, stale(variant)):
        assert held(updated) == held(plsa.Recommender(full))
        lists = updated.recommend(top=5)
        assert lists.merge(TRAINING.to_frame().astype(float), on=["user", "item"]).empty
        if full.predicts:
            gain = error(stale(variant).model) - error(full)
            assert error(updated.model) - error(full) < max(0.5 * gain, 0.015)
        else:
            scores = [
                plsa.score(model, TEST, top=5).to_frame().ndcg[0]
                for model in (updated, plsa.Recommender(full))
            ]
            assert scores[0] > 0.85 * scores[1]


@every_model
def test_an_update_is_repeatable_and_leaves_its_model_alone(variant, tmp_path, monkeypatch):
    before = stale(variant).recommend()
    stale(variant).save(tmp_path / "stale.plsa")
    plsa.load(tmp_path / "stale.plsa", jobs=1).update(LATE).save(tmp_path / "next.plsa")
    monkeypatch.setattr(cores, "available", lambda: 3)
    updated = stale(variant).update(LATE)
    pd.testing.assert_frame_equal(
        plsa.load(tmp_path / "next.plsa").recommend(), updated.recommend(), check_exact=True
    )
    pd.testing.assert_frame_equal(stale(variant).recommend(), before, check_exact=True)
    assert updated.update(LATE).model is updated.model
    assert len(updated.for_newcomers(pd.DataFrame({"item": [80, 1], "rating": 5})).recommend()) == 10


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_tiny_model_takes_a_wholly_new_row(variant):
    name, settings = VARIANTS[variant]
    rows = pd.DataFrame({"user": ["a", "b"], "item": ["x", "y"], "rating": [4, 2], "timestamp": [1e9, 2e9]})
    lists = plsa.fit(rows[:1], name, **settings).update(rows[1:]).recommend()
    assert lists[["user", "item"]].to_numpy().tolist() == [["a", "y"], ["b", "x"]]


ROWS = st.lists(st.tuples(*[st.integers(1, 4)] * 3, st.integers(0, 3)), min_size=1, max_size=12)


@given(ROWS, ROWS)
def test_the_latest_rating_wins(first, second):
    def frame(rows):
        return pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp"]).eval(
            "timestamp = timestamp + 1e9"
        )

    first = [(9, 9, 1, 0), (9, 8, 5, 0), *first]
    latest = {
        (str(user), str(item)): rating
        for user, item, rating, _ in sorted(first + second, key=lambda row: row[3])
    }
    assert held(plsa.fit(frame(first), "time-factors", max_iterations=1).update(frame(second))) == latest


def test_a_changed_rating_moves_the_prediction():
    row = TRAINING.take(np.flatnonzero(TRAINING.values == 5)[:1]).compact().to_frame()
    for name in "biased-factors", "bayes-factors", "prior-plsa":
        model = plsa.Recommender(fitted(name))
        assert (
            model.update(row.assign(rating=1)).predict(row).prediction[0]
            < model.predict(row).prediction[0] - 0.05
        )


def test_events_add_up_unless_they_are_already_held():
    log = planted_events()
    again = log[:1].assign(time=2 * 10**9)
    model = plsa.fit(log).update(pd.concat([again, again, log[1:5]]))
    assert sorted(held(model).values()) == [1] * (len(log) - 1) + [3]
    assert max(held(model.update(log[:1].assign(time=10**9))).values()) == 4
    assert model.update(log[:0]) is model


def test_a_fit_falls_due(caplog):
    model = stale("baseline").update(LATE.take(np.arange(100)).compact())
    assert "fit is due" not in caplog.text
    assert plsa.describe(model.update(LATE))["fit_due"]
    assert "fit is due" in caplog.text


def test_one_more_event_adds_to_a_large_count():
    log = pd.DataFrame({"user": [1, 2], "item": [1, 2], "count": [200_000, 1]})
    model = plsa.fit(log, "rp3beta").update(log[:1].assign(count=1))
    assert held(model)["1", "1"] == pytest.approx(200_001, abs=0.1)


def test_exports_that_overlap_count_each_event_once():
    first = planted_events()
    second = first[:30].assign(time=2 * 10**9)
    third = pd.concat([first[20:40].assign(time=2 * 10**9 + 1)] * 2)
    whole = pd.concat([first, second, third])
    model = plsa.fit(pd.concat([first, second])).update(whole)
    counts = whole.astype(str).value_counts(["user", "item"]).to_dict()
    assert held(model) == pytest.approx(counts, abs=1e-3)
    assert model.update(first).model is model.model
    assert model.update(whole).model is model.model
