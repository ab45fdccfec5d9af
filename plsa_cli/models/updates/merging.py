"""New ratings joined to those that a model holds. The latest wins, and counts add up."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import counts_of, offsets, places_of, rows_in
from plsa_cli.models.index import NO_TIMES, Index
from plsa_cli.models.table import Table
from plsa_cli.progress import log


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
    return np.append(rivals, -1)[places_of(pairs, rival_pairs)] if len(rivals) else np.full(len(new), -1)


def _held(column: Array, rows: Array) -> Array:
    """NaN for the row -1."""
    held = np.full(len(rows), np.nan, column.dtype)
    held[rows >= 0] = column[rows[rows >= 0]]
    return held


def _added_up(new: Table, held_values: Array, held_times: Array) -> tuple[Table, Array]:
    """A row for each pair that has more events now, with its whole count; and its first row in `new`.

    A file with an event at the very time that is held for its pair overlaps what the model has. Its events up to that
    time are then the held ones again, and perhaps more of them.
    """
    training = new.index.training
    pairs, _ = pd.factorize(new.users.astype(np.int64) * new.n_items + new.items)
    _, firsts = np.unique(pairs, return_index=True)
    is_old, times = np.zeros(len(new), bool), NO_TIMES
    if len(new.times):
        is_old = (new.times <= held_times) & (new.times == held_times).any()
        if is_old.any():
            log.info(
                f"Taken for an overlap with the earlier rows, which they are no later than: {is_old.sum():,} of the "
                f"{len(new):,} rows. If those are new events, give their time of day."
            )
        times = np.fmax(new.times, held_times)[firsts]
        np.maximum.at(times, pairs, new.times)
    old, fresh = (np.bincount(pairs, training.on_scale(new.values) * rows) for rows in (is_old, ~is_old))
    held = np.nan_to_num(training.on_scale(held_values[firsts]))
    has_grown = (fresh != 0) | (old > 1.0001 * held)  # Standardising rounds.
    counts = training.standardised(np.maximum(old, held) + fresh)
    by_pair = new.with_rows(new.users[firsts], new.items[firsts], counts, times)
    return by_pair.take(has_grown), firsts[has_grown]


def merged(old: Table, new: Table) -> Change:
    """Both have the same ids. New events may repeat a pair. A row that is already held changes nothing."""
    rows = _rows_of(new, old)
    replaced = _held(old.values, rows)
    held_times = _held(old.times, rows) if len(new.times) else NO_TIMES
    if new.index.training.events:
        new, differs = _added_up(new, replaced, held_times)
    else:
        differs = new.values != replaced
        if len(new.times):
            differs &= ~(new.times < held_times)
        new = new.take(differs)
    rows, replaced = rows[differs], replaced[differs]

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
