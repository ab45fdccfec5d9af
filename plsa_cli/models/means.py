"""Averages: of all ratings, of the user's, and of the item's."""

from typing import Annotated, Self

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import sums_of
from plsa_cli.models.contract import Parameters, Ranker
from plsa_cli.models.index import Query
from plsa_cli.models.settings import Settings
from plsa_cli.models.stored import Stored
from plsa_cli.models.table import Table


def user_means(table: Table, shrinkage: float = 0) -> Array:
    """Each user's mean, with `shrinkage` pseudo-ratings at zero, which is the global mean."""
    return sums_of(table.users, table.values, table.n_users) / np.maximum(table.user_counts + shrinkage, 1e-9)


def item_means(table: Table, shrinkage: float = 0) -> Array:
    return user_means(table.transposed(), shrinkage)


class GlobalMean(Parameters):
    """The mean of all ratings, which standardising has made zero."""

    name = "global-mean"
    has_luck = False

    @classmethod
    def fit(cls, settings: Settings, table: Table, rng: np.random.Generator) -> Self:
        return cls(settings=settings, index=table.index)

    def score(self, query: Query) -> Array:
        return np.zeros(len(query.users), np.float32)


class UserMean(Parameters):
    """The mean of the user's ratings."""

    name = "user-mean"
    has_luck = False
    means: Annotated[Array, Stored("means", "users")]

    @classmethod
    def fit(cls, settings: Settings, table: Table, rng: np.random.Generator) -> Self:
        return cls(settings=settings, index=table.index, means=user_means(table))

    def fold_in(self, table: Table, rng: np.random.Generator) -> Self:
        return self.fit(self.settings, table, rng)

    def score(self, query: Query) -> Array:
        return self.means[query.users]


class Pop(Parameters):
    """The mean of the item's ratings, which the paper calls Pop."""

    name = "pop"
    has_luck = False
    means: Annotated[Array, Stored("means", "items")]

    @classmethod
    def fit(cls, settings: Settings, table: Table, rng: np.random.Generator) -> Self:
        return cls(settings=settings, index=table.index, means=item_means(table))

    def score(self, query: Query) -> Array:
        return self.means[query.items]


class MostRated(Pop):
    """Ranks items by their number of ratings: the reference for top-N lists. It predicts as `pop` does."""

    name = "most-rated"

    @classmethod
    def takes_events(cls, settings: Settings) -> bool:
        return True

    def ranker(self) -> Ranker:
        return Ranker(lambda users: np.tile(self.index.item_counts, (len(users), 1)), are_ratings=False)
