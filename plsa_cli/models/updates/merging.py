"""New ratings joined to those that a model holds. The latest wins, and counts add up."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import counts_of, offsets, places_of, rows_in
from plsa_cli.models.index import NO_TIMES, Index
from plsa_cli.models.table import Table


@dataclass(frozen=True)
class Change:
    table: Table
    """All the ratings."""
    fresh: Table
    """Those that are new, or differ."""
    replaced: Array
    """For each of those, the value that it replaces, or NaN."""

    @cached_property
    def earlier_counts(self) -> tuple[Array, Array]:
        """Per user and per item."""
        added = self.fresh.take(np.isnan(self.replaced))
        return self.table.user_counts - added.user_counts, self.table.item_counts - added.item_counts


def histories_in(index: Index, new: Table, places: Array | None = None) -> Table:
    """What `index` holds of the users of `new`. They are at `places` there, or else where they are in `new`."""
    assert index.rated_values is not None
    users, rows = (
        (np.repeat(np.arange(index.n_users), index.user_counts), slice(None))
        if places is None
        else rows_in(index.starts, places)
    )
    times = NO_TIMES if index.rated_times is None else index.rated_times[rows]
    return new.with_rows(users.astype(np.int32), index.rated_items[rows], index.rated_values[rows], times)


def _rows_of(new: Table, old: Table) -> Array:
    """For each new row, the old one of the same pair, or -1."""
    _, rivals = rows_in(old.index.starts, np.flatnonzero(new.user_counts))
    pairs = new.users.astype(np.int64) * new.n_items + new.items
    rival_pairs = old.users[rivals].astype(np.int64) * new.n_items + old.items[rivals]
    places, rows = places_of(rival_pairs, pairs), np.full(len(new), -1)
    rows[places[places >= 0]] = rivals[places >= 0]
    return rows


def merged(old: Table, new: Table) -> Change:
    """Both have the same ids. A row that is already held changes nothing."""
    training, rows = new.index.training, _rows_of(new, old)
    repeats = np.flatnonzero(rows >= 0)
    replaced, later = np.full(len(new), np.nan, np.float32), np.ones(len(new))
    replaced[repeats] = old.values[rows[repeats]]
    if len(new.times):
        later[repeats] = new.times[repeats] - old.times[rows[repeats]]
    if training.events:
        # Rows of the very time that is held are the same events again, and perhaps more of them.
        counts, held = training.on_scale(new.values), np.nan_to_num(training.on_scale(replaced))
        counts = np.where(later == 0, np.maximum(counts, held), counts + held)
        times = new.times - np.minimum(later, 0) if len(new.times) else new.times
        new, differs = (
            replace(new, values=training.standardised(counts), times=times),
            (later != 0) | ~np.isclose(counts, held),
        )
    else:
        differs = (later >= 0) & (new.values != replaced)
    new, rows, replaced = new.take(differs), rows[differs], replaced[differs]

    # Each user's new rows follow those that stay.
    stays = np.ones(len(old), bool)
    stays[rows[rows >= 0]] = False
    ends = offsets(old.user_counts - counts_of(new.users[rows >= 0], new.n_users))[1:]
    is_new = np.zeros(ends[-1] + len(new), bool)
    is_new[ends[new.users] + np.arange(len(new))] = True
    is_old = ~is_new

    def joined(column: str) -> Array:
        earlier = getattr(old, column)
        both = np.empty(len(is_new), earlier.dtype)
        both[is_old], both[is_new] = earlier[stays], getattr(new, column)
        return both

    times = joined("times") if len(old.times) or len(new.times) else NO_TIMES
    return Change(new.with_rows(joined("users"), joined("items"), joined("values"), times), new, replaced)
