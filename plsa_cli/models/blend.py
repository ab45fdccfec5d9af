"""A weighted sum of other models, with weights learned from held-out ratings."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, field_validator

from plsa_cli.arrays import Array
from plsa_cli.errors import PlsaError
from plsa_cli.models.contract import Parameters, PredictsRatings, Ranker, ranker_of
from plsa_cli.models.convergence import Convergence
from plsa_cli.models.index import Index, Query
from plsa_cli.models.model import Recipe
from plsa_cli.models.moments import gram_of
from plsa_cli.models.settings import Settings
from plsa_cli.models.stored import Stored
from plsa_cli.models.table import Table
from plsa_cli.progress import log

_NEIGHBOURS = "knn-baseline", {"model": "knn-baseline", "over": "users"}, "learned-knn"
_LADDER = "baseline", *_NEIGHBOURS, "factors", "biased-factors", "implicit-factors", "time-factors"
_SUM_PENALTY, _CONSTANT_PENALTY, _EXCESS = 200, 5000, 0.05
_SUPPORT_EDGES = np.array([10, 40, 160]), np.array([10, 100])
"""Of the bins of users' and of items' numbers of ratings."""


def _recipe(spec: Any, recipe_of: Callable[[str, dict[str, Any]], Recipe]) -> Recipe:
    settings = dict(spec) if isinstance(spec, Mapping) else {"model": spec}
    name = str(settings.pop("model", ""))
    if name.lower() == Blend.name:
        raise PlsaError("a blend cannot hold another blend")
    recipe = recipe_of(name, settings)
    if not issubclass(recipe.kind, PredictsRatings):
        raise PlsaError(f"{name} predicts no ratings to blend")
    return recipe


class BlendSettings(Settings):
    space = {"ridge": (3, 30, 300)}

    members: list[dict[str, Any]] = Field(None, min_length=1, max_length=64, validate_default=True)
    """Model names, or settings with the key `model`. Those that need times are left out if there are none."""
    ridge: float = Field(30, ge=1e-6, le=1e9)

    @staticmethod
    def member_recipe(name: str, settings: dict[str, Any]) -> Recipe:
        """Only our own models, so that a model file can never name code."""
        return Recipe.of(name, settings)

    @field_validator("members", mode="before")
    @classmethod
    def _written_out(cls, members: Any) -> Any:
        if not isinstance(members, list | tuple | None):
            return members
        recipes = [_recipe(spec, cls.member_recipe) for spec in (_LADDER if members is None else members)]
        return [{"model": kind.name, **settings.model_dump(mode="json")} for kind, settings in recipes]

    @cached_property
    def recipes(self) -> list[Recipe]:
        return [_recipe(spec, self.member_recipe) for spec in self.members]

    @property
    def needs_times(self) -> bool:
        return all(recipe.settings.needs_times for recipe in self.recipes)

    @property
    def uses_times(self) -> bool:
        return any(recipe.settings.uses_times for recipe in self.recipes)


def _ridge(features: Array, targets: Array, centre: Array, penalty: float) -> Array:
    """Each member has about the right mean and scale, so the constant and the weights' sum move least."""
    is_weight = np.append(np.ones(len(centre) - 1), 0)
    firm = _SUM_PENALTY * np.outer(is_weight, is_weight) + _CONSTANT_PENALTY * np.diag(1 - is_weight)
    normal = gram_of(features) + penalty * np.eye(len(centre)) + firm
    return centre + np.linalg.solve(normal, features.T @ (targets - features @ centre))


def _mean_of_the_good(scores: Array, targets: Array) -> Array:
    """Equal weights, but for members whose squared error is some percent above the best one's."""
    errors = np.square(scores[:, :-1] - targets[:, None]).sum(0) + 1e-9
    trust = len(targets) / (len(targets) + 100)
    weights = np.exp(trust * (1 - errors / errors.min()) / _EXCESS)
    return np.append(weights / weights.sum(), 0)


def _bins(user_support: Array, item_support: Array, user_edges: Array, item_edges: Array) -> Array:
    return np.digitize(user_support, user_edges) * (len(item_edges) + 1) + np.digitize(
        item_support, item_edges
    )


def _scores_and_one(members: Sequence[Any], query: Query) -> Array:
    return np.stack([*(member.score(query) for member in members), np.ones(len(query.users))], axis=1)


class Blend(Parameters):
    """Σ_m w_m r̂_m + w_0, with its own weights for each bin of user and item support.

    The members are fitted without the held-out ratings to learn the weights, and then again with them.
    """

    name = "blend"
    settings: BlendSettings
    weights: Annotated[Array, Stored("weights", 12, "terms")]
    user_edges: Annotated[Array, Stored("user_support_edges", 3, dtype=np.int64)]
    item_edges: Annotated[Array, Stored("item_support_edges", 2, dtype=np.int64)]

    @classmethod
    def member_kinds(cls, settings: BlendSettings, index: Index) -> list[Recipe]:
        return [
            Recipe(kind, own.for_means_only())
            for kind, own in settings.recipes
            if index.has_times or not own.needs_times
        ]

    @classmethod
    def likely_sizes(cls, settings: BlendSettings, index: Index) -> dict[str, int]:
        return {"terms": len(settings.members) + 1}

    def fault(self, sizes: dict[str, int]) -> str | None:
        return super().fault(sizes | {"terms": len(self.members) + 1})

    @classmethod
    def fit(cls, settings: BlendSettings, table: Table, rng: np.random.Generator) -> Self:
        recipes = cls.member_kinds(settings, table.index)
        if len(recipes) < len(settings.members):
            log.info("These ratings have no times, so the blend leaves out the members that need them.")
        training, held_out = table.hold_out(rng)
        scores = _scores_and_one([kind.fit(own, training, rng) for kind, own in recipes], held_out.query)
        bins = _bins(
            training.user_counts[held_out.users], training.item_counts[held_out.items], *_SUPPORT_EDGES
        )
        # All bins together are drawn towards a plain mean, and each bin towards all together.
        overall = _ridge(scores, held_out.values, _mean_of_the_good(scores, held_out.values), settings.ridge)
        in_bins = (bins == number for number in range(12))
        weights = [
            _ridge(scores[rows], held_out.values[rows], overall, 10 * settings.ridge) for rows in in_bins
        ]
        members = [kind.fit(own, table, rng) for kind, own in recipes]
        shortfalls = dict.fromkeys(member.convergence.shortfall for member in members)
        return cls(
            settings=settings,
            index=table.index,
            members=members,
            convergence=Convergence(shortfall=" ".join(filter(None, shortfalls))),
            weights=np.array(weights),
            user_edges=_SUPPORT_EDGES[0],
            item_edges=_SUPPORT_EDGES[1],
        )

    def _bins(self, users: Any, items: Any) -> Array:
        return _bins(
            self.index.user_counts[users], self.index.item_counts[items], self.user_edges, self.item_edges
        )

    def score(self, query: Query) -> Array:
        return (
            _scores_and_one(self.members, query) * self.weights[self._bins(query.users, query.items)]
        ).sum(1)

    def ranker(self) -> Ranker:
        rankers = [ranker_of(member, by_rating=True) for member in self.members]

        def blended(users: Array) -> Array:
            bins = self._bins(users[:, None], slice(None))
            terms = (
                ranker.scores(users) * self.weights[bins, number] for number, ranker in enumerate(rankers)
            )
            return sum(terms, self.weights[bins, -1])

        return Ranker(blended, patience=sys.maxsize)  # Too slow to score everybody on the off chance.
