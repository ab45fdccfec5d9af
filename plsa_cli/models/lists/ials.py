"""iALS (Hu, Koren and Volinsky, 2008): factors for every pair, with more confidence in those that were picked."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.kernels import als
from plsa_cli.kernels.layout import Rows
from plsa_cli.kernels.runtime import simd
from plsa_cli.models.contract import Iteration, Iterative, Ranker, product_ranker
from plsa_cli.models.lists.histories import Histories, PickSettings
from plsa_cli.models.moments import parts_of, scatter_of
from plsa_cli.models.settings import Iterations
from plsa_cli.models.stored import Stored
from plsa_cli.models.table import Table
from plsa_cli.models.updates.merging import Change

_STEPS, _UPDATE_STEPS, _NEWCOMER_STEPS = 1, 4, 20
"""Of conjugate gradients, for each row. In a fit, a second one gains no accuracy: the other side is about to move."""


class IalsSettings(PickSettings):
    space = {
        "penalty": (0.5, 1, 2, 4, 8, 16),
        "confidence": (1, 4, 16, 64),
        "factors": (32, 64, 128),
    }

    factors: int = Field(64, ge=1, le=4096)
    confidence: float = Field(4, gt=0, le=1e4)
    """α: a pick counts 1 + α times as much as a pair that was not picked."""
    penalty: float = Field(3, ge=1e-3, le=1e6)
    """λ. A user or an item with n picks is charged λ √(1 + αn)."""
    max_iterations: Iterations = 10


def _penalties(extra_confidence: Rows, settings: IalsSettings) -> Array:
    return (settings.penalty * np.sqrt(1 + extra_confidence.row_sums())).astype(np.float32)


class _Side:
    """The users' regressions on the items' factors, or the other way round."""

    def __init__(self, extra_confidence: Rows, settings: IalsSettings) -> None:
        extra_confidence = extra_confidence.where(extra_confidence.values > 0)
        self._entries = extra_confidence.weighted(simd.with_slack(extra_confidence.values))
        self._targets = simd.with_slack(1 + extra_confidence.values)
        self._penalties = _penalties(extra_confidence, settings)
        self.factors = simd.zeros(len(self._penalties), als.width_for(settings.factors))

    def solve(self, others: Array, steps: int) -> Array:
        """Both sides are turned so that the others' Gram matrix is diagonal. Returns that rotation."""
        gram = scatter_of(others).astype(float)
        used = np.flatnonzero(gram.diagonal())
        squares, rotation = np.zeros(len(gram), np.float32), np.eye(len(gram), dtype=np.float32)
        squares[used], rotation[np.ix_(used, used)] = np.linalg.eigh(gram[np.ix_(used, used)])
        parts = [side[rows] for side in (others, self.factors) for rows in parts_of(len(side))]
        cores.map_parts(lambda part: np.copyto(part, part @ rotation), parts)
        problem = als.Regressions(self._entries, self._targets, others, squares.clip(0), self._penalties)
        als.solve(problem, self.factors, steps)
        return rotation


def _extra_confidence(histories: Histories, settings: IalsSettings) -> Rows:
    picks = histories.picks(settings.dislike)
    return picks.weighted(settings.confidence * picks.values * histories.repeats)


def _sides(table: Table, settings: IalsSettings) -> tuple[_Side, _Side]:
    confidence = _extra_confidence(Histories.of(table.index), settings)
    return _Side(confidence, settings), _Side(confidence.transposed(table.n_items), settings)


class Ials(Iterative):
    """p_u · q_i, which minimise Σ c_ui (x_ui − p_u · q_i)² + penalties over all pairs. x is 1 for a pick, else 0."""

    name = "ials"
    objective = "mean squared score"
    settings: IalsSettings
    user_factors: Annotated[Array, Stored("user_factors", "users", "factors")]
    item_factors: Annotated[Array, Stored("item_factors", "items", "factors")]

    @classmethod
    def iterate(cls, settings: IalsSettings, table: Table, rng: np.random.Generator) -> Iterator[Iteration]:
        (users, items), size = _sides(table, settings), settings.factors
        items.factors[:-1, :size] = (rng.random((table.n_items - 1, size), np.float32) - 0.5) * (
            0.35 / size**0.5
        )

        def parameters() -> Ials:
            user_factors, item_factors = (side.factors[:, :size].copy() for side in (users, items))
            return cls(
                settings=settings, index=table.index, user_factors=user_factors, item_factors=item_factors
            )

        for _ in range(settings.max_iterations):
            users.solve(items.factors, _STEPS)
            items.solve(users.factors, _STEPS)
            # The users' factors are now uncorrelated, so the squares of the scores add up factor by factor.
            squares = [
                np.einsum("ij,ij->j", side, side) / len(side) for side in (users.factors, items.factors)
            ]
            yield Iteration(float(squares[0] @ squares[1]), parameters)

    def fold_in(self, table: Table, rng: np.random.Generator) -> Self:
        users = _Side(_extra_confidence(Histories.of(table.index), self.settings), self.settings)
        size = self.settings.factors
        items = simd.zeros(table.n_items, users.factors.shape[1])
        items[:, :size] = self.item_factors
        rotation = users.solve(items, _NEWCOMER_STEPS)
        return replace(self, index=table.index, user_factors=(users.factors @ rotation.T)[:, :size])

    def update(self, change: Change, rng: np.random.Generator) -> Self:
        """One more iteration, with enough steps for rows that start at zero."""
        (users, items), size = _sides(change.table, self.settings), self.settings.factors
        users.factors[:, :size], items.factors[:, :size] = self.vectors()
        users.solve(items.factors, _UPDATE_STEPS)
        items.solve(users.factors, _UPDATE_STEPS)
        return replace(self, user_factors=users.factors[:, :size], item_factors=items.factors[:, :size])

    def vectors(self) -> tuple[Array, Array]:
        return self.user_factors, self.item_factors

    @cached_property
    def _gram(self) -> Array:
        return self.item_factors.T.astype(float) @ self.item_factors

    def contributions(self, user: int, items: Array) -> Array:
        """q_iᵀ W_u q_j c_uj, where W_u inverts the user's normal equations (section 5 of the paper)."""
        extra = _extra_confidence(Histories.of_one(self.index, user), self.settings)
        picked, penalty = self.item_factors[extra.columns], _penalties(extra, self.settings)
        normal = self._gram + (picked.T * extra.values) @ picked + penalty * np.eye(len(self._gram))
        confidence = np.where(extra.values > 0, 1 + extra.values, 0)
        return self.item_factors[items] @ np.linalg.solve(normal, picked.T * confidence)

    def ranker(self) -> Ranker:
        return product_ranker([self.user_factors], [self.item_factors], are_ratings=False)
