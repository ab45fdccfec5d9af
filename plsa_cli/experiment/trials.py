"""A trial fits one model on one split and predicts its test ratings. It is a pure function of its fields."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.data.ratings import Pairs, Ratings
from plsa_cli.data.splits import TEST, VALIDATION
from plsa_cli.errors import FitError
from plsa_cli.experiment.config import Entry
from plsa_cli.models import registry
from plsa_cli.models.base import Model
from plsa_cli.progress import track

_MOST_RATINGS_AT_ONCE = 60_000_000
"""Trials run side by side while their copies of the ratings take a few gigabytes at most."""


@dataclass(frozen=True, eq=False)
class Trial:
    ratings: Ratings
    roles: Array
    seed: int
    entry: Entry


@dataclass(frozen=True)
class Outcome:
    predictions: Array
    history: Array
    fit_seconds: float | None = None
    predict_seconds: float | None = None


def outcome_of(model: Model, test: Ratings, fit_seconds: float | None = None) -> Outcome:
    started = time.perf_counter()
    pairs = Pairs(**{name: getattr(test, name) for name in Pairs.__dataclass_fields__})
    predictions = model.predict(pairs)
    return Outcome(predictions, np.array(model.history), fit_seconds, time.perf_counter() - started)


def run_trial(trial: Trial) -> Outcome | FitError:
    fitted_on = trial.roles <= VALIDATION
    model = registry.create(trial.entry.model, trial.entry.settings)
    training = trial.ratings.take(fitted_on)
    started = time.perf_counter()
    try:
        model.fit(training, trial.seed, validation=trial.roles[fitted_on] == VALIDATION)
    except FitError as failure:
        return failure
    return outcome_of(model, trial.ratings.take(trial.roles == TEST), time.perf_counter() - started)


class Runner:
    """Runs trials on this machine's cores."""

    def run(self, trials: Sequence[Trial], description: str) -> list[Outcome | FitError]:
        at_once = min(cores.limit(), _MOST_RATINGS_AT_ONCE // len(trials[0].ratings))
        outcomes = dict(track(cores.map_jobs(run_trial, trials, at_once), description, len(trials)))
        return [outcomes[index] for index in range(len(trials))]
