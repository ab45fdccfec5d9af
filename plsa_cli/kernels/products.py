"""Some users' histories times an item × item matrix, and a sum of such scores on a log scale."""

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import Rows
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import kernel, reordering_kernel
from plsa_cli.kernels.runtime.simd import LANES, fma, load, splat, store

_BLOCK = 4 * LANES


@kernel
def _times_dense(queries: Rows, matrix: Array, products: Array) -> None:
    """A block of columns at a time, so that it stays in cache for all the queries."""
    width = matrix.shape[1]
    for block in range(0, width, _BLOCK):
        at = max(min(block, width - _BLOCK), 0)  # The last block overlaps the one before.
        for query in range(len(products)):
            a = b = c = d = splat(0)
            for entry in range(np.uint64(queries.starts[query]), np.uint64(queries.starts[query + 1])):
                row, weight = np.uint32(queries.columns[entry]), queries.values[entry]
                a = fma(weight, load(matrix, (row, at)), a)
                b = fma(weight, load(matrix, (row, at + LANES)), b)
                c = fma(weight, load(matrix, (row, at + 2 * LANES)), c)
                d = fma(weight, load(matrix, (row, at + 3 * LANES)), d)
            for part, sums in enumerate((a, b, c, d)):
                store(products, (query, at + part * LANES), sums)


def times_dense(queries: Rows, matrix: Array) -> Array:
    width = matrix.shape[1]
    wide_enough = matrix if width >= _BLOCK else np.pad(matrix, ((0, 0), (0, _BLOCK - width)))
    products = np.empty((len(queries.starts) - 1, wide_enough.shape[1]), np.float32)
    _times_dense(queries, wide_enough, products)
    return np.ascontiguousarray(products[:, :width])


def times_dense_on_all_cores(queries: Rows, matrix: Array) -> Array:
    products = np.empty((len(queries.starts) - 1, matrix.shape[1]), np.float32)

    def fill(first: int) -> None:
        products[first : first + 4096] = times_dense(
            queries._replace(starts=queries.starts[first : first + 4097]), matrix
        )

    cores.map_parts(fill, range(0, len(products), 4096))
    return products


@kernel
def _times_vector(vector: Array, matrix: Array, products: Array) -> None:
    """Four rows at a time, each read from end to end."""
    whole = len(vector) // 4 * 4
    for row in range(0, whole, 4):
        a, b, c, d = matrix[row], matrix[row + 1], matrix[row + 2], matrix[row + 3]
        w, x, y, z = vector[row], vector[row + 1], vector[row + 2], vector[row + 3]
        for at in range(len(products)):
            products[at] += (w * a[at] + x * b[at]) + (y * c[at] + z * d[at])
    for row in range(whole, len(vector)):
        for at in range(len(products)):
            products[at] += vector[row] * matrix[row, at]


def times_vector(vector: Array, matrix: Array) -> Array:
    """Unlike BLAS, it gives the same bits whatever other threads do."""
    products = np.zeros(matrix.shape[1], np.float32)
    _times_vector(vector, matrix, products)
    return products


@kernel
def _times_sparse(queries: Rows, matrix: Rows, products: Array) -> None:
    for query in range(len(products)):
        sums = products[query]
        for entry in range(queries.starts[query], queries.starts[query + 1]):
            row, weight = queries.columns[entry], queries.values[entry]
            if weight:
                for at in range(np.uint64(matrix.starts[row]), np.uint64(matrix.starts[row + 1])):
                    sums[np.uint32(matrix.columns[at])] += weight * matrix.values[at]


def times_sparse(queries: Rows, matrix: Rows) -> Array:
    """The matrix is square."""
    products = np.zeros((len(queries.starts) - 1, len(matrix.starts) - 1), np.float32)
    _times_sparse(queries, matrix, products)
    return products


@reordering_kernel
def _norms(scores: Array, norms: Array) -> None:
    for row in range(len(scores)):
        squares = np.float32(0)
        for column in range(scores.shape[1]):
            squares += scores[row, column] * scores[row, column]
        norms[row] = np.sqrt(squares)


def norms_of(scores: Array) -> Array:
    norms = np.empty(len(scores), np.float32)
    _norms(scores, norms)
    return norms


def directions_of(vectors: Array) -> Array:
    vectors = np.ascontiguousarray(vectors, np.float32)
    return vectors / np.maximum(norms_of(vectors), 1e-20)[:, None]


@kernel
def _signed_logs(scores: Array, scales: Array, tail: Array) -> None:
    for row in range(len(scores)):
        whole = scores.shape[1] // LANES * LANES
        for column in range(whole, scores.shape[1]):
            tail[column - whole] = scores[row, column]
        for at in range(0, whole + 1, LANES):
            array, place = (scores[row], at) if at < whole else (tail, 0)
            x = load(array, place) * scales[row]
            size = simd.log2(1 + simd.maximum(x, 0 - x))
            store(array, place, simd.where_above(x, 0, size, 0 - size))
        for column in range(whole, scores.shape[1]):
            scores[row, column] = tail[column - whole]


def signed_logs(scores: Array, floors: Array) -> Array:
    """In place: ± log₂(1 + |score| / its row's floor)."""
    _signed_logs(scores, 1 / np.maximum(floors, np.float32(1e-20)), np.zeros(LANES, np.float32))
    return scores


@kernel
def add_scaled(totals: Array, scores: Array, weights: Array) -> None:
    """totals += weights × scores, row by row. One row of scores serves all."""
    for row in range(len(totals)):
        own, sums, weight = scores[row % len(scores)], totals[row], weights[row]
        for column in range(len(sums)):
            sums[column] += weight * own[column]


@kernel
def _peaks(scores: Array, thresholds: Array, peaks: Rows) -> None:
    count, width = 0, scores.shape[1]
    for row in range(len(scores)):
        for at in range(0, width, LANES):
            if at + LANES > width or simd.largest(load(scores, (row, at))) > thresholds[row]:
                for column in range(at, min(at + LANES, width)):
                    if scores[row, column] > thresholds[row]:
                        peaks.columns[count], peaks.values[count] = column, scores[row, column]
                        count += 1
        peaks.starts[row + 1] = count


def peaks_of(scores: Array, share: float) -> Rows:
    """The scores above a share of their row's norm. A row has at most 1 / share² of those."""
    room = len(scores) * min(scores.shape[1], int(1.01 / share**2) + 1)
    peaks = Rows(np.zeros(len(scores) + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32))
    _peaks(scores, np.maximum(share * norms_of(scores), np.float32(1e-15)), peaks)
    return peaks
