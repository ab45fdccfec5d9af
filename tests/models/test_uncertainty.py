from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import plsa_cli as plsa
from benchmarks import thin_data
from plsa_cli.errors import PlsaError
from plsa_cli.kernels.tilting import tilted
from plsa_cli.models.bayes.posterior import spreads_of
from plsa_cli.models.convergence import split_r_hat
from plsa_cli.models.distribution import Histogram
from plsa_cli.models.model import Recipe
from plsa_cli.models.plsa.calibration import likeliest_weights
from tests.samples import development_split, simulated

STARS = np.arange(1.0, 6)
MODELS = "bayes-factors", "prior-plsa"


@settings(derandomize=True, deadline=None)
@given(st.floats(1.1, 4.9), st.floats(0.1, 0.9), st.lists(st.floats(0.001, 1), min_size=5, max_size=5))
def test_a_tilted_histogram_has_the_moments(mean, share, heights):
    least, most = mean % 1 * (1 - mean % 1), (mean - 1) * (5 - mean)
    variance = least + share * (most - least)
    (chances,) = tilted(STARS, np.array(heights), np.array([mean]), np.array([variance]))
    assert [chances.sum(), chances @ STARS, chances @ (STARS - mean) ** 2] == pytest.approx(
        [1, mean, variance], abs=1e-3
    )


def test_impossible_moments_still_give_a_distribution():
    chances = tilted(STARS, np.ones(5), np.array([-9, 9, 3.5, 3]), np.array([1, 1, 0, 99]))
    np.testing.assert_allclose(chances @ STARS, [1, 5, 3.5, 3], atol=0.01)


def test_on_a_fine_flat_histogram_the_scores_are_the_normals():
    histogram = Histogram(levels=np.linspace(-5, 5, 101), heights=np.ones(101))
    means, variances, values = np.array([0.3, -1]), np.array([0.5, 1]), np.array([1.0, -0.5])
    z, deviations = (values - means) / np.sqrt(variances), np.sqrt(variances)
    exact = deviations * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    np.testing.assert_allclose(
        histogram.ranked_probability_scores(means, variances, values), exact, atol=2e-3
    )
    above = stats.norm.sf(0.45, means, deviations)
    np.testing.assert_allclose(histogram.chances_at_least(means, variances, 0.5), above, atol=2e-3)


def test_a_spread_is_the_trace_of_the_posterior():
    covariance, moments = (side @ side.T for side in np.random.default_rng(0).normal(size=(2, 3, 3)))
    exact = [np.trace(moments @ np.linalg.inv(np.linalg.inv(covariance) + t * moments)) for t in (0, 7)]
    np.testing.assert_allclose(spreads_of(covariance, moments, np.array([0, 7])), exact, rtol=1e-4)


def test_calibration_recovers_planted_weights():
    rng, weights = np.random.default_rng(0), np.array([-0.3, 0.5, 0.8, 0.4, 0, -0.2, 0.3, 0.1])
    features = np.column_stack([np.ones(50_000), rng.normal(0, 0.5, (50_000, 7))])
    errors = rng.normal(0, np.exp(features @ weights / 2))
    np.testing.assert_allclose(likeliest_weights(features, errors), weights, atol=0.04)


def test_calibration_leaves_the_predictions_alone():
    with_it, without = (Recipe.of("prior-plsa", {"calibrate": on}).fit(simulated()) for on in (True, False))
    np.testing.assert_array_equal(with_it.predict(simulated()), without.predict(simulated()))


@pytest.mark.parametrize("name", MODELS)
def test_deviations_are_honest_about_the_future_and_the_unknown(real_data, name):
    ratings, _ = development_split(real_data("ml-100k"))
    cases = thin_data.protocol_cases(ratings, name) | thin_data.newcomer_cases(ratings, name)
    assert {case: z for case in cases if not 0.85 < (z := thin_data.squared_z(cases[case])) < 1.15} == {}
    assert thin_data.worst_tenth(cases["random"], 4) < 0.05  # A tenth has 900 ratings, so chance gives 0.03.


@pytest.mark.parametrize("name", ["bayes-factors", "blend"])
def test_thin_data_is_no_worse_than_the_baseline(real_data, name):
    splits = [thin_data.thinned(real_data("ml-100k"), 4, seed, fine=True) for seed in range(3)]
    ours, baseline = (
        sum(
            np.mean(thin_data.errors_of(Recipe.of(each).fit(training), test) ** 2)
            for training, test in splits
        )
        for each in (name, "baseline")
    )
    assert ours < baseline


@pytest.mark.parametrize("name", ["auto", "prior-plsa"])
def test_probabilities_fall_with_the_rating_and_add_up_to_the_prediction(name, tmp_path):
    plsa.fit(simulated(), name).save(tmp_path / "model.plsa")
    model, pairs = (
        plsa.load(tmp_path / "model.plsa"),
        pd.DataFrame({"user": [1, 2, 9999], "item": [3, 9999, 4]}),
    )
    for each in model, model.for_newcomers(pd.DataFrame({"user": [9999], "item": [1], "rating": [5]})):
        chances = np.array([each.predict(pairs, at_least=rating).probability for rating in STARS])
        assert (chances[0] == 1).all()
        assert (np.diff(chances, axis=0) < 0).all()
        np.testing.assert_allclose(chances.sum(0), each.predict(pairs).prediction, atol=1e-3)
    assert model.predict(pairs, at_least=3.5).equals(model.predict(pairs, at_least=4))
    for wrong in 6, float("nan"), "4":
        with pytest.raises(PlsaError, match="from 1 to 5"):
            model.predict(pairs, at_least=wrong)


def test_evaluate_scores_the_spread_of_models_that_give_one():
    training, test = development_split(simulated())
    model = plsa.fit(training, "bayes-factors")
    rows, (result,) = model.predict(test, uncertainty=True), plsa.score(model, test).results
    covered = (rows.prediction - test.values).abs() <= stats.norm.ppf(0.95) * rows.deviation
    assert result.scores["interval_coverage"].mean == pytest.approx(covered.mean())
    chances = np.array([model.predict(test, at_least=rating).probability for rating in STARS])
    briers = np.square(chances - (test.values >= STARS[:, None])).sum(0)
    assert result.scores["crps"].mean == pytest.approx(briers.mean(), abs=1e-4)
    assert "crps" not in plsa.score(plsa.fit(training, "pop"), test).results[0].scores


def test_split_r_hat_by_hand():
    # The halves have the means 0.5 and 4.5, and each the variance 0.5.
    assert split_r_hat([np.array([[0.0], [1], [4], [5]])]) == pytest.approx(np.sqrt(1 / 2 + 8 / 0.5))
    mixed = list(np.random.default_rng(0).normal(size=(2, 100, 50)))
    assert split_r_hat(mixed) == pytest.approx(1, abs=0.005)
    assert split_r_hat([mixed[0], mixed[1] + 1]) > 1.1


def test_each_chain_has_a_history_and_a_tolerance_ends_it():
    facts = plsa.describe(plsa.fit(simulated(), "bayes-factors", chains=2, tolerance=1))
    assert list(map(len, facts["histories"])) == [40, 40]
    assert 0.9 < facts["r_hat"] < 1.2


@pytest.mark.parametrize("name", ["auto", "bayes-factors", "prior-plsa", "plsa"])
def test_a_fit_that_stops_short_says_so(real_data, name, caplog):
    ratings = replace(real_data("ml-100k"), times=None)
    plsa.fit(ratings, name)
    assert "stopped short" not in caplog.text
    assert "stopped short" in plsa.describe(plsa.fit(ratings, name, max_iterations=6))["warning"]
    assert caplog.text.count("stopped short") == 1
    (result,) = plsa.evaluate(dataset=ratings, models={name: {"max_iterations": 6}}).to_dict()["results"]
    assert result["warning"] in caplog.messages[-1]


def test_rare_ones_among_zeros_get_honest_chances():
    ratings = simulated(400, 200, 30_000, step=0)
    is_one = ratings.values <= np.quantile(ratings.values, 0.04)
    training, test = development_split(replace(ratings, values=is_one.astype(float), scale=(0, 1)))
    rows = plsa.fit(training, "bayes-factors").predict(test, uncertainty=True, at_least=1)
    assert rows.deviation.max() <= 0.5
    assert rows.probability.mean() == pytest.approx(test.values.mean(), rel=0.25)


@pytest.mark.parametrize("name", MODELS)
def test_a_rating_value_that_an_update_brings_becomes_likely(name):
    ratings = simulated()
    model, fives = plsa.fit(ratings.take(ratings.values < 5), name), ratings.take(ratings.values == 5)
    assert 0 < model.predict(fives, at_least=5).probability.mean() < 0.05
    assert model.update(fives).predict(fives, at_least=5).probability.mean() > 0.1
