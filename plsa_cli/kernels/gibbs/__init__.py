"""Gibbs draws for every row of one side of a factor model: the users, or the items.

A row is a bias followed by factors. Each draw is made as a change to the current value, from the residuals of the
row's ratings, and the residuals are then brought up to date. Rows are independent, so each kind of draw is made for a
whole block of them at once, which fills the vector lanes however short the rows are.
"""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.gibbs.block import Block, Given, Layout, PerRating
from plsa_cli.kernels.gibbs.effects import Effects, draw_effects
from plsa_cli.kernels.gibbs.latents import NOT_ORDINAL, Ordinal, draw_latents
from plsa_cli.kernels.gibbs.vectors import SHORT, PerRow, draw_vectors, space_for
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import inline, kernel
from plsa_cli.kernels.runtime.schedule import Queue, claimed, share
from plsa_cli.kernels.runtime.simd import LANES, store

__all__ = ["NOT_ORDINAL", "Effects", "Given", "Layout", "Ordinal", "draw_side", "layout_of"]

_RATINGS_PER_BLOCK = 1024
_USUAL_PRECISION, _LEAST_VARIANCE = np.float32(100), np.float32(1e-3)
"""Precision past the usual is charged that variance. On ratings with no noise, it would else outgrow float32."""


@inline
def _gather(block: Block, layout: Layout, given: Given, ratings: PerRating) -> None:
    others, origins = layout.others[block.start :], layout.origins[block.start :]
    for row in range(block.first_row, block.end_row):
        for at in range(
            np.uint32(layout.starts[row] - block.start), np.uint32(layout.starts[row + 1] - block.start)
        ):
            ratings.owners[at] = row
    for at in range(block.ratings):
        ratings.residuals[at] = given.residuals[np.uint32(origins[at])]
        ratings.precisions[at] = (
            given.other_weights[np.uint32(others[at])] * given.own_precisions[ratings.owners[at]]
        )
    store(ratings.precisions, block.ratings, 1)
    for padding in ratings.residuals, ratings.first, ratings.second, ratings.third:
        store(padding, block.ratings, 0)


@kernel
def _draw_side(
    queue: Queue,
    layout: Layout,
    given: Given,
    gains: Array,
    chunks: simd.Chunks,
    effects: Effects,
    ordinal: Ordinal,
    vectors: Array,
    residuals: Array,
    squares: Array,
    ratings: PerRating,
    space: PerRow,
) -> None:
    starts = layout.starts
    for number in claimed(queue, len(layout.block_starts) - 1, 4):
        first_row, end_row = layout.block_starts[number], layout.block_starts[number + 1]
        block = Block(first_row, end_row, starts[first_row], starts[end_row] - starts[first_row])
        _gather(block, layout, given, ratings)
        if len(ordinal.levels):
            draw_latents(ordinal, block, given.seed, ratings)
        draw_vectors(vectors, block, layout, gains, given, chunks, ratings, space)
        draw_effects(effects, block, given, ratings)

        kept = residuals[block.start :]
        for at in range(block.ratings):
            kept[at] = ratings.residuals[at]
            excess = max(ratings.precisions[at] - _USUAL_PRECISION, np.float32(0))
            ratings.first[at] = ratings.precisions[at] * kept[at] * kept[at] + excess * _LEAST_VARIANCE
        for row in range(first_row, end_row):
            end, total = starts[row + 1] - block.start, simd.splat(0)
            for at in range(starts[row] - block.start, end, LANES):
                total += simd.first_lanes(end - at, simd.load(ratings.first, at), 0.0)
            squares[row] = simd.total(total) / given.own_precisions[row]


def layout_of(starts: Array, others: Array, origins: Array) -> Layout:
    """A block holds whole rows, and ends once its ratings and rows together pass a multiple of the block size."""
    counts, rows = np.diff(starts), np.arange(len(starts))
    blocks = (starts + rows) // _RATINGS_PER_BLOCK
    block_starts = np.append(np.flatnonzero(np.diff(blocks[:-1], prepend=-1)), len(counts))
    by_length = np.argsort(blocks[:-1] * (SHORT + 2) + np.minimum(counts, SHORT + 1), kind="stable").astype(
        np.uint32
    )
    met = np.flatnonzero(np.bincount(others[np.repeat(counts <= SHORT, counts)]))
    return Layout(starts, others, origins, block_starts, by_length, met)


def draw_side(
    layout: Layout, given: Given, effects: Effects, ordinal: Ordinal, vectors: Array, residuals: Array
) -> Array:
    """Draw each row's latents, vector and effects. Returns its Σ other weight × residual² afterwards."""
    squares, width = np.zeros(len(vectors), np.float32), vectors.shape[1]
    longest = simd.padded(int(np.diff(layout.starts[layout.block_starts]).max()) + 2 * LANES)
    gains = simd.zeros(*given.features.shape)
    gains[layout.met_by_short_rows] = given.features[layout.met_by_short_rows] @ given.prior_covariance

    def scratch() -> tuple[PerRating, PerRow]:
        ratings = PerRating._make([np.zeros(longest, np.uint32), *simd.zeros(5, longest)])
        return ratings, space_for(width)

    arrays = effects, ordinal, vectors, residuals, squares
    share(_draw_side, layout, given, gains, simd.chunks_of(width, (2,)), *arrays, scratch=scratch)
    return squares
