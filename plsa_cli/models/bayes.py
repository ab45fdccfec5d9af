"""`bayes-factors`: the lecture's best model, with conjugate priors in place of tuning."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.errors import PlsaError
from plsa_cli.kernels import simd
from plsa_cli.kernels.gibbs import rating_moments
from plsa_cli.kernels.implicit import implicit_sums
from plsa_cli.kernels.scoring import dots
from plsa_cli.models.averaging import WINDOW, Posterior, SideMeans
from plsa_cli.models.base import Model, Query, Ranker
from plsa_cli.models.baseline import bias_ranker
from plsa_cli.models.bayes_design import Design
from plsa_cli.models.bayes_settings import BayesSettings
from plsa_cli.models.bayes_time import DAY_GROUP, ITEM_GROUPS, USER_PERIODS, MeanEffects, item_keys, user_keys
from plsa_cli.models.gibbs import Chain, user_side
from plsa_cli.models.stored import Stored
from plsa_cli.models.table import Table
from plsa_cli.models.time_terms import drifts, look_up
from plsa_cli.progress import track

_MOST_LEVELS = {"auto": 6, "ordinal": 64, "gaussian": 0}
"""On scales finer than whole stars, the Gaussian likelihood predicts better."""
_FOLD_IN_BURN_IN, _FOLD_IN_SWEEPS = 10, 60


def _timed(model: "BayesFactors") -> bool:
    return model.training.end_time is not None and model.uses_times


class BayesFactors(Model[BayesSettings]):
    """The posterior mean of μ + b_u + b_i + p_u · q_i + time effects, by Gibbs sampling."""

    name = "bayes-factors"
    settings_type = BayesSettings
    history_of = "noise, in standard deviations"

    user_biases = Stored("users")
    item_biases = Stored("items")
    user_factors = Stored("users", "kept rank")
    item_factors = Stored("items", "kept rank")
    # A score's variance is user noise × item noise + user spread + item spread + that of the time effects.
    user_noise = Stored("users", positive=True)
    item_noise = Stored("items", positive=True)
    user_spread = Stored("users")
    item_spread = Stored("items")
    # Empty under the Gaussian likelihood. Cut k is the lower end of level k.
    levels = Stored("levels", lengths={0, *range(3, _MOST_LEVELS["ordinal"] + 1)})
    user_cuts = Stored("users", "levels")

    user_effect_sizes = Stored("user groups", sums_to="user slots", when=_timed)
    user_effect_keys = Stored("user slots", dtype=np.int64, when=_timed)
    user_effect_values = Stored("user slots", when=_timed)
    user_effect_variances = Stored("user groups", "two", positive=True, when=_timed)
    item_effect_sizes = Stored("item groups", sums_to="item slots", when=_timed)
    item_effect_keys = Stored("item slots", dtype=np.int64, when=_timed)
    item_effect_values = Stored("item slots", when=_timed)
    item_effect_variances = Stored("item groups", "two", positive=True, when=_timed)
    user_periods = Stored("users", "three", dtype=np.float64, when=_timed)
    day_keys = Stored("days", dtype=np.int64, when=_timed)
    day_counts = Stored("days", positive=True, when=_timed)

    # The end of the last chain, against which newcomers are sampled.
    last_item_vectors = Stored("items", "row")
    implicit_vectors = Stored("items", "row")
    user_mean = Stored("row")
    user_precision = Stored("row", "row")
    noise_variance = Stored("one", positive=True)

    @property
    def uses_times(self) -> bool:
        return self.settings.time != "none"

    def _sizes(self) -> dict[str, int]:
        groups = {"user groups": len(USER_PERIODS), "item groups": ITEM_GROUPS}
        return super()._sizes() | groups | {"row": self.settings.factors + 1}

    def _largest_sizes(self, ratings: int) -> dict[str, int]:
        settings = self.settings
        rank = min(
            settings.rank, settings.factors * settings.chains * (1 + settings.max_iterations // WINDOW)
        )
        slots = dict.fromkeys(["user slots", "item slots", "days"], ratings // 10)
        return {"ratings": ratings, "kept rank": rank, "levels": 6} | slots

    def _effects(self, side: str) -> MeanEffects:
        return MeanEffects(*(getattr(self, f"{side}_effect_{part}") for part in MeanEffects._fields))

    def _keep_effects(self, side: str, effects: MeanEffects) -> None:
        for part, array in effects._asdict().items():
            setattr(self, f"{side}_effect_{part}", array)

    # Fitting.

    def _fit(self, table: Table, rng: np.random.Generator) -> None:
        settings, self.history, posterior = self.settings, [], None
        self._find_levels(table)
        design = Design(
            table, range(_timed(self) * (len(USER_PERIODS) if settings.time == "full" else DAY_GROUP + 1))
        )
        for _ in range(settings.chains):
            chain = Chain(design, settings.factors + 1, self.levels, rng)
            posterior = posterior or Posterior(chain, settings.rank)
            self._sample(chain, posterior)
        assert posterior
        self._keep(design, chain, posterior)

    def _find_levels(self, table: Table) -> None:
        levels, likelihood = np.unique(table.values), self.settings.likelihood
        ordinal = 3 <= len(levels) <= _MOST_LEVELS[likelihood]
        if likelihood == "ordinal" and not ordinal:
            raise PlsaError(
                f"likelihood: ordinal takes 3 to {_MOST_LEVELS['ordinal']} distinct rating values, and "
                f"{self.training.dataset} has {len(levels):,}. Use likelihood: gaussian."
            )
        self.levels = levels if ordinal else levels[:0]

    def _sample(self, chain: Chain, posterior: Posterior) -> None:
        sweeps, self.history, before = self.settings.max_iterations, [], np.array(np.inf)
        for sweep in track(range(sweeps), f"Fitting {self.name}"):
            chain.sweep()
            self.history.append(chain.noise_precision**-0.5)
            if sweep < int(self.settings.burn_in * sweeps):
                continue
            posterior.add(chain)
            if (sweeps - 1 - sweep) % WINDOW == 0:
                posterior.close_window(chain)
                biases = np.append(posterior.users["biases"], posterior.items["biases"])
                if np.abs(biases - before).mean() < self.settings.tolerance:
                    return
                before = biases

    def _keep(self, design: Design, chain: Chain, posterior: Posterior) -> None:
        items, size = posterior.items, chain.users.size
        self.user_factors, self.item_factors = posterior.factors()
        self.item_biases, self.item_noise, self.item_spread = items["biases"], items["noise"], items.spread
        self.last_item_vectors, self.noise_variance = (
            posterior.last_item_vectors,
            np.array([posterior.noise_variance]),
        )
        self.implicit_vectors, self.user_mean = (
            chain.users.implicit_vectors[:, :size],
            chain.users.mean[:size],
        )
        self.user_precision = chain.users.precision
        if _timed(self):
            self._keep_effects(
                "item", MeanEffects.of(design.item_slots, items["effects"], items["effect variances"])
            )
        self._keep_users(design, posterior.users)

    def _keep_users(self, design: Design, users: SideMeans) -> None:
        self.user_biases, self.user_spread = users["biases"], users.spread
        self.user_noise = users["noise"] * self.noise_variance
        self.user_cuts = users["cuts"].reshape(self.n_users, len(self.levels))
        if _timed(self):
            self._keep_effects(
                "user", MeanEffects.of(design.user_slots, users["effects"], users["effect variances"])
            )
            self.user_periods = design.periods
            self.day_keys, self.day_counts = design.user_slots.keys[DAY_GROUP], design.day_counts

    def _fold_in(self, table: Table, rng: np.random.Generator) -> None:
        """Sample the newcomers alone, against the items of the last window."""
        groups = np.flatnonzero(self.user_effect_sizes if _timed(self) else [])
        design, items = Design(table, groups, newcomers=True), self.last_item_vectors
        common_cuts = np.sort(self.user_cuts[-1, 1:])
        users, cuts = user_side(design, len(self.user_mean), self.levels, common_cuts, rng)
        users.precision = self.user_precision
        users.prior_means[:] = implicit_sums(users.rated, simd.pad(self.implicit_vectors)) + simd.pad(
            self.user_mean
        )
        users.mean[: users.size] = self.user_mean
        users.residuals -= items[table.items, 0]
        if _timed(self):
            users.effects.precisions[:] = 1 / self.user_effect_variances[groups, 1]
            users.residuals -= self._item_terms(
                table.items, table.times, design.user_slots.ratings_a_slot(DAY_GROUP)[1]
            )[0]
        users.layout = users.layout._replace(origins=np.arange(len(table), dtype=np.int32))

        means = SideMeans(users)
        for sweep in range(_FOLD_IN_SWEEPS):
            users.draw_rows(users.residuals, items, 1 / self.item_noise, 1 / float(self.noise_variance[0]))
            if cuts:
                cuts.move_users()
            if sweep >= _FOLD_IN_BURN_IN:
                means.add(users)
        self.user_factors = means.close_window(users, items, self.item_counts)[:, 1:]
        self.item_biases, self.item_factors = items[:, 0], items[:, 1:]
        self._keep_users(design, means)

    # Scoring.

    def _user_terms(self, users: Array, times: Array) -> tuple[Array, Array]:
        """The mean and variance of the users' time effects, and how many ratings they give on that day."""
        moments = self._effects("user").at(
            lambda group: user_keys(group, users, times), [drifts(self.user_periods, users, times)]
        )
        return moments, 1 + look_up(self.day_keys, self.day_counts, user_keys(DAY_GROUP, users, times))

    def _item_terms(self, items: Array, times: Array, frequencies: Array) -> Array:
        return self._effects("item").at(lambda group: item_keys(group, items, times, frequencies))

    def _moments(self, query: Query) -> tuple[Array, Array]:
        users, items, times = query
        mean = (
            self.user_biases[users]
            + self.item_biases[items]
            + dots(self.user_factors, users, self.item_factors, items)
        )
        variance = self.user_noise[users] * self.item_noise[items] + np.abs(
            self.user_spread[users] + self.item_spread[items]
        )
        if _timed(self):
            user_terms, frequencies = self._user_terms(users, times)
            terms = user_terms + self._item_terms(items, times, frequencies)
            mean, variance = mean + terms[0], variance + terms[1]
        return rating_moments(mean, variance, self.user_cuts, users, self.levels)

    def _score(self, query: Query) -> Array:
        return self._moments(query)[0]

    def _variance(self, query: Query) -> Array:
        return self._moments(query)[1]

    def _ranker(self) -> Ranker:
        products = bias_ranker(self.user_biases, self.item_biases, (self.user_factors, self.item_factors))
        user_terms, item_terms = (
            np.zeros((2, self.n_users), np.float32),
            np.zeros((1, 2, self.n_items), np.float32),
        )
        kinds = np.zeros(self.n_users, int)
        if _timed(self):
            # The items' terms differ between users only by how many ratings those gave on the last day.
            user_terms, frequencies = self._user_terms(*self._everyone_now(self.n_users))
            _, examples, kinds = np.unique(
                item_keys(1, kinds, kinds, frequencies), return_index=True, return_inverse=True
            )
            item_terms = np.array(
                [
                    self._item_terms(
                        *self._everyone_now(self.n_items), frequencies[[at]].repeat(self.n_items)
                    )
                    for at in examples
                ]
            )

        def expected_ratings(users: Array) -> Array:
            mean = products(users) + user_terms[0, users, None] + item_terms[kinds[users], 0]
            if not len(self.levels):
                return mean
            variance = (
                self.user_noise[users, None] * self.item_noise
                + (self.item_spread + item_terms[:, 1])[kinds[users]]
            )
            variance += (self.user_spread + user_terms[1])[users, None]
            return rating_moments(mean, variance, self.user_cuts, users, self.levels)[0]

        return expected_ratings
