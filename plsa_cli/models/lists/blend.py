"""`list-blend`: a weighted sum of signals, with weights that are learned from held-out picks."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Self

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.kernels.products import add_scaled, times_dense
from plsa_cli.kernels.scoring import best_of_rows
from plsa_cli.models.contract import Parameters, Ranker
from plsa_cli.models.index import Index
from plsa_cli.models.lists import signals
from plsa_cli.models.lists.histories import Histories
from plsa_cli.models.lists.probes import Probes, hold_out
from plsa_cli.models.lists.signals import Signals
from plsa_cli.models.lists.softmax import Candidates, fit_weights
from plsa_cli.models.settings import Settings
from plsa_cli.models.stored import Part, Stored
from plsa_cli.models.table import Table
from plsa_cli.models.updates.merging import Change

_FIRST_WEIGHTS = {
    "popularity": 0.15,
    "picks": 0.2,
    "likes": 0.2,
    "two steps": 0,
    "one step": 0,
    "close together": 0.2,
    "direction": 0,
    "taste": 0.8,
    "quality": 0.5,
    "follows the last": 0.1,
    "follows the latest": 0.1,
    "trend": 0.2,
}
"""Each signal, in the order of the stored weights, and its weight if nothing can be held out."""
SIGNALS = list(_FIRST_WEIGHTS)
_KNOTS = np.log1p([0, 1, 6, 36, 216])
"""Each of these numbers of picks has weights of its own. Users in between get a mix."""
_CANDIDATES, _USERS_PER_BATCH = 30, 64
_LONG_HISTORY, _SUSPECTS = 50, 10


class ListBlendSettings(Settings):
    @property
    def uses_times(self) -> bool:
        return True


def _knot_shares(histories: Histories) -> Array:
    support = np.log1p(signals.picked(histories).row_sums())
    return np.column_stack([np.interp(support, _KNOTS, knot) for knot in np.eye(len(_KNOTS))])


def _total(scores: Iterable[tuple[str, Array]], weights: Array, n_items: int) -> Array:
    """Given each user's weights."""
    totals = np.zeros((len(weights), n_items), np.float32)
    by_signal = np.ascontiguousarray(weights.T, np.float32)
    for name, own in scores:
        add_scaled(totals, own, by_signal[SIGNALS.index(name)])
    return totals


def _candidates(fitted: Signals, probes: Probes, rivals: list[Array], counts: Array) -> Candidates:
    """The signals' scores, and the hits, among each probe's best items under each of the rival weights."""
    n_items, everyone = len(counts), np.arange(len(probes.histories.counts))

    def of_batch(users: Array) -> Candidates:
        histories, seen, hits = probes.histories.of_users(users), probes.seen.of(users), probes.hits.of(users)
        scores, shares = list(fitted.scores(histories)), _knot_shares(histories)
        rows = np.arange(len(users))[:, None]
        chosen = np.zeros((len(users), 0), np.int32)
        for weights in rivals:
            totals = _total(scores, shares @ weights, n_items)
            totals[seen.per_entry(rows[:, 0]), seen.columns] = -np.inf
            totals[rows, chosen] = totals[:, counts == 0] = -np.inf
            chosen = np.hstack([chosen, best_of_rows(totals, min(_CANDIDATES, n_items // 4 + 1))[0]])
        features = np.zeros((*chosen.shape, len(SIGNALS)), np.float32)
        for name, own in scores:
            features[:, :, SIGNALS.index(name)] = own[rows % len(own), chosen]
        totals[:] = 0
        totals[hits.per_entry(rows[:, 0]), hits.columns] = hits.values
        gains = totals[rows, chosen]
        has_hit = gains.any(1)
        return Candidates(features[has_hit], gains[has_hit], shares[has_hit])

    size = max(min(_USERS_PER_BATCH, 2**22 // n_items), 8)
    batches = cores.map_parts(of_batch, [everyone[at : at + size] for at in range(0, len(everyone), size)])
    return Candidates._make(map(np.concatenate, zip(*batches, strict=True)))


def _learn_weights(table: Table, rng: np.random.Generator) -> Array:
    """A second round takes in the items that the first round's weights would put on top."""
    training, held_out = hold_out(table, rng)
    first = np.tile(list(_FIRST_WEIGHTS.values()), (len(_KNOTS), 1))
    if not table.index.training.spread:
        first[:, SIGNALS.index("likes")] = 0  # They are the picks, until an update brings counts that differ.
    probes = Probes.of(training, held_out, rng)
    if not len(probes.hits.values):
        return first
    fitted = Signals.fit(training, rng)
    rough = fit_weights(_candidates(fitted, probes, [first, first], training.item_counts), first)
    return fit_weights(_candidates(fitted, probes, [rough, first], training.item_counts), first)


class ListBlend(Parameters):
    """Σ_s w_s(n_u) · signal_s(u, i). The signals are fitted without the held-out picks, and then again with them."""

    name = "list-blend"
    settings: ListBlendSettings
    signals: Annotated[Signals, Part()]
    weights: Annotated[Array, Stored("weights", len(_KNOTS), len(SIGNALS))]

    @classmethod
    def likely_sizes(cls, settings: ListBlendSettings, index: Index) -> dict[str, int]:
        links = index.n_items * min(signals.NEIGHBOURS, index.n_items)
        return {
            "head": min(signals.HEAD, index.n_items),
            "links": links,
            "rank": min(signals.RANK, index.n_items),
        }

    @classmethod
    def fit(cls, settings: ListBlendSettings, table: Table, rng: np.random.Generator) -> Self:
        weights = _learn_weights(table, rng)
        return cls(settings=settings, index=table.index, signals=Signals.fit(table, rng), weights=weights)

    def update(self, change: Change, rng: np.random.Generator) -> Self:
        """The weights stay."""
        return replace(self, signals=Signals.fit(change.table, rng))

    def _scores(self, histories: Histories, shares: Array) -> Array:
        return _total(self.signals.scores(histories), shares @ self.weights, self.index.n_items)

    def vectors(self) -> tuple[Array, Array]:
        directions = self.signals.spectrum.directions
        return times_dense(signals.liked(Histories.of(self.index)), directions), directions

    def similarities(self, items: Array) -> Array:
        return self.signals.similarities(items)

    def contributions(self, user: int, items: Array) -> Array:
        """How far the score falls without each pick. Of a long history, only the picks most like the item are tried."""
        history = Histories.of_one(self.index, user)
        picks, terms = history.rows.columns, np.zeros((len(items), history.counts[0]))
        closeness = self.similarities(items)[:, picks] * signals.liked(history).values
        places = np.argsort(-closeness, kind="stable").argsort()
        is_tried = (places < _SUSPECTS) | (len(picks) <= _LONG_HISTORY)
        suspects = np.flatnonzero(is_tried.any(0))
        left_out = np.append(suspects, -1)
        kept = np.arange(len(picks)) != left_out[:, None]
        variants = history.of_users(np.zeros(len(left_out), int)).where(kept.ravel())
        scores = self._scores(variants, _knot_shares(history).repeat(len(left_out), 0))[:, items]
        terms[:, suspects] = (scores[-1] - scores[:-1]).T
        return terms * is_tried

    def ranker(self) -> Ranker:
        everyone = Histories.of(self.index)

        def scores(users: Array) -> Array:
            histories = everyone.of_users(users)
            return self._scores(histories, _knot_shares(histories))

        return Ranker(scores, are_ratings=False, batch=_USERS_PER_BATCH * self.index.n_items)
