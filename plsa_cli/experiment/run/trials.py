"""A trial fits one model on one split and predicts its test ratings. It is a pure function of its fields."""

import hashlib
import json
import time
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.data.ratings import Pairs, Ratings
from plsa_cli.data.splits import GIVEN, TEST, TRAIN, VALIDATION
from plsa_cli.errors import FitError
from plsa_cli.experiment.config.schema import Entry
from plsa_cli.experiment.external import classes
from plsa_cli.experiment.run.curves import learning_curve
from plsa_cli.experiment.versions import versions
from plsa_cli.models.convergence import Convergence
from plsa_cli.models.model import Model


@cache
def source_digest() -> str:
    """Of all of our code that a trial's outcome may depend on."""
    package = Path(__file__).parents[2]
    files = sorted(path for path in package.rglob("*.py") if path.parent.name not in ("cli", "reporting"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


@dataclass(frozen=True, eq=False)
class Trial:
    ratings: Ratings
    roles: Array
    seed: int
    entry: Entry
    top: int = 0
    """How many items to rank for each tested user."""
    shows_validation: bool = True
    """Whether the model is told which of its rows are validation rows."""
    is_tuning: bool = False
    """Then the fit may take short cuts, and no distribution is scored."""
    draws_curve: bool = False
    """In place of all that, follow a fit to the training ratings, and score the validation ratings."""

    def key(self) -> str:
        """Of everything that decides the outcome. The model's label is not part of that."""
        _, model, settings = self.entry
        facts = (
            self.ratings.checksum,
            self.seed,
            model,
            settings,
            self.top,
            self.shows_validation,
            self.is_tuning,
            self.draws_curve,
            source_digest(),
            versions(),
        )
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode() + self.roles.tobytes()).hexdigest()


@dataclass(frozen=True)
class Outcome:
    predictions: Array
    lists: Array = field(default_factory=lambda: np.zeros((0, 0), np.int32))
    """The top items of each tested user, in the order of the users' indices."""
    deviations: Array = field(default_factory=lambda: np.zeros(0))
    crps: Array = field(default_factory=lambda: np.zeros(0))
    """Each test rating's ranked probability score."""
    convergence: Convergence = field(default_factory=Convergence)
    seconds: Array = field(default_factory=lambda: np.full(2, np.nan))
    """To fit and to predict."""
    curve: Array = field(default_factory=lambda: np.zeros((0, 3)))


def outcome_of(
    model: Model,
    test: Ratings,
    item_ids: Array,
    top: int,
    fit_seconds: float = np.nan,
    scores_spread: bool = True,
) -> Outcome:
    """The lists are of places in `item_ids`."""
    started = time.perf_counter()
    without_ratings = Pairs(**{name: getattr(test, name) for name in Pairs.__dataclass_fields__})
    query = model.locate(without_ratings) if model.predicts else without_ratings
    predictions = model.predict(query) if model.predicts else np.zeros(0)
    seconds = np.array([fit_seconds, time.perf_counter() - started])
    lists = model.lists_to_score(without_ratings, item_ids, top) if top else np.zeros((0, 0), np.int32)
    deviations = crps = np.zeros(0)
    if scores_spread and model.gives_variance:
        deviations = model.deviation(query)
        crps = model.ranked_probability_scores(predictions, deviations, test.values)
    return Outcome(predictions, lists, deviations, crps, model.parameters.convergence, seconds)


def run_trial(trial: Trial) -> Outcome | FitError:
    if not classes.named_in(*trial.entry[1:]):
        return _timed(trial)
    # The wait for another trial of a user's class is no part of this one's time.
    with classes.ONE_AT_A_TIME, cores.capped(1):  # Another thread would wait for the lock for ever.
        return _timed(trial)


def _timed(trial: Trial) -> Outcome | FitError:
    fitted_on = trial.roles <= VALIDATION
    recipe = classes.recipe_of(trial.entry.model, trial.entry.settings)
    if trial.draws_curve:
        training, held_out = (trial.ratings.take(trial.roles == role) for role in (TRAIN, VALIDATION))
        return Outcome(np.zeros(0), curve=learning_curve(recipe, training, held_out, trial.seed))
    if trial.is_tuning:
        recipe = recipe._replace(settings=recipe.settings.for_tuning())
    training = trial.ratings.take(fitted_on)
    validation = trial.roles[fitted_on] == VALIDATION if trial.shows_validation else None
    started = time.perf_counter()
    try:
        model = recipe.fit(training, trial.seed, validation)
        if (is_given := trial.roles == GIVEN).any():
            model = model.for_newcomers(trial.ratings.take(is_given).compact())
    except FitError as failure:
        return failure
    fit_seconds, test = time.perf_counter() - started, trial.ratings.take(trial.roles == TEST)
    return outcome_of(model, test, test.item_ids, trial.top, fit_seconds, not trial.is_tuning)
