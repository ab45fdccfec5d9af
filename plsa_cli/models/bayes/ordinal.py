"""Ratings as ordered levels: a latent normal value, and cuts at which one level turns into the next."""

from statistics import NormalDist

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.gibbs import Ordinal
from plsa_cli.kernels.layout import nearest_levels
from plsa_cli.models.table import Table

_quantile = np.vectorize(NormalDist().inv_cdf, otypes=[np.float32])


def _cuts_by_frequency(levels: Array, count: int) -> Array:
    """The cuts at which a standard normal value gives each level as often as it occurs."""
    return _quantile(np.cumsum(np.bincount(levels, minlength=count) + 0.5)[:-1] / (len(levels) + count / 2))


class Cuts:
    """Each user has their own cuts, near the common ones.

    They are optimised by damped Fisher scoring, with the latent scores integrated out. Drawn given those scores,
    they would hardly move.
    """

    def __init__(self, table: Table, levels: Array, precision: float) -> None:
        rated, users, self.precision = nearest_levels(levels, table.values), table.n_users, precision
        common = _cuts_by_frequency(rated, len(levels))
        self.common, self.offsets = common.copy(), np.zeros((len(common), users), np.float32)
        ends = np.concatenate([common[:1] - 1, common, common[-1:] + 1])
        cuts = np.concatenate([[-1e6], common, [1e6]], dtype=np.float32)[:, None].repeat(users, 1)
        latents = ((ends[1:] + ends[:-1]) / 2)[rated]
        self.ordinal = Ordinal(rated, latents, cuts, np.zeros((2, *cuts.shape), np.float32))

    def move_all(self) -> None:
        """The outer two of the common cuts stay, and so fix the latent scale."""
        slopes, curvatures = self.ordinal.cut_scores[:, 2:-2].sum(2)
        gaps = np.diff(self.common)
        room = np.minimum(gaps[1:], gaps[:-1]) / 4
        self.common[1:-1] += (slopes / (curvatures + 10) / 2).clip(-room, room)

        for cut, offsets in enumerate(self.offsets, 1):  # One at a time, to stay in cache.
            slopes, curvatures = self.ordinal.cut_scores[:, cut]
            offsets += (slopes - self.precision * offsets) / (curvatures + self.precision) / 2
        cuts = self.ordinal.cuts[1:-1]
        cuts[0] = self.common[0] + self.offsets[0]
        for cut, gap in enumerate(np.diff(self.common), 1):
            cuts[cut] = cuts[cut - 1] + np.maximum(gap + self.offsets[cut] - self.offsets[cut - 1], gap / 10)
