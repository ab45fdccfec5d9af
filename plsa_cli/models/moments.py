"""How a side's vectors are spread."""

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array

_ROWS_PER_PART = 4096


def parts_of(count: int) -> list[slice]:
    """Runs of rows that stay in cache."""
    return [slice(start, start + _ROWS_PER_PART) for start in range(0, count, _ROWS_PER_PART)]


def second_moments(vectors: Array, counts: Array, around: Array | float = 0) -> Array:
    """Each row counts by its number of ratings."""
    roots = np.sqrt(counts / max(counts.sum(), 1), dtype=np.float32)[:, None]

    def of_rows(rows: slice) -> Array:
        weighted = (vectors[rows] - around) * roots[rows]
        return (weighted.T @ weighted).astype(float)

    return np.sum(cores.map_parts(of_rows, parts_of(len(vectors))), axis=0)


def moments_with_ones(factors: Array, counts: Array) -> Array:
    """The second moments of (1, factors), which is what multiplies the other side's bias and factors."""
    mean = (counts / max(counts.sum(), 1)).astype(np.float32) @ factors
    return np.block([[1, mean], [mean[:, None], second_moments(factors, counts)]])
