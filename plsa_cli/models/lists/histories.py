"""What some users picked, and how much each pick counts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import Rows, offsets, rows_in
from plsa_cli.models.index import Index, Training
from plsa_cli.models.settings import Settings
from plsa_cli.models.stored import Arrays, Stored

LIKED = 0.75
"""A rating this far up the scale is a like: 4 of 5 stars."""


class PickSettings(Settings):
    for_ratings_only = ("dislike",)

    dislike: float = Field(0.35, ge=0, le=1)
    """What a rating that is no like counts for, where a like or an event counts for 1."""


@dataclass(frozen=True, eq=False)
class Histories:
    rows: Rows
    """A row per user, with standardised ratings or counts."""
    times: Array | None
    training: Training

    @classmethod
    def of_one(cls, index: Index, user: int) -> Self:
        return cls.of(index, np.array([user]))

    @classmethod
    def of(cls, index: Index, users: Array | None = None) -> Self:
        assert index.rated_values is not None
        everyone = cls(
            Rows(index.starts, index.rated_items, index.rated_values), index.rated_times, index.training
        )
        return everyone if users is None else everyone.of_users(users)

    def of_users(self, users: Array) -> Self:
        starts, (_, entries) = self.rows.starts, rows_in(self.rows.starts, users)
        return self._take(offsets(starts[users + 1] - starts[users]), entries)

    def where(self, kept: Array) -> Self:
        return self._take(offsets(kept)[self.rows.starts], kept)

    def _take(self, starts: Array, entries: Array) -> Self:
        rows = Rows(starts, self.rows.columns[entries], self.rows.values[entries])
        return replace(self, rows=rows, times=None if self.times is None else self.times[entries])

    @property
    def counts(self) -> Array:
        return np.diff(self.rows.starts)

    @cached_property
    def heights(self) -> Array:
        """How far up the scale each rating is, from 0 to 1. An event is at the top."""
        training = self.training
        if training.events or training.high == training.low:
            return np.ones(len(self.rows.values), np.float32)
        return (self.rows.values * training.spread + (training.mean - training.low)) / (
            training.high - training.low
        )

    @property
    def likes(self) -> Array:
        return self.heights >= LIKED - 1e-5

    @property
    def repeats(self) -> Array:
        """1 for a rating or a single event, and 1 more each time that an event's count doubles."""
        counts = (
            self.training.on_scale(self.rows.values)
            if self.training.events
            else np.ones(len(self.rows.values))
        )
        return np.log2(1 + np.maximum(counts, 0))

    def picks(self, dislike: float) -> Rows:
        return self.rows.weighted(np.where(self.likes, np.float32(1), np.float32(dislike)))

    @cached_property
    def in_time_order(self) -> Array:
        """The entries, user by user and earliest first."""
        owners = self.rows.per_entry(np.arange(len(self.counts), dtype=np.int32))
        return np.arange(len(owners)) if self.times is None else np.lexsort((self.times, owners))

    def recency(self, reach: float) -> Array:
        """exp(−places from the end of the history / reach). Picks of one moment share their places."""
        order, ends = self.in_time_order, self.rows.per_entry(self.rows.starts[1:])
        times = np.zeros(len(order)) if self.times is None else self.times[order]
        moments = np.cumsum((np.diff(times, prepend=np.nan) != 0) | (np.diff(ends, prepend=-1) != 0)) - 1
        fading = np.exp((np.arange(len(order)) + 1 - ends) / reach)
        recency = np.empty(len(order))
        recency[order] = (np.bincount(moments, fading) / np.bincount(moments))[moments]
        return recency


class ItemLinks(Arrays):
    """A sparse item × item matrix, by rows."""

    counts: Annotated[Array, Stored("counts", "items", sums_to="links")]
    columns: Annotated[Array, Stored("columns", "links", indexes="items")]
    values: Annotated[Array, Stored("values", "links")]

    @classmethod
    def of(cls, rows: Rows) -> Self:
        return cls(counts=np.diff(rows.starts), columns=rows.columns, values=rows.values)

    @cached_property
    def rows(self) -> Rows:
        return Rows(offsets(self.counts), self.columns, self.values)


def one_each(items: Array) -> Rows:
    """Histories of one pick."""
    return Rows(np.arange(len(items) + 1), items.astype(np.int32), np.ones(len(items), np.float32))


def normalised(rows: Rows, pseudo_count: float = 0) -> Rows:
    """Each row over its sum."""
    return rows.weighted(
        rows.values
        * rows.per_entry(np.float32(1) / np.maximum(rows.row_sums() + pseudo_count, 1e-30).astype(np.float32))
    )
