"""What the draws work on: a block of neighbouring rows, and what those are conditioned on."""

from typing import NamedTuple

from plsa_cli.arrays import Array

LATENTS, LONG_ROWS, EFFECTS, SHORT_ROWS = (kind << 40 for kind in range(4))
"""Each kind of draw has its own range of random counters, in which it goes by rating, row or slot."""


class Layout(NamedTuple):
    """A side's ratings, row by row. `origins` says where each stands among the other side's."""

    starts: Array
    others: Array
    origins: Array
    block_starts: Array
    by_length: Array
    """Each block's rows, shortest first, so that the CPU foresees where their loops end."""
    met_by_short_rows: Array
    """Rows of the other side."""


class Given(NamedTuple):
    """All that a side's draws are conditioned on. A rating's precision is own precision × other weight."""

    residuals: Array
    features: Array
    other_weights: Array
    own_precisions: Array
    deviations: Array
    """Each row's vector less its prior mean. The draws keep them up to date."""
    prior_precision: Array
    prior_covariance: Array
    prior_root: Array
    """Rᵀ R is the covariance."""
    size: int
    relaxation: float
    seed: int


class Block(NamedTuple):
    """The rows from `first_row` up to `end_row`. `start` is their first rating, and `ratings` how many they have."""

    first_row: int
    end_row: int
    start: int
    ratings: int


class PerRating(NamedTuple):
    """A thread's scratch space, for the ratings of a block. Lanes past its end are computed on, and ignored."""

    owners: Array
    residuals: Array
    precisions: Array
    first: Array
    second: Array
    third: Array
