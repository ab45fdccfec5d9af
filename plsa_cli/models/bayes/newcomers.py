"""The posterior of new users alone, with the items held at their means.

A newcomer is drawn from the trained users: their vector is normal, with those users' mean and covariance. With a
Gaussian likelihood the posterior mean then has a closed form, so nothing is sampled and no user affects another.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import Rows, counts_of, nearest_levels, sums_of
from plsa_cli.kernels.products import times_dense_on_all_cores
from plsa_cli.kernels.scoring import dots
from plsa_cli.models.bayes.posterior import Summary, spreads_of, with_ones
from plsa_cli.models.bayes.time_effects import DAY_GROUP, user_keys
from plsa_cli.models.moments import moments_with_ones, second_moments
from plsa_cli.models.stored import Arrays, Stored
from plsa_cli.models.table import Table
from plsa_cli.models.time_slots import slots_of, user_periods

if TYPE_CHECKING:
    from plsa_cli.models.bayes.model import BayesFactors

_STEPS = 60
"""Of conjugate gradients."""


class NewcomerPrior(Arrays):
    """Over the trained users, who count by their numbers of ratings. A vector is a bias followed by factors."""

    mean: Annotated[Array, Stored("newcomer_mean", "vector")]
    covariance: Annotated[Array, Stored("newcomer_covariance", "vector", "vector")]
    noise_variance: Annotated[Array, Stored("noise_variance", 1, positive=True)]

    @classmethod
    def of(cls, biases: Array, factors: tuple[Array, Array], rated: Rows, noise_variance: Array) -> Self:
        """`factors` are the users' and the items'."""
        vectors, counts = np.column_stack([biases, factors[0]]), np.diff(rated.starts)
        shares = (counts / counts.sum()).astype(np.float32)
        mean = shares @ vectors
        covariance = second_moments(vectors, counts, around=mean)
        # Users rate what suits them, which lifts their scores above the mean vector's.
        users = rated.per_entry(np.arange(len(counts), dtype=np.int32))
        picked = dots(factors[0], users, factors[1], rated.columns).sum(dtype=float)
        typical = counts_of(rated.columns, len(factors[1])) @ (factors[1] @ mean[1:])
        mean[0] += (picked - typical) / counts.sum()
        return cls(mean=mean, covariance=covariance, noise_variance=noise_variance)

    def spreads(self, item_factors: Array, item_counts: Array, counts: Array) -> Array:
        """The posterior variance of a typical score, for users with so many ratings of typical items."""
        moments = moments_with_ones(item_factors, item_counts)
        return spreads_of(self.covariance, moments, counts / self.noise_variance)


def _typical_shares(counts: Array) -> Array:
    """Most ids that a fit never saw are rare, but most questions are about the others. √n lies between."""
    return (np.sqrt(counts) / np.sqrt(counts).sum()).astype(np.float32)


def fill_unknown_user(
    users: Summary, factors: Array, cuts: Array, counts: Array, prior: NewcomerPrior
) -> None:
    """The last row becomes a typical user's."""
    shares, by_rating = _typical_shares(counts), counts / counts.sum()
    users.biases[-1] = prior.mean[0] + (shares - by_rating) @ users.biases
    factors[-1], cuts[-1] = shares @ factors, shares @ cuts
    # What stays unknown of a trained user is noise to us.
    users.noise[-1] = by_rating @ (users.noise + users.spread)


def fill_unknown_item(items: Summary, factors: tuple[Array, Array], counts: tuple[Array, Array]) -> None:
    """The last row gets a typical item's bias, and all items' spread. Its factors stay a rare item's.

    `factors` and `counts` are the users' and the items'.
    """
    shares, vectors = _typical_shares(counts[1]), np.column_stack([items.biases, factors[1]])
    items.biases[-1] = vectors[-1, 0] = shares @ items.biases
    covariance = second_moments(vectors, shares, around=vectors[-1])
    moments = moments_with_ones(factors[0], counts[0])
    items.spread[-1] = np.trace(covariance @ moments) + shares @ items.spread


def _scores_of(model: "BayesFactors", table: Table) -> Array:
    """Under the ordinal likelihood, the middle of each rating's level. The outer ones are as wide as the others."""
    if not len(model.levels):
        return table.values
    cuts = np.sort(model.cuts[-1, 1:])
    width = np.diff(cuts).mean() if len(cuts) > 1 else 1.6  # Each half of a normal has its mean at 0.8.
    ends = np.concatenate([cuts[:1] - width, cuts, cuts[-1:] + width])
    return ((ends[1:] + ends[:-1]) / 2)[nearest_levels(model.levels, table.values)]


def _solve_per_user(covariance_times: Callable[[Array], Array], targets: Array, table: Table) -> Array:
    """Conjugate gradients, with each user's own step sizes."""

    def inner(left: Array, right: Array) -> Array:
        return sums_of(table.users, left * right, table.n_users)[table.users] + 1e-20

    solution, residual = np.zeros(len(targets)), targets.astype(float)
    direction, size = residual.copy(), inner(residual, residual)
    for _ in range(min(_STEPS, 2 * table.user_counts.max())):
        curved = covariance_times(direction)
        step = np.where(size > 1e-10, size / inner(direction, curved), 0)
        solution, residual = solution + step * direction, residual - step * curved
        size, before = inner(residual, residual), size
        direction = residual + size / before * direction
    return solution


def with_newcomers(model: "BayesFactors", table: Table) -> "BayesFactors":
    """With K the prior covariance of a user's scores and e their errors, each term's mean is its covariance · K⁻¹e."""
    prior, time, features = model.newcomer_prior, model.time, with_ones(model.item_factors)
    errors = _scores_of(model, table) - model.items.biases[table.items] - (features @ prior.mean)[table.items]
    noise = prior.noise_variance * model.items.noise[table.items] + np.abs(model.items.spread[table.items])
    slots: dict[int, tuple[Array, Array]] = {}
    if time:
        groups = [group for group in range(DAY_GROUP, len(time.users.sizes)) if time.users.sizes[group]]
        slots = {group: slots_of(user_keys(group, table.users, table.times)) for group in groups}
        day_keys, days = slots_of(user_keys(DAY_GROUP, table.users, table.times))
        day_counts = np.bincount(days)
        errors -= time.of_items(table.items, table.times, day_counts[days])[0]
    leverage = features @ prior.covariance

    def vectors_of(weights: Array) -> Array:
        return times_dense_on_all_cores(table.pattern().weighted(weights), leverage)

    def effects_of(group: int, weights: Array) -> Array:
        assert time
        keys, places = slots[group]
        return time.users.variances[group, 1] * sums_of(places, weights, len(keys))

    def covariance_times(weights: Array) -> Array:
        products = noise * weights + dots(vectors_of(weights), table.users, features, table.items)
        return products + sum(effects_of(group, weights)[places] for group, (_, places) in slots.items())

    weights = _solve_per_user(covariance_times, errors, table)
    vectors = prior.mean + vectors_of(weights)
    if time:
        effects = {group: (keys, effects_of(group, weights)) for group, (keys, _) in slots.items()}
        time = replace(
            time,
            users=time.users.with_groups(effects),
            periods=user_periods(table),
            day_keys=day_keys,
            day_counts=day_counts,
        )
    spreads = prior.spreads(model.item_factors, model.index.item_counts, table.user_counts)
    users = Summary(biases=vectors[:, 0], noise=model.users.noise[-1].repeat(table.n_users), spread=spreads)
    cuts = model.cuts[-1:].repeat(table.n_users, axis=0)
    return replace(model, index=table.index, users=users, user_factors=vectors[:, 1:], cuts=cuts, time=time)
