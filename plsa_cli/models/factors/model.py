"""Four models, each with one term more than the last."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.data.ratings import DAY
from plsa_cli.kernels.scoring import dots
from plsa_cli.models.baseline import Biases, bias_ranker
from plsa_cli.models.contract import Iteration, Iterative, Ranker, product_ranker
from plsa_cli.models.factors.descent import Descent
from plsa_cli.models.factors.settings import BiasedSettings, FactorSettings, ImplicitSettings, TimeSettings
from plsa_cli.models.factors.terms import TimeTerms, add_biases, add_implicit, add_time
from plsa_cli.models.index import Index, Query
from plsa_cli.models.stored import Part, Stored
from plsa_cli.models.table import Table
from plsa_cli.models.time_slots import TEN_WEEKS, slot_keys
from plsa_cli.models.updates.correction import SlotEffects, bias_terms, correct
from plsa_cli.models.updates.merging import Change

Readers = dict[str, Callable[[], Any]]
"""For each field beside the factors, what reads it from a descent."""


class Factors(Iterative):
    """μ + q_i · p_u."""

    name = "factors"
    objective = "training RMSE, in standard deviations"
    settings: FactorSettings
    user_factors: Annotated[Array, Stored("user_factors", "users", "factors")]
    item_factors: Annotated[Array, Stored("item_factors", "items", "factors")]

    @classmethod
    def _add_terms(cls, descent: Descent, settings: Any, earlier: Any) -> Readers:
        return {}

    @classmethod
    def _read(cls, descent: Descent, readers: Readers) -> Self:
        settings, variables = descent.settings, descent.variables
        return cls(
            settings=settings,
            index=descent.table.index,
            user_factors=variables.user_factors[:, : settings.factors].copy(),
            item_factors=variables.item_factors[:, : settings.factors].copy(),
            **{field: read() for field, read in readers.items()},
        )

    @classmethod
    def iterate(cls, settings: FactorSettings, table: Table, rng: np.random.Generator) -> Iterator[Iteration]:
        descent = Descent(settings, table, learns_items=True)
        readers = cls._add_terms(descent, settings, None)
        descent.start(rng)
        for error in descent.epochs(cls.name, rng):
            yield Iteration(error, lambda: cls._read(descent, readers))

    def fold_in(self, table: Table, rng: np.random.Generator) -> Self:
        descent = Descent(self.settings, table, learns_items=False)
        descent.variables.item_factors[:, : self.settings.factors] = self.item_factors
        readers = self._add_terms(descent, self.settings, self)
        for _ in descent.epochs(self.name, rng):
            pass
        return self._read(descent, readers)

    def update(self, change: Change, rng: np.random.Generator) -> Self:
        user_factors, item_factors = correct(self, self.score, change, [])
        return replace(self, user_factors=user_factors, item_factors=item_factors)

    def vectors(self) -> tuple[Array, Array]:
        return self.user_factors, self.item_factors

    def score(self, query: Query) -> Array:
        return dots(self.user_factors, query.users, self.item_factors, query.items)

    def ranker(self) -> Ranker:
        return product_ranker([self.user_factors], [self.item_factors])


class BiasedFactors(Factors):
    """μ + b_u + b_i + q_i · p_u, often called SVD."""

    name = "biased-factors"
    settings: BiasedSettings
    biases: Annotated[Biases, Part()]

    @classmethod
    def _add_terms(cls, descent: Descent, settings: Any, earlier: Any) -> Readers:
        return {"biases": add_biases(descent, settings, earlier and earlier.biases)}

    def update(self, change: Change, rng: np.random.Generator, effects: Sequence[SlotEffects] = ()) -> Self:
        users, items = bias_terms(change)
        user_factors, item_factors = correct(self, self.score, change, [users, items, *effects])
        biases = replace(
            self.biases, users=self.biases.users + users.steps, items=self.biases.items + items.steps
        )
        return replace(self, biases=biases, user_factors=user_factors, item_factors=item_factors)

    def score(self, query: Query) -> Array:
        return self.biases.at(query) + super().score(query)

    def ranker(self) -> Ranker:
        return bias_ranker(self.biases.users, self.biases.items, (self.user_factors, self.item_factors))


class ImplicitFactors(BiasedFactors):
    """SVD++: μ + b_u + b_i + q_i · (p_u + Σ y_j / √n_u). `user_factors` holds the whole bracket."""

    name = "implicit-factors"
    settings: ImplicitSettings
    implicit_vectors: Annotated[Array, Stored("implicit_vectors", "items", "factors")]

    @classmethod
    def _add_terms(cls, descent: Descent, settings: Any, earlier: Any) -> Readers:
        readers = super()._add_terms(descent, settings, earlier)
        return readers | {
            "implicit_vectors": add_implicit(descent, settings, earlier and earlier.implicit_vectors)
        }


class TimeFactors(ImplicitFactors):
    """timeSVD++: SVD++ with a bias per user and day, one per item and ten weeks, and drifting users."""

    name = "time-factors"
    settings: TimeSettings
    time: Annotated[TimeTerms, Part()]

    @classmethod
    def likely_sizes(cls, settings: TimeSettings, index: Index) -> dict[str, int]:
        return dict.fromkeys(["days", "bins"], len(index.rated_items) // 10)

    @classmethod
    def _add_terms(cls, descent: Descent, settings: Any, earlier: Any) -> Readers:
        readers = super()._add_terms(descent, settings, earlier)
        return readers | {"time": add_time(descent, settings, earlier and earlier.time)}

    def update(self, change: Change, rng: np.random.Generator, effects: Sequence[SlotEffects] = ()) -> Self:
        fresh, time, settings = change.fresh, self.time, self.settings
        user_counts, item_counts = change.earlier_counts
        day_keys, bin_keys = (
            slot_keys(fresh.users, fresh.times, DAY),
            slot_keys(fresh.items, fresh.times, TEN_WEEKS),
        )
        days = SlotEffects((time.day_keys, time.day_biases), day_keys, user_counts, settings.day_shrinkage)
        bins = SlotEffects((time.bin_keys, time.bin_biases), bin_keys, item_counts, settings.bin_shrinkage)
        corrected = super().update(change, rng, [days, bins])
        (day_keys, day_biases), (bin_keys, bin_biases) = days.corrected(), bins.corrected()
        time = replace(
            time, day_keys=day_keys, day_biases=day_biases, bin_keys=bin_keys, bin_biases=bin_biases
        )
        return replace(corrected, time=time)

    def score(self, query: Query) -> Array:
        user_terms, drift = self.time.of_users(query.users, query.times)
        scores = super().score(query) + user_terms + self.time.of_items(query.items, query.times)
        if self.time.factor_slopes is not None:
            scores += drift * dots(self.time.factor_slopes, query.users, self.item_factors, query.items)
        return scores

    def ranker(self) -> Ranker:
        index, tastes = self.index, self.user_factors
        user_terms, drift = self.time.of_users(*index.everyone_now(index.n_users))
        item_terms = self.time.of_items(*index.everyone_now(index.n_items))
        if self.time.factor_slopes is not None:
            tastes = tastes + drift[:, None] * self.time.factor_slopes
        return bias_ranker(
            self.biases.users + user_terms, self.biases.items + item_terms, (tastes, self.item_factors)
        )
