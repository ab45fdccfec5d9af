"""One run of EM, on the kernel. `reference.py` has the same steps as equations."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.models.plsa.emissions import Emission, Gaussian, Opinions, shares
from plsa_cli.models.plsa.settings import MixtureSettings
from plsa_cli.models.table import Table

_CHOICE_COUNT = 0.01
"""Pseudo-counts in P(i|z), so that no item is impossible in a state."""


class Mixture(NamedTuple):
    weights: Array
    """P(z|u)."""
    opinions: Opinions


def random_mixture(
    settings: MixtureSettings, emission: Emission, table: Table, rng: np.random.Generator
) -> Mixture:
    """Line 1."""
    weights = shares(rng.random((table.n_users, settings.states), np.float32), 1)
    opinions = emission.at_random(rng.standard_normal((table.n_items, settings.states)))
    if settings.prediction == "free":
        opinions = opinions._replace(choices=shares(rng.random(opinions.means.shape), 0))
    return Mixture(weights, opinions)


class EM:
    def __init__(self, emission: Emission, start: Mixture) -> None:
        self._emission, self._steps = emission, emission.start(*start)
        self._read_opinions, self._choices = lambda: start.opinions, start.opinions.choices
        if self._choices is not None:
            self._steps.multiply_by(self._choices)

    def mixture(self) -> Mixture:
        return Mixture(self._steps.weights.copy(), self._read_opinions()._replace(choices=self._choices))

    def e_step(self) -> float:
        """Line 4: the responsibilities Q(z|u,i,v), summed per user and per item. Returns the log likelihood."""
        return self._steps.e_step()

    def m_step(self) -> float:
        """Lines 6 to 8 from those sums, and P(i|z) under free prediction. Returns the log prior."""
        if self._choices is not None:
            self._choices = shares(self._steps.counts(len(self._choices)).sum(1) + _CHOICE_COUNT, 0)
        log_prior, self._read_opinions = self._emission.m_step(self._steps)
        if self._choices is not None:
            self._steps.multiply_by(self._choices)
            log_prior += _CHOICE_COUNT * np.log(self._choices).sum(dtype=float)
        return log_prior

    def iterate(self, settings: MixtureSettings) -> Iterator[float]:
        """Lines 2 to 9. Yields the log posterior per rating, until it gains less than the tolerance.

        Momentum builds up as in Nesterov's method, and starts again whenever it has lowered the objective.
        """
        self.e_step()
        objective, ratings = -np.inf, max(len(self._emission.grid.users), 1)
        most = settings.most_momentum if isinstance(self._emission, Gaussian) else 0
        run_up = -1
        for _ in range(settings.max_iterations):
            momentum = min(most, run_up / (run_up + 3)) if run_up > 0 else 0
            if most:
                self._steps.set_momentum(momentum)
            log_prior = self.m_step()
            log_likelihood = self.e_step()
            before, objective = objective, (log_likelihood + log_prior) / ratings
            yield objective
            has_overshot = momentum and objective < before
            if settings.tolerance and objective - before < settings.tolerance and not has_overshot:
                return
            run_up = 0 if has_overshot else run_up + 1

    def fold_in(self, iterations: int) -> Array:
        """EM on P(z|u) alone."""
        for _ in range(iterations):
            self.e_step()
            self._steps.update_weights(self._emission.prior)
        return self._steps.weights
