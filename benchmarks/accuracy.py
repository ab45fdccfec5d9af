"""The accuracy of `bayes-factors` and of the record set-up, on real ratings.

`--all` adds the record on fresh splits, which takes minutes.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import plsa_cli as plsa
from benchmarks.common import write_reference_split
from plsa_cli import cores
from plsa_cli.data.ratings import DAY
from plsa_cli.data.sources import load_ratings
from plsa_cli.evaluation.accuracy import rmse
from plsa_cli.models.bayes.model import BayesFactors, start_chains
from plsa_cli.models.bayes.posterior import Posterior
from plsa_cli.models.model import Recipe
from plsa_cli.reporting.tables import span

DEFAULTS = {"models": ["bayes-factors"]}


def rows(movielens):
    by_day, timeless = replace(movielens, times=movielens.times // DAY * DAY), replace(movielens, times=None)
    yield "record, full times", {"config": "record"}
    yield "record, times by the day", {"config": "record", "dataset": by_day}
    for name, ratings in ("full times", movielens), ("times by the day", by_day), ("no times", timeless):
        yield f"defaults, {name}", DEFAULTS | {"dataset": ratings}
    yield (
        "defaults, leave-one-out",
        DEFAULTS | {"dataset": movielens, "protocol": "leave-one-out", "repeats": 5},
    )
    yield "defaults, ml-100k u1", DEFAULTS | {"dataset": "ml-100k/u1.base", "test": "ml-100k/u1.test"}
    for name in "ml-latest-small", "movietweetings":
        yield f"defaults, {name}", DEFAULTS | {"dataset": name}
    fresh = {"seed": 100, "repeats": 3}
    yield "defaults, times by the day, fresh seeds", DEFAULTS | fresh | {"dataset": by_day}
    yield "defaults, full times, fresh seeds", DEFAULTS | fresh | {"dataset": movielens}
    if "--all" in sys.argv:
        yield "record, times by the day, fresh seeds", fresh | {"config": "record", "dataset": by_day}


def fit_keeping_every_sweep(training, test):
    """A model with no residual neighbours, and the mean over its kept sweeps of each sweep's own predictions."""
    recipe, predictions = Recipe.of("bayes-factors", {"residual_neighbours": False}), []
    settings = recipe.settings
    (chain,) = start_chains(settings, recipe.table(training, 0), np.random.default_rng(0))
    for sweep in range(settings.max_iterations):
        with cores.occupied():
            chain.sweep()
        if sweep >= int(settings.burn_in * settings.max_iterations):
            alone = BayesFactors.of(settings, chain, Posterior(chain, rank=1024))
            predictions.append(alone.index.training.on_scale(alone.posterior_mean(alone.index.locate(test))))
    return recipe.fit(training), np.mean(predictions, axis=0).clip(*training.bounds)


def report_on_the_default_model():
    with tempfile.TemporaryDirectory() as folder:
        training, test = write_reference_split("movielens", folder)
        model, every_sweep = fit_keeping_every_sweep(training, test)
        plsa.Recommender(model).save(Path(folder, "model"))
        megabytes = Path(folder, "model").stat().st_size / 1e6
    compact, whole = (rmse(predictions - test.values) for predictions in (model.predict(test), every_sweep))
    print(
        f"file {megabytes:.1f} MB; with no residual neighbours, RMSE {compact:.4f}, or {whole:.4f} with every sweep"
    )
    timeless = Recipe.of("bayes-factors").fit(training).predict(replace(test, times=None))
    print(f"asked with no time: RMSE {rmse(timeless - test.values):.4f}")


if __name__ == "__main__":
    report_on_the_default_model()
    for label, options in rows(load_ratings("movielens")):
        (result,) = plsa.evaluate(**options).results
        score = result.scores["rmse"]
        print(
            f"{label}: {score.mean:.4f} ({span(score.interval)}), {result.fit_seconds:.0f} s a fit",
            flush=True,
        )
