"""Where there is little to go on: newcomers, thinned sets, and how honest the deviations and probabilities are."""

import logging
from dataclasses import replace

import numpy as np
from tabulate import tabulate

from plsa_cli.data.sources import load_ratings
from plsa_cli.data.splits import TEST, SplitSettings, draw_roles, places_among
from plsa_cli.evaluation.accuracy import rmse
from plsa_cli.models.model import Recipe

SETS = "movielens", "ml-100k", "ml-latest-small", "movietweetings"
GIVEN, FOLDS, SEEDS = (0, 1, 2, 5, 20), 5, 10


def folds_of(count):
    return np.random.RandomState(0).permutation(count) % FOLDS


def newcomer_cases(ratings, name):
    """Each user is new once. They give their first ratings, and are scored on those after the twentieth."""
    ties = np.random.RandomState(0).rand(len(ratings))
    places = places_among(ratings.users, np.lexsort((ties, ratings.times)))
    cases = {given: [] for given in GIVEN}
    for fold in range(FOLDS):
        is_new = (folds_of(len(ratings.user_ids)) == fold)[ratings.users]
        model, later = (
            Recipe.of(name).fit(ratings.take(~is_new)),
            ratings.take(is_new & (places >= max(GIVEN))),
        )
        for given in GIVEN:
            theirs = model.for_newcomers(ratings.take(is_new & (places < given))) if given else model
            cases[given].append((theirs, later))
    return cases


def protocol_cases(ratings, name):
    cutoff = str(int(np.quantile(ratings.times, 0.9)))
    cases = {}
    for split in (
        SplitSettings(),
        SplitSettings(protocol="last-n"),
        SplitSettings(protocol="date", cutoff=cutoff),
    ):
        is_test = draw_roles(ratings, split, 0) == TEST
        cases[split.protocol] = [(Recipe.of(name).fit(ratings.take(~is_test)), ratings.take(is_test))]
    is_new = (folds_of(len(ratings.item_ids)) == 0)[ratings.items]
    return cases | {"unknown items": [(Recipe.of(name).fit(ratings.take(~is_new)), ratings.take(is_new))]}


def pooled(case, measure):
    return np.concatenate([measure(model, test) for model, test in case])


def errors_of(model, test):
    return model.predict(test) - test.values


def squared_z(case):
    return np.mean(pooled(case, lambda model, test: errors_of(model, test) / model.deviation(test)) ** 2)


def worst_tenth(case, rating):
    """The largest gap between the mean probability and the share of such ratings, over tenths of the predictions."""
    chances = pooled(case, lambda model, test: model.chances_at_least(test, model.predict(test), rating))
    gaps = pooled(case, lambda _, test: test.values >= rating) - chances
    return max(abs(gaps[rows].mean()) for rows in np.array_split(np.argsort(chances), 10))


def thinned(ratings, per_user, seed, fine):
    """1,200 users, each with so many training ratings and up to ten for testing. `fine` blurs them onto 0 to 100."""
    rng = np.random.RandomState(seed)
    users = rng.permutation(np.flatnonzero(np.bincount(ratings.users) >= per_user + 6))[:1200]
    ratings = ratings.take(np.isin(ratings.users, users))
    if fine:
        low, high = ratings.bounds
        values = 5 + 90 * (ratings.values - low) / (high - low) + rng.uniform(-9, 9, len(ratings))
        ratings = replace(ratings, values=values.round().clip(0, 100), scale=(0, 100), times=None)
    places = places_among(ratings.users, rng.permutation(len(ratings)))
    return ratings.take(places < per_user), ratings.take((places >= per_user) & (places < per_user + 10))


def thin_rows(dataset, ratings):
    for fine in False, True:
        for per_user in 2, 4, 8:
            splits = [thinned(ratings, per_user, seed, fine) for seed in range(100, 100 + SEEDS)]
            errors = [
                np.mean([rmse(errors_of(Recipe.of(name).fit(training), test)) for training, test in splits])
                for name in ("baseline", "prior-plsa", "blend", "bayes-factors")
            ]
            yield [
                dataset,
                "0 to 100, simulated" if fine else "own",
                per_user,
                *(100 * (errors[1:] / errors[0] - 1)),
            ]


if __name__ == "__main__":
    logging.disable()
    curves, squares, tenths, thin = [], [], [], []
    for dataset in SETS:
        ratings = load_ratings(dataset)
        for name in "baseline", "bayes-factors", "prior-plsa":
            newcomers = newcomer_cases(ratings, name)
            curves.append([dataset, name, *(rmse(pooled(case, errors_of)) for case in newcomers.values())])
            if name != "baseline":
                cases = protocol_cases(ratings, name) | {
                    f"given {given}": newcomers[given] for given in GIVEN
                }
                squares.append([dataset, name, *map(squared_z, cases.values())])
                tenths.append(
                    [dataset, name, *(worst_tenth(case, 0.8 * ratings.bounds[1]) for case in cases.values())]
                )
        thin += thin_rows(dataset, ratings)
    for title, rows, header, digits in (
        ("Newcomers' RMSE by ratings given", curves, ["", "", *GIVEN], ".4f"),
        ("Mean (error / deviation)²", squares, ["", "", *cases], ".2f"),
        ("Worst tenth of --at-least", tenths, ["", "", *cases], ".3f"),
        (
            "Thinned: % above baseline",
            thin,
            ["", "Scale", "Per user", "prior-plsa", "blend", "bayes-factors"],
            "+.2f",
        ),
    ):
        print(title, tabulate(rows, header, floatfmt=digits), "", sep="\n")
