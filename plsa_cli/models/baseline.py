"""The baseline μ + b_u + b_i (Koren, 2008), on its own and as the start of other models."""

from dataclasses import replace
from typing import Annotated, Self

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import gather
from plsa_cli.kernels.scoring import residual_sums
from plsa_cli.models.contract import Parameters, Ranker, product_ranker
from plsa_cli.models.index import Query
from plsa_cli.models.settings import Amount, Iterations, Settings
from plsa_cli.models.stored import Arrays, Part, Stored
from plsa_cli.models.table import Table

_FIRST_SHRINKAGE = 3.0
_CAUTION = 2.0
"""An item's lead over its peers is shrunk this much harder, or top-N lists fill up with lucky rare items."""


class BiasSettings(Settings):
    """A shrinkage is a number of pseudo-ratings with no bias. None estimates it from the ratings."""

    user_shrinkage: Amount | None = None
    item_shrinkage: Amount | None = None
    popularity_prior: bool = True
    """Shrink a bias towards that of users or items with as many ratings, and not towards zero."""


class BaselineSettings(BiasSettings):
    space = {"item_shrinkage": (0.5, 1, 2, 4, 8, 16, 32), "user_shrinkage": (0.5, 1, 2, 4, 8, 16, 32)}

    popularity_prior: bool = False
    max_iterations: Iterations = 10
    tolerance: Amount = 1e-4


class BiasFit:
    """The biases of the users, or of the items in a transposed table. Their prior is a line in log(count)."""

    def __init__(self, table: Table, shrinkage: float | None, line: Array | None, caution: float = 1) -> None:
        """A shrinkage or line that is None is estimated."""
        self.table, self.counts, self.caution = table, table.user_counts, caution
        self.learns_shrinkage, self.learns_line = shrinkage is None, line is None
        self.shrinkage = _FIRST_SHRINKAGE if shrinkage is None else shrinkage
        self.line = np.zeros(2) if line is None else line
        log_counts = np.log(np.maximum(self.counts, 1))
        log_counts[self.counts == 0] = log_counts.sum() / max(
            np.count_nonzero(self.counts), 1
        )  # As the typical one.
        self.features = np.stack([np.ones(table.n_users), log_counts])
        self.biases = np.zeros(table.n_users, np.float32)
        self.degrees_of_freedom = 0.0

    def solve(self, other_biases: Array, other_degrees_of_freedom: float = 0) -> None:
        table, counts = self.table, self.counts
        sums, squares = residual_sums(table.users, table.n_users, table.values, table.items, other_biases)
        if self.learns_line:
            trusted = self.features / (counts + max(self.shrinkage, 1))
            self.line = np.linalg.solve((trusted * counts) @ self.features.T + np.eye(2), trusted @ sums)
        centres = self.line @ self.features
        caution = np.where(sums > counts * centres, self.caution, 1)
        self.centres, self.shrinkages = centres, self.shrinkage * caution
        totals = np.maximum(counts + self.shrinkages, 1e-9)
        self.biases = (centres + (sums - counts * centres) / totals).astype(np.float32)
        self.degrees_of_freedom = float((counts / totals).sum())
        if self.learns_shrinkage:
            # Empirical Bayes: the noise's variance over the biases', held near the first guess on tiny sets.
            squares -= (self.biases * (2 * sums - counts * self.biases)).sum()
            noise = max(squares, 0) / max(len(table) - self.degrees_of_freedom - other_degrees_of_freedom, 1)
            spread = (caution * np.square(self.biases - centres)).sum()
            self.shrinkage = (noise * self.degrees_of_freedom + _FIRST_SHRINKAGE / 4) / (spread + 1 / 4)


class Biases(Arrays):
    users: Annotated[Array, Stored("user_biases", "users")]
    items: Annotated[Array, Stored("item_biases", "items")]
    # The users' prior, for newcomers.
    user_shrinkage: Annotated[Array, Stored("user_shrinkage", 1, dtype=np.float64)]
    user_line: Annotated[Array, Stored("user_line", 2, dtype=np.float64)]

    def solve_users(self, table: Table) -> BiasFit:
        users = BiasFit(table, abs(self.user_shrinkage[0]), self.user_line)
        users.solve(self.items)
        users.biases[users.counts == 0] = users.centres[users.counts == 0] = self.users[-1]
        return users

    def for_users(self, table: Table) -> Self:
        return replace(self, users=self.solve_users(table).biases)

    def at(self, pairs: Query | Table) -> Array:
        biases = gather(self.users, pairs.users)
        biases += gather(self.items, pairs.items)
        return biases

    def residuals(self, table: Table) -> Table:
        baseline = self.at(table)
        return table.with_values(np.subtract(table.values, baseline, out=baseline))


def fit_biases(
    table: Table, settings: BiasSettings, max_iterations: int = 10, tolerance: float = 1e-4
) -> tuple[Biases, BiasFit, BiasFit]:
    """Alternating least squares on Σ (r − b_u − b_i)² + λ_u Σ b_u² + λ_i Σ b_i², until no b_u moves."""
    line, caution = (None, _CAUTION) if settings.popularity_prior else (np.zeros(2), 1)
    users = BiasFit(table, settings.user_shrinkage, line)
    items = BiasFit(table.transposed(), settings.item_shrinkage, line, caution)
    for _ in range(max_iterations):
        before, shrinkage = users.biases, np.array([users.shrinkage])
        items.solve(users.biases, users.degrees_of_freedom)
        users.solve(items.biases, items.degrees_of_freedom)
        if np.abs(users.biases - before).max() < tolerance:
            break
    return (
        Biases(users=users.biases, items=items.biases, user_shrinkage=shrinkage, user_line=users.line),
        users,
        items,
    )


def bias_ranker(user_biases: Array, item_biases: Array, *products: tuple[Array, Array]) -> Ranker:
    """For b_u + b_i, plus inner products of (array over users, array over items)."""
    return product_ranker(
        [user_biases, np.ones_like(user_biases), *(left for left, _ in products)],
        [np.ones_like(item_biases), item_biases, *(right for _, right in products)],
    )


class Baseline(Parameters):
    """μ + b_u + b_i."""

    name = "baseline"
    has_luck = False
    settings: BaselineSettings
    biases: Annotated[Biases, Part()]

    @classmethod
    def fit(cls, settings: BaselineSettings, table: Table, rng: np.random.Generator) -> Self:
        biases, _, _ = fit_biases(table, settings, settings.max_iterations, settings.tolerance)
        return cls(settings=settings, index=table.index, biases=biases)

    def fold_in(self, table: Table, rng: np.random.Generator) -> Self:
        return replace(self, index=table.index, biases=self.biases.for_users(table))

    def score(self, query: Query) -> Array:
        return self.biases.at(query)

    def ranker(self) -> Ranker:
        return bias_ranker(self.biases.users, self.biases.items)
