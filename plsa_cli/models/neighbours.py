"""Neighbourhood models: a rating is predicted from the ratings of similar items, or of similar users."""

from typing import Literal, TypeVar

import numpy as np
from pydantic import Field

from plsa_cli.arrays import Array
from plsa_cli.errors import FitError
from plsa_cli.kernels import neighbours
from plsa_cli.kernels.layout import Rows, group, offsets
from plsa_cli.kernels.neighbours import Descent, Similarity, Sums
from plsa_cli.models.base import Query
from plsa_cli.models.baseline import Biased, BiasSettings
from plsa_cli.models.settings import Amount, Iterations
from plsa_cli.models.stored import Stored
from plsa_cli.models.table import Table

_MEASURES = {
    "pearson-baseline": neighbours.COSINE,
    "pearson": neighbours.PEARSON,
    "cosine": neighbours.COSINE,
    "msd": neighbours.MEAN_SQUARED_DIFFERENCE,
}


class NeighbourSettings(BiasSettings):
    neighbours: int = Field(20, ge=1, le=10_000)
    shrinkage: Amount = 400
    """A similarity over n shared ratings is multiplied by (n − 1) / (n − 1 + shrinkage)."""


class KnnSettings(NeighbourSettings):
    space = {"neighbours": (5, 10, 20, 40, 80), "shrinkage": (25, 100, 400, 1600)}

    over: Literal["items", "users"] = "items"
    similarity: Literal["pearson-baseline", "pearson", "cosine", "msd"] = "pearson-baseline"
    damping: Amount = 0.1
    """The weight of the baseline itself, beside the neighbours' similarities."""


class PlainKnnSettings(KnnSettings):
    neighbours: int = Field(12, ge=1, le=10_000)
    damping: Amount = 0.4


class LearnedKnnSettings(NeighbourSettings):
    space = {"learning_rate": (0.05, 0.1, 0.2, 0.4), "neighbours": (100, 200, 400, 800)}

    neighbours: int = Field(400, ge=1, le=10_000)
    shrinkage: Amount = 1000
    learning_rate: float = Field(0.22, gt=0, le=1e6)
    penalty: Amount = 0.002
    damping: Amount = 30
    max_iterations: Iterations = 10
    tolerance: Amount = 0


S = TypeVar("S", bound=NeighbourSettings)


class NeighbourModel(Biased[S]):
    scores_a_batch = 1 << 24  # Each batch computes every similarity again.
    rated_values = Stored("ratings")

    def _remember(self, table: Table) -> None:
        super()._remember(table)
        self.rated_values = table.values

    def _fold_in(self, table: Table, rng: np.random.Generator) -> None:
        self._fit_user_biases(table)

    def _own_ratings(self) -> Rows:
        return Rows(offsets(self.user_counts), self.rated_items, self.rated_values)

    def _less_baseline(self, ratings: Rows, user_biases: Array) -> Rows:
        biases = np.repeat(user_biases, np.diff(ratings.starts)) + self.item_biases[ratings.columns]
        return ratings._replace(values=ratings.values - biases)

    def _sums(self, query: Query, explained: int) -> tuple[Sums, Array]:
        """The neighbours' sums, and what divides them."""
        raise NotImplementedError

    def _score(self, query: Query) -> Array:
        sums, divisors = self._sums(query, 0)
        return self._baseline(query) + sums.weighted / divisors

    def _explain(self, query: Query, most: int) -> tuple[Array, Array]:
        sums, divisors = self._sums(query, most)
        return sums.largest_from, sums.largest_terms / divisors[:, None]


class KnnBaseline(NeighbourModel[KnnSettings]):
    """b_ui + Σ s_ij (r_uj − b_uj) / Σ s_ij, over the most similar items j that the user rated."""

    name = "knn-baseline"
    settings_type = KnnSettings

    # The training ratings, which stay when newcomers take the users' place.
    rater_counts = Stored("raters", sums_to="training ratings")
    rater_biases = Stored("raters")
    training_items = Stored("training ratings", indexes="items")
    training_values = Stored("training ratings")

    @property
    def neighbours_are_users(self) -> bool:
        return self.settings.over == "users"

    @property
    def neighbour_ids(self) -> Array:
        return self.rater_ids if self.neighbours_are_users else self.item_ids

    def _sizes(self) -> dict[str, int]:
        return super()._sizes() | {"raters": len(self.rater_ids) + 1}

    def _largest_sizes(self, ratings: int) -> dict[str, int]:
        return {"ratings": ratings, "training ratings": ratings}

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        self._fit_biases(table)
        self.rater_counts, self.rater_biases = self.user_counts, self.user_biases
        self.training_items, self.training_values = self.rated_items, self.rated_values

    def _compared(self, ratings: Rows, user_biases: Array) -> Rows:
        if self.settings.similarity == "pearson-baseline":
            return self._less_baseline(ratings, user_biases)
        if self.settings.similarity == "cosine":  # It depends on where the scale has its zero.
            return ratings._replace(
                values=ratings.values + np.float32(self.training.mean / (self.training.spread or 1))
            )
        return ratings

    def _averaged(self, ratings: Rows, user_biases: Array) -> Rows:
        return self._less_baseline(ratings, user_biases)

    def _sums(self, query: Query, explained: int) -> tuple[Sums, Array]:
        settings = self.settings
        own = self._own_ratings(), self.user_biases
        training = (
            Rows(offsets(self.rater_counts), self.training_items, self.training_values),
            self.rater_biases,
        )
        if self.neighbours_are_users:
            targets, links = self._compared(*own), self._compared(*training).transposed(self.n_items)
            candidates, width = self._averaged(*training).transposed(self.n_items), len(self.rater_counts)
            queries, askers = group(query.users, self.n_users), query.items
        else:
            links = self._compared(*training)
            targets, candidates, width = links.transposed(self.n_items), self._averaged(*own), self.n_items
            queries, askers = group(query.items, self.n_items), query.users
        # Differences count in quarters of the scale, which are stars on a scale of 1 to 5.
        unit = 4 * self.training.spread / (self.training.high - self.training.low or 1)
        similarity = Similarity(
            targets, links, _MEASURES[settings.similarity], float(settings.shrinkage), unit**2
        )
        sums = neighbours.nearest_sums(
            similarity, width, queries, askers, candidates, settings.neighbours, explained
        )
        return sums, np.maximum(sums.weights + np.float32(settings.damping), 1e-30)


class Knn(KnnBaseline):
    """Σ s_ij r_uj / Σ s_ij, over the most similar items j that the user rated."""

    name = "knn"
    settings_type = PlainKnnSettings

    def _averaged(self, ratings: Rows, user_biases: Array) -> Rows:
        return ratings

    def _score(self, query: Query) -> Array:
        sums, divisors = self._sums(query, 0)
        return sums.weighted / divisors + (1 - sums.weights / divisors) * self._baseline(query)


class LearnedKnn(NeighbourModel[LearnedKnnSettings]):
    """b_ui + Σ (w_ij (r_uj − b_uj) + c_ij) / √(n + damping), over the n neighbours that the user rated."""

    name = "learned-knn"
    settings_type = LearnedKnnSettings
    item_neighbours = Stored("items", "neighbours", indexes="items")
    item_weights = Stored("items", "neighbours", "two")

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        settings = self.settings
        self._fit_biases(table)
        by_user = self._less_baseline(self._own_ratings(), self.user_biases)
        similarity = Similarity(
            by_user.transposed(self.n_items), by_user, neighbours.COSINE, float(settings.shrinkage), 1.0
        )
        descent = Descent(
            settings.learning_rate,
            float(settings.penalty),
            settings.max_iterations,
            float(settings.tolerance),
            float(settings.damping),
        )
        self.item_neighbours, self.item_weights = neighbours.learn_weights(
            similarity, settings.neighbours, descent
        )
        if not np.abs(self.item_weights).max() < 100:
            raise FitError(f"{self.name} diverged at learning_rate {settings.learning_rate:g}. Lower it.")

    def _sums(self, query: Query, explained: int) -> tuple[Sums, Array]:
        candidates = self._less_baseline(self._own_ratings(), self.user_biases)
        queries = group(query.items, self.n_items)
        sums = neighbours.weighted_sums(
            self.item_neighbours, self.item_weights, queries, query.users, candidates, explained
        )
        return sums, np.sqrt(np.maximum(sums.weights + np.float32(self.settings.damping), 1))
