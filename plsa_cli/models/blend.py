"""A weighted sum of other models, with weights learned from held-out ratings."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field, field_validator

from plsa_cli.arrays import Array
from plsa_cli.errors import PlsaError
from plsa_cli.models import registry
from plsa_cli.models.base import Model, Query, Ranker
from plsa_cli.models.settings import Settings
from plsa_cli.models.stored import Stored
from plsa_cli.models.table import Table

_LECTURE = [
    {"model": "baseline"},
    {"model": "knn-baseline"},
    {"model": "knn-baseline", "over": "users"},
    {"model": "learned-knn"},
    {"model": "factors"},
    {"model": "biased-factors"},
    {"model": "implicit-factors"},
    {"model": "time-factors"},
]
_USER_SUPPORT = 10, 40, 160
_ITEM_SUPPORT = 10, 100
_BINS = (len(_USER_SUPPORT) + 1) * (len(_ITEM_SUPPORT) + 1)


def _create(spec: Mapping[str, Any]) -> Model:
    settings = dict(spec)
    name = str(settings.pop("model", ""))
    if name.lower() == Blend.name:
        raise PlsaError("a blend cannot hold another blend")
    return registry.create(name, settings)


class BlendSettings(Settings):
    space = {"ridge": (3, 30, 300)}

    members: list[dict[str, Any]] | None = Field(None, min_length=1, max_length=64)
    """Model names, or settings with the key `model`. None is the lecture's models that the ratings allow."""
    ridge: float = Field(30, ge=1e-6, le=1e9)

    @field_validator("members", mode="before")
    @classmethod
    def _written_out(cls, members: Any) -> Any:
        if not isinstance(members, list | tuple):
            return members
        models = [_create(spec if isinstance(spec, Mapping) else {"model": spec}) for spec in members]
        return [{"model": model.name, **model.settings.model_dump(mode="json")} for model in models]


def _ridge(features: Array, targets: Array, centre: Array, penalty: float) -> Array:
    normal = features.T @ features + penalty * np.eye(len(centre))
    return centre + np.linalg.solve(normal, features.T @ (targets - features @ centre))


def _bins(user_support: Array, item_support: Array) -> Array:
    return np.digitize(user_support, _USER_SUPPORT) * (len(_ITEM_SUPPORT) + 1) + np.digitize(
        item_support, _ITEM_SUPPORT
    )


class Blend(Model[BlendSettings]):
    """Σ_m w_m r̂_m + w_0, with its own weights for each bin of user and item support.

    The members are fitted without the held-out ratings to learn the weights, and then again with them.
    """

    name = "blend"
    settings_type = BlendSettings
    weights = Stored("bins", "members and one")

    @property
    def needs_times(self) -> bool:
        return any(_create(spec).needs_times for spec in self.settings.members or [])

    @property
    def uses_times(self) -> bool:
        return any(member.uses_times for member in self.members)

    @cached_property
    def members(self) -> list[Model]:
        models = map(_create, self.settings.members or _LECTURE)
        return [model for model in models if self.training.end_time is not None or not model.needs_times]

    def parts(self) -> Mapping[str, Model]:
        return {str(number): member for number, member in enumerate(self.members)}

    def _sizes(self) -> dict[str, int]:
        return super()._sizes() | {"bins": _BINS, "members and one": len(self.members) + 1}

    def _fit_members(self, table: Table, rng: np.random.Generator) -> None:
        for member in self.members:
            member.share_with(self)
            member._check_room(len(table))
            member._learn(member._fit, table, rng)

    def _member_scores(self, query: Query) -> Array:
        return np.stack(
            [*(member._score(query) for member in self.members), np.ones(len(query.users))], axis=1
        )

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        training, held_out = table.hold_out(rng)
        self._fit_members(training, rng)
        scores = self._member_scores(Query(held_out.users, held_out.items, held_out.times))
        bins = _bins(training.user_counts[held_out.users], training.item_counts[held_out.items])
        # All bins together are drawn towards the plain mean, and each bin towards all together.
        equal, ridge = np.append(np.full(len(self.members), 1 / len(self.members)), 0), self.settings.ridge
        overall = _ridge(scores, held_out.values, equal, ridge)
        self.weights = np.array(
            [
                _ridge(scores[bins == at], held_out.values[bins == at], overall, 10 * ridge)
                for at in range(_BINS)
            ]
        )
        self._fit_members(table, rng)

    def _fold_in(self, table: Table, rng: np.random.Generator) -> None:
        self.members = [copy.copy(member) for member in self.members]
        for member in self.members:
            member.share_with(self)
            member._learn(member._fold_in, table, rng)

    def _score(self, query: Query) -> Array:
        bins = _bins(self.user_counts[query.users], self.item_counts[query.items])
        return (self._member_scores(query) * self.weights[bins]).sum(1)

    def _ranker(self) -> Ranker:
        rankers = [
            member._ranker() if member.ranks_by_rating else Model._ranker(member) for member in self.members
        ]

        def blended(users: Array) -> Array:
            bins = _bins(self.user_counts[users, None], self.item_counts)
            terms = (rank(users) * self.weights[bins, number] for number, rank in enumerate(rankers))
            return sum(terms, self.weights[bins, -1])

        return blended
