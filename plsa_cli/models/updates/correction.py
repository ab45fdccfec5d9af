"""A step of recursive least squares: each term of a linear model moves as far as its earlier ratings allow.

With e the errors on the fresh ratings, the steps δ minimise Σ (e − Σ δ · feature)² + Σ δᵀ P δ. A term's precision P
is its prior's plus that of its earlier ratings, which are taken to be typical ones. So only fresh ratings are read.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels import als
from plsa_cli.kernels.layout import Rows, counts_of, group, sums_of
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.scoring import dots
from plsa_cli.models.index import Query
from plsa_cli.models.moments import second_moments
from plsa_cli.models.time_slots import look_up, owners_of, slots_of
from plsa_cli.models.updates.merging import Change

NOISE = 0.6
"""The variance of a standardised rating around a good model's score."""
BIAS_SHRINKAGE = 4.0
_ROUNDS, _STEPS = 2, 4


class Scalars:
    """Biases or effects, of which each fresh rating has one."""

    def __init__(self, slots: Array, precisions: Array) -> None:
        self._slots, self._totals = slots, precisions + counts_of(slots, len(precisions))
        self.steps = np.zeros(len(precisions), np.float32)

    def fit(self, errors: Array) -> Array:
        """Takes the errors that the other terms leave, and returns this term's part of each score."""
        self.steps[:] = sums_of(self._slots, errors, len(self.steps)) / self._totals
        return self.steps[self._slots]


class SlotEffects(Scalars):
    """Effects by time slot. Fresh ratings may open new slots."""

    def __init__(
        self, known: tuple[Array, Array], keys: Array, earlier_counts: Array, shrinkage: float | Array
    ) -> None:
        """`known` is the keys and the effects so far, and `keys` those of the fresh ratings. Counts are per owner."""
        self._known, (self._keys, slots) = known, slots_of(keys)
        owners, is_known = owners_of(self._keys), look_up(known[0], np.ones(len(known[0])), self._keys)
        slots_per_owner = np.bincount(owners_of(known[0]), minlength=len(earlier_counts))[owners]
        earlier = is_known * earlier_counts[owners] / np.maximum(slots_per_owner, 1)
        super().__init__(slots, earlier + np.broadcast_to(shrinkage, len(earlier_counts))[owners])

    def corrected(self) -> tuple[Array, Array]:
        return added_up(self._known, (self._keys, self.steps))


def added_up(*parts: tuple[Array, Array]) -> tuple[Array, Array]:
    """The keys of all parts, and the sum of each key's values."""
    keys, values = map(np.concatenate, zip(*parts, strict=True))
    keys, slots = slots_of(keys)
    return keys, sums_of(slots, values, len(keys))


class _Vectors:
    """One side's factors. Their prior is the spread of that side's, and `others` are their features."""

    def __init__(
        self,
        rows: Array,
        columns: Array,
        counts: Array,
        others: Array,
        moments: Sequence[Array],
        noise: float,
    ) -> None:
        # In this basis the prior's precision is the noise's, and the others' second moments are diagonal.
        spreads, axes = np.linalg.eigh(moments[0])
        root = axes * np.sqrt(spreads.clip(0) / noise)
        typical, rotation = np.linalg.eigh(root.T @ moments[1] @ root)
        padding = 0, als.width_for(len(root)) - len(root)
        self._basis = np.pad(root @ rotation, ((0, 0), padding)).astype(np.float32)
        self._typical = np.pad(typical.clip(0), padding).astype(np.float32)

        (self.owners, self._rows), (self._partners, self._columns) = slots_of(rows), slots_of(columns)
        self._groups, self._others = group(self._rows, len(self.owners)), others
        self._shares = (1 / (counts[self.owners] + 1)).astype(np.float32)
        self._steps = np.zeros((len(self.owners), len(self._typical)), np.float32)

    def fit(self, errors: Array) -> Array:
        """Each row's equations are divided by its earlier count, so that all rows share one diagonal."""
        (starts, order), features = self._groups, self._others[self._partners] @ self._basis
        shares = self._shares[self._rows[order]]
        problem = als.Regressions(
            entries=Rows(starts, self._columns[order], simd.with_slack(shares)),
            targets=simd.with_slack(shares * errors[order]),
            features=features,
            shared=self._typical,
            penalties=self._shares,
        )
        als.solve(problem, self._steps, _STEPS)
        return dots(self._steps, self._rows, features, self._columns)

    def move(self, vectors: Array, start: Array) -> None:
        vectors[self.owners] = start[self.owners] + self._steps @ self._basis.T


def correct(
    model: Any,
    score: Callable[[Query], Array],
    change: Change,
    scalars: Sequence[Scalars],
    noise: float = NOISE,
) -> tuple[Array, Array]:
    """Fits the steps of the scalars, and returns the model's user and item factors with theirs."""
    fresh, counts = change.fresh, change.earlier_counts
    # The model has taken in a replaced rating, so only the difference is news.
    errors = fresh.values - np.where(np.isnan(change.replaced), score(fresh.query), change.replaced)
    starts = model.user_factors, model.item_factors
    moments, (users, items) = list(map(second_moments, starts, counts)), map(np.copy, starts)
    user_side = _Vectors(fresh.users, fresh.items, counts[0], starts[1], moments, noise)
    item_side = _Vectors(fresh.items, fresh.users, counts[1], users, moments[::-1], noise)
    terms: list[Scalars | _Vectors] = [*scalars, user_side, item_side]
    parts = np.zeros((len(terms), len(fresh)), np.float32)
    for _ in range(_ROUNDS):
        for term, part in zip(terms, parts, strict=True):
            errors += part
            part[:] = term.fit(errors)
            errors -= part
            if term is user_side:
                user_side.move(users, starts[0])
    item_side.move(items, starts[1])
    return users, items


def bias_terms(change: Change) -> list[Scalars]:
    """For the users and for the items."""
    sides = zip((change.fresh.users, change.fresh.items), change.earlier_counts, strict=True)
    return [Scalars(owners, counts + BIAS_SHRINKAGE) for owners, counts in sides]
