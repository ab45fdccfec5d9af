"""What every model knows of its training ratings: the ids, the scale, the titles, and who rated what."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from plsa_cli.arrays import Array
from plsa_cli.data.ids import positions
from plsa_cli.data.ratings import SMALL_TIME, Pairs, Ratings
from plsa_cli.data.reading.values import Precedent
from plsa_cli.kernels.layout import offsets
from plsa_cli.models.stored import Arrays, Stored
from plsa_cli.schema import Schema

NO_TIMES = np.zeros(0)


def _pieces(array: Array) -> list[Array]:
    """Small enough that temporaries stay in cache."""
    return np.array_split(array, 1 + len(array) // 2**16)


def _mean_and_spread(values: Array) -> tuple[float, float]:
    """Taken around the first value, so that equal values give just that value and no spread."""
    mean = values[0] + sum((piece - values[0]).sum() for piece in _pieces(values)) / len(values)
    return mean, np.sqrt(sum(np.square(piece - mean).sum() for piece in _pieces(values)) / len(values))


class Training(Schema):
    """The training ratings as a whole, and the standard scale that they set."""

    dataset: str
    caveat: str
    seed: int = Field(ge=0)
    mean: float
    spread: float = Field(ge=0)
    low: float
    high: float
    end_time: float | None
    """None unless every rating had a time."""
    time_unit: str | None = None
    date_order: str | None = None
    events: bool = False
    """Whether the values are counts of events, and no ratings."""
    min_rating: float | None = None
    """If the events are the ratings from this one up."""
    text_ids: list[str] = []
    """`user` or `item`, if the source held those ids as text."""
    column_names: dict[str, str] = {}
    """By role, as `Pairs` has them. Later files may use the same names."""
    updated: int = Field(0, ge=0)
    """How many ratings updates have added or changed since the fit."""

    @classmethod
    def of(cls, ratings: Ratings, seed: int) -> Self:
        (low, high), (mean, spread) = ratings.bounds, _mean_and_spread(ratings.values)
        end_time = None if ratings.times is None or np.isnan(last := ratings.times.max()) else last
        facts = {"mean": mean, "spread": spread, "low": low, "high": high, "end_time": end_time}
        return cls(
            dataset=ratings.name,
            caveat=ratings.caveat,
            seed=seed,
            time_unit=ratings.time_unit,
            date_order=ratings.date_order,
            events=ratings.events,
            min_rating=ratings.min_rating,
            text_ids=sorted(ratings.text_ids),
            column_names=dict(ratings.column_names),
            **facts,
        )

    def widened(self) -> Self:
        """Values that were all the same may differ from here on."""
        return self.model_copy(update={"spread": self.spread or 1.0})

    def after(self, values: Array, times: Array) -> Self:
        """With these standardised ratings taken in. The standard scale stays."""
        low, high = (float(f"{end:.6g}") for end in self.on_scale(np.array([values.min(), values.max()])))
        room = 1e-4 * self.spread  # Standardising rounds.
        changes = {
            "low": low if low < self.low - room else self.low,
            "high": high if high > self.high + room else self.high,
            "end_time": max(self.end_time, float(times.max()))
            if len(times) and self.end_time is not None
            else self.end_time,
            "updated": self.updated + len(values),
        }
        return self.model_copy(update=changes)

    def standardised(self, ratings: Array) -> Array:
        scores = np.empty(len(ratings), np.float32)
        for standardised, piece in zip(_pieces(scores), _pieces(ratings), strict=True):
            standardised[:] = (piece - self.mean) / (self.spread or 1)
        return scores

    def times_or_now(self, times: Array | None, count: int) -> Array:
        if self.end_time is None:
            return NO_TIMES
        if times is None:
            return np.full(count, self.end_time + 1)
        gaps = np.isnan(times)
        return np.where(gaps, self.end_time + 1, times) if gaps.any() else np.require(times, None, ["C", "W"])

    def on_scale(self, scores: Array) -> Array:
        return self.mean + self.spread * scores.astype(np.float64)


class Query(NamedTuple):
    """Pairs to score, as indices. `times` has no gaps, and is empty if training had none."""

    users: Array
    items: Array
    times: Array
    source: Pairs | None = None
    """The same pairs with their own ids, if a user asked for them."""


class Index(Arrays):
    """The last user and the last item have no id and no ratings. They stand for every unknown id."""

    training: Training
    user_ids: Array
    item_ids: Array
    rater_ids: Array
    """The users that the model was trained on. They stay when newcomers take their place in `user_ids`."""
    titles: Mapping[str, str]
    user_counts: Annotated[Array, Stored("user_counts", "users", sums_to="ratings")]
    rated_items: Annotated[Array, Stored("rated_items", "ratings", indexes="items")]
    rated_values: Annotated[
        Array | None, Stored("rated_values", "ratings", when=lambda held: "values" in held)
    ]
    """Standardised. Most model files of version 1 lack them."""
    rated_times: Annotated[
        Array | None, Stored("rated_times", "ratings", dtype=np.float64, when=lambda held: "times" in held)
    ]
    """If the model uses times."""
    item_counts: Annotated[Array, Stored("item_counts", "items", dtype=np.int64)]

    @property
    def n_users(self) -> int:
        return len(self.user_ids) + 1

    @property
    def n_items(self) -> int:
        return len(self.item_ids) + 1

    @property
    def has_times(self) -> bool:
        return self.training.end_time is not None

    @property
    def serves_newcomers(self) -> bool:
        return self.rater_ids is not self.user_ids

    @property
    def sizes(self) -> dict[str, int]:
        counts = {"users": self.n_users, "items": self.n_items, "raters": len(self.rater_ids) + 1}
        return counts | {"ratings": len(self.rated_items)}

    @cached_property
    def starts(self) -> Array:
        """Where each user's ratings start."""
        return offsets(self.user_counts)

    def rows_of(self, user: int) -> slice:
        return slice(self.starts[user], self.starts[user + 1])

    def history_of(self, user: int) -> Array:
        return self.rated_items[self.rows_of(user)]

    def query(self, users: Array, items: Array, times: Array | None = None) -> Query:
        """A pair with no time is for just after the training data ends."""
        return Query(users, items, self.training.times_or_now(times, len(users)))

    def everyone_now(self, count: int) -> tuple[Array, Array]:
        """All users or all items, at the time for which items are ranked."""
        return np.arange(count, dtype=np.int32), self.training.times_or_now(None, count)

    def locate(self, pairs: Pairs) -> Query:
        users = positions(pairs.user_ids, self.user_ids)[pairs.users]
        items = positions(pairs.item_ids, self.item_ids)[pairs.items]
        return self.query(users, items, pairs.times)._replace(source=pairs)

    def pairs_of(self, query: Query) -> Pairs:
        if query.source is not None:
            return query.source
        user_ids, item_ids = np.append(self.user_ids, ""), np.append(self.item_ids, "")
        times = query.times if len(query.times) else None
        return Pairs(
            name="", user_ids=user_ids, item_ids=item_ids, users=query.users, items=query.items, times=times
        )

    def count_unknown(self, query: Query) -> tuple[int, int]:
        """How many rows have an unknown user, and how many an unknown item."""
        return int((query.users == len(self.user_ids)).sum()), int((query.items == len(self.item_ids)).sum())

    def precedent(self, uses_times: bool) -> Precedent:
        """What a file must go with to be read for this model."""
        training, unit = self.training, self.training.time_unit
        if unit is None and training.end_time is not None and training.end_time < SMALL_TIME:
            unit = "seconds"
        size, has_times = int(self.item_counts.sum()), uses_times and self.has_times
        return Precedent(
            "the model",
            training.low,
            training.high,
            size,
            unit,
            has_times,
            training.events,
            training.min_rating,
            training.column_names,
            training.date_order,
        )
