"""One run of gradient descent on a latent factor model."""

from collections.abc import Iterator

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels import sgd, simd
from plsa_cli.kernels.implicit import column_masses, sweep_implicit
from plsa_cli.kernels.layout import counts_of, gather
from plsa_cli.kernels.sgd import FACTOR_PENALTY, PENALTY, Cells, Parameters, Rates
from plsa_cli.models.factor_settings import FactorSettings
from plsa_cli.models.table import Table

NO_ROWS = simd.zeros(0, simd.LANES)
_GD_RATINGS = 10
"""A step of gradient descent moves a parameter at most as far as this many ratings would under SGD."""


def scalar_terms(
    counts: Array,
    penalty: float,
    shrinkage: Array | float,
    factor_penalty: float = 0,
    factor_shrinkage: float = 0,
) -> Array:
    """Terms that start at zero. A shrinkage is shared out over a term's ratings, so that it is charged once."""
    terms, counts = np.zeros((len(counts), 4), np.float32), np.maximum(counts, 1)
    terms[:, PENALTY] = penalty + shrinkage / counts
    terms[:, FACTOR_PENALTY] = factor_penalty + factor_shrinkage / counts
    return terms


def make_cells(table: Table, factors: int, rng: np.random.Generator, *on_time: Array) -> Cells:
    counts = table.user_counts, table.item_counts
    starts, order = sgd.arrange(table.users, table.items, *counts, factors, int(rng.integers(2**62)))
    timeless = np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32)
    columns = [gather(column, order) for column in (table.users, table.items, table.values, *on_time)]
    return Cells(starts, *columns, *(() if on_time else timeless))


def svd_start(table: Table, factors: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The leading singular vectors with missing ratings read as zeros, by subspace iteration."""
    from scipy.sparse import csr_array

    matrix = csr_array((table.values, (table.users, table.items)), (table.n_users, table.n_items))
    basis = rng.standard_normal((table.n_items, factors), np.float32)
    for _ in range(4):
        basis = np.linalg.qr(matrix.T @ np.linalg.qr(matrix @ basis)[0])[0]
    left, singular, right = np.linalg.svd(matrix @ basis, full_matrices=False)
    return left * np.sqrt(singular), basis @ right.T * np.sqrt(singular)


class ImplicitTerm:
    """SVD++'s vectors y. The kernel holds each user's whole vector p_u + Σ y_j / √n_u, anchored at the sum.

    The penalty on p_u is then a ridge regression of the whole vectors on who rated what.
    """

    def __init__(self, table: Table, parameters: Parameters, penalty: float) -> None:
        rated, self.counts = table.pattern(), table.user_counts
        self.raters, width = rated.transposed(table.n_items), parameters.user_factors.shape[1]
        self.weights = np.maximum(parameters.user_biases[:, FACTOR_PENALTY] * self.counts, 1e-3).astype(
            np.float32
        )
        self.masses = column_masses(rated, self.weights, table.n_items)
        self.penalties, self.vectors = np.full(width, penalty, np.float32), simd.zeros(table.n_items, width)

    def update(self, whole_vectors: Array, anchors: Array) -> None:
        np.subtract(whole_vectors, anchors, out=anchors)
        sweep_implicit(
            self.raters,
            self.counts,
            self.weights,
            self.masses,
            self.penalties,
            0,
            anchors,
            self.vectors,
        )
        np.subtract(whole_vectors, anchors, out=anchors)


def _gradient_step(cells: Cells, now: Parameters, anchors: Array, rates: Rates) -> float:
    """A step along the whole gradient, shortened for parameters with many ratings or a stiff penalty."""
    gradient = Parameters(*map(np.zeros_like, now))
    squares = sgd.epoch(cells, now, gradient, anchors, rates)
    owners = (cells.users, cells.items) * 2 + (cells.days, cells.bins, cells.users, cells.users)
    penalties = [terms[:, FACTOR_PENALTY] for terms in now[2:4]] + [terms[:, PENALTY] for terms in now[2:7]]
    for array, sums, rows, penalty in zip(
        now, gradient, owners, [*penalties, now.bias_slopes[:, FACTOR_PENALTY]], strict=True
    ):
        if len(array):
            stiffness = counts_of(rows, len(array)) * (1 / _GD_RATINGS + max(rates) * penalty)
            array += sums / np.maximum(stiffness, 1)[:, None]
    return squares


def descend(
    settings: FactorSettings,
    cells: Cells,
    parameters: Parameters,
    anchors: Array,
    moving: Rates,
    implicit: ImplicitTerm | None,
) -> Iterator[float]:
    """Yield the training RMSE of each epoch. `moving` is 1 for parameters that are learned, else 0."""
    before = np.inf
    for epoch in range(settings.max_iterations):
        if settings.method == "gd":
            squares = _gradient_step(
                cells, parameters, anchors, Rates(*np.multiply(moving, settings.learning_rate))
            )
        else:
            rate = settings.learning_rate * (1 - epoch / settings.max_iterations)
            squares = sgd.epoch(cells, parameters, parameters, anchors, Rates(*np.multiply(moving, rate)))
        error = np.sqrt(squares / max(len(cells.values), 1))
        yield float(error)
        if implicit:
            implicit.update(parameters.user_factors, anchors)
        if abs(before - error) < settings.tolerance:
            return
        before = error
