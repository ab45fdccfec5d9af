"""Running every model on every split, and scoring what they predict."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.data.ratings import Pairs, Ratings, positions
from plsa_cli.data.splits import TEST, VALIDATION
from plsa_cli.errors import FitError, PlsaError
from plsa_cli.evaluation.accuracy import error_totals, mae, rmse
from plsa_cli.evaluation.resampling import UserTotals, resample
from plsa_cli.experiment.config import Entry, Published
from plsa_cli.experiment.results import DataSummary, Evaluation, Result, Score
from plsa_cli.experiment.study import Study
from plsa_cli.experiment.trials import Outcome, Runner, Trial, outcome_of
from plsa_cli.kernels.layout import counts_of
from plsa_cli.models import registry
from plsa_cli.models.base import Model
from plsa_cli.progress import log


class TestSet(NamedTuple):
    """A split's test ratings, and how many ratings their users and items had in training."""

    ratings: Ratings
    user_support: Array
    item_support: Array

    @classmethod
    def of(cls, ratings: Ratings, roles: Array) -> "TestSet":
        test, fitted_on = ratings.take(roles == TEST), roles <= VALIDATION
        user_counts = counts_of(ratings.users[fitted_on], len(ratings.user_ids))
        item_counts = counts_of(ratings.items[fitted_on], len(ratings.item_ids))
        return cls(test, user_counts[test.users], item_counts[test.items])


def evaluate(study: Study, runner: Runner) -> Evaluation:
    config, ratings = study.config, study.ratings
    entries, roles = config.entries(), [study.roles(index) for index in range(len(study.seeds))]
    for entry in entries:
        if registry.create(entry.model, entry.settings).needs_times:
            ratings.take(roles[0] <= VALIDATION).require_times(f"The model {entry.model}")
    trials = [
        Trial(ratings, *split, entry) for entry in entries for split in zip(roles, study.seeds, strict=True)
    ]
    outcomes: dict[str, list[Outcome]] = {entry.name: [] for entry in entries}
    for trial, outcome in zip(trials, runner.run(trials, "Evaluating"), strict=True):
        if isinstance(outcome, FitError):
            raise outcome
        outcomes[trial.entry.name].append(outcome)
    tests = [TestSet.of(ratings, split) for split in roles]
    data = _summarise(ratings, study.protocol, study.seeds, tests)
    return _score(config.recorded(), data, entries, outcomes, tests, config.published)


def evaluate_trained(model: Model, name: str, test: Ratings, seed: int) -> Evaluation:
    """Score a fitted model on those test ratings that it was not trained on."""
    users = np.repeat(np.arange(len(model.user_ids) + 1), model.user_counts)
    trained_on = Pairs(
        name=name, user_ids=model.user_ids, item_ids=model.item_ids, users=users, items=model.rated_items
    )
    seen = trained_on.rows_of(test) >= 0
    if seen.all():
        raise PlsaError(
            f"{name} was trained on every pair of {test.name}. Test it on ratings that it has not seen."
        )
    if seen.any():
        log.warning(f"{name} was trained on {seen.sum():,} pairs of {test.name}. They are not scored.")
    test = test.take(~seen)
    user_support = model.user_counts[positions(test.user_ids, model.user_ids)][test.users]
    tests = [
        TestSet(test, user_support, model.item_counts[positions(test.item_ids, model.item_ids)][test.items])
    ]
    entry = Entry(name, model.name, model.settings.model_dump(mode="json"))
    config = {"trained": name, "test": test.name}
    return _score(
        config,
        _summarise(test, "given", [seed], tests),
        [entry],
        {name: [outcome_of(model, test)]},
        tests,
        {},
    )


def _summarise(ratings: Ratings, protocol: str, seeds: list[int], tests: Sequence[TestSet]) -> DataSummary:
    return DataSummary(
        name=ratings.name,
        caveat=ratings.caveat,
        checksum=ratings.checksum,
        ratings=len(ratings),
        protocol=protocol,
        seeds=seeds,
        test_ratings=sum(len(test.ratings) for test in tests),
        unknown_users=sum(int((test.user_support == 0).sum()) for test in tests),
        unknown_items=sum(int((test.item_support == 0).sum()) for test in tests),
    )


def _mean_seconds(seconds: Sequence[Any]) -> float | None:
    return None if None in seconds else float(np.mean(seconds))


def _score(
    config: dict[str, Any],
    data: DataSummary,
    entries: Sequence[Entry],
    outcomes: Mapping[str, Sequence[Outcome]],
    tests: Sequence[TestSet],
    published: Mapping[str, Published],
) -> Evaluation:
    users, n_users = np.concatenate([test.ratings.users for test in tests]), len(tests[0].ratings.user_ids)
    by_split: dict[tuple[str, str], list[float]] = {}
    totals: dict[tuple[str, str], UserTotals] = {}
    for name, splits in outcomes.items():
        errors = [
            outcome.predictions - test.ratings.values for outcome, test in zip(splits, tests, strict=True)
        ]
        by_split |= {(name, metric.__name__): list(map(metric, errors)) for metric in (rmse, mae)}
        totals |= {
            (name, metric): total
            for metric, total in error_totals(users, np.concatenate(errors), n_users).items()
        }
    means = [float(np.mean(by_split[key])) for key in totals]
    estimates = dict(zip(totals, resample(means, list(totals.values()), data.seeds[0]), strict=True))

    def result(entry: Entry) -> Result:
        splits = outcomes[entry.name]
        scores = {
            metric: Score(
                estimate.value,
                estimate.interval,
                by_split[name, metric],
                getattr(published.get(name), metric, None),
            )
            for (name, metric), estimate in estimates.items()
            if name == entry.name
        }
        return Result(
            *entry,
            scores=scores,
            fit_seconds=_mean_seconds([outcome.fit_seconds for outcome in splits]),
            predict_seconds=_mean_seconds([outcome.predict_seconds for outcome in splits]),
            history=splits[0].history.tolist(),
        )

    return Evaluation(config, data, [result(entry) for entry in entries])
