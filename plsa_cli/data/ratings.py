"""Ratings in memory: ids once as text, and a row of indices for each rating."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from plsa_cli.arrays import Array
from plsa_cli.data.ids import labelled, positions
from plsa_cli.errors import PlsaError

DAY = 86_400
SMALL_TIME = 1e8
"""As seconds since 1970, numbers below this are before March 1973. They are likelier to count something else."""


def _used(ids: Array, indices: Array) -> tuple[Array, Array]:
    used = np.zeros(len(ids), bool)
    used[indices] = True
    if used.all():
        return ids, indices
    return ids[used], (np.cumsum(used, dtype=np.int32) - 1)[indices]


@dataclass(frozen=True, kw_only=True, eq=False)
class Pairs:
    """Who and what, and perhaps when, in the order of their source.

    `user_ids` and `item_ids` are object arrays of distinct strings, sorted by length and then text.
    `users` and `items` are int32 indices into them. `times` are float64 seconds since 1970 (UTC),
    NaN where a row has none.
    """

    name: str
    user_ids: Array
    item_ids: Array
    users: Array
    items: Array
    times: Array | None = None
    time_unit: str | None = None
    """What the source's plain numbers counted, where their size does not tell."""
    date_order: str | None = None
    """Of day, month and year, where the source's dates needed one."""
    text_ids: frozenset[str] = frozenset()
    """`user` or `item`, if the source has types and held those ids as text."""
    column_names: Mapping[str, str] = field(default_factory=dict)
    """The name of each column that `--columns` gave, and of any counts, by role."""
    why_no_times: str = "Add a time column, or name it with --columns time=NAME."

    def __len__(self) -> int:
        return len(self.users)

    def _columns(self) -> dict[str, Array]:
        columns = {"users": self.users, "items": self.items, "times": self.times}
        return {name: column for name, column in columns.items() if column is not None}

    def take(self, rows: Array) -> Self:
        """The rows that a mask or an index array picks, with all ids kept."""
        picked: dict = {name: column[rows] for name, column in self._columns().items()}
        return replace(self, **picked)

    def compact(self) -> Self:
        """The same rows, without the ids that no row uses."""
        user_ids, users = _used(self.user_ids, self.users)
        item_ids, items = _used(self.item_ids, self.items)
        return replace(self, user_ids=user_ids, users=users, item_ids=item_ids, items=items)

    def rows_of(self, other: "Pairs") -> Array:
        """For each row of `other`, our row with the same user and item, or -1. Our pairs must be distinct."""
        width = len(self.item_ids) + 1
        users = positions(other.user_ids, self.user_ids)[other.users]
        items = positions(other.item_ids, self.item_ids)[other.items]
        # Theirs go into the hash table, since they are usually far fewer.
        codes, theirs = pd.factorize(users.astype(np.int64) * width + items)
        found = pd.Index(theirs).get_indexer(pd.Index(self.users.astype(np.int64) * width + self.items))
        rows = np.full(len(theirs), -1)
        rows[found[found >= 0]] = np.flatnonzero(found >= 0)
        return rows[codes]

    @property
    def counts_from_zero(self) -> bool:
        """Whether the times count from a start of their own, and so are no dates."""
        is_counted = self.time_unit in ("seconds", "milliseconds", "days")
        return is_counted and self.times is not None and bool(np.fmax.reduce(self.times) < SMALL_TIME)

    def require_times(self, needed_by: str) -> Array:
        if self.times is None:
            raise PlsaError(
                f"{needed_by} needs the time of each rating, and {self.name} has no times. {self.why_no_times}"
            )
        if missing := np.isnan(self.times).sum():
            raise PlsaError(
                f"{needed_by} needs the time of each rating, and {missing:,} rows of {self.name} have none. "
                "Fill them in or remove those rows."
            )
        return self.times

    def to_frame(self) -> pd.DataFrame:
        """The columns user, item and, if there are times, time."""
        frame = pd.DataFrame({"user": labelled(self.users, self.user_ids)})
        frame["item"] = labelled(self.items, self.item_ids)
        return frame if self.times is None else frame.assign(time=self.times)


@dataclass(frozen=True, kw_only=True, eq=False)
class Ratings(Pairs):
    """Distinct pairs with a finite float64 rating or count each."""

    values: Array
    events: bool = False
    """Whether these are purchases, plays or the like. The values then count them."""
    min_rating: float | None = None
    """If the events are the ratings from this one up."""
    scale: tuple[float, float] | None = None
    """The lowest and highest possible rating, if declared."""
    titles: Mapping[str, str] = field(default_factory=dict)
    """Titles by item id."""
    caveat: str = ""
    """What every report on these ratings must say, such as "simulated" or "partial copy"."""

    def _columns(self) -> dict[str, Array]:
        return super()._columns() | {"values": self.values}

    @property
    def bounds(self) -> tuple[float, float]:
        """The declared scale, or else the range of these ratings."""
        return self.scale or (float(self.values.min()), float(self.values.max()))

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of the content, whatever form its file had."""
        digest = hashlib.sha256(
            json.dumps(
                [list(self.user_ids), list(self.item_ids), "events" if self.events else self.scale]
            ).encode()
        )
        for column in self._columns().values():
            digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()

    def to_file_frame(self) -> pd.DataFrame:
        """The same, with times as dates where their size would not tell that they are seconds since 1970."""
        frame = self.to_frame()
        if self.times is not None and not np.fmin.reduce(self.times, initial=SMALL_TIME) >= SMALL_TIME:
            frame["time"] = pd.Series(np.round(self.times * 1e6)).astype("datetime64[us]")
        return frame

    def to_frame(self) -> pd.DataFrame:
        """The columns user, item, rating or any count and, if there are times, time."""
        frame = super().to_frame()
        if not self.events or (self.values != 1).any():
            frame.insert(2, "count" if self.events else "rating", self.values)
        return frame
