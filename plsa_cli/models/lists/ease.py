"""EASE (Steck, 2019): a ridge regression of each item on all the others."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from plsa_cli.arrays import Array
from plsa_cli.kernels.cooccurrence import dense_gram
from plsa_cli.kernels.inverse import invert
from plsa_cli.kernels.layout import Rows
from plsa_cli.kernels.products import times_dense
from plsa_cli.models.contract import Parameters, Ranker
from plsa_cli.models.lists.histories import Histories, PickSettings
from plsa_cli.models.stored import Stored
from plsa_cli.models.table import Table


class EaseSettings(PickSettings):
    space = {"penalty": (10, 30, 100, 300, 1000, 3000), "dislike": (0, 0.35, 1)}

    penalty: float | None = Field(None, ge=1e-2, le=1e9)
    """λ. None is 20 √(ratings per item)."""


def item_regressions(picks: Rows, n_items: int, penalty: float) -> Array:
    """B = I − P / diag P, where P = (XᵀX + λI)⁻¹. Column i predicts item i, and B's diagonal is zero."""
    matrix, diagonal = dense_gram(picks, n_items), np.diag_indices(n_items)
    matrix[diagonal] += penalty
    invert(matrix)
    matrix /= -matrix[diagonal]
    matrix[diagonal] = 0
    return matrix


class Ease(Parameters):
    """Σ_j x_uj B_ji."""

    name = "ease"
    has_luck = False
    room = 1.2, "It holds a number for every pair of items. Use list-blend, rp3beta or ials."
    settings: EaseSettings
    weights: Annotated[Array, Stored("weights", "items", "items")]

    @classmethod
    def fit(cls, settings: EaseSettings, table: Table, rng: np.random.Generator) -> Self:
        picks = Histories.of(table.index).picks(settings.dislike)
        penalty = settings.penalty or 20 * np.sqrt(len(table) / table.n_items)
        return cls(
            settings=settings, index=table.index, weights=item_regressions(picks, table.n_items, penalty)
        )

    def ranker(self) -> Ranker:
        picks = Histories.of(self.index).picks(self.settings.dislike)
        return Ranker(lambda users: times_dense(picks.of(users), self.weights), are_ratings=False)

    def similarities(self, items: Array) -> Array:
        return self.weights[items]

    def contributions(self, user: int, items: Array) -> Array:
        picks = Histories.of_one(self.index, user).picks(self.settings.dislike)
        return self.weights[np.ix_(picks.columns, items)].T * picks.values
