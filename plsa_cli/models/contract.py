"""What a model is: fitting returns its parameters, and protocols say what those can do.

Everything here works on indices and standardised ratings. `model.py` turns ids and ratings into those, and back.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self, get_type_hints, runtime_checkable

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.products import times_vector
from plsa_cli.models.convergence import Convergence
from plsa_cli.models.distribution import Histogram
from plsa_cli.models.index import Index, Query
from plsa_cli.models.settings import Settings
from plsa_cli.models.stored import Arrays
from plsa_cli.models.table import Table
from plsa_cli.models.updates.merging import Change
from plsa_cli.progress import track


class Parameters(Arrays):
    """A model annotates `settings` with its own class of settings, and declares its arrays."""

    name: ClassVar[str]
    has_luck: ClassVar[bool] = True
    """Whether the seed can change the fit."""
    room: ClassVar[tuple[float, str]] = (
        3,
        "Use fewer states, factors, neighbours or restarts, or a lower rank.",
    )
    """The memory that a fit takes, as a multiple of its arrays', and what to do if there is less."""

    settings: Settings
    index: Index
    members: Sequence["Parameters"] = ()
    """The models inside this one. They share its index."""
    convergence: Convergence = field(default_factory=Convergence)

    @classmethod
    def fit(cls, settings: Any, table: Table, rng: np.random.Generator) -> Self:
        raise NotImplementedError

    @classmethod
    def settings_type(cls) -> type[Settings]:
        return get_type_hints(cls)["settings"]

    @classmethod
    def takes_events(cls, settings: Any) -> bool:
        return not issubclass(cls, PredictsRatings)

    @classmethod
    def member_kinds(cls, settings: Any, index: Index) -> Sequence[tuple[type["Parameters"], Settings]]:
        return []

    @classmethod
    def likely_sizes(cls, settings: Any, index: Index) -> dict[str, int]:
        """Of the axes whose length only a fit can tell, to judge its memory by."""
        return {}


class Iteration(NamedTuple):
    objective: float
    parameters: Callable[[], Any]
    """Builds the parameters as they stand. Call it before asking for the next iteration."""
    chain: int = 0


class Iterative(Parameters):
    """Progress, early stopping, learning curves and benchmarks all read the one loop, `iterate`."""

    objective: ClassVar[str]
    """What its histories hold for each iteration."""

    @classmethod
    def iterate(cls, settings: Any, table: Table, rng: np.random.Generator) -> Iterator[Iteration]:
        raise NotImplementedError

    @classmethod
    def most_iterations(cls, settings: Any) -> int:
        return getattr(settings, "chains", 1) * settings.max_iterations

    @classmethod
    def fit(cls, settings: Any, table: Table, rng: np.random.Generator) -> Self:
        histories: list[list[float]] = [[] for _ in range(getattr(settings, "chains", 1))]
        most = cls.most_iterations(settings)
        for last in track(cls.iterate(settings, table, rng), f"Fitting {cls.name}", most):
            histories[last.chain].append(float(last.objective))
        parameters = last.parameters()
        return replace(
            parameters, convergence=parameters.convergence.model_copy(update={"histories": histories})
        )


class Ranker(NamedTuple):
    scores: Callable[[Array], Array]
    """Given some users, their scores for every item."""
    are_ratings: bool = True
    """Whether the scores are predicted ratings."""
    batch: int = 1 << 22
    """How many scores to ask for at once."""
    of_one: Callable[[int], Array] | None = None
    """One user's scores, if they take only microseconds."""
    patience: int = 0
    """How many single users to score directly, before everybody is scored once and for all."""
    sides: tuple[Array, Array] | None = None
    """User and item vectors, biases included, whose inner products give the ranking."""


@runtime_checkable
class PredictsRatings(Protocol):
    def score(self, query: Query) -> Array: ...


@runtime_checkable
class RanksItems(Protocol):
    """A model that predicts ratings ranks by them, and needs this only to be faster or to rank otherwise."""

    def ranker(self) -> Ranker: ...


@runtime_checkable
class FoldsInUsers(Protocol):
    """A model with no arrays over users takes newcomers as it is."""

    def fold_in(self, table: Table, rng: np.random.Generator) -> Any:
        """The same parameters, with the table's users and index in place of their own."""


@runtime_checkable
class Updates(Protocol):
    """A model without this has a closed form or next to no cost, and is simply computed again."""

    def update(self, change: Change, rng: np.random.Generator) -> Any:
        """Its arrays have already grown to the new index."""


@runtime_checkable
class HasVectors(Protocol):
    def vectors(self) -> tuple[Array, Array]:
        """Of the users' tastes and of the items, without biases."""


@runtime_checkable
class RelatesItems(Protocol):
    """A model with vectors relates items by their cosines, and needs this only to do otherwise."""

    def similarities(self, items: Array) -> Array:
        """A row over all items for each of these. 0 or less means unrelated."""


@runtime_checkable
class ExplainsLists(Protocol):
    """A model with vectors is explained through those, and needs this only to do better."""

    def contributions(self, user: int, items: Array) -> Array:
        """For each of these items, what each item of the user's history adds to its score."""


@runtime_checkable
class GivesVariance(Protocol):
    def variance(self, query: Query) -> Array: ...

    def histogram(self) -> Histogram: ...


@runtime_checkable
class NamesNeighbours(Protocol):
    def neighbours(self, query: Query, most: int) -> tuple[Array, Array, Array]:
        """The neighbours' ids; and for each pair, those that move it most (-1 for none) and by how much."""


@runtime_checkable
class HasCommunities(Protocol):
    def communities(self, top: int) -> list[tuple[float, Array]]:
        """Each one's number of users, and the items that set it apart."""


def ranker_of(parameters: Any, by_rating: bool = False) -> Ranker:
    if isinstance(parameters, RanksItems) and ((own := parameters.ranker()).are_ratings or not by_rating):
        return own
    return rating_ranker(parameters)


def rating_ranker(parameters: Any) -> Ranker:
    index = parameters.index

    def every_item(users: Array) -> Array:
        items = np.tile(np.arange(index.n_items, dtype=np.int32), len(users))
        return parameters.score(index.query(np.repeat(users, index.n_items), items)).reshape(len(users), -1)

    return Ranker(every_item)


def folded_in(parameters: Any, table: Table, rng: np.random.Generator) -> Any:
    if isinstance(parameters, FoldsInUsers):
        return parameters.fold_in(table, rng)
    members = [folded_in(member, table, rng) for member in parameters.members]
    return replace(parameters, index=table.index, members=members)


def updated(parameters: Parameters, change: Change, rng: np.random.Generator) -> Any:
    index, earlier = change.table.index, parameters.index
    if parameters.members:
        return replace(
            parameters, index=index, members=[updated(member, change, rng) for member in parameters.members]
        )
    if not isinstance(parameters, Updates):
        return parameters.fit(parameters.settings, change.table, rng)
    grown = parameters.grown(
        {"users": index.n_users - earlier.n_users, "items": index.n_items - earlier.n_items}
    )
    return replace(grown, index=index).update(change, rng)


def product_ranker(user_side: list[Array], item_side: list[Array], are_ratings: bool = True) -> Ranker:
    """For scores that are sums of inner products, each of an array over users with one over items."""
    left, right = (
        np.concatenate([part.reshape(len(part), -1) for part in side], axis=1, dtype=np.float32)
        for side in (user_side, item_side)
    )
    right = np.ascontiguousarray(right.T)
    return Ranker(
        lambda users: left[users] @ right,
        are_ratings,
        batch=max(
            1 << 19, 96 * right.shape[1]
        ),  # The scores stay in cache, as far as BLAS still gets enough rows.
        of_one=lambda user: times_vector(left[user], right),
        sides=(left, right.T),
    )
