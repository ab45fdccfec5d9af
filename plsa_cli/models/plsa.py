"""pLSA for ratings: a user is a mixture of latent states, and a state has an opinion of each item."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Self, TypeVar

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.errors import PlsaError
from plsa_cli.kernels.scoring import dots
from plsa_cli.models.base import Query, Ranker, product_ranker
from plsa_cli.models.baseline import Biased, bias_ranker
from plsa_cli.models.calibration import UNCALIBRATED, calibrate, variance_features
from plsa_cli.models.means import user_means
from plsa_cli.models.mixture import Emissions, Fit, Mixture, Observations
from plsa_cli.models.plsa_settings import MixtureSettings, PlsaSettings, PriorPlsaSettings
from plsa_cli.models.stored import Stored
from plsa_cli.models.table import Table
from plsa_cli.progress import track

S = TypeVar("S", bound=MixtureSettings)

_MOST_LEVELS = 32
_MOST_CALIBRATED = 50_000
_FOLD_IN_ITERATIONS = 50


class MixtureModel(Biased[S]):
    """Predicts b_u + b_i + σ_u Σ_z P(z|u) μ_iz (eq. 23, where b_i = 0), averaged over the restarts."""

    history_of = "log posterior a rating"

    user_scales = Stored("users", positive=True)
    typical_variance = Stored("one", positive=True)
    state_weights = Stored("users", "restarts", "states", positive=True)
    item_means = Stored("items", "restarts", "states")
    item_variances = Stored("items", "restarts", "states", positive=True)
    variance_weights = Stored("variance features")
    choices = Stored("items", "restarts", "states", positive=True, when=lambda model: model.is_free)
    levels = Stored("levels", lengths=range(1, _MOST_LEVELS + 1), when=lambda model: model.is_multinomial)
    level_probabilities = Stored(
        "items", "levels", "restarts", "states", positive=True, when=lambda model: model.is_multinomial
    )

    @property
    def is_free(self) -> bool:
        return self.settings.prediction == "free"

    @property
    def is_multinomial(self) -> bool:
        return self.settings.emission == "multinomial"

    @property
    def ranks_by_rating(self) -> bool:
        return not self.is_free

    def _sizes(self) -> dict[str, int]:
        return super()._sizes() | {"variance features": len(UNCALIBRATED)}

    def _largest_sizes(self, ratings: int) -> dict[str, int]:
        return {"ratings": ratings, "levels": 10}

    def _single_restart(self) -> Self:
        single = type(self)(self.settings.model_copy(update={"restarts": 1}))
        single.share_with(self)
        return single

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        self.variance_weights = (
            self._calibration(table, *rng.spawn(1)) if self.settings.calibrate else UNCALIBRATED
        )
        self._fit_mixtures(table, rng)

    def _calibration(self, table: Table, rng: np.random.Generator) -> Array:
        probe, (training, held_out) = self._single_restart(), table.hold_out(rng)
        probe.user_counts, probe.item_counts = training.user_counts, training.item_counts
        probe._fit_mixtures(training, rng)
        held_out = held_out.take(rng.permutation(len(held_out))[:_MOST_CALIBRATED])
        query = Query(held_out.users, held_out.items, held_out.times)
        return calibrate(probe._variance_features(query), probe._score(query) - held_out.values)

    def _fit_mixtures(self, table: Table, rng: np.random.Generator) -> None:
        self._find_levels(table)
        self._keep(self._from_each_start(self._climb, self._observe(table), rng))

    def _from_each_start(
        self,
        climb: Callable[[Mixture], tuple[Fit, list[float]]],
        data: Observations,
        rng: np.random.Generator,
    ) -> list[Fit]:
        """The restarts run side by side. `history` is the first one's."""

        def run(start: np.random.Generator) -> tuple[Fit, list[float]]:
            return climb(Mixture.at_random(self.settings, data, start))

        fits, histories = zip(
            *cores.map_parts(run, [rng, *rng.spawn(self.settings.restarts - 1)]), strict=True
        )
        self.history = histories[0]
        return list(fits)

    def _climb(self, mixture: Mixture) -> tuple[Fit, list[float]]:
        iterations = mixture.climb(self.settings.max_iterations, self.settings.tolerance)
        history = list(track(iterations, f"Fitting {self.name}", self.settings.max_iterations))
        return mixture.fit, history

    def _keep(self, fits: list[Fit]) -> None:
        self.state_weights = np.stack([weights for weights, _ in fits], axis=1)
        self.state_weights[-1] = self.state_weights[:-1].mean(0)
        names = "item_means", "item_variances", "level_probabilities", "choices"
        for name, arrays in zip(names, zip(*(emissions for _, emissions in fits), strict=True), strict=True):
            if arrays[0] is not None:
                setattr(self, name, np.stack(arrays, axis=-2))
        # An unknown item gets the user's own mean and spread.
        self.item_variances[-1] = 1
        if not self.is_multinomial:
            self.item_means[-1] = 0

    def _find_levels(self, table: Table) -> None:
        if self.is_multinomial:
            self.levels = np.unique(table.values)
            if len(self.levels) > _MOST_LEVELS:
                raise PlsaError(
                    f"emission: multinomial takes up to {_MOST_LEVELS} distinct rating values, and "
                    f"{self.training.dataset} has {len(self.levels):,}. Use emission: gaussian."
                )

    def _observe(self, table: Table) -> Observations:
        """Learn the normalisation: of the baseline's residuals, or the paper's, which has no item bias."""
        if self.settings.on_baseline:
            self._fit_biases(table)
            self.typical_variance = np.array(
                [max(np.square(self._residuals(table).values).mean(dtype=float), 1e-6)]
            )
        else:
            self.item_biases, self.typical_variance = np.zeros(table.n_items), np.ones(1)
            self.user_shrinkage, self.user_line = np.array([self.settings.q]), np.zeros(2)
        return self._normalise_users(table)

    def _normalise_users(self, table: Table) -> Observations:
        """Eq. 20 to 22. Multinomial emission takes the ratings as they are."""
        if self.is_multinomial:
            self.user_biases, self.user_scales = np.zeros(table.n_users), np.ones(table.n_users)
            return Observations(table, self.settings, self.levels)
        self._fit_user_biases(table)
        residuals = self._residuals(table)
        excess = user_means(table.with_values(residuals.values**2 - self.typical_variance), self.settings.q)
        self.user_scales = np.sqrt(np.maximum(self.typical_variance + excess, 1e-6))
        residuals.values[:] /= self.user_scales[table.users]
        return Observations(residuals, self.settings, None)

    def _fold_in(self, table: Table, rng: np.random.Generator) -> None:
        data, typical, weights = self._normalise_users(table), self.state_weights[-1], []
        for restart in range(self.settings.restarts):
            emissions = Emissions(
                self.item_means[:, restart],
                self.item_variances[:, restart],
                self.level_probabilities[:, :, restart] if self.is_multinomial else None,
                self.choices[:, restart] if self.is_free else None,
            )
            mixture = Mixture(self.settings, data, np.tile(typical[restart], (table.n_users, 1)), emissions)
            mixture.fold_in(_FOLD_IN_ITERATIONS)
            weights.append(mixture.weights)
        self.state_weights = np.stack(weights, axis=1)
        self.state_weights[table.user_counts == 0] = typical

    def _expect(self, query: Query, by_state: Array) -> Array:
        """The mean of an item's value over the states. Free prediction also knows that the item was chosen."""
        if not self.is_free:
            return dots(self.state_weights, query.users, by_state, query.items) / self.settings.restarts
        weighted, chosen = (
            dots(self.state_weights, query.users, side, query.items)
            for side in (by_state * self.choices, self.choices)
        )
        return weighted / chosen

    def _score(self, query: Query) -> Array:
        return self._baseline(query) + self.user_scales[query.users] * self._expect(query, self.item_means)

    def _variance_features(self, query: Query) -> Array:
        squares = self._expect(query, self.item_variances + self.item_means**2)
        spread = np.maximum(squares - self._expect(query, self.item_means) ** 2, 1e-6)
        support = self.user_counts[query.users], self.item_counts[query.items]
        return variance_features(spread, self.user_scales[query.users], *support)

    def _variance(self, query: Query) -> Array:
        return np.exp(self._variance_features(query) @ self.variance_weights)

    def _ranker(self) -> Ranker:
        weights = self.state_weights / self.settings.restarts
        if self.is_free:
            # The chance that the user picks the item, and then rates it above their own mean.
            from scipy.special import ndtr

            lead = self.item_means + self.item_biases[:, None, None] / np.sqrt(self.typical_variance)
            return product_ranker([weights], [self.choices * ndtr(lead / np.sqrt(self.item_variances))])
        scaled = weights * self.user_scales[:, None, None]
        return bias_ranker(self.user_biases, self.item_biases, (scaled, self.item_means))

    def communities(self, top: int) -> list[tuple[float, Array]]:
        """For each state of the first restart, largest first: its users, and the items that set it apart."""
        sizes = self.state_weights[:-1, 0].sum(0, dtype=float)
        liking = (self.choices if self.is_free else self.item_means)[:-1, 0]
        lead = liking - (liking @ sizes / sizes.sum())[:, None]
        # A lead that rests on few ratings is mostly chance.
        lead *= (self.item_counts / (self.item_counts + 4.0 * len(sizes)))[:-1, None]
        return [(sizes[state], np.argsort(-lead[:, state])[:top]) for state in np.argsort(-sizes)]


class PriorPlsa(MixtureModel[PriorPlsaSettings]):
    """pLSA with conjugate priors: the paper's Algorithm 2."""

    name = "prior-plsa"
    settings_type = PriorPlsaSettings


class Plsa(MixtureModel[PlsaSettings]):
    """Hofmann's pLSA: the paper's Algorithm 1, stopped early."""

    name = "plsa"
    settings_type = PlsaSettings

    def _fit_mixtures(self, table: Table, rng: np.random.Generator) -> None:
        if not self.settings.early_stopping:
            return super()._fit_mixtures(table, rng)
        training, validation = table.hold_out(rng)
        self._find_levels(table)
        stopped = self._from_each_start(
            partial(self._stop_early, validation=validation), self._observe(training), rng
        )
        data = self._observe(table)
        return self._keep([self._iterate_once(Mixture(self.settings, data, *fit)) for fit in stopped])

    def _stop_early(self, mixture: Mixture, validation: Table) -> tuple[Fit, list[float]]:
        """Iterate until the validation error has risen, and stayed up for `patience` iterations."""
        probe, query = self._single_restart(), Query(validation.users, validation.items, validation.times)
        probe.user_biases, probe.user_scales, probe.item_biases = (
            self.user_biases,
            self.user_scales,
            self.item_biases,
        )
        lowest, since_lowest, history = np.inf, 0, []
        for objective in mixture.climb(self.settings.max_iterations, self.settings.tolerance):
            history.append(objective)
            probe._keep([mixture.fit])
            error = np.square(probe._score(query) - validation.values).sum(dtype=float)
            lowest, since_lowest = (error, 0) if error <= lowest else (lowest, since_lowest + 1)
            if since_lowest <= 1:
                stopped = copy.deepcopy(mixture.fit)
            if since_lowest == self.settings.patience:
                break
        return stopped, history

    @staticmethod
    def _iterate_once(mixture: Mixture) -> Fit:
        mixture.e_step()
        mixture.m_step()
        return mixture.fit
