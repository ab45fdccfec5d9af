"""Bringing the mixture's variances into line with its errors on held-out ratings.

A probe, which is a small fit, meets each case that may be asked about: known users and items, unknown ones, and
newcomers with few ratings. The log variance is then fitted to its errors, as a line.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.data.ratings import Ratings
from plsa_cli.data.splits import places_among
from plsa_cli.models.index import Index, Query
from plsa_cli.models.model import Model, Recipe
from plsa_cli.models.moments import gram_of
from plsa_cli.models.table import Table

UNCALIBRATED = np.array([0, 1, 1, 0, 0, 0, 0, 0], np.float32)
_RIDGE = np.array([1e-3, 20, 20, 20, 20, 20, 20, 20])
_MOST_RATINGS = 200_000
_GIVEN = 1, 4, 16
"""How many ratings the probe's newcomers give."""
_PER_NEWCOMER, _PER_USER, _PER_ITEM = 40, 5, 20
"""The most ratings that are scored for each newcomer, for some of the known users, and for each unknown item."""


def variance_features(mixture_variances: Array, scales: Array, index: Index, query: Query) -> Array:
    """1; two log variances; how rare the user and the item are; whether each is unknown; and being a newcomer."""
    user_counts, item_counts = index.user_counts[query.users], index.item_counts[query.items]
    own = np.log(mixture_variances), 2 * np.log(scales)
    rarity = 1 / (1 + user_counts), 1 / (1 + item_counts)
    cases = user_counts == 0, item_counts == 0, (user_counts > 0) & index.serves_newcomers
    return np.stack([np.ones(len(scales)), *own, *rarity, *cases], axis=1, dtype=np.float32)


def likeliest_weights(features: Array, errors: Array) -> Array:
    """Of the log variance, by Fisher scoring, with a ridge."""
    features, weights = (
        features.astype(float),
        np.array([0.0, 0, 1, 0, 0, 0, 0, 0]),
    )  # The user's variance is a safe start.
    information = gram_of(features) + np.diag(_RIDGE)
    squares = np.maximum(np.square(errors, dtype=float), 1e-6)
    for _ in range(50):
        slope = features.T @ (squares / np.exp(features @ weights) - 1) - _RIDGE * (weights - UNCALIBRATED)
        step = np.linalg.solve(information, slope)
        weights += step / max(1, 2 * np.abs(step).max())
        if np.abs(step).max() < 1e-3:
            break
    return weights


def _sample_of(table: Table, rng: np.random.Generator) -> tuple[Ratings, Array]:
    """The ratings of enough users, and which of them to hold out at random, or as the split's validation ratings."""
    rows = np.flatnonzero((rng.random(table.n_users) < _MOST_RATINGS / len(table))[table.users])
    held = rng.random(len(rows)) < 0.05 if table.validation is None else table.validation[rows]
    return table.take(rows).as_ratings(), held


def _cases(recipe: Recipe, table: Table, rng: np.random.Generator) -> Iterator[tuple[Model, Ratings]]:
    """Each case's model, and the ratings that it has not seen."""
    ratings, held = _sample_of(table, rng)
    users, items, shuffled = ratings.users, ratings.items, rng.permutation(len(ratings))
    places, lots = places_among(users, shuffled), rng.random(table.n_users)[users]
    is_new_user, is_new_item = lots < 0.2, (rng.random(table.n_items) < 0.1)[items]
    held |= (lots > 0.6) & (places >= 1) & (places <= _PER_USER)  # So that light users count too.

    training = ratings.take(~(held | is_new_user | is_new_item))
    if not len(training):
        return
    probe = recipe.fit(training, int(rng.integers(2**31)))
    held = np.where(is_new_item, places_among(items, shuffled) < _PER_ITEM, held)
    yield probe, ratings.take(held & ~is_new_user)

    is_theirs = is_new_user & ~is_new_item
    theirs, places = ratings.take(is_theirs), places[is_theirs]
    is_asked = rng.random(len(theirs)) < _PER_NEWCOMER / table.user_counts[theirs.users]
    yield probe, theirs.take(is_asked)
    for given in _GIVEN if len(theirs) else ():
        yield probe.for_newcomers(theirs.take(places < given)), theirs.take(is_asked & (places >= given))


def calibrated_weights(probe: Recipe, table: Table, rng: np.random.Generator) -> Array:
    features, errors = [np.zeros((0, len(UNCALIBRATED)))], [np.zeros(0)]
    for model, held_out in _cases(probe, table, rng):
        parameters: Any = model.parameters
        features.append(parameters.variance_features(query := model.locate(held_out)))
        errors.append((model.predict(query) - held_out.values) / (model.index.training.spread or 1))
    return likeliest_weights(np.concatenate(features), np.concatenate(errors))
