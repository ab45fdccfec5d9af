"""One EM iteration on MovieLens 1M with 32 states: the kernel against plain NumPy, in turns."""

import statistics

import numpy as np

from benchmarks.common import seconds
from plsa_cli import cores
from plsa_cli.data.sources import load_ratings
from plsa_cli.models.model import Recipe
from plsa_cli.models.plsa import reference
from plsa_cli.models.plsa.model import Problem

ROUNDS = 5


def measure():
    """Median seconds per iteration: for NumPy, and for the kernel on one thread and on two."""
    ratings, recipe = load_ratings("movielens"), Recipe.of("prior-plsa", {"preset": "paper"})
    (fast,) = Problem(recipe.settings, recipe.table(ratings, 0), None).restarts(np.random.default_rng(0))
    weights, opinions = fast.mixture()
    start = (array[:-1].astype(float) for array in (weights, opinions.means, opinions.variances))
    normalised, _, _ = reference.normalise(ratings.users, ratings.values, q=5)
    prior = reference.Hyperparameters(alpha=0.5, beta=3, gamma=1.25)
    plain = reference.iterate(ratings.users, ratings.items, normalised, *start, prior)
    next(plain)  # Its set-up is no part of an iteration.

    taken = {"numpy": [], 1: [], 2: []}
    for _ in range(ROUNDS):
        taken["numpy"] += seconds(lambda: next(plain), 2)
        for threads in 1, 2:
            with cores.capped(threads):
                taken[threads] += seconds(lambda: (fast.e_step(), fast.m_step()), 50)
    return {key: statistics.median(times) for key, times in taken.items()}


if __name__ == "__main__":
    medians = measure()
    print(f"plain NumPy: {medians['numpy'] * 1e3:.0f} ms")
    for threads in 1, 2:
        print(
            f"{threads} thread(s): {medians[threads] * 1e3:.2f} ms, {medians['numpy'] / medians[threads]:.0f}×"
        )
