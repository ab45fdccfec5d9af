"""Taking fresh ratings into the posterior mean, with no sampling."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import offsets
from plsa_cli.models.bayes.time_effects import DAY_GROUP, MeanEffects, item_keys, user_keys
from plsa_cli.models.updates.correction import SlotEffects, added_up, bias_terms, correct
from plsa_cli.models.updates.merging import Change

if TYPE_CHECKING:
    from plsa_cli.models.bayes.model import BayesFactors


class _Groups:
    """One side's time effects. The groups before `first`, and those that the fit left out, stay as they are."""

    def __init__(
        self, effects: MeanEffects, keys_of: Callable[[int], Array], counts: Array, noise: Array, first: int
    ) -> None:
        self._effects = effects
        self._known = [(effects.keys[a:b], effects.values[a:b]) for a, b in pairwise(offsets(effects.sizes))]
        self.terms = {
            group: SlotEffects(known, keys_of(group), counts, noise / effects.variances[group, 1])
            for group, known in enumerate(self._known)
            if group >= first and effects.sizes[group]
        }

    def corrected(self) -> MeanEffects:
        moved = {group: term.corrected() for group, term in self.terms.items()}
        return self._effects.with_groups(dict(enumerate(self._known)) | moved)


def corrected(model: "BayesFactors", change: Change) -> "BayesFactors":
    fresh, time, sides = change.fresh, model.time, []
    noise = float(model.newcomer_prior.noise_variance[0])
    if time:
        added = user_keys(DAY_GROUP, fresh.users, fresh.times), np.ones(len(fresh), np.float32)
        day_keys, day_counts = added_up((time.day_keys, time.day_counts), added)
        time = replace(time, day_keys=day_keys, day_counts=day_counts)
        frequencies = time.frequencies(fresh.users, fresh.times) - 1
        user_counts, item_counts = change.earlier_counts
        sides = [
            _Groups(
                time.users,
                lambda group: user_keys(group, fresh.users, fresh.times),
                user_counts,
                model.users.noise,
                DAY_GROUP,
            ),
            _Groups(
                time.items,
                lambda group: item_keys(group, fresh.items, fresh.times, frequencies),
                item_counts,
                noise * model.items.noise,
                0,
            ),
        ]
    users, items = bias_terms(change)
    effects = [term for side in sides for term in side.terms.values()]
    user_factors, item_factors = correct(
        model, replace(model, time=time).posterior_mean, change, [users, items, *effects], noise
    )

    return replace(
        model,
        users=replace(model.users, biases=model.users.biases + users.steps),
        items=replace(model.items, biases=model.items.biases + items.steps),
        user_factors=user_factors,
        item_factors=item_factors,
        time=time and replace(time, users=sides[0].corrected(), items=sides[1].corrected()),
    )
