"""The k nearest neighbours, weighted by their similarity."""

from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from plsa_cli.arrays import Array
from plsa_cli.kernels import neighbours
from plsa_cli.kernels.layout import Rows, bounded, group, offsets
from plsa_cli.kernels.neighbours import Similarity, Sums
from plsa_cli.models.baseline import fit_biases
from plsa_cli.models.index import Index, Query
from plsa_cli.models.neighbours.base import Neighbourhood, NeighbourSettings, less_baseline
from plsa_cli.models.settings import Amount
from plsa_cli.models.stored import Stored
from plsa_cli.models.table import Table

_MEASURES = {
    "pearson-baseline": neighbours.COSINE,
    "pearson": neighbours.PEARSON,
    "cosine": neighbours.COSINE,
    "msd": neighbours.MEAN_SQUARED_DIFFERENCE,
}


class KnnSettings(NeighbourSettings):
    space = {"neighbours": (5, 10, 20, 40, 80), "shrinkage": (25, 100, 400, 1600)}

    over: Literal["items", "users"] = "items"
    similarity: Literal["pearson-baseline", "pearson", "cosine", "msd"] = "pearson-baseline"
    damping: Amount = 0.1
    """The weight of the baseline itself, beside the neighbours' similarities."""


class PlainKnnSettings(KnnSettings):
    neighbours: int = Field(12, ge=1, le=10_000)
    damping: Amount = 0.4


class KnnBaseline(Neighbourhood):
    """b_ui + Σ s_ij (r_uj − b_uj) / Σ s_ij, over the most similar items j that the user rated."""

    name = "knn-baseline"
    has_luck = False
    settings: KnnSettings
    # The training ratings, which stay when newcomers take the users' place.
    rater_counts: Annotated[Array, Stored("rater_counts", "raters", sums_to="training ratings")]
    rater_biases: Annotated[Array, Stored("rater_biases", "raters")]
    training_items: Annotated[Array, Stored("training_items", "training ratings", indexes="items")]
    training_values: Annotated[Array, Stored("training_values", "training ratings")]

    @classmethod
    def likely_sizes(cls, settings: KnnSettings, index: Index) -> dict[str, int]:
        return {"training ratings": len(index.rated_items)}

    @classmethod
    def fit(cls, settings: KnnSettings, table: Table, rng: np.random.Generator) -> Self:
        biases, _, _ = fit_biases(table, settings)
        return cls(
            settings=settings,
            index=table.index,
            biases=biases,
            rater_counts=table.user_counts,
            rater_biases=biases.users,
            training_items=table.items,
            training_values=table.values,
        )

    @property
    def neighbour_ids(self) -> Array:
        return self.index.rater_ids if self.settings.over == "users" else self.index.item_ids

    def _compared(self, ratings: Rows, user_biases: Array) -> Rows:
        training = self.index.training
        if self.settings.similarity == "pearson-baseline":
            return less_baseline(ratings, user_biases, self.biases.items)
        if self.settings.similarity == "cosine":  # It depends on where the scale has its zero.
            return ratings._replace(
                values=ratings.values + np.float32(training.mean / (training.spread or 1))
            )
        return ratings

    def _averaged(self, ratings: Rows, user_biases: Array) -> Rows:
        return less_baseline(ratings, user_biases, self.biases.items)

    @property
    def _training(self) -> tuple[Rows, Array]:
        return Rows(offsets(self.rater_counts), self.training_items, self.training_values), self.rater_biases

    def _similarity(self, targets: Rows, links: Rows) -> Similarity:
        settings, scale = self.settings, self.index.training
        # Differences count in quarters of the scale, which are stars on a scale of 1 to 5.
        unit = 4 * scale.spread / (scale.high - scale.low or 1)
        return Similarity(targets, links, _MEASURES[settings.similarity], float(settings.shrinkage), unit**2)

    @cached_property
    def _of_items(self) -> Similarity:
        links = self._compared(*self._training)
        return self._similarity(links.transposed(self.index.n_items), bounded(links, self.index.n_items))

    @cached_property
    def _prepared(self) -> tuple[Similarity, Rows]:
        """What is compared, and the ratings that are averaged."""
        own, n_items = (self.own_ratings, self.biases.users), self.index.n_items
        if self.settings.over == "items":
            return self._of_items, bounded(self._averaged(*own), n_items)
        raters = len(self.rater_counts)
        similarity = self._similarity(self._compared(*own), bounded(self._of_items.targets, raters))
        return similarity, bounded(self._averaged(*self._training).transposed(n_items), raters)

    def sums(self, query: Query, explained: int) -> tuple[Sums, Array]:
        settings, (similarity, candidates) = self.settings, self._prepared
        if settings.over == "users":
            width, queries, askers = (
                len(self.rater_counts),
                group(query.users, self.index.n_users),
                query.items,
            )
        else:
            width, queries, askers = self.index.n_items, group(query.items, self.index.n_items), query.users
        sums = neighbours.nearest_sums(
            similarity, width, queries, askers, candidates, settings.neighbours, explained
        )
        return sums, np.maximum(sums.weights + np.float32(settings.damping), 1e-30)

    def similarities(self, items: Array) -> Array:
        """s_ij is the weight that i gets from a history that holds only j."""
        width = self.index.n_items
        every = np.arange(width, dtype=np.int32)
        histories = Rows(np.arange(width + 1), every, np.ones(width, np.float32))
        queries, askers = group(items.repeat(width), width), np.tile(every, len(items))
        return neighbours.nearest_sums(
            self._of_items, width, queries, askers, histories, 1, 0
        ).weights.reshape(-1, width)


class Knn(KnnBaseline):
    """Σ s_ij r_uj / Σ s_ij, over the most similar items j that the user rated."""

    name = "knn"
    settings: PlainKnnSettings

    def _averaged(self, ratings: Rows, user_biases: Array) -> Rows:
        return ratings

    def score(self, query: Query) -> Array:
        sums, divisors = self.sums(query, 0)
        return sums.weighted / divisors + (1 - sums.weights / divisors) * self.biases.at(query)
