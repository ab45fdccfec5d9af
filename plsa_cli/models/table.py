"""Ratings as a model sees them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.data.ratings import Ratings
from plsa_cli.kernels.layout import Rows, counts_of, group, offsets
from plsa_cli.models.index import NO_TIMES, Index, Query, Training


@dataclass(frozen=True, eq=False)
class Table:
    """Standardised float32 ratings on int32 indices, user by user.

    The last user and the last item have no ratings, so what a model learns for an empty row is its fallback.
    """

    users: Array
    items: Array
    values: Array
    times: Array
    """Empty unless every rating has a time and the model uses it."""
    user_counts: Array
    item_counts: Array
    index: Index
    validation: Array | None = None
    """A mask of the rows to hold out, for a model that needs some. Its final fit uses them too."""
    source: Ratings | None = None
    """The ratings as they were read, for a user's own class."""

    @classmethod
    def of(cls, ratings: Ratings, training: Training, timed: bool, validation: Array | None = None) -> Self:
        users, items = (np.require(column, np.int32, ["C", "W"]) for column in (ratings.users, ratings.items))
        values = training.standardised(ratings.values)
        times = training.times_or_now(ratings.times, len(users)) if timed else NO_TIMES
        user_counts = counts_of(users, len(ratings.user_ids) + 1)
        item_counts = counts_of(items, len(ratings.item_ids) + 1)
        if (users[1:] < users[:-1]).any():
            order = group(users, len(user_counts)).order
            users, items, values, times = _rows(order, users, items, values, times)
            validation = None if validation is None else validation[order]
        index = Index(
            training=training,
            user_ids=ratings.user_ids,
            item_ids=ratings.item_ids,
            rater_ids=ratings.user_ids,
            titles={item: ratings.titles[item] for item in ratings.item_ids if item in ratings.titles},
            user_counts=user_counts,
            rated_items=items,
            rated_values=values,
            rated_times=times if timed and training.end_time is not None else None,
            item_counts=item_counts,
        )
        return cls(users, items, values, times, user_counts, item_counts, index, validation)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def n_users(self) -> int:
        return len(self.user_counts)

    @property
    def n_items(self) -> int:
        return len(self.item_counts)

    @property
    def query(self) -> Query:
        return Query(self.users, self.items, self.times)

    def sample(self, most: int) -> tuple[Query, Array]:
        """Evenly spaced pairs, and their ratings."""
        step = 1 + len(self) // most
        users, items, times = (column[::step].copy() for column in (self.users, self.items, self.times))
        return Query(users, items, times), self.values[::step]

    def as_ratings(self) -> Ratings:
        """On their own scale again. Without the source, values come back to six digits."""
        if self.source is not None:
            return self.source
        index, training = self.index, self.index.training
        digits = 5 - int(np.log10(max(abs(training.low), abs(training.high), 1e-9)))
        return Ratings(
            name=training.dataset,
            user_ids=index.user_ids,
            item_ids=index.item_ids,
            users=self.users,
            items=self.items,
            values=training.on_scale(self.values).round(digits),
            times=self.times if len(self.times) else None,
            events=training.events,
        )

    def pattern(self) -> Rows:
        """Who rated what, without the values."""
        return Rows(offsets(self.user_counts), self.items, self.values[:0])

    def take(self, rows: Array) -> "Table":
        return self.with_rows(*_rows(rows, self.users, self.items, self.values, self.times))

    def with_rows(self, users: Array, items: Array, values: Array, times: Array) -> "Table":
        user_counts, item_counts = counts_of(users, self.n_users), counts_of(items, self.n_items)
        rated: Any = {
            "rated_items": items,
            "rated_values": values,
            "rated_times": times if self.index.rated_times is not None else None,
        }
        index = replace(self.index, user_counts=user_counts, item_counts=item_counts, **rated)
        return Table(users, items, values, times, user_counts, item_counts, index)

    def with_values(self, values: Array) -> "Table":
        return replace(self, values=values.astype(np.float32, copy=False))

    def transposed(self) -> "Table":
        """For sums over the items. The rows stay in their order."""
        return replace(
            self,
            users=self.items,
            items=self.users,
            user_counts=self.item_counts,
            item_counts=self.user_counts,
        )

    def hold_out(self, rng: np.random.Generator) -> tuple["Table", "Table"]:
        """The training part and the validation part: the split's own, or else a random tenth."""
        held = self.validation
        if held is None or held.all() or not held.any():
            held = rng.integers(10, size=len(self), dtype=np.uint8) == 0
            held[0] = False  # There is always something to train on.
        return self.take(~held), self.take(held)


def _rows(rows: Array, *columns: Array) -> list[Array]:
    return [column[rows] if len(column) else column for column in columns]
