"""What every model shares: ids, the rating scale, unknown users and items, and top-N lists."""

import copy
from collections.abc import Callable, Mapping
from typing import ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from plsa_cli import cores, memory
from plsa_cli.arrays import Array
from plsa_cli.data.ids import positions
from plsa_cli.data.ratings import SMALL_TIME, Pairs, Ratings
from plsa_cli.data.reading.values import Precedent
from plsa_cli.errors import FitError, PlsaError
from plsa_cli.kernels.layout import offsets, rows_in
from plsa_cli.kernels.scoring import best_of_rows
from plsa_cli.models.settings import Settings
from plsa_cli.models.stored import Stored, declared
from plsa_cli.models.table import NO_TIMES, Table
from plsa_cli.models.time_terms import check_owners
from plsa_cli.models.training import Training
from plsa_cli.progress import log, track

S = TypeVar("S", bound=Settings)

Ranker = Callable[[Array], Array]
"""Given some users, their scores for every item."""


class Query(NamedTuple):
    """Pairs to score, on the model's indices. `times` has no gaps, and is empty if training had none."""

    users: Array
    items: Array
    times: Array


class Model(Generic[S]):
    """A model adds `_fit`, `_score` and `_fold_in`, which work on indices and standardised ratings."""

    name: ClassVar[str]
    settings_type: ClassVar[type[Settings]] = Settings
    history_of: ClassVar[str] = ""
    """What `history` holds after each iteration."""
    scores_a_batch: ClassVar[int] = 1 << 22

    user_counts = Stored("users", sums_to="ratings")
    rated_items = Stored("ratings", indexes="items")
    item_counts = Stored("items", dtype=np.int64)

    training: Training
    user_ids: Array
    rater_ids: Array
    """The users that the model was trained on. They stay when newcomers take their place in `user_ids`."""
    item_ids: Array
    titles: Mapping[str, str]

    def __init__(self, settings: S) -> None:
        self.settings = settings
        self.history: list[float] = []

    # What a model defines.

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def _score(self, query: Query) -> Array:
        raise NotImplementedError

    def _fold_in(self, table: Table, rng: np.random.Generator) -> None:
        """Replace the arrays over users with the newcomers', and keep the rest."""
        raise NotImplementedError

    # What a model may define.

    @property
    def needs_times(self) -> bool:
        return False

    @property
    def uses_times(self) -> bool:
        return self.needs_times

    @property
    def ranks_by_rating(self) -> bool:
        return True

    def _ranker(self) -> Ranker:
        def every_item(users: Array) -> Array:
            items = np.tile(np.arange(self.n_items, dtype=np.int32), len(users))
            return self._score(self._query(np.repeat(users, self.n_items), items)).reshape(len(users), -1)

        return every_item

    def _variance(self, query: Query) -> Array:
        raise PlsaError(f"{self.name} gives no uncertainty. Use bayes-factors, prior-plsa or plsa.")

    def _explain(self, query: Query, most: int) -> tuple[Array, Array]:
        raise PlsaError(f"{self.name} has no neighbours to name. Use knn, knn-baseline or learned-knn.")

    @property
    def neighbour_ids(self) -> Array:
        return self.item_ids

    def parts(self) -> Mapping[str, "Model"]:
        """The models inside this one."""
        return {}

    def share_with(self, whole: "Model") -> None:
        """As a part of `whole`, take on its ids, its scale and its record of who rated what."""
        shared = "training", "user_ids", "rater_ids", "item_ids", "user_counts", "rated_items", "item_counts"
        vars(self).update({name: vars(whole)[name] for name in shared if name in vars(whole)})

    # Fitting.

    def fit(self, ratings: Ratings, seed: int = 0, validation: Array | None = None) -> Self:
        ratings = ratings.compact()
        self._check_times(ratings)
        self.training = Training.of(ratings, seed)
        self.user_ids = self.rater_ids = ratings.user_ids
        self.item_ids = ratings.item_ids
        self.titles = {item: ratings.titles[item] for item in self.item_ids if item in ratings.titles}
        if self.uses_times and ratings.times is not None and self.training.end_time is None:
            log.warning(f"Some rows of {ratings.name} have no time, so {self.name} leaves time out.")
        if self.uses_times and self.training.end_time is not None:
            check_owners(max(self.n_users, self.n_items))
        self._check_room(len(ratings))
        table = self._table(ratings, ratings.items, validation)
        del ratings  # On a large set this frees gigabytes, unless the caller keeps it.
        self.item_counts = table.item_counts
        self._learn(self._fit, table, np.random.default_rng(seed))
        return self

    def for_newcomers(self, ratings: Ratings) -> Self:
        """This model with other users, learned from their ratings of known items. Nothing is retrained."""
        items = positions(ratings.item_ids, self.item_ids)[ratings.items]
        known = items < len(self.item_ids)
        other = copy.copy(self)
        other.user_ids = ratings.user_ids
        table = other._table(ratings.take(known), items[known])
        other._learn(other._fold_in, table, np.random.default_rng(self.training.seed))
        return other

    def _table(self, ratings: Ratings, items: Array, validation: Array | None = None) -> Table:
        values = self.training.standardised(ratings.values)
        users, items = (np.require(column, np.int32, ["C", "W"]) for column in (ratings.users, items))
        times = self._query(users, items, ratings.times).times if self.uses_times else NO_TIMES
        return Table(users, items, values, times, self.n_users, self.n_items, validation).sorted_by_user()

    def _learn(
        self, learn: Callable[[Table, np.random.Generator], None], table: Table, rng: np.random.Generator
    ) -> None:
        self._remember(table)
        try:
            with cores.occupied(), np.errstate(all="ignore"):  # Numbers that run away are caught below.
                learn(table, rng)
            fault = self.fault()
        except np.linalg.LinAlgError as error:
            fault = str(error).lower()
        if fault:
            raise FitError(f"Fitting {self.name} failed: {fault}. Try less extreme settings.")

    def _remember(self, table: Table) -> None:
        self.user_counts, self.rated_items = table.user_counts, table.items

    def _check_times(self, ratings: Ratings) -> None:
        if self.needs_times:
            ratings.require_times(f"The model {self.name}")

    def _check_room(self, ratings: int) -> None:
        sizes = self._largest_sizes(ratings) | self._sizes()
        needed = sum(4.0 * np.prod([float(sizes[axis]) for axis in array.axes]) for array in self.stored())
        remedy = "Use fewer states, factors, neighbours or restarts, or a lower rank."
        memory.require(3 * needed, f"Fitting {self.name} to these ratings", remedy)

    # Its arrays.

    @property
    def n_users(self) -> int:
        return len(self.user_ids) + 1

    @property
    def n_items(self) -> int:
        return len(self.item_ids) + 1

    def stored(self) -> list[Stored]:
        return [array for array in declared(type(self)) if array.when(self)]

    def _sizes(self) -> dict[str, int]:
        whole_numbers = {key: value for key, value in self.settings if type(value) is int}
        return whole_numbers | {"one": 1, "two": 2, "three": 3, "users": self.n_users, "items": self.n_items}

    def _largest_sizes(self, ratings: int) -> dict[str, int]:
        """Of the axes whose length only a fit can tell."""
        return {"ratings": ratings}

    def fault(self) -> str | None:
        """What makes the arrays unfit for scoring, if anything."""
        sizes = self._sizes()
        for check in (Stored.fault_of_shape, Stored.fault_of_values):
            for array in self.stored():
                if fault := check(array, vars(self)[array.name], sizes):
                    return f"{array.name} {fault}"
        return next(filter(None, (part.fault() for part in self.parts().values())), None)

    # Scoring.

    def _query(self, users: Array, items: Array, times: Array | None = None) -> Query:
        if self.training.end_time is None:
            return Query(users, items, NO_TIMES)
        now = self.training.end_time + 1
        if times is None:
            return Query(users, items, np.full(len(users), now))
        gaps = np.isnan(times)
        return Query(
            users, items, np.where(gaps, now, times) if gaps.any() else np.require(times, None, ["C", "W"])
        )

    def _everyone_now(self, count: int) -> tuple[Array, Array]:
        """All users or all items, at the time for which items are ranked."""
        everyone = np.arange(count, dtype=np.int32)
        return everyone, self._query(everyone, everyone).times

    @property
    def precedent(self) -> Precedent:
        training = self.training
        has_times = self.uses_times and training.end_time is not None
        unit = training.time_unit or (
            "seconds" if has_times and (training.end_time or 0) < SMALL_TIME else None
        )
        return Precedent(
            "the model", training.low, training.high, int(self.item_counts.sum()), unit, has_times
        )

    def locate(self, pairs: Pairs | Query) -> Query:
        if isinstance(pairs, Query):
            return pairs
        users = positions(pairs.user_ids, self.user_ids)[pairs.users]
        return self._query(users, positions(pairs.item_ids, self.item_ids)[pairs.items], pairs.times)

    def count_unknown(self, pairs: Pairs | Query) -> tuple[int, int]:
        """How many rows have an unknown user, and how many an unknown item."""
        users, items, _ = self.locate(pairs)
        return int((users == len(self.user_ids)).sum()), int((items == len(self.item_ids)).sum())

    def predict(self, pairs: Pairs | Query) -> Array:
        with cores.occupied():
            scores = self._score(self.locate(pairs))
        return self.training.on_scale(scores).clip(self.training.low, self.training.high)

    def deviation(self, pairs: Pairs | Query) -> Array:
        """The standard deviation of each rating around its prediction."""
        with cores.occupied():
            return self.training.spread * np.sqrt(self._variance(self.locate(pairs)), dtype=np.float64)

    def explain(self, pairs: Pairs | Query, most: int) -> tuple[Array, Array]:
        """The neighbours that move each prediction most (-1 for none), and by how much."""
        neighbours, terms = self._explain(self.locate(pairs), most)
        return neighbours, self.training.spread * terms.astype(np.float64)

    def top_items(self, users: Array, top: int, min_ratings: int = 1) -> tuple[Array, Array]:
        """Each user's best unrated items and their unclipped scores. Item -1 fills a list that runs out."""
        top, starts = min(top, len(self.item_ids)), offsets(self.user_counts)
        memory.require(
            60.0 * len(users) * top, f"Listing {top:,} items for {len(users):,} users", "Ask for fewer."
        )
        if not len(users):
            return np.zeros((0, top), np.int32), np.zeros((0, top))
        too_rare = np.flatnonzero(self.item_counts < max(min_ratings, 1))

        def best(batch: Array) -> tuple[Array, Array]:
            scores = np.require(rank(batch), np.float32, ["C", "W"])
            owners, rows = rows_in(starts, batch)
            scores[owners, self.rated_items[rows]] = scores[:, too_rare] = -np.inf
            return best_of_rows(scores, top)

        size = max(self.scores_a_batch // self.n_items, 16)
        batches = [users[at : at + size].astype(np.int32) for at in range(0, len(users), size)]
        lists = []
        with cores.occupied():
            rank, step = self._ranker(), 16 * cores.limit()
            for at in track(range(0, len(batches), step), "Ranking"):
                lists += cores.map_parts(best, batches[at : at + step])
        items, scores = (np.concatenate(part) for part in zip(*lists, strict=True))
        scores[items < 0] = 0
        return items, self.training.on_scale(scores) if self.ranks_by_rating else scores.astype(np.float64)


def product_ranker(user_side: list[Array], item_side: list[Array]) -> Ranker:
    """For scores that are sums of inner products, each of an array over users with one over items."""
    left, right = (
        np.concatenate([part.reshape(len(part), -1) for part in side], axis=1, dtype=np.float32)
        for side in (user_side, item_side)
    )
    right = np.ascontiguousarray(right.T)
    return lambda users: left[users] @ right
