"""Geweke's test of the whole sampler, under the Gaussian likelihood.

A sweep, then fresh ratings from the parameters, and so on. If every conditional is right, the parameters keep their
prior distribution, which is drawn here independently from the generative story.
"""

import numpy as np
import pytest
from scipy import stats

from plsa_cli import cores
from plsa_cli.models.bayes.design import Design
from plsa_cli.models.bayes.priors import Gamma, Priors, Wishart
from plsa_cli.models.bayes.sampler import Chain
from plsa_cli.models.model import Recipe
from tests.samples import ratings_of

# Light tails and much noise, so that the chain crosses the whole prior many times.
PRIORS = Priors(Wishart(1.5, 8, 2), Wishart(1, 8, 0.7), Gamma(6, 1), Gamma(8, 16), Gamma(5, 5), Gamma(9, 9))
ROWS = [(user, item, user + item, 1e9 + 3e6 * item * user) for user in range(3) for item in range(user, 4)]
TABLE = Recipe.of("bayes-factors").table(ratings_of(ROWS), 0)
DRAWS = 12_000


def statistics(noise_precision, *sides):
    found = [np.log(noise_precision)]
    for precision, line, implicit, vectors, weights, effect_precision, effect in sides:
        found += [*np.log(np.diag(precision)), np.log(weights[0]), np.log(effect_precision), vectors[0, 0]]
        found += [
            *np.abs([*line.ravel(), *implicit[0], *vectors[0], *vectors[-1], effect]),
            vectors[0, 1] * vectors[1, 1],
        ]
    return found


def side_from_the_prior(rated, weight_prior, rng):
    def wishart(prior):
        return stats.wishart.rvs(
            2 + prior.surplus, np.diag([1 / prior.bias_scatter, 1 / prior.scatter]), random_state=rng
        )

    def normal(precision, count):
        return rng.multivariate_normal([0, 0], np.linalg.inv(precision), count, method="cholesky")

    precision, implicit = wishart(PRIORS.vectors), normal(wishart(PRIORS.implicit), rated.shape[1])
    line, counts = normal(precision, 2), np.maximum(rated.sum(1, keepdims=True), 1)
    vectors = (
        line[0]
        + line[1] * np.log(counts)
        + rated @ implicit / np.sqrt(counts)
        + normal(precision, len(rated))
    )
    weights = rng.gamma(weight_prior.shape, 1 / weight_prior.rate, 1)
    effect_precision = rng.gamma(PRIORS.effects.shape, 1 / PRIORS.effects.rate)
    return (
        precision,
        line,
        implicit,
        vectors,
        weights,
        effect_precision,
        rng.normal(0, effect_precision**-0.5),
    )


@pytest.fixture(scope="module")
def from_the_prior():
    rng, rated = np.random.default_rng(1), np.zeros((TABLE.n_users, TABLE.n_items))
    rated[TABLE.users, TABLE.items] = 1
    return np.array(
        [
            statistics(
                rng.gamma(PRIORS.noise.shape, 1 / PRIORS.noise.rate),
                side_from_the_prior(rated, PRIORS.user_weights, rng),
                side_from_the_prior(rated.T, PRIORS.item_weights, rng),
            )
            for _ in range(DRAWS // 4)
        ]
    )


def from_the_sampler(priors):
    rng, design = np.random.default_rng(0), Design(TABLE)
    design.add_user_effects(range(2))
    design.add_item_effects()
    chain = Chain(design, 2, np.zeros(0), priors, rng)
    users, items = chain.users, chain.items
    for _ in range(DRAWS):
        with cores.capped(1):
            chain.sweep()
        # The sampler holds the ratings as residuals, item by item. Fresh ratings are fresh noise.
        order = design.items.origins
        precisions = (
            chain.noise_precision * users.weights[TABLE.users[order]] * items.weights[TABLE.items[order]]
        )
        items.residuals[:] = rng.normal(0, precisions**-0.5)
        yield statistics(
            chain.noise_precision,
            *(
                (
                    s.precision,
                    s.line[:, :2],
                    s.implicit_vectors[:, :2],
                    s.vectors[:, :2],
                    s.weights,
                    s.effects.precisions[-1],
                    s.effects.values[-1],
                )
                for s in (users, items)
            ),
        )


def z_scores(priors, expected):
    batches = (
        np.array(list(from_the_sampler(priors)))[DRAWS // 25 :].reshape(24, -1, expected.shape[1]).mean(1)
    )
    return (batches.mean(0) - expected.mean(0)) / np.hypot(stats.sem(batches), stats.sem(expected))


def test_the_sampler_keeps_the_prior(from_the_prior):
    assert np.abs(z_scores(PRIORS, from_the_prior)).max() < 4


def test_a_small_slip_would_be_caught(from_the_prior):
    assert np.abs(z_scores(PRIORS._replace(vectors=Wishart(1.5, 9, 2)), from_the_prior)).max() > 4
