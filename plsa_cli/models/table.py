"""Ratings as a model sees them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import Rows, counts_of, group, offsets

NO_TIMES = np.zeros(0)


@dataclass(frozen=True, eq=False)
class Table:
    """Standardised float32 ratings on int32 indices. A model gets them user by user.

    The last user and the last item have no ratings. They stand for every unknown id, so what a model learns
    for an empty row is its fallback.
    """

    users: Array
    items: Array
    values: Array
    times: Array
    """Empty unless every rating has a time and the model uses it."""
    n_users: int
    n_items: int
    validation: Array | None = None
    """A mask of the rows to hold out, for a model that needs some. Its final fit uses them too."""

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def user_counts(self) -> Array:
        return counts_of(self.users, self.n_users)

    @cached_property
    def item_counts(self) -> Array:
        return counts_of(self.items, self.n_items)

    def pattern(self) -> Rows:
        """Who rated what, without the values."""
        return Rows(offsets(self.user_counts), self.items, self.values[:0])

    def sorted_by_user(self) -> "Table":
        if (self.users[1:] >= self.users[:-1]).all():
            return self
        order = group(self.users, self.n_users).order
        return replace(
            self.take(order), validation=None if self.validation is None else self.validation[order]
        )

    def take(self, rows: Array) -> "Table":
        columns = self.users, self.items, self.values, self.times
        users, items, values, times = (column[rows] if len(column) else column for column in columns)
        return Table(users, items, values, times, self.n_users, self.n_items)

    def with_values(self, values: Array) -> "Table":
        return replace(self, values=values.astype(np.float32, copy=False))

    def transposed(self) -> "Table":
        return replace(self, users=self.items, items=self.users, n_users=self.n_items, n_items=self.n_users)

    def hold_out(self, rng: np.random.Generator) -> tuple["Table", "Table"]:
        """The training part and the validation part: the split's own, or else a random tenth."""
        held = self.validation
        if held is None or held.all() or not held.any():
            held = rng.integers(10, size=len(self), dtype=np.uint8) == 0
            held[0] = False  # There is always something to train on.
        return self.take(~held), self.take(held)
