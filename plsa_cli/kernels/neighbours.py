"""Neighbourhood models. A row of similarities is computed when it is needed, and never kept.

A *target* is the item being predicted, and its *links* are the users who rated it. Over users the two
swap places.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import Groups, Rows
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import inline, kernel
from plsa_cli.kernels.runtime.schedule import Queue, claimed, share
from plsa_cli.kernels.runtime.simd import LANES, fma, load, splat, store
from plsa_cli.kernels.scoring import replace_lowest

COSINE, PEARSON, MEAN_SQUARED_DIFFERENCE = range(3)
_N, _XY, _XX, _YY, _X, _Y = range(6)
_WEAK_SIMILARITY = 0.02
_FEATURES_AT_ONCE = 1 << 22


class Similarity(NamedTuple):
    targets: Rows
    links: Rows
    measure: int
    shrinkage: float
    squared_unit: float
    """The square of the ratings' own unit, in which mean squared differences are taken."""


class Sums(NamedTuple):
    """What a target's neighbours add up to for each query, and the largest terms with their neighbours."""

    weighted: Array
    weights: Array
    largest_terms: Array
    largest_from: Array

    @classmethod
    def empty(cls, queries: int, explained: int) -> "Sums":
        terms = np.zeros((queries, explained), np.float32)
        sources = np.full((queries, explained), -1, np.int32)
        return cls(np.zeros(queries, np.float32), np.zeros(queries, np.float32), terms, sources)


class Learning(NamedTuple):
    epochs: int
    rate: float
    penalty: float
    tolerance: float
    damping: float


@inline
def _gather(similarity: Similarity, target: int, moments: Array) -> None:
    """The moments of the target and each other row, over the links that they share."""
    targets, links = similarity.targets, similarity.links
    for entry in range(targets.starts[target], targets.starts[target + 1]):
        link, x = targets.columns[entry], np.float64(targets.values[entry])
        for other_entry in range(np.uint64(links.starts[link]), np.uint64(links.starts[link + 1])):
            other, y = np.uint32(links.columns[other_entry]), np.float64(links.values[other_entry])
            moments[other, _N] += 1
            moments[other, _XY] += x * y
            moments[other, _XX] += x * x
            moments[other, _YY] += y * y
            if similarity.measure == PEARSON:
                moments[other, _X] += x
                moments[other, _Y] += y


@inline
def _similarity_of(similarity: Similarity, moments: Array) -> float:
    n, xy, xx, yy = moments[_N], moments[_XY], moments[_XX], moments[_YY]
    if similarity.measure == PEARSON:
        x, y = moments[_X], moments[_Y]
        xy, xx, yy = xy - x * y / n, xx - x * x / n, yy - y * y / n
    trust = (n - 1) / (n - 1 + similarity.shrinkage) if similarity.shrinkage else 1.0
    if similarity.measure == MEAN_SQUARED_DIFFERENCE:
        return trust / (1 + similarity.squared_unit * (xx - 2 * xy + yy) / n)
    return trust * xy / np.sqrt(xx * yy) if min(xx, yy) > 1e-9 else 0.0


@inline
def _settle(similarity: Similarity, other: int, moments: Array, row: Array, found: Array, count: int) -> int:
    if not moments[other, _N]:
        return count
    row[other], found[count] = _similarity_of(similarity, moments[other]), other
    moments[other, :] = 0
    return count + 1


@kernel
def _similarity_row(similarity: Similarity, target: int, moments: Array, row: Array, found: Array) -> int:
    """Fill in `row` for those that share a link with the target, list them in `found`, and count them."""
    _gather(similarity, target, moments)
    targets, links, count, walked = similarity.targets, similarity.links, 0, 0
    own_links = targets.columns[targets.starts[target] : targets.starts[target + 1]]
    for link in own_links:
        walked += links.starts[link + 1] - links.starts[link]
    if walked > len(row):
        for other in range(len(row)):
            count = _settle(similarity, other, moments, row, found, count)
    else:
        for link in own_links:
            for other in links.columns[links.starts[link] : links.starts[link + 1]]:
                count = _settle(similarity, other, moments, row, found, count)
    return count


def _row_space(similarity: Similarity, width: int) -> tuple[Array, Array, Array]:
    moments = np.zeros((width, 6 if similarity.measure == PEARSON else 4))
    return moments, np.zeros(width, np.float32), np.zeros(width, np.int32)


@inline
def _add_term(sums: Sums, query: int, neighbour: int, term: float, weight: float) -> None:
    sums.weighted[query] += term
    sums.weights[query] += weight
    for place in range(sums.largest_terms.shape[1]):
        if sums.largest_from[query, place] < 0 or abs(term) > abs(sums.largest_terms[query, place]):
            sums.largest_terms[query, place], term = term, sums.largest_terms[query, place]
            sums.largest_from[query, place], neighbour = neighbour, sums.largest_from[query, place]
            if neighbour < 0:
                break


@kernel
def _nearest_sums(
    queue: Queue,
    similarity: Similarity,
    queries: Groups,
    askers: Array,
    candidates: Rows,
    sums: Sums,
    moments: Array,
    row: Array,
    found: Array,
    nearest: Array,
    nearest_entries: Array,
) -> None:
    for target in claimed(queue, len(queries.starts) - 1, 4):
        if queries.starts[target] == queries.starts[target + 1]:
            continue
        count = _similarity_row(similarity, target, moments, row, found)
        for query in queries.order[queries.starts[target] : queries.starts[target + 1]]:
            first, last = candidates.starts[askers[query]], candidates.starts[askers[query] + 1]
            heap = nearest[: last - first]
            heap[:], nearest_entries[: len(heap)] = 0, 0
            for entry in range(first, last):
                if row[candidates.columns[entry]] > heap[0]:
                    replace_lowest(heap, nearest_entries, row[candidates.columns[entry]], entry)
            for place in range(len(heap)):
                if heap[place] > 0:
                    entry = nearest_entries[place]
                    term = heap[place] * candidates.values[entry]
                    _add_term(sums, query, candidates.columns[entry], term, heap[place])
        for other in found[:count]:
            row[other] = 0


def nearest_sums(
    similarity: Similarity,
    width: int,
    queries: Groups,
    askers: Array,
    candidates: Rows,
    k: int,
    explained: int,
) -> Sums:
    """Σ s · value and Σ s over the k candidates in the asker's row that are most like the query's target."""
    sums = Sums.empty(len(askers), explained)

    def scratch() -> tuple[Array, ...]:
        return *_row_space(similarity, width), np.zeros(k, np.float32), np.zeros(k, np.int32)

    share(_nearest_sums, similarity, queries, askers, candidates, sums, scratch=scratch)
    return sums


@inline
def _fill_features(
    links: Rows, link: int, places: Array, scales: Array, damping: float, features: Array
) -> None:
    """For each of the n neighbours that the link has: its value and a one, scaled and over √(n + damping)."""
    for at in range(0, len(features), LANES):
        store(features, at, 0)
    count = 0
    for entry in range(links.starts[link], links.starts[link + 1]):
        place = places[
            links.columns[entry]
        ]  # What is no neighbour goes to a spare place, whose scale is zero.
        features[2 * place], features[2 * place + 1] = links.values[entry], 1
        count += place >= 0
    for at in range(0, len(features), LANES):
        store(features, at, load(features, at) * load(scales, at) * (1 / np.sqrt(max(count + damping, 1))))


@inline
def descend(weights: Array, features: Array, value: float, rate: float, penalty: float) -> float:
    """One step down half the gradient of (value − w·x)² + λ Σ w², the sum being over the x that are there."""
    product = splat(0)
    for at in range(0, len(weights), LANES):
        product = fma(load(weights, at), load(features, at), product)
    error = value - simd.total(product)
    for at in range(0, len(weights), LANES):
        weight, feature = load(weights, at), load(features, at)
        decay = simd.where_above(feature * feature, 0, min(rate * penalty, 1.0), 0)
        store(weights, at, fma(rate * error, feature, weight - decay * weight))
    return error


@kernel
def _learn_weights(
    queue: Queue,
    similarity: Similarity,
    learning: Learning,
    neighbours: Array,
    weights: Array,
    moments: Array,
    row: Array,
    found: Array,
    nearest: Array,
    places: Array,
    scales: Array,
    features: Array,
) -> None:
    targets = similarity.targets
    for target in claimed(queue, len(neighbours), 4):
        nearest[:] = 0
        for other in found[: _similarity_row(similarity, target, moments, row, found)]:
            if other != target and abs(row[other]) > nearest[0]:
                replace_lowest(nearest, neighbours[target], abs(row[other]), other)
        # Scaling the features lets weights learn at a pace that grows with their neighbour's similarity.
        strongest = np.float32(_WEAK_SIMILARITY)
        for strength in nearest:
            strongest = max(strongest, strength)
        for place, neighbour in enumerate(neighbours[target]):
            places[neighbour], scales[2 * place] = place, (nearest[place] / strongest) ** 0.75
            scales[2 * place + 1] = 0.75 * scales[2 * place]

        first = targets.starts[target]
        count = targets.starts[target + 1] - targets.starts[target]
        before = np.inf
        for epoch in range(learning.epochs):
            squares, rate = 0.0, learning.rate * (1 - epoch / learning.epochs)
            for rater in range(count):
                own = features[rater % len(features)]
                if epoch == 0 or count > len(features):
                    _fill_features(
                        similarity.links,
                        targets.columns[first + rater],
                        places,
                        scales,
                        learning.damping,
                        own,
                    )
                squares += (
                    descend(weights[target], own, targets.values[first + rater], rate, learning.penalty) ** 2
                )
            if learning.tolerance and abs(before - squares) < learning.tolerance * count:
                break
            before = squares
        for neighbour in neighbours[target]:
            places[neighbour] = -1
        for at in range(0, len(scales), LANES):
            store(weights, (target, at), load(weights, (target, at)) * load(scales, at))


def learn_weights(similarity: Similarity, k: int, learning: Learning) -> tuple[Array, Array]:
    """Each target's k neighbours, and w and c for each. The last target, which has no links, fills short lists."""
    width = len(similarity.targets.starts) - 1
    neighbours, weights = np.full((width, k), width - 1, np.int32), simd.zeros(width, 2 * k + 2)

    def scratch() -> tuple[Array, ...]:
        places, features = np.full(width, -1, np.int32), simd.zeros(_FEATURES_AT_ONCE // k, 2 * k + 2)
        return (
            *_row_space(similarity, width),
            np.zeros(k, np.float32),
            places,
            simd.zeros(2 * k + 2),
            features,
        )

    share(_learn_weights, similarity, learning, neighbours, weights, scratch=scratch)
    return neighbours, weights[:, : 2 * k].reshape(width, k, 2)


@kernel
def _weighted_sums(
    queue: Queue,
    neighbours: Array,
    weights: Array,
    queries: Groups,
    askers: Array,
    candidates: Rows,
    sums: Sums,
    places: Array,
) -> None:
    for target in claimed(queue, len(neighbours), 16):
        for place, neighbour in enumerate(neighbours[target]):
            places[neighbour] = place
        for query in queries.order[queries.starts[target] : queries.starts[target + 1]]:
            for entry in range(candidates.starts[askers[query]], candidates.starts[askers[query] + 1]):
                neighbour = candidates.columns[entry]
                if places[neighbour] >= 0:
                    weight = weights[target, places[neighbour], 0]
                    offset = weights[target, places[neighbour], 1]
                    _add_term(sums, query, neighbour, weight * candidates.values[entry] + offset, 1)
        for neighbour in neighbours[target]:
            places[neighbour] = -1


def weighted_sums(
    neighbours: Array, weights: Array, queries: Groups, askers: Array, candidates: Rows, explained: int
) -> Sums:
    """Σ (w · value + c) over the target's neighbours in the asker's row, and their number."""
    sums = Sums.empty(len(askers), explained)
    arguments = neighbours, weights, queries, askers, candidates, sums
    share(_weighted_sums, *arguments, scratch=lambda: (np.full(len(neighbours), -1, np.int32),))
    return sums
