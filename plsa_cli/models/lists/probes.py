"""The picks that `list-blend` holds out to learn its weights from."""

from typing import NamedTuple, Self

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import Rows, places_of, rows_in
from plsa_cli.models.lists.histories import Histories
from plsa_cli.models.lists.signals import Together
from plsa_cli.models.table import Table

_MOST_PROBES = 5000
_NOVELTY_PER_PICK = 0.18


def hold_out(table: Table, rng: np.random.Generator) -> tuple[Table, Table]:
    """As the split does, if there is one. Otherwise as much like the future as the data allows."""
    if table.validation is None and (len(table.times) or table.index.training.events):
        held = _latest(table) if len(table.times) else _with_companions(table, rng)
        return table.take(~held), table.take(held)
    return table.hold_out(rng)


def _latest(table: Table) -> Array:
    """The last few picks of the latest users."""
    order, counts = Histories.of(table.index).in_time_order, table.user_counts
    last_times = np.where(counts > 1, table.times[order[table.index.starts[1:] - 1]], -np.inf)
    is_probe = np.zeros(table.n_users, bool)
    is_probe[np.argsort(-last_times, kind="stable")[: np.clip(table.n_users // 2, 1000, _MOST_PROBES)]] = True
    from_last = table.index.starts[1:][table.users] - 1 - np.arange(len(table))
    held = np.zeros(len(table), bool)
    held[order] = from_last < (is_probe * np.minimum(5, counts // 2))[table.users]
    return held


def _with_companions(table: Table, rng: np.random.Generator) -> Array:
    """Random picks, a quarter of them with the user's most closely linked pick: the future holds whole sessions."""
    is_probe = rng.permutation(table.n_users) < 2 * _MOST_PROBES
    held = is_probe[table.users] & (rng.random(len(table)) < 0.08)
    leaders = np.flatnonzero(held & (rng.random(len(table)) < 0.25))
    links = Together.fit(Histories.of(table.index), table.item_counts).links.rows
    owners, entries = rows_in(links.starts, table.items[leaders])

    pairs = table.users.astype(np.int64) * table.n_items + table.items
    linked = table.users[leaders][owners].astype(np.int64) * table.n_items + links.columns[entries]
    rows = places_of(linked, pairs)
    picked = np.flatnonzero(rows >= 0)
    closest_first = picked[np.argsort(-links.values[entries[picked]], kind="stable")]
    _, firsts = np.unique(owners[closest_first], return_index=True)
    held[rows[closest_first[firsts]]] = True
    held[0] = False  # There is always something to train on.
    return held


class Probes(NamedTuple):
    """Users whose held-out picks are to be found. Some appear again with a history cut short, as newcomers have."""

    histories: Histories
    seen: Rows
    hits: Rows

    @classmethod
    def of(cls, training: Table, held_out: Table, rng: np.random.Generator) -> Self:
        held = Histories.of(held_out.index)
        hits = held.rows.where(held.likes & (training.item_counts[held_out.items] > 0))
        users = rng.permutation(np.flatnonzero(np.diff(hits.starts)))[:_MOST_PROBES]
        again = users[training.user_counts[users] > 16][: len(users) // 4]
        lengths = np.append(training.user_counts[users], rng.choice([0, 1, 2, 4, 8], len(again)))
        users = np.append(users, again)
        whole = Histories.of(training.index, users)
        # Those that are kept are the latest, or any if there are no times.
        owners = whole.rows.per_entry(np.arange(len(users)))
        order = np.lexsort((rng.random(len(owners)), *([] if whole.times is None else [whole.times]), owners))
        kept = np.zeros(len(order), bool)
        kept[order] = whole.rows.starts[1:][owners] - np.arange(len(order)) <= lengths[owners]
        hits = hits.of(users)
        popularity = training.item_counts[hits.columns]
        # Someone who names a few films wants more like them. Bestsellers are what everybody is shown.
        named = hits.per_entry(np.where(lengths < whole.counts, lengths, 0))
        worth = (popularity / np.median(popularity if len(popularity) else 1)) ** (-_NOVELTY_PER_PICK * named)
        return cls(
            whole.where(kept),
            whole.rows,
            hits.weighted(worth / np.sqrt(hits.per_entry(np.diff(hits.starts)))),
        )
