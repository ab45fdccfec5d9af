from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plsa_cli.data.splits import TEST, TRAIN, UNUSED, VALIDATION, SplitSettings, draw_roles, places_among
from plsa_cli.errors import PlsaError
from tests.samples import ratings_of, simulated

PROTOCOLS = [
    {"protocol": "random"},
    {"protocol": "leave-one-out"},
    {"protocol": "k-fold", "folds": 3},
    {"protocol": "last-n", "n": 2},
    {"protocol": "date", "cutoff": "2001-06-01"},
]


@given(st.sampled_from(PROTOCOLS), st.integers(0, 2**31), st.integers(0, 5))
def test_splits_are_complete_repeatable_and_never_test_barred_rows(protocol, seed, data_seed):
    ratings, settings = simulated(40, 30, 400, seed=data_seed), SplitSettings(seed=seed, **protocol)
    roles = draw_roles(ratings, settings, 0)
    assert roles.shape == (400,)
    assert {TRAIN, VALIDATION, TEST} <= set(roles)
    assert UNUSED not in roles or settings.protocol == "leave-one-out"
    assert (roles == draw_roles(ratings, settings, 0)).all()
    barred = np.arange(400) % 3 == 0
    assert TEST not in draw_roles(ratings, settings, 0, barred)[barred]


def test_the_default_split_is_the_reference_split_and_its_development_split():
    roles = draw_roles(simulated(), SplitSettings(), 0)
    is_test = np.random.RandomState(0).rand(9000) < 0.1
    assert ((roles == TEST) == is_test).all()
    assert ((roles[~is_test] == VALIDATION) == (np.random.RandomState(1).rand((~is_test).sum()) < 0.1)).all()


def test_leave_one_out_takes_two_ratings_from_each_user_with_three():
    ratings = simulated(300, 10, 1400)
    roles = draw_roles(ratings, SplitSettings(protocol="leave-one-out"), 0)
    for role in TEST, VALIDATION:
        assert (
            np.bincount(ratings.users[roles == role], minlength=300) == (np.bincount(ratings.users) >= 3)
        ).all()


def test_leave_one_out_leaves_out_items_with_no_training_rating():
    ratings = ratings_of([(user, item, 3) for user in range(30) for item in ("a", "b", f"only-{user}")])
    roles = draw_roles(ratings, SplitSettings(protocol="leave-one-out"), 0)
    assert UNUSED in roles
    assert set(ratings.item_ids[ratings.items[(roles == TEST) | (roles == VALIDATION)]]) == {"a", "b"}


def test_each_repeat_of_k_fold_tests_every_rating_once():
    settings = SplitSettings(protocol="k-fold", folds=4, repeats=2)
    tested = np.array([draw_roles(simulated(), settings, index) == TEST for index in range(8)])
    assert (tested.reshape(2, 4, -1).sum(1) == 1).all()
    assert (tested[0] != tested[4]).any()


def test_last_n_by_hand():
    times = {"a": [5, 1, 4, 2, 3], "b": [2, 1], "c": [1]}
    ratings = ratings_of([(user, item, 3, time) for user in times for item, time in enumerate(times[user])])
    roles = draw_roles(ratings, SplitSettings(protocol="last-n", n=2), 0)
    assert roles.tolist() == [TEST, TRAIN, TEST, VALIDATION, VALIDATION, TEST, TRAIN, TRAIN]


def test_ties_in_time_are_broken_by_the_seed():
    ratings = ratings_of([("a", item, 3, 1000) for item in range(4)])
    settings = SplitSettings(protocol="last-n", n=1, repeats=40)
    assert {int(np.argmax(draw_roles(ratings, settings, index) == TEST)) for index in range(40)} == {
        0,
        1,
        2,
        3,
    }


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"protocol": "last-n"}, "has no times"),
        ({"protocol": "leave-one-out"}, "no test ratings"),
        ({"protocol": "date"}, "needs a cutoff"),
        ({"folds": 3}, "belongs to the protocol k-fold"),
    ],
)
def test_an_impossible_split_names_the_cause(settings, cause):
    with pytest.raises(PlsaError, match=cause):
        draw_roles(ratings_of([("a", "x", 1), ("b", "x", 2)]), SplitSettings.parse(settings, "split"), 0)


@pytest.mark.parametrize("last", [255, 256, 65_535, 65_536])
def test_places_count_each_owners_earlier_rows(last):
    rng = np.random.default_rng(0)
    owners, order = rng.choice([0, 1, last - 1, last], 60), rng.permutation(60)
    seen, expected = Counter(), np.empty(60, int)
    for row in order:
        expected[row] = seen[owners[row]]
        seen[owners[row]] += 1
    assert places_among(owners, order).tolist() == expected.tolist()
