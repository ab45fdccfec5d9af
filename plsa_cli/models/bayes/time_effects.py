"""The time effects of `bayes-factors`: groups of scalars, each group with its own variance."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Self

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.data.ratings import DAY
from plsa_cli.kernels.gibbs import Effects
from plsa_cli.kernels.layout import counts_of, offsets
from plsa_cli.models.index import Index
from plsa_cli.models.stored import Arrays, Part, Stored
from plsa_cli.models.time_slots import TEN_WEEKS, drifts, look_up, slot_keys, slots_of

USER_PERIODS = np.inf, DAY, 3600, 600, 60, 1
"""In seconds. The first group, with one slot per user, is the slope of the user's drift."""
DAY_GROUP = 1
ITEM_GROUPS = 2
NO_COVARIATES = np.zeros(0, np.float32)
_RATINGS_PER_PART = 1 << 17


def user_keys(group: int, users: Array, times: Array) -> Array:
    return slot_keys(users, times, USER_PERIODS[group])


def item_keys(group: int, items: Array, times: Array, frequencies: Array) -> Array:
    """By ten weeks; and by how many ratings the user gave that day, in steps of a factor of four."""
    return slot_keys(items, np.log2(frequencies), 2) if group else slot_keys(items, times, TEN_WEEKS)


class Slots:
    """A slot is one effect: a user's day, say. A group that is left out has none, and no row of places."""

    def __init__(self, starts: Array, groups: int) -> None:
        self._starts, self._counts = starts, np.zeros((groups, len(starts) - 1), np.int64)
        self._places = np.empty(
            (groups, starts[-1]), np.int32
        )  # A row that is never written takes no memory.
        self.keys = [np.zeros(0, np.int64)] * groups

    def find(self, group: int, keys_of: Callable[[int, Array, slice], Array]) -> None:
        """`keys_of` takes the group, the rows of a run of ratings, and that run."""
        starts, places = self._starts, self._places[len(self.groups)]
        cuts = np.unique(
            [0, *np.searchsorted(starts, range(0, starts[-1], _RATINGS_PER_PART)), len(starts) - 1]
        )

        def find_in(rows: tuple[int, int]) -> Array:
            first, last = rows
            run = slice(starts[first], starts[last])
            owners = np.repeat(np.arange(last - first), np.diff(starts[first : last + 1]))
            keys, slots = slots_of(keys_of(group, owners + first, run))
            slot_owners = np.empty(len(keys), np.int32)
            slot_owners[slots] = owners
            counts = self._counts[group, first:last] = counts_of(slot_owners, last - first)
            places[run] = slots - offsets(counts)[owners]
            return keys

        self.keys[group] = np.concatenate(cores.map_parts(find_in, pairwise(cuts)))

    def drop_if_idle(self, group: int) -> None:
        """Leave out the last group found if it is no finer than the one before, or as fine as the ratings."""
        if not self.sizes[:group].max() < self.sizes[group] < 0.9 * self._starts[-1]:
            self.keys[group] = self.keys[group][:0].copy()

    def ratings_per_slot(self, group: int) -> tuple[Array, Array]:
        """For each slot of a group, and for each rating's slot. No earlier group may have been left out."""
        firsts = offsets(self._counts[group])[:-1].astype(np.int32)
        slots = self._places[group] + np.repeat(firsts, np.diff(self._starts))
        counts = counts_of(slots, self.sizes[group]).astype(np.float32)
        return counts, counts[slots]

    @property
    def sizes(self) -> Array:
        return np.array([len(keys) for keys in self.keys], np.int32)

    @property
    def groups(self) -> Array:
        return np.flatnonzero(self.sizes)

    def effects(self, covariates: Array = NO_COVARIATES) -> Effects:
        """At zero, for the kernel."""
        firsts = offsets(self.sizes)[self.groups, None] + np.pad(
            self._counts[self.groups].cumsum(1), ((0, 0), (1, 0))
        )
        values, precisions = np.zeros(self.sizes.sum(), np.float32), np.full(len(firsts), 100, np.float32)
        return Effects(self._places[: len(firsts)], firsts, values, precisions, covariates)


class MeanEffects(Arrays):
    """One side's effects as a fitted model keeps them, group after group."""

    sizes: Annotated[
        Array, Stored("sizes", "groups", sums_to="slots", lengths=range(1, len(USER_PERIODS) + 1))
    ]
    keys: Annotated[Array, Stored("keys", "slots", dtype=np.int64)]
    values: Annotated[Array, Stored("values", "slots")]
    variances: Annotated[Array, Stored("variances", "groups", 2, positive=True)]
    """For each group: of an effect that has ratings, around its mean; and of one that has none."""

    @classmethod
    def of(cls, slots: Slots, values: Array, prior_variances: Array) -> Self:
        variances, ends = np.ones((len(slots.keys), 2)), offsets(slots.sizes)
        for group, prior in zip(slots.groups, prior_variances, strict=True):
            explained = np.square(values[ends[group] : ends[group + 1]]).mean()
            variances[group] = max(prior - explained, prior / 100), prior
        return cls(sizes=slots.sizes, keys=np.concatenate(slots.keys), values=values, variances=variances)

    def with_groups(self, groups: dict[int, tuple[Array, Array]]) -> Self:
        """With these keys and values, and none in the other groups."""
        parts = [groups.get(group, (self.keys[:0], self.values[:0])) for group in range(len(self.sizes))]
        keys, values = map(np.concatenate, zip(*parts, strict=True))
        return replace(self, sizes=np.array([len(own) for own, _ in parts]), keys=keys, values=values)

    def at(self, keys_of: Callable[[int], Array], scales: Sequence[Array] = ()) -> Array:
        """The sum of the effects, and its variance. `scales` multiply the first groups."""
        moments = np.zeros((2, len(keys_of(0))), np.float32)
        for group, (first, last) in enumerate(pairwise(offsets(self.sizes))):
            if last > first:
                found = look_up(self.keys[first:last], self.values[first:last], keys_of(group), np.nan)
                unknown, scale = np.isnan(found), scales[group] if group < len(scales) else 1
                moments[0] += scale * np.where(unknown, 0, found)
                moments[1] += scale**2 * self.variances[group, unknown.astype(int)]
        return moments


class TimeEffects(Arrays):
    """Effects come as two rows: the mean of their sum, and its variance."""

    users: Annotated[MeanEffects, Part("user_effect_")]
    items: Annotated[MeanEffects, Part("item_effect_")]
    periods: Annotated[Array, Stored("user_periods", "users", 3, dtype=np.float64)]
    day_keys: Annotated[Array, Stored("day_keys", "days", dtype=np.int64)]
    day_counts: Annotated[Array, Stored("day_counts", "days", positive=True)]

    def of_users(self, users: Array, times: Array) -> Array:
        return self.users.at(
            lambda group: user_keys(group, users, times), [drifts(self.periods, users, times)]
        )

    def of_items(self, items: Array, times: Array, frequencies: Array) -> Array:
        return self.items.at(lambda group: item_keys(group, items, times, frequencies))

    def frequencies(self, users: Array, times: Array) -> Array:
        """How many ratings each user gives on that day, with the one that is asked for."""
        return 1 + look_up(self.day_keys, self.day_counts, user_keys(DAY_GROUP, users, times))

    def now(self, index: Index) -> Callable[[Array], Array]:
        """Given some users, their effects with every item's, at the time for which items are ranked."""
        everyone, every_item = index.everyone_now(index.n_users), index.everyone_now(index.n_items)
        user_terms, frequencies = self.of_users(*everyone), self.frequencies(*everyone)
        # The items' terms differ between users only by the step of their frequency.
        _, examples, steps = np.unique(np.log2(frequencies) // 2, return_index=True, return_inverse=True)
        item_terms = np.stack(
            [self.of_items(*every_item, frequencies[[at]].repeat(index.n_items)) for at in examples], 1
        )
        return lambda users: user_terms[:, users, None] + item_terms[:, steps[users]]
