"""One run of gradient descent on a latent factor model."""

from collections.abc import Callable, Iterator

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.errors import FitError
from plsa_cli.kernels import sgd
from plsa_cli.kernels.layout import counts_of, gather
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.sgd import FACTOR_PENALTY, PENALTY, Cells, Rates, Variables
from plsa_cli.models.factors.settings import FactorSettings
from plsa_cli.models.table import Table

NO_ROWS = simd.zeros(0, simd.LANES)
_GD_RATINGS = 10
"""A step of gradient descent moves a parameter at most as far as this many ratings would under SGD."""


def scalar_terms(
    counts: Array, shrinkage: float = 0, factor_penalty: float = 0, factor_shrinkage: float = 0
) -> Array:
    """Terms that start at zero. A shrinkage is shared out over a term's ratings, so that it is charged once."""
    terms, counts = np.zeros((len(counts), 4), np.float32), np.maximum(counts, 1)
    terms[:, PENALTY] = shrinkage / counts
    terms[:, FACTOR_PENALTY] = factor_penalty + factor_shrinkage / counts
    return terms


def svd_start(table: Table, factors: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The leading singular vectors with missing ratings read as zeros, by subspace iteration."""
    from scipy.sparse import csr_array

    matrix = csr_array((table.values, (table.users, table.items)), (table.n_users, table.n_items))
    basis = rng.standard_normal((table.n_items, factors), np.float32)
    for _ in range(4):
        basis = np.linalg.qr(matrix.T @ np.linalg.qr(matrix @ basis)[0])[0]
    left, singular, right = np.linalg.svd(matrix @ basis, full_matrices=False)
    return left * np.sqrt(singular), basis @ right.T * np.sqrt(singular)


class Descent:
    """It starts as plain factors at zero. Each of a model's other terms adds itself before `epochs` is called."""

    def __init__(self, settings: FactorSettings, table: Table, learns_items: bool) -> None:
        self.settings, self.table, none = settings, table, scalar_terms(np.zeros(0))
        # A row of `user_biases` or `item_biases` also holds the penalty on that row's factors.
        self.variables = Variables(
            user_factors=simd.zeros(table.n_users, settings.factors),
            item_factors=simd.zeros(table.n_items, settings.factors),
            user_biases=scalar_terms(table.user_counts, 0, settings.user_penalty, settings.factor_shrinkage),
            item_biases=scalar_terms(table.item_counts, 0, settings.item_penalty, settings.factor_shrinkage),
            day_biases=none,
            bin_biases=none,
            bias_slopes=none,
            factor_slopes=NO_ROWS,
        )
        self.moving = Rates(user_factors=1, item_factors=learns_items, user_biases=0, item_biases=0, slopes=1)
        self.anchors = NO_ROWS
        """What each user's factors are drawn towards, if not zero."""
        self.on_time = [np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32)]
        """Each rating's day, bin and drift."""
        self.residuals: Callable[[], Table] = lambda: table
        """What the factors have to explain at the start."""
        self.after_epoch: Callable[[], None] = lambda: None

    def start(self, rng: np.random.Generator) -> None:
        settings, sides = self.settings, (self.variables.user_factors, self.variables.item_factors)
        for side, counts in zip(sides, (self.table.user_counts, self.table.item_counts), strict=True):
            noise = rng.standard_normal((len(counts), settings.factors), np.float32)
            side[:, : settings.factors] = noise * (settings.start_deviation * (counts > 0))[:, None]
        if settings.start == "svd":
            for side, singular in zip(sides, svd_start(self.residuals(), settings.factors, rng), strict=True):
                side[:, : singular.shape[1]] = singular

    def epochs(self, name: str, rng: np.random.Generator) -> Iterator[float]:
        """Yield the training RMSE of each epoch."""
        settings, cells, before = self.settings, self._cells(rng), np.inf
        for epoch in range(settings.max_iterations):
            if settings.method == "gd":
                squares = self._gradient_step(cells, Rates(*np.multiply(self.moving, settings.learning_rate)))
            else:
                rates = Rates(
                    *np.multiply(self.moving, settings.learning_rate * (1 - epoch / settings.max_iterations))
                )
                squares = sgd.epoch(cells, self.variables, self.variables, self.anchors, rates)
            error = float(np.sqrt(squares / max(len(cells.values), 1)))
            if not error < 5:
                remedy = "Lower it." if epoch else "Lower it, or start_deviation."
                raise FitError(
                    f"{name} diverged in epoch {epoch + 1} at learning_rate {settings.learning_rate:g}. {remedy}"
                )
            self.after_epoch()
            yield error
            if abs(before - error) < settings.tolerance:
                return
            before = error

    def _cells(self, rng: np.random.Generator) -> Cells:
        table, seed = self.table, int(rng.integers(2**62))
        starts, order = sgd.arrange(
            table.users, table.items, table.user_counts, table.item_counts, self.settings.factors, seed
        )
        columns, self.on_time = [table.users, table.items, table.values, *self.on_time], []
        return Cells(starts, *(gather(column, order) if len(column) else column for column in columns))

    def _gradient_step(self, cells: Cells, rates: Rates) -> float:
        """A step along the whole gradient, shortened for variables with many ratings or a stiff penalty."""
        now = self.variables
        gradient = Variables(*map(np.zeros_like, now))
        squares = sgd.epoch(cells, now, gradient, self.anchors, rates)
        owners_and_penalties = {
            "user_factors": (cells.users, now.user_biases[:, FACTOR_PENALTY]),
            "item_factors": (cells.items, now.item_biases[:, FACTOR_PENALTY]),
            "user_biases": (cells.users, now.user_biases[:, PENALTY]),
            "item_biases": (cells.items, now.item_biases[:, PENALTY]),
            "day_biases": (cells.days, now.day_biases[:, PENALTY]),
            "bin_biases": (cells.bins, now.bin_biases[:, PENALTY]),
            "bias_slopes": (cells.users, now.bias_slopes[:, PENALTY]),
            "factor_slopes": (cells.users, now.bias_slopes[:, FACTOR_PENALTY]),
        }
        for name, (owners, penalty) in owners_and_penalties.items():
            if len(array := getattr(now, name)):
                stiffness = counts_of(owners, len(array)) * (1 / _GD_RATINGS + max(rates) * penalty)
                array += getattr(gradient, name) / np.maximum(stiffness, 1)[:, None]
        return squares
