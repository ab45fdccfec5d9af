"""What papers do to a data set before they split it: high ratings as events, and k-cores."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from plsa_cli.arrays import Array
from plsa_cli.data.ratings import Ratings
from plsa_cli.errors import PlsaError
from plsa_cli.kernels.layout import group, rows_in
from plsa_cli.progress import log
from plsa_cli.schema import Schema


class Filter(Schema):
    min_rating: float | None = None
    """Ratings from this one up become events, and the others go. Events all stay."""
    core: int | None = Field(None, ge=1, le=10**6)
    """Then users and items with fewer rows go, until none is left that has fewer."""

    def kept(self, ratings: Ratings) -> Array:
        """A mask of the rows."""
        kept = np.ones(len(ratings), bool)
        if self.min_rating is not None and not ratings.events:
            kept = ratings.values >= self.min_rating
            if not kept.any():
                raise PlsaError(
                    f"filter.min_rating: no rating of {ratings.name} reaches {self.min_rating:g}. The highest is "
                    f"{ratings.values.max():g}."
                )
        if self.core:
            kept[kept] = _in_core(ratings.take(kept), self.core)
            if not kept.any():
                raise PlsaError(f"filter.core: {ratings.name} has no {self.core}-core. Give a lower one.")
        return kept

    def apply(self, ratings: Ratings, kept: Array | None = None) -> Ratings:
        left = ratings.take(self.kept(ratings) if kept is None else kept).compact()
        if self.min_rating is not None and not ratings.events:
            left = replace(
                left, values=np.ones(len(left)), events=True, scale=None, min_rating=self.min_rating
            )
        log.info(
            f"The filter keeps {len(left):,} of {len(ratings):,} rows, with {len(left.user_ids):,} users and "
            f"{len(left.item_ids):,} items."
        )
        return left


def _in_core(ratings: Ratings, core: int) -> Array:
    """Users and items are the nodes of one graph. Each round reads only the rows of the nodes that have just gone."""
    size, n_users = len(ratings), len(ratings.user_ids)
    ends = np.concatenate([ratings.users, ratings.items + n_users]).astype(np.int32)
    starts, order = group(ends, n_users + len(ratings.item_ids))
    degrees, kept = np.diff(starts), np.ones(size, bool)
    going = np.flatnonzero(degrees < core)
    while len(going):
        rows = np.unique(order[rows_in(starts, going)[1]] % size)
        rows = rows[kept[rows]]
        kept[rows] = False
        touched, losses = np.unique(ends[np.concatenate([rows, rows + size])], return_counts=True)
        degrees[touched] -= losses
        going = touched[(degrees[touched] > 0) & (degrees[touched] < core)]
    return kept
