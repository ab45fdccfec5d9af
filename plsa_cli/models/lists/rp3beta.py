"""RP3β (Paudel et al., 2016): a random walk from the user's items, over their other users, to those users' items."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from plsa_cli.arrays import Array
from plsa_cli.kernels.cooccurrence import strongest_of, strongest_products
from plsa_cli.kernels.layout import bounded
from plsa_cli.kernels.products import times_sparse
from plsa_cli.models.contract import Parameters, Ranker
from plsa_cli.models.index import Index
from plsa_cli.models.lists.histories import Histories, ItemLinks, PickSettings, normalised, one_each
from plsa_cli.models.stored import Part
from plsa_cli.models.table import Table


class Rp3betaSettings(PickSettings):
    space = {
        "beta": (0, 0.15, 0.3, 0.45, 0.6, 0.75),
        "alpha": (0.3, 0.6, 1),
        "neighbours": (30, 100, 400),
        "dislike": (0, 0.35, 1),
    }

    alpha: float = Field(0.6, ge=0, le=4)
    beta: float = Field(0.3, ge=0, le=4)
    neighbours: int = Field(100, ge=1, le=10_000)
    normalise: bool = True
    """Whether each item's kept weights are scaled to add up to 1."""


class Rp3beta(Parameters):
    """Σ_j x_uj W_ji, where W_ji = Σ_v P(v|j)^α P(i|v)^α / n_i^β for the strongest neighbours i of j."""

    name = "rp3beta"
    has_luck = False
    settings: Rp3betaSettings
    links: Annotated[ItemLinks, Part("link_")]

    @classmethod
    def likely_sizes(cls, settings: Rp3betaSettings, index: Index) -> dict[str, int]:
        return {"links": index.n_items * min(settings.neighbours, index.n_items)}

    @classmethod
    def fit(cls, settings: Rp3betaSettings, table: Table, rng: np.random.Generator) -> Self:
        picks = Histories.of(table.index).picks(settings.dislike)
        picks = picks.where(picks.values > 0)
        pickers = picks.transposed(table.n_items)
        steps = (
            rows.weighted(rows.values ** np.float32(settings.alpha))
            for rows in map(normalised, (pickers, picks))
        )
        rarity = np.maximum(np.diff(pickers.starts), 1.0) ** -settings.beta
        links = strongest_products(
            next(steps), bounded(next(steps), table.n_items), rarity, settings.neighbours
        )
        links = normalised(links) if settings.normalise else links
        # As in the reference code of Ferrari Dacrema et al., an item also keeps only its strongest incoming links.
        incoming = strongest_of(links.transposed(table.n_items), settings.neighbours)
        return cls(
            settings=settings, index=table.index, links=ItemLinks.of(incoming.transposed(table.n_items))
        )

    def ranker(self) -> Ranker:
        picks = Histories.of(self.index).picks(self.settings.dislike)
        return Ranker(lambda users: times_sparse(picks.of(users), self.links.rows), are_ratings=False)

    def similarities(self, items: Array) -> Array:
        return times_sparse(one_each(items), self.links.rows)

    def contributions(self, user: int, items: Array) -> Array:
        picks = Histories.of_one(self.index, user).picks(self.settings.dislike)
        links, terms = self.links.rows.of(picks.columns), np.zeros((len(items), len(picks.columns)))
        for row, item in enumerate(items):
            terms[row] = links.where(links.columns == item).row_sums()
        return terms * picks.values
