"""The implicit vectors y, whose sum over a row's ratings is part of its prior mean."""

from typing import NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import Rows
from plsa_cli.kernels.linear import set_product
from plsa_cli.kernels.normal import fill_normal
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import kernel
from plsa_cli.kernels.runtime.simd import LANES, add_to, fma, load, splat, store

_DRAWS_AT_ONCE = 16


class Basis(NamedTuple):
    """One in which the rows' precision Λ is the identity, and that of the y's is diagonal."""

    into: Array
    back: Array
    precisions: Array


@kernel
def _draw_implicit(
    raters: Rows,
    masses: Array,
    scales: Array,
    basis: Basis,
    seed: int,
    chunks: simd.Chunks,
    deviations: Array,
    vectors: Array,
    work: Array,
    noise: Array,
) -> None:
    width, plain, turned = len(chunks) * LANES, work[0], work[1]
    for item in range(len(vectors)):
        if item % _DRAWS_AT_ONCE == 0:
            fill_normal(noise, len(noise), seed + item * width)
        users, mass = raters.columns[raters.starts[item] : raters.starts[item + 1]], masses[item]
        for at in range(0, width, LANES):
            total, other_total = mass * load(vectors, (item, at)), splat(0)
            for signed in users:  # Two sums in turn, since each waits for its last.
                user = np.uint32(signed)
                total, other_total = other_total, fma(scales[user], load(deviations, (user, at)), total)
            store(plain, at, total + other_total)

        set_product(turned, plain, basis.into, chunks)
        for at in range(0, width, LANES):
            deviation = 1 / simd.sqrt(load(basis.precisions, at) + mass)
            jitter = load(noise, item % _DRAWS_AT_ONCE * width + at)
            store(turned, at, fma(load(turned, at), deviation, jitter) * deviation)
        set_product(plain, turned, basis.back, chunks)

        for at in range(0, width, LANES):
            step = load(vectors, (item, at)) - load(plain, at)
            store(vectors, (item, at), load(plain, at))
            for signed in users:
                user = np.uint32(signed)
                add_to(deviations, (user, at), scales[user] * step)


def draw_implicit(
    raters: Rows, masses: Array, scales: Array, basis: Basis, seed: int, deviations: Array, vectors: Array
) -> None:
    """Draw each y_j in turn, and update its raters' deviations from their prior means.

    A rater's scale is 1 / √n, and the mass of y_j is the sum of its raters' squared scales.
    """
    width = vectors.shape[1]
    scratch = simd.zeros(2, width), simd.zeros(_DRAWS_AT_ONCE * width)
    _draw_implicit(
        raters, masses, scales, basis, seed, simd.chunks_of(width, (2,)), deviations, vectors, *scratch
    )
