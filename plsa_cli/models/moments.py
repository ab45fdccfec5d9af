"""How a side's vectors are spread."""

import platform
from collections.abc import Callable

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array

_ROWS_PER_PART = 4096
_IS_ARM = platform.machine().lower() in ("arm64", "aarch64")


def gram_of(rows: Array) -> Array:
    """XᵀX. NumPy hands an array times itself to SYRK, which some OpenBLAS builds get wrong on recent ARM cores.

    With a copy it calls GEMM, at twice the work. See https://github.com/OpenMathLib/OpenBLAS/issues/5873.
    """
    return rows.T @ (rows.copy() if _IS_ARM else rows)


def parts_of(count: int) -> list[slice]:
    """Runs of rows that stay in cache."""
    return [slice(start, start + _ROWS_PER_PART) for start in range(0, count, _ROWS_PER_PART)]


def _grams_of_parts(count: int, rows_at: Callable[[slice], Array]) -> list[Array]:
    return cores.map_parts(lambda part: gram_of(rows_at(part)), parts_of(count))


def scatter_of(vectors: Array) -> Array:
    """XᵀX of a whole side, on the idle cores."""
    return np.sum(_grams_of_parts(len(vectors), lambda part: vectors[part]), axis=0)


def second_moments(vectors: Array, counts: Array, around: Array | float = 0) -> Array:
    """Each row counts by its number of ratings."""
    roots = np.sqrt(counts / max(counts.sum(), 1), dtype=np.float32)[:, None]
    grams = _grams_of_parts(len(vectors), lambda part: (vectors[part] - around) * roots[part])
    return np.sum(grams, axis=0, dtype=float)


def moments_with_ones(factors: Array, counts: Array) -> Array:
    """The second moments of (1, factors), which is what multiplies the other side's bias and factors."""
    mean = (counts / max(counts.sum(), 1)).astype(np.float32) @ factors
    return np.block([[1, mean], [mean[:, None], second_moments(factors, counts)]])
