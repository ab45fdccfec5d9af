"""How often items appear together in histories, a row at a time: in full, or each item's strongest few."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import Rows, group, offsets
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import inline, kernel
from plsa_cli.kernels.runtime.schedule import Queue, claimed, share
from plsa_cli.kernels.runtime.simd import LANES, load, store


@inline
def _add_row(left: Rows, right: Rows, row: int, sums: Array) -> None:
    for entry in range(left.starts[row], left.starts[row + 1]):
        link, weight = left.columns[entry], left.values[entry]
        for at in range(np.uint64(right.starts[link]), np.uint64(right.starts[link + 1])):
            sums[np.uint32(right.columns[at])] += weight * right.values[at]


@kernel
def _gram(queue: Queue, left: Rows, right: Rows, gram: Array) -> None:
    for row in claimed(queue, len(gram), 8):
        _add_row(left, right, row, gram[row])


def dense_gram(rows: Rows, width: int) -> Array:
    """XᵀX, dense."""
    gram = np.zeros((width, width), np.float32)
    share(_gram, rows.transposed(width), rows, gram)
    return gram


@inline
def _kth_largest(values: Array, k: int) -> float:
    """By quickselect, which reorders the values."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, ahead, back = values[(low + high) // 2], low, high
        while ahead <= back:
            while values[ahead] > pivot:
                ahead += 1
            while values[back] < pivot:
                back -= 1
            if ahead <= back:
                values[ahead], values[back] = values[back], values[ahead]
                ahead, back = ahead + 1, back - 1
        low, high = (low, back) if k - 1 <= back else (ahead, high) if k - 1 >= ahead else (0, 0)
    return values[k - 1]


@inline
def _keep_strongest(
    sums: Array, scales: Array, columns: Array, values: Array, found: Array, spare: Array
) -> int:
    """Move the largest positive sums × scales into `values`, in column order, and clear the sums."""
    count = 0
    for at in range(0, len(sums), LANES):
        scaled = load(sums, at) * load(scales, at)
        store(sums, at, 0)
        if simd.largest(scaled) > 0:
            store(spare, (0, count), scaled)
            first = count
            for lane in range(LANES):
                value = spare[0, first + lane]
                found[count], spare[0, count], spare[1, count] = at + lane, value, value
                count += value > 0
    least = _kth_largest(spare[1, :count], len(values)) if count > len(values) else np.float32(0)
    ties, kept = len(values), 0
    for at in range(count):
        ties -= spare[0, at] > least
    for at in range(count):
        if spare[0, at] > least or (spare[0, at] == least and ties > 0):
            ties -= spare[0, at] == least
            columns[kept], values[kept] = found[at], spare[0, at]
            kept += 1
    return kept


@kernel
def _strongest_products(
    queue: Queue, left: Rows, right: Rows, scales: Array, kept: Rows, sums: Array, found: Array, spare: Array
) -> None:
    for row in claimed(queue, len(kept.starts), 8):
        _add_row(left, right, row, sums)
        sums[row] = 0
        kept.starts[row] = _keep_strongest(sums, scales, kept.columns[row], kept.values[row], found, spare)


@kernel
def _strongest_followers(
    queue: Queue,
    places: Rows,
    histories: Rows,
    owners: Array,
    fading: Array,
    scales: Array,
    kept: Rows,
    sums: Array,
    found: Array,
    spare: Array,
) -> None:
    reach = len(fading) // 2
    for item in claimed(queue, len(kept.starts), 8):
        for place in places.columns[places.starts[item] : places.starts[item + 1]]:
            first, end = histories.starts[owners[place]], histories.starts[owners[place] + 1]
            for other in range(max(first, place - reach), min(end, place + reach + 1)):
                sums[np.uint32(histories.columns[other])] += fading[np.uint32(other - place + reach)]
        kept.starts[item] = _keep_strongest(sums, scales, kept.columns[item], kept.values[item], found, spare)


def _strongest(function: object, arguments: tuple, scales: Array, most: int) -> Rows:
    width, most = len(scales), min(most, len(scales))
    # Until they are packed, `starts` holds each row's count.
    kept = Rows(
        np.zeros(width, np.int64), np.empty((width, most), np.int32), np.empty((width, most), np.float32)
    )

    def scratch() -> tuple[Array, ...]:
        return (
            simd.zeros(width),
            np.empty(simd.padded(width) + LANES, np.int32),
            simd.zeros(2, width + 2 * LANES),
        )

    share(function, *arguments, simd.pad(scales), kept, scratch=scratch)  # type: ignore[arg-type]
    used = np.arange(most) < kept.starts[:, None]
    return Rows(offsets(kept.starts), kept.columns[used], kept.values[used])


def strongest_products(left: Rows, right: Rows, scales: Array, most: int) -> Rows:
    """Each row's largest entries of left · right · diag(scales), off the diagonal."""
    return _strongest(_strongest_products, (left, right), scales, most)


def strongest_followers(histories: Rows, fading: Array, width: int, most: int) -> Rows:
    """For each item, those most often near it in the histories. `fading` runs from far before to far after."""
    owners = np.repeat(np.arange(len(histories.starts) - 1, dtype=np.int32), np.diff(histories.starts))
    places = Rows(*group(histories.columns, width), histories.values[:0])
    return _strongest(_strongest_followers, (places, histories, owners, fading), np.ones(width), most)


def strongest_of(matrix: Rows, most: int) -> Rows:
    """The largest entries in each row of a square matrix, off its diagonal."""
    size = len(matrix.starts) - 1
    identity = Rows(np.arange(size + 1), np.arange(size, dtype=np.int32), np.ones(size, np.float32))
    return strongest_products(identity, matrix, np.ones(size), most)
