"""pLSA as a model: a user is a mixture of latent states, and a state has an opinion of each item."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Self

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.kernels.scoring import dots
from plsa_cli.models.baseline import bias_ranker
from plsa_cli.models.contract import Iteration, Iterative, Ranker, product_ranker
from plsa_cli.models.convergence import Convergence
from plsa_cli.models.distribution import Histogram
from plsa_cli.models.index import Index, Query
from plsa_cli.models.model import Recipe
from plsa_cli.models.plsa.calibration import UNCALIBRATED, calibrated_weights, variance_features
from plsa_cli.models.plsa.em import EM, Mixture, random_mixture
from plsa_cli.models.plsa.emissions import MOST_LEVELS, Opinions, levels_of
from plsa_cli.models.plsa.normalisation import Normalisation
from plsa_cli.models.plsa.settings import MixtureSettings, PlsaSettings, PriorPlsaSettings
from plsa_cli.models.stored import Part, Stored
from plsa_cli.models.table import Table
from plsa_cli.models.updates.merging import Change
from plsa_cli.progress import track

_FAR_FROM_TOLERANCE = 15
"""A run whose last gain is within this multiple of the tolerance predicts as well as one that goes on."""
_FOLD_IN_ITERATIONS, _UPDATE_ITERATIONS = 50, 8
_BY_STATE = "restarts", "states"


def _is_free(settings: MixtureSettings, _: Index) -> bool:
    return settings.prediction == "free"


def _is_multinomial(settings: MixtureSettings, index: Index) -> bool:
    return settings.emission == "multinomial" or index.training.events


def _convergence(histories: list[list[float]], settings: MixtureSettings) -> Convergence:
    gain = max(history[-1] - history[-2] if len(history) > 1 else np.inf for history in histories)
    if not settings.tolerance or gain < _FAR_FROM_TOLERANCE * settings.tolerance:
        return Convergence(histories=histories)
    shortfall = (
        f"EM stopped short: at iteration {settings.max_iterations:,} it was still far from its tolerance."
    )
    return Convergence(histories=histories, shortfall=f"{shortfall} Raise max_iterations.")


class Problem:
    """A table, normalised and laid out for EM."""

    def __init__(self, settings: MixtureSettings, table: Table, levels: Array | None) -> None:
        self.settings, self.table, self.levels = settings, table, levels
        of_items = Normalisation.of_items(settings, table)
        self.normalisation, self.emission = of_items.observe(settings, table, levels)

    def restarts(self, rng: np.random.Generator) -> list[EM]:
        def start(own: np.random.Generator) -> EM:
            return EM(self.emission, random_mixture(self.settings, self.emission, self.table, own))

        return cores.map_parts(start, [rng, *rng.spawn(self.settings.restarts - 1)])


class MixtureModel(Iterative):
    """Predicts b_u + b_i + σ_u Σ_z P(z|u) μ_iz (eq. 23), averaged over the restarts."""

    objective = "log posterior per rating"
    settings: MixtureSettings
    normalisation: Annotated[Normalisation, Part()]
    state_weights: Annotated[Array, Stored("state_weights", "users", *_BY_STATE, positive=True)]
    means: Annotated[Array, Stored("item_means", "items", *_BY_STATE)]
    variances: Annotated[Array, Stored("item_variances", "items", *_BY_STATE, positive=True)]
    choices: Annotated[Array | None, Stored("choices", "items", *_BY_STATE, positive=True, when=_is_free)]
    levels: Annotated[
        Array | None, Stored("levels", "levels", lengths=range(1, MOST_LEVELS + 1), when=_is_multinomial)
    ]
    level_probabilities: Annotated[
        Array | None,
        Stored("level_probabilities", "items", "levels", *_BY_STATE, positive=True, when=_is_multinomial),
    ]
    variance_weights: Annotated[Array, Stored("variance_weights", len(UNCALIBRATED))]
    base_histogram: Annotated[Histogram, Part()]

    @classmethod
    def likely_sizes(cls, settings: MixtureSettings, index: Index) -> dict[str, int]:
        return {"levels": 10, "bars": 10}

    @classmethod
    def takes_events(cls, settings: MixtureSettings) -> bool:
        return settings.prediction == "free"

    # Fitting.

    @classmethod
    def of(cls, problem: Problem, mixtures: Sequence[Mixture]) -> Self:
        weights = np.stack([mixture.weights for mixture in mixtures], axis=1)
        by_field = zip(*(mixture.opinions for mixture in mixtures), strict=True)
        opinions = Opinions._make(
            None if arrays[0] is None else np.stack(arrays, axis=-2) for arrays in by_field
        )
        # An unknown user is the average one. Under a Gaussian, an unknown item gets the user's own mean and spread.
        weights[-1], opinions.variances[-1] = weights[:-1].mean(0), 1
        if problem.levels is None:
            opinions.means[problem.table.item_counts == 0] = 0
        return cls(
            settings=problem.settings,
            index=problem.table.index,
            normalisation=problem.normalisation,
            state_weights=weights,
            levels=problem.levels,
            variance_weights=UNCALIBRATED,
            base_histogram=Histogram.empty(),
            **opinions._asdict(),
        )

    @classmethod
    def iterate(
        cls, settings: MixtureSettings, table: Table, rng: np.random.Generator
    ) -> Iterator[Iteration]:
        """The restarts in step, with no early stop and no calibration. The objective is the first one's."""
        problem = Problem(settings, table, levels_of(settings, table))
        restarts = problem.restarts(rng)
        runs = [restart.iterate(settings) for restart in restarts]
        for objectives in cores.in_step(runs):
            yield Iteration(objectives[0], lambda: cls.of(problem, [em.mixture() for em in restarts]))

    @classmethod
    def fit(cls, settings: MixtureSettings, table: Table, rng: np.random.Generator) -> Self:
        fitted = cls._uncalibrated(settings, table, rng)
        if table.index.training.events:
            return fitted
        if settings.calibrate:
            probe = Recipe(cls, settings.for_means_only().model_copy(update={"restarts": 1}))
            fitted = replace(fitted, variance_weights=calibrated_weights(probe, table, rng))
        return replace(fitted, base_histogram=Histogram.of(table, fitted.score, fitted.variance))

    @classmethod
    def _uncalibrated(cls, settings: MixtureSettings, table: Table, rng: np.random.Generator) -> Self:
        """As `iterate`, but with nobody watching, the restarts need not wait for each other."""
        problem = Problem(settings, table, levels_of(settings, table))

        def converge(em: EM) -> list[float]:
            objectives = em.iterate(settings)
            return list(track(objectives, f"Fitting {cls.name}", settings.max_iterations))

        histories = cores.map_parts(converge, restarts := problem.restarts(rng))
        return replace(
            cls.of(problem, [em.mixture() for em in restarts]), convergence=_convergence(histories, settings)
        )

    def _opinions_in(self, restart: int) -> Opinions:
        opinions = self.means, self.variances, self.level_probabilities, self.choices
        return Opinions._make(None if array is None else array[..., restart, :] for array in opinions)

    def fold_in(self, table: Table, rng: np.random.Generator) -> Self:
        normalisation, emission = self.normalisation.observe(self.settings, table, self.levels)
        typical = self.state_weights[-1]

        def weights_in(restart: int) -> Array:
            start = Mixture(np.tile(typical[restart], (table.n_users, 1)), self._opinions_in(restart))
            return EM(emission, start).fold_in(_FOLD_IN_ITERATIONS)

        weights = np.stack([weights_in(restart) for restart in range(len(typical))], axis=1)
        weights[table.user_counts == 0] = typical
        return replace(self, index=table.index, normalisation=normalisation, state_weights=weights)

    def update(self, change: Change, rng: np.random.Generator) -> Self:
        """EM goes on from where it stood."""
        problem = Problem(self.settings, change.table, self.levels)

        def go_on(restart: int) -> Mixture:
            em = EM(problem.emission, Mixture(self.state_weights[:, restart], self._opinions_in(restart)))
            for _ in range(_UPDATE_ITERATIONS):
                em.e_step()
                em.m_step()
            return em.mixture()

        mixtures = cores.map_parts(go_on, range(self.state_weights.shape[1]))
        moved = replace(
            self.of(problem, mixtures), variance_weights=self.variance_weights, convergence=self.convergence
        )
        if self.index.training.events:
            return moved
        return replace(moved, base_histogram=Histogram.of(change.table, moved.score, moved.variance))

    # Scoring.

    def _expect(self, query: Query, by_state: Array) -> Array:
        """Eq. 4: an item's value, averaged over the states. Free prediction also knows that the item was chosen."""

        def summed(values: Array) -> Array:
            return dots(self.state_weights, query.users, values, query.items)

        if self.choices is None:
            return summed(by_state) / by_state.shape[1]
        return summed(by_state * self.choices) / summed(self.choices)

    def score(self, query: Query) -> Array:
        biases, scales = self.normalisation.biases, self.normalisation.user_scales
        return biases.at(query) + scales[query.users] * self._expect(query, self.means)

    def loss(self, held_out: Table) -> float:
        """The squared error; or for events, minus the log likelihood."""
        if self.index.training.events and self.choices is not None:
            return -np.log(dots(self.state_weights, held_out.users, self.choices, held_out.items)).sum(
                dtype=float
            )
        return np.square(self.score(held_out.query) - held_out.values).sum(dtype=float)

    def variance_features(self, query: Query) -> Array:
        squares = self._expect(query, self.variances + self.means**2)
        spread = np.maximum(squares - self._expect(query, self.means) ** 2, 1e-6)
        scales = self.normalisation.user_scales[query.users]
        return variance_features(spread, scales, self.index, query)

    def variance(self, query: Query) -> Array:
        return np.exp(self.variance_features(query) @ self.variance_weights)

    def histogram(self) -> Histogram:
        return self.base_histogram

    def ranker(self) -> Ranker:
        normalisation, weights = self.normalisation, self.state_weights / self.means.shape[1]
        biases = normalisation.biases
        if self.choices is None:
            scaled = weights * normalisation.user_scales[:, None, None]
            return bias_ranker(biases.users, biases.items, (scaled, self.means))
        if self.index.training.events:  # Hofmann's aspect model: P(i|u) = Σ_z P(z|u) P(i|z).
            return product_ranker([weights], [self.choices], are_ratings=False)
        from scipy.special import ndtr

        # The chance that the user picks the item, and then rates it above their own mean.
        lead = self.means + biases.items[:, None, None] / np.sqrt(normalisation.typical_variance)
        return product_ranker(
            [weights], [self.choices * ndtr(lead / np.sqrt(self.variances))], are_ratings=False
        )

    def vectors(self) -> tuple[Array, Array]:
        scales = self.normalisation.user_scales[:, None, None] / self.means.shape[1]
        users, items = self.state_weights * scales, self.means if self.choices is None else self.choices
        return users.reshape(len(users), -1), items.reshape(len(items), -1)

    def communities(self, top: int) -> list[tuple[float, Array]]:
        """The states of the first restart, largest first."""
        sizes, counts = self.state_weights[:-1, 0].sum(0, dtype=float), self.index.item_counts[:-1, None]
        liking = (self.means if self.choices is None else self.choices)[:-1, 0]
        lead = liking - (liking @ sizes / sizes.sum())[:, None]
        lead *= counts / (counts + 4.0 * len(sizes))  # A lead that rests on few ratings is mostly chance.
        return [(sizes[state], np.argsort(-lead[:, state])[:top]) for state in np.argsort(-sizes)]


class PriorPlsa(MixtureModel):
    """pLSA with conjugate priors: the paper's Algorithm 2."""

    name = "prior-plsa"
    settings: PriorPlsaSettings


class Plsa(MixtureModel):
    """Hofmann's pLSA: the paper's Algorithm 1, stopped early."""

    name = "plsa"
    objective = "log likelihood per rating"
    settings: PlsaSettings

    @classmethod
    def _uncalibrated(cls, settings: PlsaSettings, table: Table, rng: np.random.Generator) -> Self:  # type: ignore[override]
        """Stop where the validation error rises, and then iterate once on all the ratings."""
        if not settings.early_stopping:
            fitted = super()._uncalibrated(settings, table, rng)  # The limit takes the place of a prior.
            return replace(fitted, convergence=Convergence(histories=fitted.convergence.histories))
        (training, validation), levels = table.hold_out(rng), levels_of(settings, table)
        part = Problem(settings, training, levels)
        stops = cores.map_parts(
            lambda em: cls._stop_early(em, part, validation, settings), part.restarts(rng)
        )
        whole, mixtures = Problem(settings, table, levels), []
        for stopped, *_ in stops:
            em = EM(whole.emission, stopped)
            em.e_step()
            em.m_step()
            mixtures.append(em.mixture())
        _, histories, ended_too_soon = zip(*stops, strict=True)
        convergence = (
            _convergence(list(histories), settings)
            if any(ended_too_soon)
            else Convergence(histories=histories)
        )
        return replace(cls.of(whole, mixtures), convergence=convergence)

    def update(self, change: Change, rng: np.random.Generator) -> Self:
        """With no prior, more EM would overfit. So only users with fresh ratings move, and only new items."""
        moved, (_, item_counts) = super().update(change, rng), change.earlier_counts
        for name in Opinions._fields:
            if (opinions := getattr(moved, name)) is not None:
                opinions[item_counts > 0] = getattr(self, name)[item_counts > 0]
        untouched = change.fresh.user_counts == 0
        moved.state_weights[untouched] = self.state_weights[untouched]
        return moved

    @classmethod
    def _stop_early(
        cls, em: EM, problem: Problem, validation: Table, settings: PlsaSettings
    ) -> tuple[Mixture, list[float], bool]:
        """Iterate until the validation error has risen, and stayed up for `patience` iterations.

        Returns the mixture, the history, and whether it ended too soon to see the rise.
        """
        lowest, since_lowest, history = np.inf, 0, []
        for objective in em.iterate(settings):
            history.append(objective)
            mixture = em.mixture()
            error = cls.of(problem, [mixture]).loss(validation)
            lowest, since_lowest = (error, 0) if error <= lowest else (lowest, since_lowest + 1)
            if since_lowest <= 1:  # The paper stops at the first iteration that is worse.
                stopped = mixture
            if since_lowest == settings.patience:
                break
        return stopped, history, since_lowest == 0 or len(history) < settings.patience
