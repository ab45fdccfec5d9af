"""Small ratings for tests."""

from functools import cache

import numpy as np
import pandas as pd

from plsa_cli.data.simulation import Simulation, simulate
from plsa_cli.data.sources import load_ratings
from plsa_cli.data.splits import TEST, SplitSettings, draw_roles
from plsa_cli.evaluation.accuracy import rmse
from plsa_cli.models.registry import create

SMALL = "simulated:users=150,items=60,ratings=3000"


@cache
def simulated(users=300, items=80, ratings=9000, **shape):
    return simulate(Simulation(users=users, items=items, ratings=ratings, **shape)).ratings


def ratings_of(rows, **options):
    """From (user, item, rating) or (user, item, rating, time) tuples."""
    return load_ratings(
        pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp"][: len(rows[0])]), **options
    )


def reference_split(ratings):
    is_test = draw_roles(ratings, SplitSettings(), 0) == TEST
    return ratings.take(~is_test), ratings.take(is_test)


def held_out_rmse(name, ratings, **settings):
    training, test = reference_split(ratings)
    return rmse(create(name, settings).fit(training).predict(test) - test.values)


def dense(ratings):
    """Users × items, with NaN where there is no rating."""
    matrix = np.full((len(ratings.user_ids), len(ratings.item_ids)), np.nan)
    matrix[ratings.users, ratings.items] = ratings.values
    return matrix
