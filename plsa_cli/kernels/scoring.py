"""Biases, inner products and the best of a row."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.random import mixed_bits
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import inline, kernel, reordering_kernel
from plsa_cli.kernels.runtime.schedule import Queue, claimed, share


@kernel
def _residual_sums(
    queue: Queue, keys: Array, values: Array, other_keys: Array, other_biases: Array, sums: Array
) -> None:
    for part in claimed(queue, len(sums), 1):
        first, last, squares = len(keys) * part // len(sums), len(keys) * (part + 1) // len(sums), 0.0
        for row in range(np.uint64(first), np.uint64(last)):
            residual = values[row] - other_biases[np.uint32(other_keys[row])]
            sums[part, np.uint32(keys[row])] += residual
            squares += residual * residual
        sums[part, -1] = squares


def residual_sums(
    keys: Array, size: int, values: Array, other_keys: Array, other_biases: Array
) -> tuple[Array, float]:
    """Of the values less the other side's biases: each key's sum, and the sum of all their squares."""
    by_part = np.zeros((4 if len(keys) > 32 * size else 1, size + 1))
    share(_residual_sums, keys, values, other_keys, other_biases, by_part)
    sums = by_part.sum(0)
    return sums[:-1], sums[-1]


@reordering_kernel
def _dots(queue: Queue, left: Array, left_rows: Array, right: Array, right_rows: Array, out: Array) -> None:
    for pair in claimed(queue, len(out), 4096):
        one, other, product = left[left_rows[pair]], right[right_rows[pair]], np.float32(0)
        for column in range(len(one)):
            product += one[column] * other[column]
        out[pair] = product


def dots(left: Array, left_rows: Array, right: Array, right_rows: Array) -> Array:
    """left[left_rows[n]] · right[right_rows[n]] for each n, over all axes but the first."""
    left, right = (np.ascontiguousarray(side, np.float32).reshape(len(side), -1) for side in (left, right))
    out = np.empty(len(left_rows), np.float32)
    share(_dots, left, left_rows, right, right_rows, out)
    return out


@inline
def replace_lowest(scores: Array, labels: Array, score: float, label: int) -> None:
    """Put an entry in place of the root of a heap. The root is the lowest score, and of those the last label."""
    parent = 0
    while 2 * parent + 1 < len(scores):
        child = 2 * parent + 1
        if child + 1 < len(scores) and (scores[child + 1], labels[child]) < (
            scores[child],
            labels[child + 1],
        ):
            child += 1
        if (score, labels[child]) < (scores[child], label):
            break
        scores[parent], labels[parent] = scores[child], labels[child]
        parent = child
    scores[parent], labels[parent] = score, label


@kernel
def _best_of_rows(scores: Array, seeds: Array, best_scores: Array, best_labels: Array) -> None:
    """A label is a column, below the lot that it draws among equal scores."""
    width = scores.shape[1]
    for row in range(len(scores)):
        heap, labels = best_scores[row], best_labels[row]
        for place in range(len(heap)):
            heap[place], labels[place] = -np.inf, -1
        for at in range(0, width, simd.LANES):
            if at + simd.LANES <= width:
                largest = simd.largest(simd.load(scores, (row, at)))
                if largest < heap[0] or (largest == heap[0] and not len(seeds)):
                    continue
            for column in range(at, min(at + simd.LANES, width)):
                if scores[row, column] >= heap[0]:
                    lot = int(np.int64(mixed_bits(seeds[row] + column) >> np.uint64(33))) if len(seeds) else 0
                    if scores[row, column] > heap[0] or lot << 32 | column < labels[0]:
                        replace_lowest(heap, labels, scores[row, column], lot << 32 | column)
        for end in range(len(heap) - 1, 0, -1):  # Heapsort: the lowest goes last.
            score, label = heap[end], labels[end]
            heap[end], labels[end] = heap[0], labels[0]
            replace_lowest(heap[:end], labels[:end], score, label)


def best_of_rows(scores: Array, top: int, seeds: Array | None = None) -> tuple[Array, Array]:
    """Each row's `top` columns and scores, best first. -inf gives the column -1.

    Ties go by column, or by lot if each row has a seed.
    """
    best_scores, labels = np.empty((len(scores), top), np.float32), np.empty((len(scores), top), np.int64)
    seeds = np.zeros(0, np.int64) if seeds is None else seeds
    _best_of_rows(np.ascontiguousarray(scores, np.float32), seeds, best_scores, labels)
    return labels.astype(np.int32), best_scores
