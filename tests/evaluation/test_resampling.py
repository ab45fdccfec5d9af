import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from plsa_cli.evaluation import resampling
from plsa_cli.evaluation.accuracy import error_totals, mae, rmse, support_bands
from plsa_cli.evaluation.resampling import Estimate, differences, holm, resample


def test_errors_by_hand():
    assert (rmse(np.array([3, -4, 0, 0])), mae(np.array([3, -4, 0, 0]))) == (2.5, 1.75)


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=30))
def test_rmse_lies_between_mae_and_the_largest_error(errors):
    assert mae(np.array(errors)) - 1e-6 <= rmse(np.array(errors)) <= max(map(abs, errors)) + 1e-6


def test_support_bands_by_hand():
    bands = support_bands(np.array([9, 0, 10, 1, 5000]))
    assert {label: rows.tolist() for label, rows in bands.items()} == {
        "0": [1],
        "1-9": [0, 3],
        "10-29": [2],
        "1000+": [4],
    }


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def estimate(users, errors, metric=mae):
    return resample([metric(errors)], [error_totals(users, errors, users.max() + 1)[metric.__name__]], 0)[0]


def test_one_rating_a_user_gives_students_interval():
    errors = np.random.default_rng(0).random(30)
    expected = stats.ttest_1samp(errors, 0).confidence_interval()
    assert np.ptp(estimate(np.arange(30), errors).interval) == pytest.approx(np.ptp(expected), rel=0.05)


def test_repeating_the_same_ratings_does_not_narrow_the_interval():
    users, errors = np.arange(30), np.random.default_rng(0).random(30)
    assert estimate(np.tile(users, 20), np.tile(errors, 20)).interval == pytest.approx(
        estimate(users, errors).interval
    )


def test_one_user_gives_no_interval():
    assert estimate(np.zeros(5, int), np.arange(5.0)).interval is None


def test_intervals_cover_and_equal_models_are_called_equal(monkeypatch):
    """Users differ in activity and in noise, and each suits one of two equally good models better."""
    monkeypatch.setattr(resampling, "RESAMPLES", 200)
    rng, covered, different = np.random.default_rng(0), [], []
    for seed in range(1000):
        users = np.repeat(np.arange(300), rng.geometric(0.1, 300))
        variances, shared = rng.gamma(5, 1 / 5, 300)[users], rng.normal(size=len(users))
        errors = [np.sqrt(variances) * shared + rng.normal(0, 0.3, 300)[users] for _ in "ab"]
        a, b = resample(list(map(rmse, errors)), [error_totals(users, e, 300)["rmse"] for e in errors], seed)
        covered.append(a.interval[0] < np.sqrt(1 + 0.3**2) < a.interval[1])
        different.append(differences([a, b], np.zeros((2, 1)), np.ones(2, bool)).p_values[0] < 0.05)
    print(f"covered {np.mean(covered):.1%}, called different {np.mean(different):.1%}")
    assert 0.93 < np.mean(covered) < 0.97
    assert 0.03 < np.mean(different) < 0.07


def test_with_no_spread_over_users_a_difference_is_the_paired_t_test_over_repeats():
    repeats = np.array([[0.90, 0.93, 0.91], [0.95, 0.94, 0.97]])
    estimates = [Estimate(row.mean(), np.zeros(9), 100) for row in repeats]
    assert differences(estimates, repeats, np.ones(2, bool)).p_values == pytest.approx(
        stats.ttest_rel(*repeats).pvalue
    )
    assert differences(estimates, repeats, np.zeros(2, bool)).p_values < 1e-9


@pytest.mark.parametrize("users", [2, 30, 200, 201, 6040, 10**6])
def test_an_interval_is_student_s_however_many_users_there_are(users):
    estimate = Estimate(0.0, np.array([-1.0, 0.0, 1.0]), users)
    reach = stats.t.ppf(0.975, users - 1) * np.sqrt(users / (users - 1))
    assert estimate.interval == pytest.approx((-reach, reach), rel=3e-7)
