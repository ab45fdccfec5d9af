"""Neighbours with weights that are learned by SGD (Koren, 2008)."""

from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from plsa_cli.arrays import Array
from plsa_cli.errors import FitError
from plsa_cli.kernels import neighbours
from plsa_cli.kernels.layout import bounded, group
from plsa_cli.kernels.neighbours import Learning, Similarity, Sums
from plsa_cli.models.baseline import fit_biases
from plsa_cli.models.index import Query
from plsa_cli.models.neighbours.base import Neighbourhood, NeighbourSettings, less_baseline
from plsa_cli.models.settings import Amount, Iterations
from plsa_cli.models.stored import Stored
from plsa_cli.models.table import Table
from plsa_cli.models.updates.merging import Change


class LearnedKnnSettings(NeighbourSettings):
    space = {"learning_rate": (0.05, 0.1, 0.2, 0.4), "neighbours": (100, 200, 400, 800)}

    neighbours: int = Field(400, ge=1, le=10_000)
    shrinkage: Amount = 1000
    learning_rate: float = Field(0.22, gt=0, le=1e6)
    penalty: Amount = 0.002
    damping: Amount = 30
    max_iterations: Iterations = 10
    tolerance: Amount = 0


class LearnedKnn(Neighbourhood):
    """b_ui + Σ (w_ij (r_uj − b_uj) + c_ij) / √(n + damping), over the n neighbours that the user rated."""

    name = "learned-knn"
    settings: LearnedKnnSettings
    item_neighbours: Annotated[Array, Stored("item_neighbours", "items", "neighbours", indexes="items")]
    item_weights: Annotated[Array, Stored("item_weights", "items", "neighbours", 2)]
    """w_ij and c_ij."""

    @classmethod
    def fit(cls, settings: LearnedKnnSettings, table: Table, rng: np.random.Generator) -> Self:
        biases, _, _ = fit_biases(table, settings)
        by_user = less_baseline(table.pattern()._replace(values=table.values), biases.users, biases.items)
        by_item = by_user.transposed(table.n_items)
        similarity = Similarity(
            by_item, bounded(by_user, table.n_items), neighbours.COSINE, float(settings.shrinkage), 1.0
        )
        amounts = map(float, (settings.learning_rate, settings.penalty, settings.tolerance, settings.damping))
        nearest, weights = neighbours.learn_weights(
            similarity, settings.neighbours, Learning(settings.max_iterations, *amounts)
        )
        if not np.abs(weights).max() < 100:
            raise FitError(f"{cls.name} diverged at learning_rate {settings.learning_rate:g}. Lower it.")
        return cls(
            settings=settings,
            index=table.index,
            biases=biases,
            item_neighbours=nearest,
            item_weights=weights,
        )

    def update(self, change: Change, rng: np.random.Generator) -> Self:
        """The weights stay. The row for unknown items, which fills short lists, has moved."""
        spare = self.item_neighbours == self.item_neighbours[-1, 0]
        nearest = np.where(spare, self.index.n_items - 1, self.item_neighbours)
        return replace(self, biases=fit_biases(change.table, self.settings)[0], item_neighbours=nearest)

    def similarities(self, items: Array) -> Array:
        weights = np.zeros((len(items), self.index.n_items), np.float32)
        np.put_along_axis(weights, self.item_neighbours[items], self.item_weights[items, :, 0], axis=1)
        return weights

    def sums(self, query: Query, explained: int) -> tuple[Sums, Array]:
        candidates = bounded(
            less_baseline(self.own_ratings, self.biases.users, self.biases.items), self.index.n_items
        )
        queries = group(query.items, self.index.n_items)
        sums = neighbours.weighted_sums(
            self.item_neighbours, self.item_weights, queries, query.users, candidates, explained
        )
        return sums, np.sqrt(np.maximum(sums.weights + np.float32(self.settings.damping), 1))
