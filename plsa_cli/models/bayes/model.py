"""The fitted model: the posterior mean of μ + b_u + b_i + p_u · q_i + time effects, and the variance around it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from plsa_cli.arrays import Array
from plsa_cli.errors import PlsaError
from plsa_cli.kernels.levels import rating_moments
from plsa_cli.kernels.scoring import dots
from plsa_cli.models.baseline import bias_ranker
from plsa_cli.models.bayes import priors
from plsa_cli.models.bayes.design import Design
from plsa_cli.models.bayes.newcomers import (
    NewcomerPrior,
    fill_unknown_item,
    fill_unknown_user,
    with_newcomers,
)
from plsa_cli.models.bayes.posterior import WINDOW, Posterior, Summary
from plsa_cli.models.bayes.residuals import ResidualNeighbours, leading_components
from plsa_cli.models.bayes.sampler import Chain
from plsa_cli.models.bayes.time_effects import DAY_GROUP, USER_PERIODS, TimeEffects
from plsa_cli.models.bayes.updating import corrected
from plsa_cli.models.contract import Iteration, Iterative, Ranker
from plsa_cli.models.convergence import Convergence, split_r_hat
from plsa_cli.models.distribution import Histogram
from plsa_cli.models.index import Index, Query
from plsa_cli.models.settings import Amount, Iterations, Settings
from plsa_cli.models.stored import Part, Stored
from plsa_cli.models.table import Table
from plsa_cli.models.updates.merging import Change

_MOST_LEVELS = {"auto": 6, "ordinal": 64, "gaussian": 0}
"""On scales finer than whole stars, the Gaussian likelihood predicts better."""
_USER_GROUPS = {"full": range(len(USER_PERIODS)), "day": range(DAY_GROUP + 1)}
_LATER_SCALE = 1.07
"""Tastes move on in ways that no time effect holds. Fitted to the last ratings of four sets' development splits."""
_MOST_CHECKED = 50_000
_MOST_R_HAT, _FEWEST_KEPT = 1.05, 20


class BayesSettings(Settings):
    """They trade time for accuracy: every penalty is sampled."""

    space = {"factors": (15, 31, 47)}

    factors: int = Field(31, ge=1, le=255)
    """With its bias, a row fills whole vectors when this is one less than a multiple of 16."""
    max_iterations: Iterations = 120
    tolerance: Amount = 0
    """A chain ends once its split R̂ is below 1 + tolerance, after two windows of kept sweeps at least."""
    burn_in: float = Field(0.15, ge=0, lt=1)
    chains: int = Field(1, ge=1, le=64)
    likelihood: Literal["auto", "gaussian", "ordinal"] = "auto"
    time: Literal["full", "day", "none"] = "full"
    rank: int = Field(128, ge=1, le=1024)
    """Of the saved mean of the factors' products."""
    residual_neighbours: bool = True
    """Move each prediction by the user's residuals on similar items."""

    @property
    def uses_times(self) -> bool:
        return self.time != "none"


def _is_timed(settings: BayesSettings, index: Index) -> bool:
    return settings.uses_times and index.has_times


def _ordinal_levels(settings: BayesSettings, table: Table) -> Array:
    levels = np.unique(table.values)
    if 2 <= len(levels) <= _MOST_LEVELS[settings.likelihood]:
        return levels
    if settings.likelihood == "ordinal":
        raise PlsaError(
            f"likelihood: ordinal takes 2 to {_MOST_LEVELS['ordinal']} distinct rating values, and "
            f"{table.index.training.dataset} has {len(levels):,}. Use likelihood: gaussian."
        )
    return levels[:0]


def start_chains(settings: BayesSettings, table: Table, rng: np.random.Generator) -> Iterator[Chain]:
    levels, design = _ordinal_levels(settings, table), Design(table)
    if _is_timed(settings, table.index):
        design.add_user_effects(_USER_GROUPS[settings.time])
        design.add_item_effects()
    for _ in range(settings.chains):
        yield Chain(design, settings.factors + 1, levels, priors.for_levels(levels), rng)


def _convergence(posterior: Posterior) -> Convergence:
    r_hat = split_r_hat([np.array(draws) for draws in posterior.scores if draws])
    if r_hat is None or min(map(len, posterior.scores)) < _FEWEST_KEPT:
        return Convergence(
            r_hat=r_hat,
            shortfall="Sampling stopped short: too few sweeps were kept to tell if they mix. Raise max_iterations.",
        )
    shortfall = (
        f"Sampling stopped short: its split R-hat is {r_hat:.3f}, above {_MOST_R_HAT}. Raise max_iterations."
    )
    return Convergence(r_hat=r_hat, shortfall=shortfall if r_hat > _MOST_R_HAT else "")


def _has_mixed(draws: list[Array], tolerance: float) -> bool:
    return len(draws) >= _FEWEST_KEPT and (split_r_hat([np.array(draws)]) or np.inf) < 1 + tolerance


class BayesFactors(Iterative):
    name = "bayes-factors"
    objective = "noise, in standard deviations"
    settings: BayesSettings
    users: Annotated[Summary, Part("user_", {"rows": "users"})]
    items: Annotated[Summary, Part("item_", {"rows": "items"})]
    user_factors: Annotated[Array, Stored("user_factors", "users", "kept rank")]
    item_factors: Annotated[Array, Stored("item_factors", "items", "kept rank")]
    levels: Annotated[Array, Stored("levels", "levels", lengths={0, *range(2, _MOST_LEVELS["ordinal"] + 1)})]
    """Empty under the Gaussian likelihood."""
    cuts: Annotated[Array, Stored("user_cuts", "users", "levels")]
    """Cut k is the lower end of level k."""
    time: Annotated[TimeEffects | None, Part(when=_is_timed)]
    newcomer_prior: Annotated[NewcomerPrior, Part()]
    variance_scales: Annotated[Array, Stored("variance_scales", 2, positive=True)]
    """After a user's last rating; and for newcomers and unknown users."""
    base_histogram: Annotated[Histogram, Part()]

    @classmethod
    def likely_sizes(cls, settings: BayesSettings, index: Index) -> dict[str, int]:
        windows = settings.chains * (1 + settings.max_iterations // WINDOW)
        slots = len(index.rated_items) // 10
        sizes = {"kept rank": min(settings.rank, settings.factors * windows), "rows": index.n_users}
        return sizes | {
            "levels": 6,
            "bars": 10,
            "groups": 6,
            "slots": slots,
            "days": slots,
            "vector": sizes["kept rank"] + 1,
        }

    # Fitting.

    @classmethod
    def iterate(cls, settings: BayesSettings, table: Table, rng: np.random.Generator) -> Iterator[Iteration]:
        """Sweep after sweep, chain after chain. The parameters are the mean of the sweeps past each burn-in."""
        sweeps, posterior = settings.max_iterations, None
        for number, chain in enumerate(start_chains(settings, table, rng)):
            if posterior:
                posterior.scores.append([])
            posterior = posterior or Posterior(chain, settings.rank)
            for sweep in range(sweeps):
                chain.sweep()
                is_kept = sweep >= int(settings.burn_in * sweeps)
                ends_window = is_kept and (sweeps - 1 - sweep) % WINDOW == 0
                if is_kept:
                    posterior.add(chain)
                if ends_window:
                    posterior.close_window(chain)
                yield Iteration(
                    chain.noise_precision**-0.5, partial(cls.of, settings, chain, posterior), number
                )
                if (
                    ends_window
                    and settings.tolerance
                    and _has_mixed(posterior.scores[-1], settings.tolerance)
                ):
                    break

    @classmethod
    def of(cls, settings: BayesSettings, chain: Chain, posterior: Posterior) -> Self:
        posterior, design, time = posterior.as_it_stands(chain), chain.design, None
        users, items, table = posterior.users, posterior.items, design.table
        user_factors, item_factors = posterior.factors()
        summary, cuts = users.summary(posterior.noise_variance), users.cuts()
        noise_variance = np.array([posterior.noise_variance])
        prior = NewcomerPrior.of(
            summary.biases, (user_factors, item_factors), table.pattern(), noise_variance
        )
        fill_unknown_user(summary, user_factors, cuts, table.user_counts, prior)
        item_summary = items.summary()
        fill_unknown_item(item_summary, (user_factors, item_factors), (table.user_counts, table.item_counts))
        summary.spread[-1:] = prior.spreads(item_factors, table.item_counts, np.zeros(1))
        if _is_timed(settings, design.table.index):
            time = design.time_effects(users.effects(design.user_slots), items.effects(design.item_slots))
        fitted = cls(
            settings=settings,
            index=design.table.index,
            users=summary,
            items=item_summary,
            user_factors=user_factors,
            item_factors=item_factors,
            levels=chain.levels,
            cuts=cuts,
            time=time,
            newcomer_prior=prior,
            variance_scales=np.ones(2),
            base_histogram=Histogram.empty(),
            convergence=_convergence(posterior),
        )
        return replace(
            fitted,
            variance_scales=np.array([_LATER_SCALE, fitted._misfit_of_unknown_user(table)]),
            base_histogram=Histogram.of(table, fitted.posterior_mean, fitted.variance),
        )

    def fold_in(self, table: Table, rng: np.random.Generator) -> "BayesFactors":
        return with_newcomers(self, table)

    def update(self, change: Change, rng: np.random.Generator) -> "BayesFactors":
        if len(self.levels) and not np.isin(change.fresh.values, self.levels).all():
            return self.fit(self.settings, change.table, rng)  # A new rating value has no cuts yet.
        moved = corrected(self, change)
        return replace(moved, base_histogram=Histogram.of(change.table, moved.posterior_mean, moved.variance))

    # Scoring.

    def vectors(self) -> tuple[Array, Array]:
        return self.user_factors, self.item_factors

    def _moments(self, users: Array, items: Any, scores: Array, time_terms: Any) -> tuple[Array, Array]:
        """The mean and variance of ratings, from their timeless scores. The indices may be of pairs or of a grid."""
        noise = self.users.noise[users] * self.items.noise[items]
        variances = noise + np.abs(self.users.spread[users] + self.items.spread[items])
        return rating_moments(
            scores + time_terms[0], variances + time_terms[1], self.cuts, users.ravel(), self.levels
        )

    def _of_pairs(self, query: Query) -> tuple[Array, Array]:
        users, items, times, time = query.users, query.items, query.times, self.time
        scores = self.users.biases[users] + self.items.biases[items]
        scores += dots(self.user_factors, users, self.item_factors, items)
        terms = (
            time.of_users(users, times) + time.of_items(items, times, time.frequencies(users, times))
            if time
            else (0, 0)
        )
        return self._moments(users, items, scores, terms)

    def posterior_mean(self, query: Query) -> Array:
        return self._of_pairs(query)[0]

    @cached_property
    def _directions(self) -> Array:
        return leading_components(self.item_factors, self.index.item_counts)

    @property
    def _neighbours(self) -> ResidualNeighbours:
        return ResidualNeighbours(self.index, self._directions, self.posterior_mean)

    def score(self, query: Query) -> Array:
        means = self.posterior_mean(query)
        return means + self._neighbours.of_pairs(query) if self.settings.residual_neighbours else means

    def fault(self, sizes: dict[str, int]) -> str | None:
        lacks_ratings = self.index.rated_values is None or (self.time and self.index.rated_times is None)
        if self.settings.residual_neighbours and lacks_ratings:
            return "its ratings are missing"
        return super().fault(sizes | {"vector": self.item_factors.shape[-1] + 1})

    def variance(self, query: Query) -> Array:
        later, new = self.variance_scales
        scales = np.where(query.times > self.time.periods[query.users, 2], later, 1) if self.time else 1
        is_new = (self.index.user_counts[query.users] == 0) | self.index.serves_newcomers
        return self._of_pairs(query)[1] * np.where(is_new, new, scales)

    def _misfit_of_unknown_user(self, table: Table) -> float:
        """The mean of (error / deviation)² if the training ratings had come from users whom the model did not know.

        Well-rated items count most, since one rating has hardly moved them.
        """
        query, values = table.sample(_MOST_CHECKED)
        means, variances = self._of_pairs(query._replace(users=np.full_like(query.users, table.n_users - 1)))
        misfit = np.average((means - values) ** 2 / variances, weights=table.item_counts[query.items])
        return max(float(misfit), 1)

    def histogram(self) -> Histogram:
        return self.base_histogram

    def ranker(self) -> Ranker:
        products = bias_ranker(self.users.biases, self.items.biases, self.vectors())
        time_terms = self.time.now(self.index) if self.time else lambda users: (0, 0)

        def expected_ratings(users: Array) -> Array:
            scores, terms = products.scores(users), time_terms(users)
            means = (
                self._moments(users[:, None], slice(None), scores, terms)[0]
                if len(self.levels)
                else scores + terms[0]
            )
            return (
                means + self._neighbours.of_every_item(users) if self.settings.residual_neighbours else means
            )

        # In small batches, its many passes stay in cache.
        return Ranker(expected_ratings, batch=1 << 18, sides=products.sides)
