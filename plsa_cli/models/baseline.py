"""The lecture's baseline, μ + b_u + b_i, on its own and as the start of other models."""

from typing import TypeVar

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import gather
from plsa_cli.kernels.scoring import residual_sums
from plsa_cli.models.base import Model, Query, Ranker, product_ranker
from plsa_cli.models.settings import Amount, Iterations, Settings
from plsa_cli.models.stored import Stored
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


S = TypeVar("S", bound=BiasSettings)


class BiasFit:
    """The biases of the users, or of the items in a transposed table. Their prior is a line in log(count)."""

    def __init__(self, table: Table, shrinkage: float | None, line: Array | None, caution: float = 1) -> None:
        """A shrinkage or line that is None is estimated."""
        self.table, self.counts, self.caution = table, table.user_counts, caution
        self.learns_shrinkage, self.learns_line = shrinkage is None, line is None
        self.shrinkage = _FIRST_SHRINKAGE if shrinkage is None else shrinkage
        self.line = np.zeros(2) if line is None else line
        self.features = np.stack([np.ones(table.n_users), np.log(np.maximum(self.counts, 1))])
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


class Biased(Model[S]):
    """A model that predicts deviations from the baseline."""

    user_biases = Stored("users")
    item_biases = Stored("items")
    user_shrinkage = Stored("one", dtype=np.float64)
    user_line = Stored("two", dtype=np.float64)

    def _fit_biases(self, table: Table) -> tuple[BiasFit, BiasFit]:
        """Alternating least squares on Σ (r − b_u − b_i)² + λ_u Σ b_u² + λ_i Σ b_i², until no b_u moves."""
        settings = self.settings
        limits = settings if isinstance(settings, BaselineSettings) else BaselineSettings()
        line, caution = (None, _CAUTION) if settings.popularity_prior else (np.zeros(2), 1)
        users = BiasFit(table, settings.user_shrinkage, line)
        items = BiasFit(table.transposed(), settings.item_shrinkage, line, caution)
        for _ in range(limits.max_iterations):
            before, self.user_shrinkage = users.biases, np.array([users.shrinkage])
            items.solve(users.biases, users.degrees_of_freedom)
            users.solve(items.biases, items.degrees_of_freedom)
            if np.abs(users.biases - before).max() < limits.tolerance:
                break
        self.user_biases, self.item_biases, self.user_line = users.biases, items.biases, users.line
        return users, items

    def _fit_user_biases(self, table: Table) -> BiasFit:
        users = BiasFit(table, abs(self.user_shrinkage[0]), self.user_line)
        users.solve(self.item_biases)
        self.user_biases = users.biases
        return users

    def _baseline(self, pairs: Query | Table) -> Array:
        biases = gather(self.user_biases, pairs.users)
        biases += gather(self.item_biases, pairs.items)
        return biases

    def _residuals(self, table: Table) -> Table:
        return table.with_values(np.subtract(table.values, baseline := self._baseline(table), out=baseline))


def bias_ranker(user_biases: Array, item_biases: Array, *products: tuple[Array, Array]) -> Ranker:
    """For b_u + b_i, plus inner products of (array over users, array over items)."""
    return product_ranker(
        [user_biases, np.ones_like(user_biases), *(left for left, _ in products)],
        [np.ones_like(item_biases), item_biases, *(right for _, right in products)],
    )


class Baseline(Biased[BaselineSettings]):
    """μ + b_u + b_i."""

    name = "baseline"
    settings_type = BaselineSettings

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        self._fit_biases(table)

    def _fold_in(self, table: Table, rng: np.random.Generator) -> None:
        self._fit_user_biases(table)

    def _score(self, query: Query) -> Array:
        return self._baseline(query)

    def _ranker(self) -> Ranker:
        return bias_ranker(self.user_biases, self.item_biases)
