"""Sampling new users alone, with everything else held at the end of the last chain."""

from typing import TYPE_CHECKING, Annotated, Self

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.implicit import implicit_sums
from plsa_cli.kernels.runtime import simd
from plsa_cli.models.bayes.design import Design
from plsa_cli.models.bayes.ordinal import Cuts
from plsa_cli.models.bayes.posterior import Posterior, SideMeans
from plsa_cli.models.bayes.priors import for_levels
from plsa_cli.models.bayes.sampler import Chain, start_users
from plsa_cli.models.bayes.time_effects import DAY_GROUP
from plsa_cli.models.stored import Arrays, Stored

if TYPE_CHECKING:
    from plsa_cli.models.bayes.model import BayesFactors

_BURN_IN, _SWEEPS = 10, 60


class NewcomerPrior(Arrays):
    item_vectors: Annotated[Array, Stored("last_item_vectors", "items", "vector")]
    implicit_vectors: Annotated[Array, Stored("implicit_vectors", "items", "vector")]
    user_mean: Annotated[Array, Stored("user_mean", "vector")]
    user_precision: Annotated[Array, Stored("user_precision", "vector", "vector")]
    noise_variance: Annotated[Array, Stored("noise_variance", 1, positive=True)]

    @classmethod
    def of(cls, chain: Chain, posterior: Posterior) -> Self:
        users = chain.users
        return cls(
            item_vectors=posterior.last_item_vectors,
            implicit_vectors=users.implicit_vectors[:, : users.size].copy(),
            user_mean=users.mean[: users.size],
            user_precision=users.precision,
            noise_variance=np.array([posterior.noise_variance]),
        )


def sample_newcomers(
    model: "BayesFactors", design: Design, rng: np.random.Generator
) -> tuple[SideMeans, Array]:
    """The means of their draws, and their mean vectors."""
    table, last, priors = design.table, model.newcomer_prior, for_levels(model.levels)
    common_cuts = np.sort(model.cuts[-1, 1:])
    cuts = Cuts(table, model.levels, priors.cut_precision, common_cuts) if len(model.levels) else None
    users = start_users(design, len(last.user_mean), cuts, priors, rng)

    # Their prior is that of the trained users.
    users.mean[: users.size], users.precision = last.user_mean, last.user_precision
    users.prior_means[:] = implicit_sums(users.rated, simd.pad(last.implicit_vectors)) + users.mean
    # What the items explain comes off the residuals once, since no item is drawn.
    users.residuals -= last.item_vectors[table.items, 0]
    users.layout = users.layout._replace(origins=np.arange(len(table), dtype=np.int32))
    if model.time:
        users.effects.precisions[:] = 1 / model.time.users.variances[design.user_slots.groups, 1]
        _, frequencies = design.user_slots.ratings_per_slot(DAY_GROUP)
        users.residuals -= model.time.of_items(table.items, table.times, frequencies)[0]

    means = SideMeans(users)
    for sweep in range(_SWEEPS):
        users.draw_rows(
            users.residuals, last.item_vectors, 1 / model.items.noise, 1 / float(last.noise_variance[0])
        )
        if cuts:
            cuts.move_users()
        if sweep >= _BURN_IN:
            means.add(users)
    return means, means.close_window(users, last.item_vectors, model.index.item_counts)
