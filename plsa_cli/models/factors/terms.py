"""The terms beside q_i · p_u. Each adds itself to a descent, and returns a function that reads it back.

Given its `earlier` value, a term learns only what belongs to the users, as for newcomers.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.data.ratings import DAY
from plsa_cli.kernels.implicit import column_masses, implicit_sums, sweep_implicit
from plsa_cli.kernels.layout import counts_of
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.sgd import CENTRE, FACTOR_PENALTY, PENALTY, VALUE
from plsa_cli.models.baseline import Biases, BiasFit, fit_biases
from plsa_cli.models.factors.descent import NO_ROWS, Descent, scalar_terms
from plsa_cli.models.factors.settings import BiasedSettings, ImplicitSettings, TimeSettings
from plsa_cli.models.stored import Arrays, Stored
from plsa_cli.models.time_slots import TEN_WEEKS, drifts, look_up, slot_keys, slots_of, user_periods


def add_biases(descent: Descent, settings: BiasedSettings, earlier: Biases | None) -> Callable[[], Biases]:
    """b_u and b_i start at the baseline's, under its prior."""

    def start(terms: Array, fit: BiasFit, penalty: float) -> None:
        terms[:, VALUE], terms[:, CENTRE] = fit.biases, fit.centres
        terms[:, PENALTY] = penalty + fit.shrinkages / np.maximum(fit.counts, 1)

    table = descent.table
    user_terms = descent.variables.user_biases
    item_terms = descent.variables.item_biases
    if earlier:
        biases, users = earlier, earlier.solve_users(table)
        item_terms[:, VALUE] = earlier.items
    else:
        biases, users, items = fit_biases(table, settings)
        start(item_terms, items, settings.item_bias_penalty)
    start(user_terms, users, settings.user_bias_penalty)
    descent.moving = descent.moving._replace(user_biases=1, item_biases=not earlier)
    descent.residuals = lambda: biases.residuals(table)
    return lambda: replace(biases, users=user_terms[:, VALUE].copy(), items=item_terms[:, VALUE].copy())


def add_implicit(descent: Descent, settings: ImplicitSettings, earlier: Array | None) -> Callable[[], Array]:
    """SVD++'s vectors y. The descent holds each user's whole vector p_u + Σ y_j / √n_u, anchored at the sum.

    The penalty on p_u is then a ridge regression of the whole vectors on who rated what.
    """
    table, whole = descent.table, descent.variables.user_factors
    if earlier is not None:
        whole[:] = descent.anchors = implicit_sums(table.pattern(), simd.pad(earlier))
        return lambda: earlier
    raters, counts = table.pattern().transposed(table.n_items), table.user_counts
    weights = np.maximum(descent.variables.user_biases[:, FACTOR_PENALTY] * counts, 1e-3).astype(np.float32)
    masses = column_masses(table.pattern(), weights, table.n_items)
    penalties = np.full(whole.shape[1], settings.implicit_penalty, np.float32)
    vectors, anchors = simd.zeros(table.n_items, settings.factors), simd.zeros(*whole.shape)

    def regress() -> None:
        own_parts = np.subtract(whole, anchors, out=anchors)
        sweep_implicit(raters, counts, weights, masses, penalties, own_parts, vectors)
        np.subtract(whole, own_parts, out=anchors)

    descent.anchors, descent.after_epoch = anchors, regress
    return lambda: vectors[:, : settings.factors].copy()


class TimeTerms(Arrays):
    """b_u,day and b_i,ten weeks by their slots' keys; and a_u and m_u, which multiply the user's drift."""

    day_keys: Annotated[Array, Stored("day_keys", "days", dtype=np.int64)]
    day_biases: Annotated[Array, Stored("day_biases", "days")]
    bin_keys: Annotated[Array, Stored("bin_keys", "bins", dtype=np.int64)]
    bin_biases: Annotated[Array, Stored("bin_biases", "bins")]
    periods: Annotated[Array, Stored("user_periods", "users", 3, dtype=np.float64)]
    bias_slopes: Annotated[Array, Stored("bias_slopes", "users")]
    factor_slopes: Annotated[
        Array | None,
        Stored("factor_slopes", "users", "factors", when=lambda settings, _: settings.moving_factors),
    ]

    def of_users(self, users: Array, times: Array) -> tuple[Array, Array]:
        """What time adds to the users' biases, and their drifts."""
        drift = drifts(self.periods, users, times)
        moods = look_up(self.day_keys, self.day_biases, slot_keys(users, times, DAY))
        return moods + drift * self.bias_slopes[users], drift

    def of_items(self, items: Array, times: Array) -> Array:
        return look_up(self.bin_keys, self.bin_biases, slot_keys(items, times, TEN_WEEKS))


def add_time(descent: Descent, settings: TimeSettings, earlier: TimeTerms | None) -> Callable[[], TimeTerms]:
    table = descent.table
    periods, item_slots = user_periods(table), slot_keys(table.items, table.times, TEN_WEEKS)
    day_keys, days = slots_of(slot_keys(table.users, table.times, DAY))
    bin_keys = earlier.bin_keys if earlier else np.unique(item_slots)
    spare = len(bin_keys)  # The bin of newcomers' ratings from periods in which their item had none.
    bins = look_up(bin_keys, np.arange(spare), item_slots, spare).astype(np.int32)
    descent.on_time = [days, bins, drifts(periods, table.users, table.times)]
    descent.variables = variables = descent.variables._replace(
        day_biases=scalar_terms(counts_of(days, len(day_keys)), settings.day_shrinkage),
        bin_biases=scalar_terms(counts_of(bins, spare + 1), settings.bin_shrinkage),
        bias_slopes=scalar_terms(table.user_counts, settings.drift_shrinkage, 0, settings.moving_shrinkage),
        factor_slopes=simd.zeros(table.n_users, settings.factors) if settings.moving_factors else NO_ROWS,
    )
    variables.bin_biases[:spare, VALUE] = earlier.bin_biases if earlier else 0
    return lambda: TimeTerms(
        day_keys=day_keys,
        day_biases=variables.day_biases[:, VALUE].copy(),
        bin_keys=bin_keys,
        bin_biases=variables.bin_biases[:spare, VALUE].copy(),
        periods=periods,
        bias_slopes=variables.bias_slopes[:, VALUE].copy(),
        factor_slopes=variables.factor_slopes[:, : settings.factors].copy()
        if settings.moving_factors
        else None,
    )
