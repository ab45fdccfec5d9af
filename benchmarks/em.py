"""One EM iteration on MovieLens 1M with 32 states: the kernel against plain NumPy, in turns."""

import statistics

import numpy as np

from benchmarks.common import seconds
from benchmarks.plain_em import PlainEM
from plsa_cli import cores
from plsa_cli.data.sources import load_ratings
from plsa_cli.models.mixture import Mixture, Observations
from plsa_cli.models.plsa_settings import PriorPlsaSettings
from plsa_cli.models.table import NO_TIMES, Table

ROUNDS = 5


def measure():
    """Median seconds an iteration: for NumPy, and for the kernel on one thread and on two."""
    ratings, settings = load_ratings("movielens"), PriorPlsaSettings(preset="paper")
    values = ((ratings.values - ratings.values.mean()) / ratings.values.std()).astype(np.float32)
    table = Table(
        ratings.users, ratings.items, values, NO_TIMES, len(ratings.user_ids), len(ratings.item_ids)
    )
    data = Observations(table, settings, None)
    fast = Mixture.at_random(settings, data, np.random.default_rng(0))
    prior = {"alpha": 0.5, "beta": 3, "gamma": 1.25, "nu": 0, "floor": 0.01}
    plain = PlainEM(
        table.users, table.items, values, fast.weights, *fast.emissions[:2], data.centres, **prior
    )

    taken = {"numpy": [], 1: [], 2: []}
    for _ in range(ROUNDS):
        taken["numpy"] += seconds(plain.iterate, 2)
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
