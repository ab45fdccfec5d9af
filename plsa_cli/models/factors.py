"""The lecture's latent factor models: one model, with terms switched on rung by rung."""

from typing import Any, ClassVar

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.data.ratings import DAY
from plsa_cli.errors import FitError
from plsa_cli.kernels import simd
from plsa_cli.kernels.implicit import implicit_sums
from plsa_cli.kernels.layout import counts_of
from plsa_cli.kernels.scoring import dots
from plsa_cli.kernels.sgd import CENTRE, VALUE, Cells, Parameters, Rates
from plsa_cli.models.base import Query, Ranker
from plsa_cli.models.baseline import Biased, BiasFit, bias_ranker
from plsa_cli.models.descent import NO_ROWS, ImplicitTerm, descend, make_cells, scalar_terms, svd_start
from plsa_cli.models.factor_settings import FactorSettings, ImplicitSettings, TimeSettings
from plsa_cli.models.stored import Stored
from plsa_cli.models.table import Table
from plsa_cli.models.time_terms import TEN_WEEKS, drifts, look_up, slot_keys, slots_of, user_periods
from plsa_cli.progress import track

_NO_TERMS = scalar_terms(np.zeros(0), 0, 0)


class Factors(Biased[Any]):
    """μ + q_i · p_u."""

    name = "factors"
    settings_type = FactorSettings
    history_of = "training RMSE, in standard deviations"
    has_biases: ClassVar[bool] = False

    user_factors = Stored("users", "factors")
    item_factors = Stored("items", "factors")
    implicit_vectors = Stored("items", "factors", when=lambda model: model.is_implicit)

    @property
    def is_implicit(self) -> bool:
        return isinstance(self.settings, ImplicitSettings)

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        settings = self.settings
        users, items = self._fit_biases(table)
        factors = [
            rng.standard_normal((len(counts), settings.factors), np.float32)
            * (settings.start_deviation * (counts > 0))[:, None]
            for counts in (table.user_counts, table.item_counts)
        ]
        if settings.start == "svd":
            residuals = self._residuals(table) if self.has_biases else table
            for start, singular in zip(factors, svd_start(residuals, settings.factors, rng), strict=True):
                start[:, : singular.shape[1]] = singular
        item_terms = self._bias_terms(items, settings.item_bias_penalty, settings.item_penalty)
        cells, parameters = self._set_up(table, rng, users, item_terms, *factors)
        implicit = ImplicitTerm(table, parameters, settings.implicit_penalty) if self.is_implicit else None
        anchors = simd.zeros(table.n_users, settings.factors) if implicit else NO_ROWS
        self._descend(cells, parameters, anchors, Rates(1, 1, self.has_biases, self.has_biases, 1), implicit)
        if implicit:
            self.implicit_vectors = implicit.vectors[:, : settings.factors]

    def _fold_in(self, table: Table, rng: np.random.Generator) -> None:
        anchors, start = NO_ROWS, np.zeros((table.n_users, self.settings.factors))
        if self.is_implicit:
            anchors = start = implicit_sums(table.pattern(), simd.pad(self.implicit_vectors))
        item_terms = scalar_terms(table.item_counts, 0, 0)
        item_terms[:, VALUE] = self.item_biases
        cells, parameters = self._set_up(
            table, rng, self._fit_user_biases(table), item_terms, start, self.item_factors
        )
        self._descend(cells, parameters, anchors, Rates(1, 0, self.has_biases, 0, 1), None)

    def _bias_terms(self, fit: BiasFit, bias_penalty: float, factor_penalty: float) -> Array:
        """Biases start at the baseline's, under its prior."""
        terms = scalar_terms(
            fit.counts, bias_penalty, fit.shrinkages, factor_penalty, self.settings.factor_shrinkage
        )
        if self.has_biases:
            terms[:, VALUE], terms[:, CENTRE] = fit.biases, fit.centres
        return terms

    def _set_up(
        self, table: Table, rng: np.random.Generator, users: BiasFit, item_terms: Array, *factors: Array
    ) -> tuple[Cells, Parameters]:
        user_terms = self._bias_terms(users, self.settings.user_bias_penalty, self.settings.user_penalty)
        on_time, time_terms = self._time_terms(table)
        cells = make_cells(table, self.settings.factors, rng, *on_time)
        return cells, Parameters(
            simd.pad(factors[0]), simd.pad(factors[1]), user_terms, item_terms, *time_terms
        )

    def _time_terms(self, table: Table) -> tuple[list[Array], list[Array]]:
        return [], [_NO_TERMS, _NO_TERMS, _NO_TERMS, NO_ROWS]

    def _descend(
        self,
        cells: Cells,
        parameters: Parameters,
        anchors: Array,
        moving: Rates,
        implicit: ImplicitTerm | None,
    ) -> None:
        settings, self.history = self.settings, []
        epochs = descend(settings, cells, parameters, anchors, moving, implicit)
        for error in track(epochs, f"Fitting {self.name}", settings.max_iterations):
            self.history.append(error)
            if not error < 5:
                raise FitError(
                    f"{self.name} diverged in epoch {len(self.history)} at learning_rate "
                    f"{settings.learning_rate:g}. Lower it{', or start_deviation' * (len(self.history) == 1)}."
                )
        self._keep(parameters)

    def _keep(self, parameters: Parameters) -> None:
        self.user_factors, self.item_factors = (side[:, : self.settings.factors] for side in parameters[:2])
        self.user_biases, self.item_biases = (
            parameters.user_biases[:, VALUE],
            parameters.item_biases[:, VALUE],
        )

    def _score(self, query: Query) -> Array:
        return self._baseline(query) + dots(self.user_factors, query.users, self.item_factors, query.items)

    def _ranker(self) -> Ranker:
        return bias_ranker(self.user_biases, self.item_biases, (self.user_factors, self.item_factors))


class BiasedFactors(Factors):
    """μ + b_u + b_i + q_i · p_u."""

    name = "biased-factors"
    has_biases = True


class ImplicitFactors(BiasedFactors):
    """μ + b_u + b_i + q_i · (p_u + Σ y_j / √n_u), over the n_u items j that the user rated: SVD++."""

    name = "implicit-factors"
    settings_type = ImplicitSettings


class TimeFactors(ImplicitFactors):
    """SVD++ with a bias for each user and day, one for each item and ten weeks, and drifting users."""

    name = "time-factors"
    settings_type = TimeSettings

    day_keys = Stored("days", dtype=np.int64)
    day_biases = Stored("days")
    bin_keys = Stored("bins", dtype=np.int64)
    bin_biases = Stored("bins")
    user_periods = Stored("users", "three", dtype=np.float64)
    bias_slopes = Stored("users")
    factor_slopes = Stored("users", "factors", when=lambda model: model.settings.moving_factors)

    @property
    def needs_times(self) -> bool:
        return True

    def _largest_sizes(self, ratings: int) -> dict[str, int]:
        return {"ratings": ratings, "days": ratings // 10, "bins": ratings // 10}

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        self.bin_keys = np.unique(slot_keys(table.items, table.times, TEN_WEEKS))
        self.bin_biases = np.zeros(len(self.bin_keys))
        super()._fit(table, rng)

    def _time_terms(self, table: Table) -> tuple[list[Array], list[Array]]:
        settings = self.settings
        self.user_periods = user_periods(table)
        self.day_keys, days = slots_of(slot_keys(table.users, table.times, DAY))
        # A last, spare bin takes newcomers' ratings from periods in which their item had none.
        spare = len(self.bin_keys)
        bins = look_up(
            self.bin_keys, np.arange(spare), slot_keys(table.items, table.times, TEN_WEEKS), spare
        ).astype(np.int32)
        bin_terms = scalar_terms(counts_of(bins, spare + 1), 0, settings.bin_shrinkage)
        bin_terms[:-1, VALUE] = self.bin_biases
        terms = [
            scalar_terms(counts_of(days, len(self.day_keys)), 0, settings.day_shrinkage),
            bin_terms,
            scalar_terms(table.user_counts, 0, settings.drift_shrinkage, 0, settings.moving_shrinkage),
            simd.zeros(table.n_users, settings.factors) if settings.moving_factors else NO_ROWS,
        ]
        return [days, bins, drifts(self.user_periods, table.users, table.times)], terms

    def _keep(self, parameters: Parameters) -> None:
        super()._keep(parameters)
        self.day_biases, self.bin_biases = parameters.day_biases[:, VALUE], parameters.bin_biases[:-1, VALUE]
        self.bias_slopes = parameters.bias_slopes[:, VALUE]
        if self.settings.moving_factors:
            self.factor_slopes = parameters.factor_slopes[:, : self.settings.factors]

    def _user_terms(self, users: Array, times: Array) -> tuple[Array, Array]:
        """What time adds to the users' biases, and their drifts."""
        drift = drifts(self.user_periods, users, times)
        return look_up(
            self.day_keys, self.day_biases, slot_keys(users, times, DAY)
        ) + drift * self.bias_slopes[users], drift

    def _item_terms(self, items: Array, times: Array) -> Array:
        return look_up(self.bin_keys, self.bin_biases, slot_keys(items, times, TEN_WEEKS))

    def _score(self, query: Query) -> Array:
        user_terms, drift = self._user_terms(query.users, query.times)
        scores = super()._score(query) + user_terms + self._item_terms(query.items, query.times)
        if self.settings.moving_factors:
            scores += drift * dots(self.factor_slopes, query.users, self.item_factors, query.items)
        return scores

    def _ranker(self) -> Ranker:
        user_terms, drift = self._user_terms(*self._everyone_now(self.n_users))
        tastes = (
            self.user_factors + drift[:, None] * self.factor_slopes
            if self.settings.moving_factors
            else self.user_factors
        )
        item_biases = self.item_biases + self._item_terms(*self._everyone_now(self.n_items))
        return bias_ranker(self.user_biases + user_terms, item_biases, (tastes, self.item_factors))
