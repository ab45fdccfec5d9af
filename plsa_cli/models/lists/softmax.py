"""The weights under which held-out picks are likeliest among each user's best candidates."""

from functools import partial
from typing import NamedTuple

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array

_USERS_PER_PART = 256
_SHARED, _SMOOTH = 3.0, 30.0
"""The precisions of the prior: of all knots' mean around the starting weights, and of one knot around the next."""


class Candidates(NamedTuple):
    features: Array
    """Users × candidates × signals."""
    gains: Array
    """How much each candidate counts as a hit."""
    shares: Array
    """Users × knots. A user's weights are this mix of the knots'."""


def fit_weights(candidates: Candidates, start: Array) -> Array:
    """For each knot and signal, by Newton's method."""
    knots, signals = start.shape
    steps = np.diff(np.eye(knots), axis=0)
    precision = np.kron(_SHARED / knots * np.eye(knots) + _SMOOTH * steps.T @ steps, np.eye(signals))

    def terms(weights: Array, part: slice) -> tuple[float, Array, Array]:
        own, hits, share = (array[part] for array in candidates)
        scores = (own @ (share @ weights).astype(np.float32)[:, :, None])[:, :, 0]
        scores -= scores.max(1, keepdims=True)
        chances, totals = np.exp(scores), hits.sum(1, keepdims=True)
        sums = chances.sum(1, keepdims=True)
        chances /= sums
        centred = own - chances[:, None] @ own
        curvatures = (centred * (totals * chances)[:, :, None]).transpose(0, 2, 1) @ centred
        pairs = (share[:, :, None] * share[:, None]).reshape(len(share), -1)
        curvature = (pairs.T @ curvatures.reshape(len(share), -1)).reshape(knots, knots, signals, signals)
        likelihood = float((hits * (scores - np.log(sums))).sum(dtype=float))
        return likelihood, share.T @ (hits[:, None] @ centred)[:, 0], curvature.transpose(0, 2, 1, 3)

    parts = [slice(at, at + _USERS_PER_PART) for at in range(0, len(candidates.gains), _USERS_PER_PART)]
    best, best_objective, step = start, -np.inf, np.zeros_like(start)
    for _ in range(30 if parts else 0):
        weights = best + step
        likelihood, slope, curvature = map(
            sum, zip(*cores.map_parts(partial(terms, weights), parts), strict=True)
        )
        pull = precision @ (start - weights).ravel()
        objective = likelihood - pull @ (start - weights).ravel() / 2
        if not objective >= best_objective - 1e-3:
            step = step / 2
            continue
        gain, best, best_objective = objective - best_objective, weights, objective
        if gain < 0.05:
            break
        step = np.linalg.solve(
            np.reshape(curvature, precision.shape) + precision, np.ravel(slope) + pull
        ).reshape(start.shape)
    return best
