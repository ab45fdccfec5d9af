"""The time effects."""

from typing import NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels import normal
from plsa_cli.kernels.gibbs.block import EFFECTS, Block, Given, PerRating
from plsa_cli.kernels.runtime.jit import inline


class Effects(NamedTuple):
    """Groups of scalars. In each group a rating has one slot, and a slot belongs to one row.

    In group g, rating r of row u has the value at first_slots[g, u] + slots[g, r]. No slot is without a rating, so a
    block's slots fit in its scratch space. If there are covariates, they multiply the first group.
    """

    slots: Array
    first_slots: Array
    values: Array
    precisions: Array
    covariates: Array


@inline
def draw_effects(effects: Effects, block: Block, given: Given, ratings: PerRating) -> None:
    owners, residuals, precisions, masses, pulls, noise = ratings
    relaxation = np.float32(given.relaxation)
    for group in range(len(effects.precisions)):
        first_slots, places = effects.first_slots[group], effects.slots[group, block.start :]
        first, covariates = first_slots[block.first_row], effects.covariates[block.start :]
        values, prior = effects.values[first : first_slots[block.end_row]], effects.precisions[group]
        scaled = group == 0 and len(covariates) > 0

        for at in range(len(values)):
            masses[at] = pulls[at] = 0
        for at in range(block.ratings):
            slot = np.uint32(first_slots[owners[at]] - first + places[at])
            x = covariates[at] if scaled else np.float32(1)
            masses[slot] += precisions[at] * x * x
            pulls[slot] += precisions[at] * x * residuals[at]

        normal.fill_normal(noise, len(values), given.seed + EFFECTS + first)
        for at in range(len(values)):
            variance = np.float32(1) / (prior + masses[at])
            towards_mean = (pulls[at] - prior * values[at]) * variance
            jitter = noise[at] * np.sqrt(variance * (np.float32(1) - relaxation * relaxation))
            pulls[at] = towards_mean + relaxation * towards_mean + jitter
            values[at] += pulls[at]
        for at in range(block.ratings):
            slot = np.uint32(first_slots[owners[at]] - first + places[at])
            residuals[at] -= pulls[slot] * (covariates[at] if scaled else np.float32(1))
