"""Averages: of all ratings, of the user's, and of the item's."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import sums_of
from plsa_cli.models.base import Model, Query, Ranker
from plsa_cli.models.settings import Settings
from plsa_cli.models.stored import Stored
from plsa_cli.models.table import Table


def user_means(table: Table, shrinkage: float = 0) -> Array:
    """Each user's mean, with `shrinkage` pseudo-ratings at zero, which is the global mean."""
    return sums_of(table.users, table.values, table.n_users) / np.maximum(table.user_counts + shrinkage, 1e-9)


def item_means(table: Table, shrinkage: float = 0) -> Array:
    return user_means(table.transposed(), shrinkage)


class GlobalMean(Model[Settings]):
    """The mean of all ratings."""

    name = "global-mean"

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        """Standardising has already taken the mean out."""

    _fold_in = _fit

    def _score(self, query: Query) -> Array:
        return np.zeros(len(query.users), np.float32)


class UserMean(Model[Settings]):
    """The mean of the user's ratings."""

    name = "user-mean"
    means = Stored("users")

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        self.means = user_means(table)

    _fold_in = _fit

    def _score(self, query: Query) -> Array:
        return self.means[query.users]


class Pop(Model[Settings]):
    """The mean of the item's ratings: the paper's Pop."""

    name = "pop"
    means = Stored("items")

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        self.means = item_means(table)

    def _fold_in(self, table: Table, rng: np.random.Generator) -> None:
        """Every user gets the same prediction."""

    def _score(self, query: Query) -> Array:
        return self.means[query.items]


class MostRated(Pop):
    """Ranks items by their number of ratings: the reference for top-N lists. It predicts as `pop` does."""

    name = "most-rated"

    @property
    def ranks_by_rating(self) -> bool:
        return False

    def _ranker(self) -> Ranker:
        return lambda users: np.tile(self.item_counts, (len(users), 1))
