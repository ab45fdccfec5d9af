"""The latent scores behind ordinal ratings."""

from typing import NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels import normal
from plsa_cli.kernels.gibbs.block import LATENTS, Block, PerRating
from plsa_cli.kernels.random import fill_uniform
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import inline
from plsa_cli.kernels.runtime.simd import LANES, load, store


class Ordinal(NamedTuple):
    """A rating of level k is a latent value between its row's cuts k and k + 1. Empty for plain ratings."""

    levels: Array
    latents: Array
    cuts: Array
    """Cuts × rows."""
    cut_scores: Array
    """The log likelihood's slope along each of those, and the sum of the squares of its terms."""


NOT_ORDINAL = Ordinal(np.zeros(0, np.uint8), *(np.zeros((0,) * axes, np.float32) for axes in (1, 2, 3)))


@inline
def draw_latents(ordinal: Ordinal, block: Block, seed: int, ratings: PerRating) -> None:
    levels, latents = ordinal.levels[block.start :], ordinal.latents[block.start :]
    owners, residuals, precisions, lows, highs, uniforms = ratings
    for at in range(block.ratings):
        row, level, mean = owners[at], np.uint32(levels[at]), latents[at] - residuals[at]
        lows[at] = ordinal.cuts[level, row] - mean
        highs[at] = ordinal.cuts[level + 1, row] - mean
        latents[at] = mean

    fill_uniform(uniforms, block.ratings, seed + LATENTS + block.start)
    for at in range(0, block.ratings, LANES):
        sharpness = simd.sqrt(load(precisions, at))
        low, high = load(lows, at) * sharpness, load(highs, at) * sharpness
        drawn, mass = normal.truncated(low, high, load(uniforms, at))
        store(residuals, at, drawn / sharpness)
        scale = sharpness / simd.maximum(mass, 1e-6)  # So a wild rating hardly pulls on its cuts.
        store(lows, at, normal.density(low) * scale)
        store(highs, at, normal.density(high) * scale)

    scores = ordinal.cut_scores
    scores[:, :, block.first_row : block.end_row] = 0
    for at in range(block.ratings):
        row, level = owners[at], np.uint32(levels[at])
        latents[at] += residuals[at]
        scores[0, level, row] -= lows[at]
        scores[1, level, row] += lows[at] ** 2
        scores[0, level + 1, row] += highs[at]
        scores[1, level + 1, row] += highs[at] ** 2
