"""The signals of `list-blend`. Each scores every item from a user's history alone, on a log scale.

The constants that scoring uses are part of the model file's format.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels import als
from plsa_cli.kernels.cooccurrence import strongest_followers, strongest_products
from plsa_cli.kernels.layout import Rows, counts_of, sums_of
from plsa_cli.kernels.products import (
    directions_of,
    norms_of,
    peaks_of,
    signed_logs,
    times_dense,
    times_dense_on_all_cores,
    times_sparse,
)
from plsa_cli.kernels.runtime import simd
from plsa_cli.models.factors.model import BiasedFactors
from plsa_cli.models.factors.settings import BiasedSettings
from plsa_cli.models.index import Index
from plsa_cli.models.lists.ease import item_regressions
from plsa_cli.models.lists.histories import Histories, ItemLinks, normalised, one_each
from plsa_cli.models.moments import gram_of
from plsa_cli.models.stored import Arrays, Part, Stored
from plsa_cli.models.table import Table

Scores = Iterator[tuple[str, Array]]
"""Each signal's name and its scores: a row per user, or one row for all."""

HEAD, NEIGHBOURS, RANK, LIKING_FACTORS = 4096, 200, 256, 63
_LONGEST_HISTORY = 5000
"""A longer one says next to nothing about any pair of its items, and has a great many pairs."""
_FLOOR = 0.01
"""Scores below this share of their norm are all much the same."""
_HEIGHTS = 0.125, 0.25, 0.5, 0.75, 1
_AS_PICKED, _AS_LIKED = (0, 0.5, 1, 1, 1), (-0.15, 0.15, 0.5, 1, 1.1)


def picked(histories: Histories) -> Rows:
    """All but what the user hated."""
    return histories.rows.weighted(np.interp(histories.heights, _HEIGHTS, _AS_PICKED))


def liked(histories: Histories) -> Rows:
    return histories.rows.weighted(np.interp(histories.heights, _HEIGHTS, _AS_LIKED) * histories.repeats)


def _logs(scores: Array) -> Array:
    return signed_logs(scores, _FLOOR * norms_of(scores))


class Ridge(Arrays):
    """EASE on the most picked items, with busy users and popular items counting for less."""

    head: Annotated[Array, Stored("head", "head", indexes="items")]
    weights: Annotated[Array, Stored("weights", "head", "head", dtype=np.float16)]

    @classmethod
    def fit(cls, histories: Histories, item_counts: Array) -> Self:
        head = np.sort(np.argsort(-item_counts, kind="stable")[:HEAD])
        picks = histories.picks(dislike=0.6)
        picks = _within(
            picks.weighted(picks.values * picks.per_entry(histories.counts) ** -0.25), head, len(item_counts)
        )
        scales = (item_counts[head] + 10.0) ** -0.25
        penalty = 1.1 * (max(len(picks.values), 1) / len(head)) ** 0.25
        weights = item_regressions(picks.weighted(picks.values * scales[picks.columns]), len(head), penalty)
        weights *= scales.astype(np.float32)[:, None]
        weights /= scales.astype(np.float32)
        return cls(head=head, weights=weights)

    @cached_property
    def _wide(self) -> Array:
        return self.weights.astype(np.float32)

    def of_head(self, queries: Rows, n_items: int) -> Array:
        return times_dense(_within(queries, self.head, n_items), self._wide)

    def scores(self, queries: Rows, n_items: int) -> Array:
        of_head = _logs(self.of_head(queries, n_items))
        if len(self.head) == n_items:
            return of_head
        scores = np.zeros((len(of_head), n_items), np.float32)
        scores[:, self.head] = of_head
        return scores


def _within(rows: Rows, head: Array, n_items: int) -> Rows:
    """The entries of the head's items, numbered by their place in it."""
    if len(head) == n_items:
        return rows
    places = np.searchsorted(head[:-1], rows.columns).astype(np.int32)
    return rows._replace(columns=places).where(head[places] == rows.columns)


class Together(Arrays):
    """The chance of a step from an item to one that is often picked with it."""

    links: Annotated[ItemLinks, Part()]

    @classmethod
    def fit(cls, histories: Histories, item_counts: Array) -> Self:
        picks, counts = histories.picks(dislike=0.6), histories.rows.per_entry(histories.counts)
        picks = picks.weighted(picks.values * counts**-0.25).where(counts <= _LONGEST_HISTORY)
        rarity = np.maximum(item_counts, 1.0) ** -0.2
        return cls(
            links=ItemLinks.of(
                normalised(strongest_products(picks.transposed(len(rarity)), picks, rarity, NEIGHBOURS))
            )
        )

    @cached_property
    def _sharpened(self) -> Rows:
        return normalised(self.links.rows.weighted(self.links.values**2))

    def scores(self, queries: Rows) -> Scores:
        one_step = times_sparse(queries, self.links.rows)
        yield "two steps", _logs(times_sparse(peaks_of(one_step, 0.02), self.links.rows))
        yield "one step", _logs(one_step)
        yield "close together", _logs(times_sparse(queries, self._sharpened))


class Spectrum(Arrays):
    """Each item's direction among the leading eigenvectors of NᵀN, where N = D_u^-½ X D_i^-½."""

    directions: Annotated[Array, Stored("directions", "items", "rank")]

    @classmethod
    def fit(cls, histories: Histories, item_counts: Array, rng: np.random.Generator) -> Self:
        """By subspace iteration."""
        rows, n_items = histories.rows, len(item_counts)
        graph = rows.weighted((rows.per_entry(histories.counts) * item_counts[rows.columns]) ** -0.5)
        turned = graph.transposed(n_items)
        basis = rng.standard_normal((n_items, min(RANK, 1 + n_items // 8)), np.float32)
        for _ in range(3):
            basis = times_dense_on_all_cores(turned, times_dense_on_all_cores(graph, basis))
            squares, rotation = np.linalg.eigh(gram_of(basis).astype(float))
            basis = basis @ (rotation / np.sqrt(squares.clip(1e-6 * squares[-1]) + 1e-30)).astype(np.float32)
        return cls(directions=directions_of(basis))

    def scores(self, queries: Rows) -> Array:
        return _logs(times_dense(queries, self.directions) @ self.directions.T)


class Liking(Arrays):
    """A rating model's items. The user is fitted to them on the spot."""

    biases: Annotated[Array, Stored("biases", "items")]
    factors: Annotated[Array, Stored("factors", "items", LIKING_FACTORS)]

    @classmethod
    def fit(cls, table: Table, rng: np.random.Generator) -> Self:
        model = BiasedFactors.fit(BiasedSettings(factors=LIKING_FACTORS), table, rng)
        return cls(biases=model.biases.items, factors=model.item_factors)

    @cached_property
    def directions(self) -> Array:
        return directions_of(self.factors)

    @cached_property
    def _features(self) -> Array:
        return simd.pad(np.column_stack([np.ones(len(self.biases)), self.factors]))

    def scores(self, histories: Histories) -> Scores:
        rows, features = histories.rows, self._features
        problem = als.Regressions(
            entries=rows.weighted(simd.with_slack(np.ones(len(rows.values), np.float32))),
            targets=simd.with_slack(rows.values - self.biases[rows.columns]),
            features=features,
            shared=np.zeros(features.shape[1], np.float32),
            penalties=(2 + 0.05 * histories.counts).astype(np.float32),
        )
        tastes = simd.zeros(len(histories.counts), features.shape[1])
        als.solve(problem, tastes, steps=12)
        yield "taste", tastes @ features.T
        yield "quality", self.biases[None]


class Sequence(Arrays):
    """What follows what in the histories, and what is picked lately."""

    followers: Annotated[ItemLinks, Part("follower_")]
    trend: Annotated[Array, Stored("trend", 1, "items")]

    @classmethod
    def fit(cls, histories: Histories, item_counts: Array) -> Self:
        assert histories.times is not None
        rows, times, n_items = histories.rows, histories.times, len(item_counts)
        after = 0.85 ** np.arange(1, 21, dtype=np.float32)
        fading = np.concatenate([0.4 * after[::-1], [0], after], dtype=np.float32)
        ordered = rows._replace(columns=rows.columns[histories.in_time_order])
        followers = normalised(strongest_followers(ordered, fading, n_items, NEIGHBOURS), pseudo_count=30)
        age = (times.max() - times) / (np.ptp(times) or 1)
        lately = sums_of(rows.columns, np.exp(-age / 0.02), n_items)
        expected = item_counts * lately.sum() / len(age)
        return cls(followers=ItemLinks.of(followers), trend=np.log2((lately + 1) / (expected + 1))[None])

    @cached_property
    def leaders(self) -> Rows:
        return self.followers.rows.transposed(self.trend.shape[1])

    def scores(self, histories: Histories, queries: Rows) -> Scores:
        for name, reach in ("follows the last", 2), ("follows the latest", 10):
            recent = queries.weighted(queries.values * histories.recency(reach))
            yield name, _logs(times_sparse(recent, self.followers.rows))
        yield "trend", self.trend


def _has_ratings(_: object, index: Index) -> bool:
    return not index.training.events


class Signals(Arrays):
    popularity: Annotated[Array, Stored("popularity", 1, "items")]
    ridge: Annotated[Ridge, Part("ridge_")]
    together: Annotated[Together, Part("together_")]
    spectrum: Annotated[Spectrum, Part("spectrum_")]
    liking: Annotated[Liking | None, Part("liking_", when=_has_ratings)]
    sequence: Annotated[Sequence | None, Part(when=lambda _, index: index.has_times)]

    @classmethod
    def fit(cls, table: Table, rng: np.random.Generator) -> Self:
        histories, counts = Histories.of(table.index), counts_of(table.items, table.n_items)
        return cls(
            popularity=np.log2(counts + 1.0)[None],
            ridge=Ridge.fit(histories, counts),
            together=Together.fit(histories, counts),
            spectrum=Spectrum.fit(histories, counts, rng),
            liking=Liking.fit(table, rng) if _has_ratings(None, table.index) else None,
            sequence=Sequence.fit(histories, counts) if table.index.has_times else None,
        )

    def scores(self, histories: Histories) -> Scores:
        picks, likes, n_items = picked(histories), liked(histories), self.popularity.shape[1]
        yield "popularity", self.popularity
        yield "picks", self.ridge.scores(picks, n_items)
        if histories.training.spread:
            yield "likes", self.ridge.scores(likes, n_items)
        yield from self.together.scores(likes)
        yield "direction", self.spectrum.scores(likes)
        if self.liking:
            yield from self.liking.scores(histories)
        if self.sequence:
            yield from self.sequence.scores(histories, picks)

    def similarities(self, items: Array) -> Array:
        """Picked by the same users, liked by the same users, and picked close in time."""
        n_items, counts = self.popularity.shape[1], 2 ** self.popularity[0] - 1
        singles = one_each(items)
        cosines = self.spectrum.directions[items] @ self.spectrum.directions.T
        if self.liking:
            cosines += self.liking.directions[items] @ self.liking.directions.T
        scores = cosines * (counts / (counts + 5))  # An item with few ratings points anywhere.
        scores[:, self.ridge.head] += 10 * self.ridge.of_head(singles, n_items)
        if self.sequence:
            there, back = (
                times_sparse(singles, links)
                for links in (self.sequence.followers.rows, self.sequence.leaders)
            )
            scores += 5 * np.sqrt(np.sqrt(there * back))
        return scores
