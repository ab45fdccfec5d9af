"""The default: the best of our models for each of the two jobs, in one file."""

import copy
from typing import Any, Self

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.models.bayes.model import BayesFactors, BayesSettings
from plsa_cli.models.contract import Parameters, Ranker
from plsa_cli.models.convergence import Convergence
from plsa_cli.models.distribution import Histogram
from plsa_cli.models.index import Index, Query
from plsa_cli.models.lists.blend import ListBlend, ListBlendSettings
from plsa_cli.models.model import Recipe
from plsa_cli.models.table import Table


class AutoSettings(BayesSettings):
    """Those of `bayes-factors`. The lists have none."""

    space = {}

    @property
    def uses_times(self) -> bool:
        return True


class Auto(Parameters):
    """`list-blend` for lists and, if there are ratings, `bayes-factors` for predictions."""

    name = "auto"
    objective = BayesFactors.objective
    settings: AutoSettings

    @classmethod
    def takes_events(cls, settings: AutoSettings) -> bool:
        return True

    @classmethod
    def member_kinds(cls, settings: AutoSettings, index: Index) -> list[Recipe]:
        lists = Recipe(ListBlend, ListBlendSettings())
        return (
            [lists]
            if index.training.events
            else [lists, Recipe(BayesFactors, BayesSettings(**dict(settings)))]
        )

    @classmethod
    def fit(cls, settings: AutoSettings, table: Table, rng: np.random.Generator) -> Self:
        """Each member is just what it would be alone."""
        members = [
            kind.fit(own, table, copy.deepcopy(rng)) for kind, own in cls.member_kinds(settings, table.index)
        ]
        convergence = Convergence() if table.index.training.events else members[1].convergence
        return cls(settings=settings, index=table.index, members=members, convergence=convergence)

    @property
    def _predictor(self) -> Any:
        return self.members[1]

    def score(self, query: Query) -> Array:
        return self._predictor.score(query)

    def variance(self, query: Query) -> Array:
        return self._predictor.variance(query)

    def histogram(self) -> Histogram:
        return self._predictor.histogram()

    def ranker(self) -> Ranker:
        return self._lister.ranker()

    @property
    def _lister(self) -> Any:
        return self.members[0]

    def vectors(self) -> tuple[Array, Array]:
        return self._lister.vectors()

    def similarities(self, items: Array) -> Array:
        return self._lister.similarities(items)

    def contributions(self, user: int, items: Array) -> Array:
        return self._lister.contributions(user, items)
