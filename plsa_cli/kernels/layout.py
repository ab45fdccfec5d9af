"""Putting ratings in the order in which kernels walk them."""

from typing import NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.runtime.jit import kernel
from plsa_cli.kernels.runtime.schedule import Queue, claimed, share

_ROWS_PER_PART = 1 << 15
_LONGEST = 5000


class Groups(NamedTuple):
    """Group g is the rows order[starts[g] : starts[g + 1]], in their first order."""

    starts: Array
    order: Array


class Rows(NamedTuple):
    """A sparse matrix by rows. `values` is empty where only the pattern matters."""

    starts: Array
    columns: Array
    values: Array

    def of(self, rows: Array) -> "Rows":
        counts, (_, entries) = self.starts[rows + 1] - self.starts[rows], rows_in(self.starts, rows)
        return Rows(offsets(counts), self.columns[entries], self.values[entries])

    def weighted(self, values: Array) -> "Rows":
        return self._replace(values=np.asarray(values, np.float32))

    def per_entry(self, per_row: Array) -> Array:
        return np.repeat(per_row, np.diff(self.starts))

    def row_sums(self) -> Array:
        return sums_of(
            self.per_entry(np.arange(len(self.starts) - 1, dtype=np.int32)), self.values, len(self.starts) - 1
        )

    def where(self, kept: Array) -> "Rows":
        """The entries that a mask keeps."""
        return Rows(offsets(kept)[self.starts], self.columns[kept], self.values[kept])

    def transposed(self, width: int) -> "Rows":
        turned = Rows(
            offsets(counts_of(self.columns, width)), np.empty_like(self.columns), np.empty_like(self.values)
        )
        _turn(self, turned, turned.starts.copy())
        return turned


@kernel
def _turn(rows: Rows, turned: Rows, ends: Array) -> None:
    for row in range(len(rows.starts) - 1):
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            place = ends[rows.columns[entry]]
            ends[rows.columns[entry]], turned.columns[place] = place + 1, row
            if len(rows.values):
                turned.values[place] = rows.values[entry]


@kernel
def _count(keys: Array, counts: Array) -> None:
    for key in keys:
        counts[np.uint32(key)] += 1


@kernel
def _place(keys: Array, ends: Array, order: Array) -> None:
    for row in range(len(keys)):
        key = np.uint32(keys[row])
        order[np.uint64(ends[key])] = row
        ends[key] += 1


@kernel
def _add_up(keys: Array, values: Array, sums: Array) -> None:
    for row in range(len(keys)):
        sums[keys[row]] += values[row]


@kernel
def _gather(queue: Queue, array: Array, rows: Array, gathered: Array) -> None:
    for part in claimed(queue, len(rows) // _ROWS_PER_PART + 1, 1):
        for at in range(
            np.uint64(part * _ROWS_PER_PART), np.uint64(min((part + 1) * _ROWS_PER_PART, len(rows)))
        ):
            gathered[at] = array[np.uint32(rows[at])]


def gather(array: Array, rows: Array) -> Array:
    """array[rows], on all cores and with no bounds checked."""
    gathered = np.empty(len(rows), array.dtype)
    share(_gather, array, rows, gathered)
    return gathered


def counts_of(keys: Array, size: int) -> Array:
    """Like np.bincount, which would first copy int32 keys to int64."""
    counts = np.zeros(size, np.int64)
    _count(keys, counts)
    return counts


def sums_of(keys: Array, values: Array, size: int) -> Array:
    sums = np.zeros(size)
    _add_up(keys, values, sums)
    return sums


def offsets(counts: Array) -> Array:
    return np.concatenate([[0], np.cumsum(counts)])


def group(keys: Array, size: int) -> Groups:
    """A counting sort of rows by int32 keys below `size`."""
    starts, order = offsets(counts_of(keys, size)), np.empty(len(keys), np.int32)
    _place(keys, starts.copy(), order)
    return Groups(starts, order)


def nearest_levels(levels: Array, values: Array) -> Array:
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, values).astype(np.uint8)


def places_of(wanted: Array, keys: Array) -> Array:
    """Each wanted number's place among the distinct keys, or -1."""
    order = np.argsort(keys)
    nearest = order[np.searchsorted(keys[order][:-1], wanted)]
    return np.where(keys[nearest] == wanted, nearest, -1)


def bounded(rows: Rows, width: int) -> Rows:
    """Each row with at most 5,000 entries: those whose columns have the most. A row costs the square of its length."""
    counts = np.diff(rows.starts)
    if counts.max() <= _LONGEST:
        return rows
    popularity, kept = counts_of(rows.columns, width), np.ones(len(rows.columns), bool)
    for row in np.flatnonzero(counts > _LONGEST):
        entries = np.arange(rows.starts[row], rows.starts[row + 1])
        kept[entries[np.argsort(-popularity[rows.columns[entries]], kind="stable")[_LONGEST:]]] = False
    return rows.where(kept)


def blocks_of(counts: Array, blocks: int) -> Array:
    """The block of each user or item, when they are cut into runs with about equally many ratings."""
    middles = np.cumsum(counts) - counts / 2
    return np.minimum(middles * blocks / max(counts.sum(), 1), blocks - 1).astype(np.int32)


def rows_in(starts: Array, groups: Array) -> tuple[Array, Array]:
    """All rows of some groups: for each, the group's place in `groups`, and the row."""
    counts = starts[groups + 1] - starts[groups]
    owners = np.repeat(np.arange(len(groups)), counts)
    return owners, np.arange(len(owners)) + (starts[groups] - offsets(counts)[:-1])[owners]
