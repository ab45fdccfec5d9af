"""What the neighbourhood models share: the baseline, the users' own ratings, and a sum over neighbours."""

from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from plsa_cli.arrays import Array
from plsa_cli.errors import PlsaError
from plsa_cli.kernels.layout import Rows
from plsa_cli.kernels.neighbours import Sums
from plsa_cli.models.baseline import Biases, BiasSettings
from plsa_cli.models.contract import Parameters, Ranker, rating_ranker
from plsa_cli.models.index import Query
from plsa_cli.models.settings import Amount
from plsa_cli.models.stored import Part
from plsa_cli.models.table import Table


class NeighbourSettings(BiasSettings):
    neighbours: int = Field(20, ge=1, le=10_000)
    shrinkage: Amount = 400
    """A similarity over n shared ratings is multiplied by (n − 1) / (n − 1 + shrinkage)."""


def less_baseline(ratings: Rows, user_biases: Array, item_biases: Array) -> Rows:
    biases = np.repeat(user_biases, np.diff(ratings.starts)) + item_biases[ratings.columns]
    return ratings._replace(values=ratings.values - biases)


class Neighbourhood(Parameters):
    biases: Annotated[Biases, Part()]

    @property
    def own_ratings(self) -> Rows:
        assert self.index.rated_values is not None
        return Rows(self.index.starts, self.index.rated_items, self.index.rated_values)

    @property
    def neighbour_ids(self) -> Array:
        return self.index.item_ids

    def sums(self, query: Query, explained: int) -> tuple[Sums, Array]:
        """The neighbours' sums, and what divides them."""
        raise NotImplementedError

    def fold_in(self, table: Table, rng: np.random.Generator) -> Self:
        return replace(self, index=table.index, biases=self.biases.for_users(table))

    def score(self, query: Query) -> Array:
        sums, divisors = self.sums(query, 0)
        return self.biases.at(query) + sums.weighted / divisors

    def ranker(self) -> Ranker:
        # Each batch computes every similarity again, and everybody takes some fifty times as long as one user.
        return rating_ranker(self)._replace(batch=1 << 24, patience=3)

    def contributions(self, user: int, items: Array) -> Array:
        index = self.index
        if self.neighbour_ids is not index.item_ids:
            raise PlsaError(
                "Over users, a list has no reasons among the items. `predict --explain` names the users."
            )
        history = index.history_of(user)
        _, named, terms = self.neighbours(
            index.query(np.full(len(items), user, np.int32), items), len(history) or 1
        )
        by_item = np.zeros((len(items), index.n_items), np.float32)
        np.put_along_axis(by_item, named, terms, axis=1)  # -1, for none, is the unknown item.
        return by_item[:, history]

    def neighbours(self, query: Query, most: int) -> tuple[Array, Array, Array]:
        sums, divisors = self.sums(query, most)
        return self.neighbour_ids, sums.largest_from, sums.largest_terms / divisors[:, None]
