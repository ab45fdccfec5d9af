"""Neighbours on the residuals: where the model missed a user's rating, it likely misses on similar items too.

A prediction moves by Σ w_ij e_uj / (Σ w_ij + 0.6) over the user's rated items j, where e is the residual and
w_ij = max(x_i · x_j, 0)⁴. The constants were chosen on the development splits of four sets.
"""

from collections.abc import Callable

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.kernels import products
from plsa_cli.kernels.layout import Rows, group, offsets, rows_in
from plsa_cli.kernels.smoothing import smoothed
from plsa_cli.models.index import NO_TIMES, Index, Query
from plsa_cli.models.moments import second_moments
from plsa_cli.models.time_slots import slots_of

_DIMENSIONS, _DAMPING = 48, 0.6
_MOST_RATINGS = 2000
"""Of one user. A longer history is thinned, so that the cost per prediction has a bound."""


def leading_components(item_factors: Array, item_counts: Array) -> Array:
    """x: the factors' leading components, half whitened, at a length of n / (n + 3)."""
    variances, axes = (
        part[..., -_DIMENSIONS:] for part in np.linalg.eigh(second_moments(item_factors, item_counts))
    )
    turn = axes / np.maximum(variances, 1e-4 * variances.max() + 1e-20) ** 0.25
    lengths = (item_counts / (item_counts + 3)).astype(np.float32)
    return products.directions_of(item_factors @ turn.astype(np.float32)) * lengths[:, None]


class ResidualNeighbours:
    def __init__(self, index: Index, directions: Array, score: Callable[[Query], Array]) -> None:
        self._index, self._directions, self._score = index, directions, score

    def _residuals(self, users: Array) -> Rows:
        """They are computed when asked for, and so are never out of date."""
        index = self._index
        assert index.rated_values is not None
        owners, rows = rows_in(index.starts, users)
        if (strides := 1 + index.user_counts[users] // (_MOST_RATINGS + 1)).max() > 1:
            kept = (rows - index.starts[users][owners]) % strides[owners] == 0
            owners, rows = owners[kept], rows[kept]
        items, times = (
            index.rated_items[rows],
            NO_TIMES if index.rated_times is None else index.rated_times[rows],
        )
        residuals = index.rated_values[rows] - self._score(Query(users[owners], items, times))
        return Rows(offsets(np.bincount(owners, minlength=len(users))), items, residuals.astype(np.float32))

    def of_pairs(self, query: Query) -> Array:
        users, owners = slots_of(query.users)
        (starts, order), moves = group(owners, len(users)), np.empty(len(owners), np.float32)
        # Some users at a time, since their histories can be far longer than the query.
        parts = offsets(self._index.user_counts[users])[:-1] >> 16
        ends = np.flatnonzero(np.diff(parts, prepend=-1, append=-1))

        def fill(at: int) -> None:
            first, last = ends[at], ends[at + 1]
            rows = order[starts[first] : starts[last]]
            asked = Rows(
                starts[first : last + 1] - starts[first], query.items[rows].astype(np.int32), moves[:0]
            )
            moves[rows] = smoothed(self._residuals(users[first:last]), asked, self._directions, _DAMPING)

        cores.map_parts(fill, range(len(ends) - 1))
        return moves

    def of_every_item(self, users: Array) -> Array:
        count = self._index.n_items
        items = np.tile(np.arange(count, dtype=np.int32), len(users))
        asked = Rows(count * np.arange(len(users) + 1), items, np.zeros(0, np.float32))
        return smoothed(self._residuals(users), asked, self._directions, _DAMPING).reshape(len(users), count)
