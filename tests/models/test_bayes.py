from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import plsa_cli as plsa
from benchmarks.accuracy import fit_keeping_every_sweep
from plsa_cli.data.ratings import DAY
from plsa_cli.errors import PlsaError
from plsa_cli.evaluation.accuracy import rmse
from plsa_cli.kernels.gibbs import layout_of
from plsa_cli.kernels.layout import Rows
from plsa_cli.models.bayes.posterior import LowRankSum
from plsa_cli.models.bayes.priors import Gamma, Wishart
from plsa_cli.models.bayes.residuals import leading_components
from plsa_cli.models.bayes.sampler import Side
from plsa_cli.models.model import Recipe
from tests.samples import development_split, held_out_rmse, ratings_of, simulated

RATINGS = simulated(400, 200, 30_000)


@pytest.mark.parametrize("join", [np.add, np.multiply])
def test_ratings_with_no_noise_are_fitted(join):
    rng = np.random.default_rng(0)
    users, items = np.divmod(rng.choice(250_000, 50_000, replace=False), 100)
    values = join(rng.normal(size=2500)[users], rng.normal(size=100)[items])
    ratings = pd.DataFrame({"user": users, "item": items, "rating": values})
    predictions = plsa.fit(ratings[1000:], "bayes-factors").predict(ratings[:1000]).prediction
    assert rmse(predictions - values[:1000]) < 0.01


def test_a_precision_is_gamma():
    draws = Gamma(5, 4).draw_precision(np.full(9000, 6), np.full(9000, 10), np.random.default_rng(0))
    assert stats.kstest(draws, stats.gamma(5 + 3, scale=1 / (4 + 5)).cdf).pvalue > 1e-3


def test_a_precision_matrix_is_wishart():
    rng, scatter = np.random.default_rng(0), np.array([[3, 1, 0], [1, 2, -1], [0, -1, 4.0]])
    draws = np.array([Wishart(1, 2, 1).draw_precision(4, scatter, rng) for _ in range(5000)])
    wishart = stats.wishart(3 + 2 + 4, np.linalg.inv(scatter + np.eye(3)))
    np.testing.assert_allclose(draws.mean(0), wishart.mean(), atol=0.08)
    np.testing.assert_allclose(draws.var(0), wishart.var(), rtol=0.12)


def test_the_rows_mean_and_the_implicit_vectors_have_their_joint_posterior():
    """Three rows that rated the one item: row = m + y + N(0, Λ⁻¹), with m ~ N(0, Λ⁻¹)."""
    zeros, rows = np.zeros(3, np.int32), np.array([[1, -1], [2, 0], [0.5, -2]])
    side = Side(layout_of(np.arange(4), zeros, zeros), None, 2, 1, Gamma(5, 5), np.random.default_rng(0))
    side.vectors[:, :2] = side.deviations[:, :2] = rows
    side.precision = np.array([[2, 0.8], [0.8, 1]])
    implicit = np.array([[3, -1], [-1, 2.0]])
    draws, raters = [], Rows(np.array([0, 3]), np.arange(3, dtype=np.int32), np.zeros(0, np.float32))
    for _ in range(4000):
        side.draw_line()
        side.draw_implicit(raters, implicit)
        draws.append([*side.line[0, :2], *side.implicit_vectors[0, :2]])
    data = 3 * side.precision
    covariance = np.linalg.inv(np.block([[data + side.precision, data], [data, data + implicit]]))
    np.testing.assert_allclose(np.mean(draws, 0), covariance @ np.tile(data @ rows.mean(0), 2), atol=0.08)
    np.testing.assert_allclose(np.cov(np.transpose(draws)), covariance, atol=0.08)
    np.testing.assert_allclose(
        rows[0] - side.deviations[0, :2], np.add(draws[-1][:2], draws[-1][2:]), atol=1e-3
    )


def test_a_low_rank_sum_is_the_truncated_svd():
    rng = np.random.default_rng(0)
    terms = [
        (rng.standard_normal((30, 2), np.float32), rng.standard_normal((20, 2), np.float32), weight)
        for weight in (1, 2, 3)
    ]
    products = LowRankSum(np.ones(30), np.ones(20), rank=3)
    for term in terms:
        products.add(*term)
    left, singular, right = np.linalg.svd(sum(weight * a @ b.T for a, b, weight in terms))
    ours = products.factors()
    np.testing.assert_allclose(ours[0] @ ours[1].T, (left[:, :3] * singular[:3]) @ right[:3], atol=1e-3)


def planted(rng):
    left, right = rng.normal(0, 0.6, (2, 400, 3))
    user_biases, item_biases = rng.normal(0, 0.5, (2, 400))
    return (
        user_biases[RATINGS.users]
        + item_biases[RATINGS.items]
        + (left[RATINGS.users] * right[RATINGS.items]).sum(1)
    )


def test_planted_scores_moods_and_noise_levels_are_recovered():
    rng = np.random.default_rng(0)
    _, days = np.unique(RATINGS.users * 1e6 + RATINGS.times // DAY, return_inverse=True)
    truth, noise = planted(rng) + rng.normal(0, 0.4, days.max() + 1)[days], rng.choice([0.3, 0.6], 400)
    model = Recipe.of("bayes-factors").fit(
        replace(RATINGS, values=truth + rng.normal(0, noise[RATINGS.users]), scale=None)
    )
    assert rmse(model.predict(RATINGS) - truth) < 0.2 * truth.std()
    assert model.index.training.spread * np.sqrt(
        model.parameters.time.users.variances[1, 1]
    ) == pytest.approx(0.4, rel=0.15)
    found = model.index.training.spread * np.sqrt(
        model.parameters.users.noise[:-1] * model.parameters.items.noise.mean()
    )
    assert [found[noise == level].mean() for level in (0.3, 0.6)] == pytest.approx([0.3, 0.6], rel=0.15)


def test_planted_cuts_are_recovered():
    rng, cuts = np.random.default_rng(0), np.array([-1.5, -1, 0.5, 1.5])
    stars = 1.0 + np.digitize(planted(rng) + rng.normal(0, 0.5, len(RATINGS)), cuts)
    found = Recipe.of("bayes-factors").fit(replace(RATINGS, values=stars)).parameters.cuts[-1, 1:]
    np.testing.assert_allclose((found - found[0]) / np.ptp(found), (cuts - cuts[0]) / np.ptp(cuts), atol=0.02)


@pytest.mark.parametrize(
    "shape",
    [
        {"users": 30, "items": 25, "ratings": 350},
        {"users": 4000, "items": 2000, "ratings": 12_000},
        {"step": 0},
        {"low": 0, "high": 100},
    ],
    ids=["tiny", "very sparse", "continuous", "0 to 100"],
)
def test_the_defaults_match_the_baseline_on_simulated_ratings(shape):
    seeds = range(
        6 if "ratings" in shape else 1
    )  # With so little to learn, one small test set is a coin toss.
    ours, baseline = (
        np.mean([held_out_rmse(name, simulated(**shape, seed=seed)) for seed in seeds])
        for name in ("bayes-factors", "baseline")
    )
    assert ours < 1.02 * baseline


def later_ratings_of_newcomers(ratings):
    """The others' ratings; and the newcomers', with each one's place in time."""
    training, _ = development_split(ratings)
    is_new = (training.users % 3 == 0) & (np.bincount(training.users)[training.users] > 24)
    theirs = training.take(is_new)
    return (
        training.take(~is_new),
        theirs,
        pd.Series(theirs.times).groupby(theirs.users).rank(method="first").to_numpy(),
    )


@pytest.mark.parametrize("dataset", ["ml-100k", "movietweetings"])
def test_newcomers_gain_from_their_ratings_and_keep_up_with_the_baseline(real_data, dataset):
    others, theirs, places = later_ratings_of_newcomers(real_data(dataset))
    later, curves = theirs.take(places > 20), []
    for name in "bayes-factors", "baseline":
        model = Recipe.of(name).fit(others)
        models = [model, *(model.for_newcomers(theirs.take(places <= given)) for given in (1, 2, 5, 20))]
        curves.append(np.array([rmse(each.predict(later) - later.values) for each in models]))
    assert (np.diff(curves[0]) < 0.002).all()
    assert (curves[0] < 1.005 * curves[1]).all()


def test_a_newcomer_does_not_depend_on_the_others_in_the_call():
    model, twins = Recipe.of("bayes-factors").fit(simulated()), [(user, 3, 5, 1e9) for user in "ab"]
    alone = model.for_newcomers(ratings_of(twins[:1])).top_items(np.array([0]), 9)
    crowd = model.for_newcomers(
        ratings_of([*twins, *(("c", item, 1 + item % 5, 1e9) for item in range(1, 60))])
    )
    for user in range(2):
        np.testing.assert_allclose(crowd.top_items(np.array([user]), 9), alone, atol=1e-5)


def test_a_newcomers_vector_is_a_ridge_regression():
    model = Recipe.of("bayes-factors", {"likelihood": "gaussian", "time": "none"}).fit(simulated())
    fitted, ratings = model.parameters, simulated().take(simulated().users == 0).compact()
    prior, items = fitted.newcomer_prior, model.locate(ratings).items
    features = np.column_stack([np.ones(len(items)), fitted.item_factors[items]])
    errors = (
        model.index.training.standardised(ratings.values) - fitted.items.biases[items] - features @ prior.mean
    )
    weighted = (
        prior.covariance
        @ features.T
        / (prior.noise_variance * fitted.items.noise + fitted.items.spread)[items]
    )
    expected = prior.mean + np.linalg.solve(weighted @ features + np.eye(len(prior.mean)), weighted @ errors)
    newcomer = model.for_newcomers(ratings).parameters
    np.testing.assert_allclose([newcomer.users.biases[0], *newcomer.user_factors[0]], expected, atol=1e-3)


def test_the_compact_model_is_as_good_as_every_sweep(real_data):
    training, test = development_split(real_data("ml-100k"))
    model, every_sweep = fit_keeping_every_sweep(training, test)
    assert rmse(model.predict(test) - test.values) < rmse(every_sweep - test.values) + 0.001


@pytest.mark.parametrize(
    ("dataset", "most"), [("movielens", 0.805), ("ml-latest-small", 0.781), ("movietweetings", 1.478)]
)
def test_the_defaults_on_real_ratings(real_data, dataset, most):
    assert held_out_rmse("bayes-factors", real_data(dataset)) <= most


def test_the_ordinal_likelihood_refuses_continuous_ratings():
    with pytest.raises(PlsaError, match="Use likelihood: gaussian"):
        Recipe.of("bayes-factors", {"likelihood": "ordinal"}).fit(simulated(step=0))


def test_residual_neighbours_follow_their_formula():
    model = Recipe.of("bayes-factors").fit(simulated())
    fitted, query = model.parameters, model.locate(simulated())
    directions = leading_components(fitted.item_factors, model.index.item_counts)
    residuals = model.index.training.standardised(simulated().values) - fitted.posterior_mean(query)
    weights = np.maximum(directions @ directions.T, 0) ** 4
    np.fill_diagonal(weights, 0)
    for user in range(3):
        own = query.users == user
        everything = model.index.query(
            np.full(len(weights), user, np.int32), np.arange(len(weights), dtype=np.int32)
        )
        near = weights[:, query.items[own]]
        moves = fitted.score(everything) - fitted.posterior_mean(everything)
        np.testing.assert_allclose(moves, near @ residuals[own] / (near.sum(1) + 0.6), atol=1e-5)


def test_residual_neighbours_pay(real_data):
    training, test = development_split(real_data("ml-100k"))
    model = Recipe.of("bayes-factors").fit(training)
    plain = model.index.training.on_scale(model.parameters.posterior_mean(model.locate(test))).clip(1, 5)
    assert rmse(model.predict(test) - test.values) < rmse(plain - test.values) - 0.002
