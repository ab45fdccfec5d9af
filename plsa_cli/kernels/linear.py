"""Small dense products and systems, on padded float32 arrays. A system is its matrix's upper triangle."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import inline
from plsa_cli.kernels.runtime.simd import (
    LANES,
    Vector,
    add_to,
    first_lanes,
    fma,
    lane_numbers,
    load,
    splat,
    store,
    where_above,
)


@inline
def dot(left: Array, right: Array, chunks: simd.Chunks) -> float:
    sums = splat(0)
    for at in range(0, len(chunks) * LANES, LANES):
        sums = fma(load(left, at), load(right, at), sums)
    return simd.total(sums)


@inline
def set_product(out: Array, vector: Array, matrix: Array, chunks: simd.Chunks) -> None:
    """out = vector · matrix, in four sums that need not wait for each other."""
    for at in range(0, len(chunks) * LANES, LANES):
        s0 = s1 = s2 = s3 = splat(0)
        for k in range(0, len(chunks) * LANES, 4):
            s0 = fma(vector[k], load(matrix, (k, at)), s0)
            s1 = fma(vector[k + 1], load(matrix, (k + 1, at)), s1)
            s2 = fma(vector[k + 2], load(matrix, (k + 2, at)), s2)
            s3 = fma(vector[k + 3], load(matrix, (k + 3, at)), s3)
        store(out, at, (s0 + s1) + (s2 + s3))


@inline
def products_with(vector: Array, features: Array, rows: Array, chunks: simd.Chunks, space: Array) -> Vector:
    """Of the vector with the features of the first 16 of `rows`. Lanes past their end hold what `space` held."""
    for entry in range(min(LANES, len(rows))):
        row, product = np.uint32(rows[entry]), splat(0)
        for at in range(0, len(chunks) * LANES, LANES):
            product = fma(load(features, (row, at)), load(vector, at), product)
        store(space, (entry, 0), product)
    return simd.totals(space, (0, 0))


@inline
def add_gram(rows: Array, count: int, size: int, matrix: Array) -> None:
    """matrix += rows[:count]ᵀ · rows[:count], in tiles of 8 × 16 that stay in registers."""
    for top in range(0, size, 8):
        top = max(top, 0)
        for at in range(top // LANES * LANES, size, LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0)
            for row in range(count):
                x, across = rows[row], load(rows, (row, at))
                s0, s1 = fma(x[top], across, s0), fma(x[top + 1], across, s1)
                s2, s3 = fma(x[top + 2], across, s2), fma(x[top + 3], across, s3)
                s4, s5 = fma(x[top + 4], across, s4), fma(x[top + 5], across, s5)
                s6, s7 = fma(x[top + 6], across, s6), fma(x[top + 7], across, s7)
            for below, tile_row in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                add_to(matrix, (top + below, at), tile_row)


@inline
def draw_gaussian(
    precision: Array, pull: Array, noise: Array, size: int, pivots: Array, drawn: Array
) -> None:
    """Draw from N(precision⁻¹ · pull, precision⁻¹), given standard normal noise, by an LDLᵀ factorisation.

    The precision and the pull are overwritten.
    """
    for k in range(size):
        pivots[k] = np.float32(1) / max(precision[k, k], np.float32(1e-12))
        start = k // LANES * LANES
        store(precision, (k, start), first_lanes(k + 1 - start, splat(0), load(precision, (k, start))))
        pulled = -pull[k] * pivots[k]
        for at in range(start, size, LANES):
            scaled = load(precision, (k, at)) * -pivots[k]
            for below in range(k + 1, min(at + LANES, size)):
                store(precision, (below, at), fma(precision[k, below], scaled, load(precision, (below, at))))
            store(pull, at, fma(pulled, load(precision, (k, at)), load(pull, at)))

    for at in range(0, len(drawn), LANES):
        store(drawn, at, 0)
    for k in range(size - 1, -1, -1):
        start, known = k // LANES * LANES, splat(0)
        for at in range(start, size, LANES):
            known = fma(load(precision, (k, at)), load(drawn, at), known)
        value = (pull[k] - simd.total(known)) * pivots[k] + noise[k] * np.sqrt(pivots[k])
        # A whole vector is stored, since loading one just after storing a single lane stalls.
        store(
            drawn,
            start,
            where_above(
                k + 1 - start,
                lane_numbers(),
                where_above(k - start, lane_numbers(), 0, value),
                load(drawn, start),
            ),
        )
