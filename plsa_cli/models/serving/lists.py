"""Top-N lists: for many users in batches, or for one with all that can be prepared at hand."""

import itertools
import threading
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from plsa_cli import cores, memory
from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import Rows, rows_in
from plsa_cli.kernels.scoring import best_of_rows
from plsa_cli.models.contract import Ranker
from plsa_cli.models.index import Index
from plsa_cli.progress import track

R = TypeVar("R")

_MOST_PREPARED = 1 << 26
"""Scores that are kept for single calls: 256 MB."""


class Filters(NamedTuple):
    """The sets of items have one row for all, or a row for each list."""

    min_ratings: int = 1
    keep_rated: bool = False
    exclude: Rows | None = None
    candidates: Rows | None = None

    def apply(self, scores: Array, places: Array, index: Index) -> None:
        """Give −inf to what must not be listed, in the lists at these places. Rated items are the caller's job."""
        scores[:, index.item_counts < self.min_ratings] = -np.inf
        for items, are_wanted in (self.exclude, False), (self.candidates, True):
            if items is not None:
                named = np.zeros(scores.shape, bool)
                owners, entries = rows_in(items.starts, places % (len(items.starts) - 1))
                named[owners, items.columns[entries]] = True
                scores[named != are_wanted] = -np.inf


NO_FILTERS = Filters()


def in_batches(function: Callable[[Array], R], count: int, size: int) -> list[R]:
    """`function` of each batch of places, on all cores."""
    batches, step = [np.arange(at, min(at + size, count)) for at in range(0, count, size)], 16 * cores.limit()
    rounds = track(range(0, len(batches), step), "Ranking")
    return [result for at in rounds for result in cores.map_parts(function, batches[at : at + step])]


def best_lists(
    best: Callable[[Array], tuple[Array, Array]], count: int, top: int, size: int
) -> tuple[Array, Array]:
    """The batches' items and scores, joined. Item -1, with the score 0, fills a list that runs out."""
    memory.require(60.0 * count * top, f"Listing {top:,} items {count:,} times", "Ask for fewer.")
    lists = [(np.zeros((0, top), np.int32), np.zeros((0, top), np.float32)), *in_batches(best, count, size)]
    items, scores = (np.concatenate(part) for part in zip(*lists, strict=True))
    scores[items < 0] = 0
    return items, scores


class Lister:
    def __init__(self, index: Index, ranker: Ranker) -> None:
        self.index, self.ranker = index, ranker
        self._batch_size = max(ranker.batch // index.n_items, 16)
        self._preparing = threading.Lock()
        self._of_one, self._calls = ranker.of_one, itertools.count()

    def _scores(self, users: Array) -> Array:
        scores = np.require(self.ranker.scores(users.astype(np.int32)), np.float32, ["C", "W"])
        for row in np.flatnonzero(scores[:, 0] == 0):
            self._fill_if_blank(scores[row])
        return scores

    def _fill_if_blank(self, scores: Array) -> None:
        """A list model with nothing to go on, as for an unknown user, lists the most popular items."""
        if not self.ranker.are_ratings and not scores.any():
            scores[:] = self.index.item_counts / self.index.item_counts.sum()

    def on_scale(self, scores: Array) -> Array:
        return self.index.training.on_scale(scores) if self.ranker.are_ratings else scores.astype(np.float64)

    def of_many(self, users: Array, top: int, filters: Filters, by_lot: bool) -> tuple[Array, Array]:
        index, top = self.index, min(top, len(self.index.item_ids))

        def best(places: Array) -> tuple[Array, Array]:
            batch = users[places]
            scores = self._scores(batch)
            filters.apply(scores, places, index)
            if not filters.keep_rated:
                owners, rows = rows_in(index.starts, batch)
                scores[owners, index.rated_items[rows]] = -np.inf
            seeds = batch.astype(np.int64) * index.n_items + (index.training.seed << 31)
            return best_of_rows(scores, top, seeds if by_lot else None)

        items, scores = best_lists(best, len(users), top, self._batch_size)
        return items, self.on_scale(scores)

    def _directly(self, user: int) -> Array:
        with cores.occupied():
            return self._scores(np.array([user]))[0]

    def _prepare(self) -> Callable[[int], Array]:
        """A model that takes longer than microseconds scores everybody once, if that fits."""
        index = self.index
        if index.n_users * index.n_items > _MOST_PREPARED:
            return self._directly
        table = np.empty((index.n_users, index.n_items), np.float32)

        def fill(users: Array) -> None:
            table[users] = self._scores(users)

        in_batches(fill, index.n_users, self._batch_size)
        return lambda user: table[user].copy()

    def of_one(self, user: int, top: int, filters: Filters, jobs: int | None) -> tuple[Array, Array]:
        """The list is as long as there are items for it."""
        if self._of_one is None and next(self._calls) >= self.ranker.patience:
            with self._preparing, cores.capped(jobs):
                self._of_one = self._of_one or self._prepare()
        scores = (self._of_one or self._directly)(user)
        if not scores[0]:
            self._fill_if_blank(scores)
        scores[-1] = -np.inf
        if filters is not NO_FILTERS:
            filters.apply(scores[None], np.zeros(1, int), self.index)
        if not filters.keep_rated:
            scores.put(self.index.history_of(user), -np.inf)
        lists, values = best_of_rows(scores[None], min(top, len(scores)))
        items, scores = lists[0], values[0]
        if items[-1] < 0:
            items, scores = items[items >= 0], scores[items >= 0]
        return items, self.on_scale(scores)
