"""Fitting a model to ratings, and using it on ids and on the ratings' own scale."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from plsa_cli import cores, memory
from plsa_cli.arrays import Array
from plsa_cli.data.ids import extended, positions
from plsa_cli.data.ratings import Pairs, Ratings
from plsa_cli.data.reading.values import Precedent
from plsa_cli.errors import FitError, PlsaError
from plsa_cli.models import contract, registry
from plsa_cli.models.contract import Parameters, Ranker
from plsa_cli.models.index import Index, Query, Training
from plsa_cli.models.serving.lists import NO_FILTERS, Filters, Lister
from plsa_cli.models.settings import Settings
from plsa_cli.models.table import Table
from plsa_cli.models.time_slots import check_owners
from plsa_cli.models.updates.merging import histories_in, merged
from plsa_cli.progress import log


class Recipe(NamedTuple):
    """A model before its fit."""

    kind: type[Parameters]
    settings: Settings

    @classmethod
    def of(cls, name: str, settings: dict[str, Any] | None = None, where: str | None = None) -> "Recipe":
        """`where` says, in a message, whose settings these are."""
        kind = registry.kind_of(name, where or "model")
        return cls(kind, kind.settings_type().parse(dict(settings or {}), where or name))

    def check(self, ratings: Ratings) -> None:
        if ratings.events and not self.kind.takes_events(self.settings):
            fitting = [
                name
                for name in registry.MODELS
                if Recipe.of(name).kind.takes_events(Recipe.of(name).settings)
            ]
            raise PlsaError(
                f"{ratings.name} holds events and no ratings that differ, so {self.kind.name} has nothing to predict. "
                f"Use one of: {', '.join(fitting)}; or prior-plsa with prediction=free."
                + " A class of your own needs the method rank."
                * (self.kind.name not in registry.MODELS)
            )
        if self.settings.needs_times:
            ratings.require_times(f"The model {self.kind.name}")

    def table(self, ratings: Ratings, seed: int, validation: Array | None = None) -> Table:
        ratings, name, settings = ratings.compact(), self.kind.name, self.settings
        self.check(ratings)
        training = Training.of(ratings, seed)
        if settings.uses_times and training.end_time is not None:
            check_owners(max(len(ratings.user_ids), len(ratings.item_ids)) + 1)
        elif settings.uses_times and ratings.times is not None:
            log.warning(f"Some rows of {ratings.name} have no time, so {name} leaves time out.")
        table = Table.of(ratings, training, settings.uses_times, validation)
        # Only a user's own class needs the ratings as they were read.
        return table if name in registry.MODELS else replace(table, source=ratings)

    def fit(self, ratings: Ratings, seed: int = 0, validation: Array | None = None) -> "Model":
        table = self.table(ratings, seed, validation)
        del ratings  # On a large set this frees gigabytes, unless the caller keeps it.
        self.check_room(table)
        return _learned(
            self.kind.name, lambda: self.kind.fit(self.settings, table, np.random.default_rng(seed))
        )

    def check_room(self, table: Table) -> None:
        multiple, remedy = self.kind.room
        memory.require(
            multiple * self._bytes(table.index), f"Fitting {self.kind.name} to {len(table):,} rows", remedy
        )

    def _bytes(self, index: Index) -> float:
        kind, settings = self
        sizes: dict[Any, int] = kind.likely_sizes(settings, index) | settings.sizes | index.sizes
        shapes = (array.axes for array in kind.declared((settings, index)))
        own = sum(
            4.0 * prod(axis if isinstance(axis, int) else sizes[axis] for axis in axes) for axes in shapes
        )
        return own + sum(Recipe(*member)._bytes(index) for member in kind.member_kinds(settings, index))


def fault_of(parameters: Parameters) -> str | None:
    own = parameters.fault(parameters.settings.sizes | parameters.index.sizes)
    return own or next(filter(None, map(fault_of, parameters.members)), None)


def _learned(name: str, learn: Callable[[], Parameters]) -> "Model":
    try:
        with cores.occupied(), np.errstate(all="ignore"):  # Numbers that run away are caught below.
            parameters = learn()
        fault = fault_of(parameters)
    except np.linalg.LinAlgError as error:
        fault = str(error).lower()
    if fault:
        raise FitError(f"Fitting {name} failed: {fault}. Try less extreme settings.")
    return Model(parameters)


@dataclass(frozen=True, eq=False)
class Model:
    parameters: Parameters

    @property
    def name(self) -> str:
        return self.parameters.name

    @property
    def settings(self) -> Settings:
        return self.parameters.settings

    @property
    def index(self) -> Index:
        return self.parameters.index

    @cached_property
    def precedent(self) -> Precedent:
        return self.index.precedent(self.settings.uses_times)

    @property
    def predicts(self) -> bool:
        return isinstance(self.parameters, contract.PredictsRatings) and not self.index.training.events

    @property
    def is_due_for_a_fit(self) -> bool:
        return self.index.training.updated > len(self.index.rated_items) / 5

    @property
    def gives_variance(self) -> bool:
        return self.predicts and isinstance(self.parameters, contract.GivesVariance)

    def _predictor(self, capability: type, lack: str) -> Any:
        if self.index.training.events:
            raise PlsaError(f"{self.name} was trained on events, so it predicts no ratings. Use recommend.")
        return self.able_to(capability, lack)

    def able_to(self, capability: Any, lack: str) -> Any:
        """The parameters, or a refusal that names the models that have the capability."""
        if not isinstance(self.parameters, capability):
            raise PlsaError(f"{self.name} {lack}. Use one of: {', '.join(registry.names_with(capability))}.")
        return self.parameters

    def _require_ratings(self, why: str) -> None:
        if self.index.rated_values is None or (self.precedent.has_times and self.index.rated_times is None):
            raise PlsaError(
                f"This model file of version 1 does not hold its ratings, {why} Train it again, once."
            )

    def for_newcomers(self, ratings: Ratings, with_histories: bool = False) -> "Model":
        """This model with other users, learned from their ratings of known items. Nothing is retrained.

        `with_histories` adds what the model holds of those that it knows.
        """
        index = self.index
        if any("users" in array.axes for array in self.parameters.declared((self.settings, index))):
            self.able_to(contract.FoldsInUsers, "takes no newcomers")
        items = positions(ratings.item_ids, index.item_ids)[ratings.items]
        known = replace(ratings, item_ids=index.item_ids, items=items, titles={}).take(
            items < len(index.item_ids)
        )
        text_ids = {"user"} & ratings.text_ids | {"item"} & set(index.training.text_ids)
        training = index.training.widened().model_copy(update={"text_ids": sorted(text_ids)})
        table = Table.of(known, training, self.settings.uses_times)
        places = positions(ratings.user_ids, index.user_ids)
        if with_histories and (places < len(index.user_ids)).any():
            self._require_ratings("so neither this nor `plsa update` can add to a known user's history.")
            table = merged(histories_in(index, table, places), table).table
        theirs = replace(
            table.index, rater_ids=index.rater_ids, titles=index.titles, item_counts=index.item_counts
        )
        rng = np.random.default_rng(index.training.seed)
        return _learned(
            self.name, lambda: contract.folded_in(self.parameters, replace(table, index=theirs), rng)
        )

    def updated(self, ratings: Ratings) -> "Model":
        """This model with more ratings. New users and items follow the old ones, which keep their places."""
        index = self.index
        if index.serves_newcomers:
            raise PlsaError("This model serves newcomers only. Update the one that it was made from.")
        self._require_ratings("so it cannot be updated.")
        user_ids, item_ids = (
            extended(index.user_ids, ratings.user_ids),
            extended(index.item_ids, ratings.item_ids),
        )
        ratings = replace(
            ratings,
            user_ids=user_ids,
            item_ids=item_ids,
            users=positions(ratings.user_ids, user_ids)[ratings.users],
            items=positions(ratings.item_ids, item_ids)[ratings.items],
            titles={**index.titles, **ratings.titles},
        )
        new = Table.of(ratings, index.training.widened(), self.settings.uses_times)
        change = merged(histories_in(index, new), new)
        if not len(change.fresh):
            return self
        training = new.index.training.after(change.fresh.values, change.fresh.times)
        change = replace(
            change, table=replace(change.table, index=replace(change.table.index, training=training))
        )
        Recipe(type(self.parameters), self.settings).check_room(change.table)
        rng = np.random.default_rng(index.training.seed)
        return _learned(self.name, lambda: contract.updated(self.parameters, change, rng))

    def locate(self, pairs: Pairs | Query) -> Query:
        return pairs if isinstance(pairs, Query) else self.index.locate(pairs)

    def predict(self, pairs: Pairs | Query) -> Array:
        parameters = self._predictor(contract.PredictsRatings, "predicts no ratings")
        training = self.index.training
        with cores.occupied():
            scores = parameters.score(self.locate(pairs))
        return training.on_scale(scores).clip(training.low, training.high)

    def deviation(self, pairs: Pairs | Query) -> Array:
        """The standard deviation of each rating around its prediction."""
        parameters = self._predictor(contract.GivesVariance, "gives no uncertainty")
        training = self.index.training
        with cores.occupied():
            deviations = training.spread * np.sqrt(parameters.variance(self.locate(pairs)), dtype=np.float64)
        return np.minimum(deviations, (training.high - training.low) / 2)  # No more is possible on the scale.

    def chances_at_least(self, pairs: Pairs | Query, predictions: Array, rating: float) -> Array:
        parameters = self._predictor(contract.GivesVariance, "gives no probabilities")
        training, query = self.index.training, self.locate(pairs)
        if not (isinstance(rating, Real) and training.low <= rating <= training.high):
            raise PlsaError(
                f"--at-least takes a number from {training.low:g} to {training.high:g}, not {rating!r}."
            )
        if not len(parameters.histogram().levels):
            raise PlsaError("This model file of version 1 gives no probabilities. Train it again, once.")
        means, (threshold,) = training.standardised(predictions), training.standardised(np.array([rating]))
        with cores.occupied():
            return parameters.histogram().chances_at_least(means, parameters.variance(query), threshold)

    def ranked_probability_scores(self, predictions: Array, deviations: Array, ratings: Array) -> Array:
        """Empty for a model file of version 1."""
        histogram = self._predictor(contract.GivesVariance, "gives no probabilities").histogram()
        if not len(histogram.levels):
            return np.zeros(0)
        training = self.index.training.widened()
        means, variances = training.standardised(predictions), (deviations / training.spread) ** 2
        scores = histogram.ranked_probability_scores(means, variances, training.standardised(ratings))
        return training.spread * scores

    def neighbours(self, pairs: Pairs | Query, most: int) -> tuple[Array, Array, Array]:
        parameters = self.able_to(contract.NamesNeighbours, "has no neighbours to name")
        ids, neighbours, terms = parameters.neighbours(self.locate(pairs), most)
        return ids, neighbours, self.index.training.spread * terms.astype(np.float64)

    @cached_property
    def ranker(self) -> Ranker:
        with cores.occupied():
            return contract.ranker_of(self.parameters)

    @cached_property
    def lister(self) -> Lister:
        return Lister(self.index, self.ranker)

    def top_items(
        self, users: Array, top: int, filters: Filters = NO_FILTERS, by_lot: bool = False
    ) -> tuple[Array, Array]:
        """Each user's best unrated items and their unclipped scores. Item -1 fills a list that runs out.

        Equal scores go in the order of the ids, or `by_lot`, so that a metric does not credit that order.
        """
        return self.lister.of_many(users, top, filters, by_lot)

    def lists_to_score(self, test: Pairs, item_ids: Array, top: int) -> Array:
        """For each user who has a test row, in order, their list as places in `item_ids`."""
        users = positions(test.user_ids[np.flatnonzero(np.bincount(test.users))], self.index.user_ids)
        items, _ = self.top_items(users, top, by_lot=True)
        return np.append(positions(self.index.item_ids, item_ids), np.int32(-1))[items]
