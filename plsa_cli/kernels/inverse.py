"""The inverse of a large positive definite matrix, in place, with the same bits on any number of threads."""

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array


def _tiles(size: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def invert(matrix: Array) -> None:
    """By the sweep operator, a block of pivots at a time on the lower triangle: n³ operations, all in BLAS."""
    size = len(matrix)
    if size <= 96:
        matrix[:] = np.linalg.inv(matrix.astype(float))
        return
    tiles = _tiles(size, 96 if size <= 768 else 256 if size <= 8192 else 768)
    for pivots in tiles:
        _sweep(matrix, pivots, tiles)

    def mirror(rows: slice) -> None:
        matrix[rows, : rows.stop] *= -1
        matrix[: rows.start, rows] = matrix[rows, : rows.start].T

    cores.map_parts(mirror, tiles)


def _sweep(matrix: Array, pivots: slice, tiles: list[slice]) -> None:
    inverse = matrix[pivots, pivots].copy()
    invert(inverse)
    panel = np.concatenate([matrix[pivots, : pivots.start].T, matrix[pivots.start :, pivots]])

    def update(rows: slice) -> None:
        solved = panel[rows] @ inverse
        for columns in _tiles(rows.stop, 2048):
            matrix[rows, columns] -= solved @ panel[columns].T
        if rows.start > pivots.start:
            matrix[rows, pivots] = solved
        else:
            matrix[pivots, rows] = solved.T

    cores.map_parts(update, [rows for rows in reversed(tiles) if rows != pivots])
    matrix[pivots, pivots] = -inverse
