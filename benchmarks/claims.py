"""Whether the claims of `evaluate` survive review: false alarms, power, and what tuning on one fold gives away."""

import logging
import sys

import numpy as np
from scipy import stats

import plsa_cli as plsa
from plsa_cli.data.sources import load_pairs, load_ratings
from plsa_cli.data.splits import TEST, SplitSettings, draw_roles


class SmallAls:
    """Five factors and four rounds, so that the start matters. Copies differ only in their stream of random numbers."""

    def __init__(self, copy=0, seed=0):
        self.rng = np.random.default_rng([seed, copy])

    def fit(self, ratings):
        users, self.users = ratings.user.factorize()
        items, self.items = ratings.item.factorize()
        self.mean, matrix = ratings.rating.mean(), np.zeros((2, len(self.users) + 1, len(self.items) + 1))
        matrix[0, users, items], matrix[1, users, items] = 1, ratings.rating - self.mean
        self.right = self.rng.normal(0, 0.1, (matrix.shape[2], 5))
        for _ in range(4):
            self.left = self._solve(*matrix, self.right)
            self.right = self._solve(matrix[0].T, matrix[1].T, self.left)

    @staticmethod
    def _solve(rated, values, others):
        grams = (rated @ (others[:, :, None] * others[:, None]).reshape(len(others), -1)).reshape(-1, 5, 5)
        return np.linalg.solve(grams + 5 * np.eye(5), (values @ others)[:, :, None])[:, :, 0]

    def predict(self, pairs):
        left, right = (
            self.left[self.users.get_indexer(pairs.user)],
            self.right[self.items.get_indexer(pairs.item)],
        )
        return self.mean + (left * right).sum(1)


def false_alarms(ratings, split, studies, copies=6):
    """The share of the pairs of copies whose own p-value is under 0.05."""
    models = {f"copy {copy}": {"model": SmallAls, "copy": copy} for copy in range(copies)}
    runs = (
        plsa.evaluate(dataset=ratings, models=models, split=split | {"seed": 10 * study})
        for study in range(studies)
    )
    return np.mean([pair.p_value < 0.05 for run in runs for pair in run.comparisons if pair.metric == "rmse"])


def on_false_alarms():
    ratings = load_ratings("ml-100k")
    by_date = {"protocol": "date", "cutoff": "1998-03-01"}
    for split in {"repeats": 1}, {"repeats": 3}, {"repeats": 5}, by_date | {"repeats": 3}:
        print(f"{split}: {false_alarms(ratings, split, 30):.1%} of 450 pairs called different", flush=True)


def on_power():
    ratings, models = (
        load_ratings("ml-1m"),
        {"fewer": {"model": "biased-factors", "factors": 24}, "more": "biased-factors"},
    )
    for seed in range(0, 100, 10):
        pair = plsa.evaluate(dataset=ratings, models=models, repeats=3, seed=seed).comparisons[0]
        print(f"gap {pair.difference:.4f}, p {pair.p_value:.4f}", flush=True)


def _flattery(ratings, seed):
    """Tune within each of five folds, and test each choice on every fold. Only its own fold is new to its tuner."""
    names, budget = ["knn-baseline", "biased-factors", "prior-plsa"], {"method": "random", "trials": 12}
    tests = [
        draw_roles(ratings, SplitSettings(protocol="k-fold", seed=seed), fold) == TEST for fold in range(5)
    ]
    configs = [
        plsa.tune(dataset=ratings.take(~test), models=names, seed=seed, tune=budget).config for test in tests
    ]
    is_scored = np.zeros(len(ratings), bool)
    for config in configs:
        is_scored[ratings.rows_of(load_pairs(config.tuned_on))] = True

    def error(config, test):
        parts = {"dataset": ratings.take(~test), "test": ratings.take(test & ~is_scored)}
        return plsa.evaluate(models=config.models, **parts).to_frame().rmse.mean()

    errors = np.array([[error(config, test) for test in tests] for config in configs])
    return errors[~np.eye(5, dtype=bool)].mean() - errors.diagonal().mean()


def on_tuning():
    gaps = [_flattery(load_ratings("ml-100k"), seed) for seed in range(0, 60, 10)]
    reach = stats.t.ppf(0.975, len(gaps) - 1) * stats.sem(gaps)
    print(
        f"RMSE on ratings that the tuner trained on, less that on others: {np.mean(gaps):+.5f} ± {reach:.5f}"
    )


if __name__ == "__main__":
    logging.disable()
    for part in sys.argv[1:] or ["false_alarms", "power", "tuning"]:
        globals()[f"on_{part}"]()
