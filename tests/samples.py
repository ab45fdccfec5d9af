"""Small ratings for tests."""

from functools import cache

import numpy as np
import pandas as pd

from plsa_cli.data.simulation import Simulation, simulate
from plsa_cli.data.sources import load_ratings
from plsa_cli.data.splits import TRAIN, VALIDATION, SplitSettings, draw_roles
from plsa_cli.evaluation.accuracy import rmse
from plsa_cli.models.model import Recipe

SMALL = "simulated:users=150,items=60,ratings=3000"


@cache
def simulated(users=300, items=80, ratings=9000, **shape):
    return simulate(Simulation(users=users, items=items, ratings=ratings, **shape)).ratings


def ratings_of(rows, **options):
    """From (user, item, rating) or (user, item, rating, time) tuples."""
    return load_ratings(
        pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp"][: len(rows[0])]), **options
    )


def development_split(ratings):
    """The default split's training and validation ratings. Ceilings on its test ratings would tune on those."""
    roles = draw_roles(ratings, SplitSettings(), 0)
    return ratings.take(roles == TRAIN), ratings.take(roles == VALIDATION)


def held_out_rmse(name, ratings, **settings):
    training, test = development_split(ratings)
    return rmse(Recipe.of(name, settings).fit(training).predict(test) - test.values)


def dense(ratings):
    """Users × items, with NaN where there is no rating."""
    matrix = np.full((len(ratings.user_ids), len(ratings.item_ids)), np.nan)
    matrix[ratings.users, ratings.items] = ratings.values
    return matrix


def planted_events(users=300, items=100):
    """A frame in which users mostly pick items whose id has the same remainder over 5 as their own."""
    rng = np.random.default_rng(0)
    is_own = np.arange(users)[:, None] % 5 == np.arange(items) % 5
    picks = np.nonzero(rng.random((users, items)) < np.where(is_own, 0.5, 0.02))
    return pd.DataFrame(
        {"user": picks[0], "item": picks[1], "time": rng.integers(10**9, 2 * 10**9, len(picks[0]))}
    )
