"""iALS (Hu, Koren and Volinsky, 2008): factors for every pair, with more confidence in those that were picked."""

from collections.abc import Iterator
from dataclasses import replace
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
from plsa_cli.models.settings import Iterations
from plsa_cli.models.stored import Stored
from plsa_cli.models.table import Table

_STEPS, _NEWCOMER_STEPS = 2, 20
"""Of conjugate gradients, for each row."""
_ROWS_PER_PART = 8192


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


class _Side:
    """The users' regressions on the items' factors, or the other way round."""

    def __init__(self, extra_confidence: Rows, settings: IalsSettings) -> None:
        self._entries = extra_confidence.weighted(als.with_slack(extra_confidence.values))
        self._targets = als.with_slack(1 + extra_confidence.values)
        self._penalties = (settings.penalty * np.sqrt(1 + extra_confidence.row_sums())).astype(np.float32)
        self.factors = simd.zeros(len(self._penalties), als.width_for(settings.factors))

    def solve(self, others: Array, steps: int) -> Array:
        """Both sides are turned so that the others' Gram matrix is diagonal. Returns that rotation."""
        parts = [
            [side[at : at + _ROWS_PER_PART] for at in range(0, len(side), _ROWS_PER_PART)]
            for side in (others, self.factors)
        ]
        gram = np.sum(cores.map_parts(lambda part: part.T @ part, parts[0]), axis=0, dtype=float)
        used = np.flatnonzero(gram.diagonal())
        squares, rotation = np.zeros(len(gram), np.float32), np.eye(len(gram), dtype=np.float32)
        squares[used], rotation[np.ix_(used, used)] = np.linalg.eigh(gram[np.ix_(used, used)])
        cores.map_parts(lambda part: np.copyto(part, part @ rotation), parts[0] + parts[1])
        problem = als.Regressions(self._entries, self._targets, others, squares.clip(0), self._penalties)
        als.solve(problem, self.factors, steps)
        return rotation


def _extra_confidence(table: Table, settings: IalsSettings) -> Rows:
    histories = Histories.of(table.index)
    picks = histories.picks(settings.dislike)
    return picks.weighted(settings.confidence * picks.values * histories.repeats).where(picks.values > 0)


class Ials(Iterative):
    """p_u · q_i, which minimise Σ c_ui (x_ui − p_u · q_i)² + penalties over all pairs. x is 1 for a pick, else 0."""

    name = "ials"
    objective = "mean squared score"
    settings: IalsSettings
    user_factors: Annotated[Array, Stored("user_factors", "users", "factors")]
    item_factors: Annotated[Array, Stored("item_factors", "items", "factors")]

    @classmethod
    def iterate(cls, settings: IalsSettings, table: Table, rng: np.random.Generator) -> Iterator[Iteration]:
        confidence, size = _extra_confidence(table, settings), settings.factors
        users = _Side(confidence, settings)
        items = _Side(confidence.transposed(table.n_items), settings)
        items.factors[:-1, :size] = rng.standard_normal((table.n_items - 1, size), np.float32) * (
            0.1 / size**0.5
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
        users, size = (
            _Side(_extra_confidence(table, self.settings), self.settings),
            self.settings.factors,
        )
        items = simd.zeros(table.n_items, users.factors.shape[1])
        items[:, :size] = self.item_factors
        rotation = users.solve(items, _NEWCOMER_STEPS)
        return replace(self, index=table.index, user_factors=(users.factors @ rotation.T)[:, :size])

    def ranker(self) -> Ranker:
        return product_ranker([self.user_factors], [self.item_factors], are_ratings=False)
