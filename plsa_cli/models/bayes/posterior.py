"""The mean of the sampler's sweeps, kept in a compact form.

Factors cannot be averaged over a whole run, because they slowly rotate. Within a window of a few sweeps
they barely do. So each window's mean factors are multiplied out, and the sum of those products is kept at a
low rank.
"""

import copy
from typing import Annotated

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.models.bayes.sampler import Chain, Side
from plsa_cli.models.bayes.time_effects import MeanEffects, Slots
from plsa_cli.models.moments import gram_of, moments_with_ones
from plsa_cli.models.stored import Arrays, Stored

WINDOW = 10
_WATCHED = 1000
"""How many pairs' scores are kept from every sweep, for R̂."""


def with_ones(factors: Array) -> Array:
    """What multiplies the other side's biases and factors."""
    return np.column_stack([np.ones(len(factors), np.float32), factors])


def spreads_of(covariance: Array, moments: Array, precisions: Array) -> Array:
    """The posterior variance that a vector adds to a typical score: tr M (C⁻¹ + t M)⁻¹.

    C is the vector's prior covariance, M the second moments of the other side's features, and t the sum of the
    precisions of the row's ratings.
    """
    variances = np.linalg.eigvals(covariance @ moments).real.clip(0)
    grid = np.append(
        0, np.geomspace(1e-2, max(precisions.max(), 1), 1000)
    )  # There can be far more rows than that.
    return np.interp(precisions, grid, (variances / (1 + grid[:, None] * variances)).sum(1))


class Summary(Arrays):
    """A score's variance is user noise × item noise + user spread + item spread + that of the time effects."""

    biases: Annotated[Array, Stored("biases", "rows")]
    noise: Annotated[Array, Stored("noise", "rows", positive=True)]
    spread: Annotated[Array, Stored("spread", "rows")]
    """What the row's own uncertainty adds to a typical score's."""


class SideMeans:
    """Running sums for the users or the items."""

    def __init__(self, side: Side) -> None:
        self.sweeps = self._in_window = 0
        self._window = np.zeros_like(side.vectors)
        self._spread = np.zeros(len(side.counts))
        self._sums = {name: np.zeros_like(draw) for name, draw in self._draws(side).items()}

    @staticmethod
    def _draws(side: Side) -> dict[str, Array]:
        return {
            "biases": np.where(side.counts > 0, side.vectors[:, 0], side.line[0, 0]),
            "noise": 1 / side.weights,
            "effects": side.effects.values,
            "effect variances": 1 / side.effects.precisions,
            "cuts": side.ordinal.cuts[:-1],
        }

    def __getitem__(self, name: str) -> Array:
        return self._sums[name] / self.sweeps

    def add(self, side: Side) -> None:
        self.sweeps, self._in_window = self.sweeps + 1, self._in_window + 1
        self._window += side.vectors
        for name, draw in self._draws(side).items():
            self._sums[name] += draw

    def close_window(self, side: Side, other: Side, noise_precision: float) -> Array:
        """The window's mean vectors. Its last draw tells each row's uncertainty."""
        means = self._window[:, : side.size] / self._in_window
        moments = moments_with_ones(other.vectors[:, 1 : side.size], other.counts)
        precisions = noise_precision * side.weights * side.counts
        self._spread += self._in_window * spreads_of(np.linalg.inv(side.precision), moments, precisions)
        means[side.counts == 0] = side.line[0, : side.size]
        self._window[:], self._in_window = 0, 0
        return means

    def summary(self, noise_variance: float = 1) -> Summary:
        spread = self._spread / self.sweeps
        return Summary(biases=self["biases"], noise=self["noise"] * noise_variance, spread=spread)

    def cuts(self) -> Array:
        return self["cuts"].T.reshape(len(self._spread), len(self["cuts"])).copy()

    def effects(self, slots: Slots) -> MeanEffects:
        return MeanEffects.of(slots, self["effects"], self["effect variances"])


class LowRankSum:
    """Σ weight · left · rightᵀ, cut back to its best approximation of a given rank as it grows.

    Rows count by their numbers of ratings, as they do in a test set.
    """

    def __init__(self, left_counts: Array, right_counts: Array, rank: int) -> None:
        self._scales = [
            np.sqrt(counts + 10, dtype=np.float32)[:, None] for counts in (left_counts, right_counts)
        ]
        self._terms: list[list[Array]] = [[], []]
        self._rank = rank

    def add(self, left: Array, right: Array, weight: float) -> None:
        for terms, side, scale in zip(self._terms, (left, right), self._scales, strict=True):
            terms.append(side * (scale * np.float32(np.sqrt(weight))))
        if sum(term.shape[1] for term in self._terms[0]) > 2 * self._rank:
            sides, self._terms = [np.hstack(terms) for terms in self._terms], []
            self._terms = [[side] for side in self._truncated(sides)]

    def _truncated(self, sides: list[Array]) -> list[Array]:
        if sides[0].shape[1] <= self._rank:
            return sides
        left_gram, right_gram = cores.map_parts(lambda side: gram_of(side).astype(float), sides)
        values, vectors = np.linalg.eigh(right_gram)
        kept = values > 1e-6 * values[-1]
        root = vectors[:, kept] * np.sqrt(values[kept])
        inverse_root = vectors[:, kept] / np.sqrt(values[kept])
        squares, leading = (part[..., -self._rank :] for part in np.linalg.eigh(root.T @ left_gram @ root))
        balance = (np.abs(squares) + 1e-24) ** 0.25  # Each side takes the root of a singular value.
        turns = root @ leading / balance, inverse_root @ leading * balance
        return cores.map_parts(lambda at: sides[at] @ turns[at].astype(np.float32), range(2))

    def factors(self, total_weight: float = 1) -> list[Array]:
        """Of the sum, divided by the total weight."""
        sides = self._truncated([np.hstack(terms) for terms in self._terms])
        for side, scale in zip(sides, self._scales, strict=True):
            side /= scale * np.float32(np.sqrt(total_weight))
        return sides


class Posterior:
    """The mean of all kept sweeps, over all chains."""

    def __init__(self, chain: Chain, rank: int) -> None:
        self.users, self.items = SideMeans(chain.users), SideMeans(chain.items)
        self._products = LowRankSum(chain.users.counts, chain.items.counts, rank)
        self._noise, self.in_window = 0.0, 0
        table = chain.design.table
        rows = np.random.default_rng(0).integers(len(table), size=(2, _WATCHED))
        self._watched = table.users[rows[0]], table.items[rows[1]]
        self.scores: list[list[Array]] = [[]]
        """Of the watched pairs: for each chain, for each kept sweep."""

    def add(self, chain: Chain) -> None:
        self.users.add(chain.users)
        self.items.add(chain.items)
        users, items = chain.users.vectors[self._watched[0]], chain.items.vectors[self._watched[1]]
        self.scores[-1].append(users[:, 0] + items[:, 0] + np.einsum("ij,ij->i", users[:, 1:], items[:, 1:]))
        self._noise, self.in_window = self._noise + 1 / chain.noise_precision, self.in_window + 1

    def close_window(self, chain: Chain) -> None:
        sides = (self.users, chain.users, chain.items), (self.items, chain.items, chain.users)
        user_vectors, item_vectors = cores.map_parts(
            lambda part: part[0].close_window(part[1], part[2], chain.noise_precision), sides
        )
        self._products.add(user_vectors[:, 1:], item_vectors[:, 1:], self.in_window)
        self.in_window = 0

    def as_it_stands(self, chain: Chain) -> "Posterior":
        """With its window closed; during burn-in, the chain's own draw. Sampling can go on unharmed."""
        if self.users.sweeps and not self.in_window:
            return self
        copied = copy.deepcopy(self)
        if not copied.in_window:
            copied.add(chain)
        copied.close_window(chain)
        return copied

    @property
    def noise_variance(self) -> float:
        return self._noise / self.users.sweeps

    def factors(self) -> list[Array]:
        return self._products.factors(self.users.sweeps)
