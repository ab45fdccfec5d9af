"""Ratings arranged for the Gibbs sampler: user by user, and again item by item."""

from collections.abc import Iterable

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.gibbs import layout_of
from plsa_cli.kernels.layout import gather, group, offsets
from plsa_cli.models.bayes.time_effects import (
    DAY_GROUP,
    ITEM_GROUPS,
    NO_COVARIATES,
    USER_PERIODS,
    MeanEffects,
    Slots,
    TimeEffects,
    item_keys,
    user_keys,
)
from plsa_cli.models.table import Table
from plsa_cli.models.time_slots import drifts, user_periods


class Design:
    def __init__(self, table: Table) -> None:
        by_item, from_items = group(table.items, table.n_items), np.empty(len(table), np.int32)
        from_items[by_item.order] = np.arange(len(table), dtype=np.int32)
        self.table = table
        self.users = layout_of(offsets(table.user_counts), table.items, from_items)
        self.items = layout_of(by_item.starts, gather(table.users, by_item.order), by_item.order)
        self.user_slots = Slots(self.users.starts, len(USER_PERIODS))
        self.item_slots = Slots(self.items.starts, ITEM_GROUPS)
        self.drifts = NO_COVARIATES

    def add_user_effects(self, groups: Iterable[int]) -> None:
        table = self.table
        for number in groups:
            self.user_slots.find(
                number, lambda number, users, run: user_keys(number, users, table.times[run])
            )
            if number > DAY_GROUP:
                self.user_slots.drop_if_idle(number)
        self.periods = user_periods(table)
        self.drifts = drifts(self.periods, table.users, table.times)

    def add_item_effects(self) -> None:
        times, order = self.table.times, self.items.origins
        _, frequencies = self.user_slots.ratings_per_slot(DAY_GROUP)

        def keys(number: int, items: Array, run: slice) -> Array:
            return item_keys(number, items, times[order[run]], frequencies[order[run]])

        for number in range(ITEM_GROUPS):
            self.item_slots.find(number, keys)

    def time_effects(self, users: MeanEffects, items: MeanEffects) -> TimeEffects:
        day_keys = self.user_slots.keys[DAY_GROUP]
        (day_counts, _) = self.user_slots.ratings_per_slot(DAY_GROUP)
        return TimeEffects(
            users=users, items=items, periods=self.periods, day_keys=day_keys, day_counts=day_counts
        )
