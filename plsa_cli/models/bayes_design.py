"""Ratings arranged for the Gibbs sampler: user by user, and again item by item."""

from collections.abc import Iterable

import numpy as np

from plsa_cli.kernels.gibbs import layout_of
from plsa_cli.kernels.layout import gather, group, offsets
from plsa_cli.models.bayes_time import (
    DAY_GROUP,
    ITEM_GROUPS,
    NO_COVARIATES,
    USER_PERIODS,
    Slots,
    item_keys,
    user_keys,
)
from plsa_cli.models.table import Table
from plsa_cli.models.time_terms import drifts, user_periods


class Design:
    def __init__(self, table: Table, user_groups: Iterable[int], newcomers: bool = False) -> None:
        """`user_groups` are the users' time effects. Without them the items have none either."""
        self.table, starts = table, offsets(table.user_counts)
        (item_starts, to_items), from_items = (
            group(table.items, table.n_items),
            np.empty(len(table), np.int32),
        )
        from_items[to_items] = np.arange(len(table), dtype=np.int32)
        self.users = layout_of(starts, table.items, from_items)
        self.items = layout_of(item_starts, gather(table.users, to_items), to_items)

        self.user_slots, self.item_slots = Slots(starts, len(USER_PERIODS)), Slots(item_starts, ITEM_GROUPS)
        self.drifts = NO_COVARIATES
        for number in user_groups:
            self.user_slots.find(
                number, lambda number, users, run: user_keys(number, users, table.times[run])
            )
            if number > DAY_GROUP and not newcomers:
                self.user_slots.drop_if_idle(number)
        if self.user_slots.sizes.any():
            self.periods = user_periods(table)
            self.drifts = drifts(self.periods, table.users, table.times)
            self.day_counts, frequencies = self.user_slots.ratings_a_slot(DAY_GROUP)
            for number in range(0 if newcomers else ITEM_GROUPS):
                self.item_slots.find(
                    number,
                    lambda number, items, run: item_keys(
                        number, items, table.times[to_items[run]], frequencies[to_items[run]]
                    ),
                )
