"""Running every model on every split."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from plsa_cli import memory
from plsa_cli.arrays import Array
from plsa_cli.data.filters import Filter
from plsa_cli.data.ids import extended, positions
from plsa_cli.data.ratings import Pairs, Ratings
from plsa_cli.data.splits import TEST, TRAIN, TUNED_ON, UNUSED, VALIDATION
from plsa_cli.errors import FitError, PlsaError
from plsa_cli.experiment.config.schema import PREDICTIONS, Entry, RankingSettings
from plsa_cli.experiment.details import Details, Tested
from plsa_cli.experiment.external import classes, predictions
from plsa_cli.experiment.results import Curve, DataSummary, Evaluation, Result, SplitCounts
from plsa_cli.experiment.run.cache import Runner
from plsa_cli.experiment.run.curves import CURVE_TOP
from plsa_cli.experiment.run.trials import Outcome, Trial, outcome_of
from plsa_cli.experiment.scoring import score
from plsa_cli.experiment.study import Study
from plsa_cli.models.contract import PredictsRatings
from plsa_cli.models.model import Model
from plsa_cli.progress import log


def _read_predictions(
    entry: Entry, study: Study, roles: Sequence[Array], tests: Sequence[Tested]
) -> list[Outcome]:
    if study.ratings.events:
        raise PlsaError(
            f"{study.ratings.name} holds events, so there are no ratings to score {entry.name} on."
        )
    outcomes = []
    for name, split, test in zip(study.folder_names(), roles, tests, strict=True):
        file = predictions.file_for(Path(entry.settings[PREDICTIONS]), name, len(tests))
        bounds = study.ratings.scale or study.ratings.take(split <= VALIDATION).bounds
        outcomes.append(Outcome(predictions.read(file, test.ratings, bounds, study.config.encoding)))
    return outcomes


def check(study: Study) -> None:
    """Refuse a model that does not go with the data."""
    ratings = study.ratings
    if ratings.times is not None and np.isnan(ratings.times.max()):  # Only the test rows may lack theirs.
        ratings = ratings.take(study.roles(0) <= VALIDATION)
    for entry in [*study.config.entries(), *study.config.curve_entries()]:
        if entry.model != PREDICTIONS:
            classes.recipe_of(entry.model, entry.settings).check(ratings)


def evaluate(study: Study, runner: Runner) -> Evaluation:
    config, ratings = study.config, study.ratings
    ranking = config.ranking and config.ranking.on_scale(*ratings.bounds, ratings.events)
    entries, roles = config.entries(), [study.roles(0)]
    size = len(ratings) + float((roles[0] == TEST).sum()) * (60 + 16 * len(entries))
    memory.require(
        size * len(study.seeds), f"Scoring {len(study.seeds):,} splits", "Use fewer repeats or folds."
    )
    roles += [study.roles(index) for index in range(1, len(study.seeds))]
    tests = [Tested.of(ratings, split) for split in roles]

    # Whatever can be refused is refused before the long work starts.
    outcomes: dict[str, list[Outcome]] = {entry.name: [] for entry in entries}
    trials = []
    for entry in entries:
        if entry.model == PREDICTIONS:
            outcomes[entry.name] = _read_predictions(entry, study, roles, tests)
            continue
        # Nothing says that a given test set is a random one, so a model of events holds out as under `train`.
        shows_validation = not (ratings.events and study.protocol == "given")
        trials += [
            Trial(ratings, *split, entry, max(ranking.lengths) if ranking else 0, shows_validation)
            for split in zip(roles, study.seeds, strict=True)
        ]

    for trial, outcome in zip(trials, runner.run(trials, "Evaluating"), strict=True):
        if isinstance(outcome, FitError):
            raise outcome
        outcomes[trial.entry.name].append(outcome)
    for name, splits in outcomes.items():
        for shortfall in [split.convergence.shortfall for split in splits if split.convergence.shortfall][:1]:
            log.warning(f"{name}: {shortfall}")
    details = Details(study.folder_names(), tests, outcomes, ranking)
    left_out = [
        {"tuned_on": int((split == TUNED_ON).sum()), "set_aside": int((split == UNUSED).sum())}
        for split in roles
    ]
    data = _summarise(ratings, study.protocol, study.seeds, details, left_out, study.filter)
    recorded = config.model_copy(update={"ranking": ranking}).recorded()
    evaluation = score(recorded, data, entries, details, config.published)
    results = [
        _described(result, entry, study) for result, entry in zip(evaluation.results, entries, strict=True)
    ]
    return replace(evaluation, results=results, curves=_curves(study, roles[0], ranking, runner))


def _described(result: Result, entry: Entry, study: Study) -> Result:
    """With what a reviewer would ask about the model."""
    has_times = study.ratings.times is not None
    if entry.model == PREDICTIONS:
        return replace(result, uses_times=None if has_times else False)
    theirs, record = classes.named_in(entry.model, entry.settings), study.config.tuned.get(entry.name)
    gets_times = has_times and classes.recipe_of(entry.model, entry.settings).settings.uses_times
    if "seed" in entry.settings and len(set(study.seeds)) > 1:
        log.warning(f"{entry.name} has a seed of its own, so the repeats share its luck. Leave the seed out.")
    folds_in = all(hasattr(classes.kind_of(name).theirs, "fold_in") for name in theirs)
    return replace(
        result,
        uses_times=None if gets_times and theirs else gets_times,
        tuning=record if record and record.holds_for(entry) else None,
        is_refitted=study.protocol == "new-users" and study.config.split.given > 0 and not folds_in,
    )


def _curves(study: Study, roles: Array, ranking: RankingSettings | None, runner: Runner) -> list[Curve]:
    entries, ratings, curves = study.config.curve_entries(), study.ratings, []
    if entries and not ((roles == TRAIN).any() and (roles == VALIDATION).any()):
        raise PlsaError(f"{ratings.name} has too few ratings to hold some out for the curves.")
    trials = []
    for entry in entries:
        kind, own = classes.recipe_of(entry.model, entry.settings).kind, roles
        if not ratings.events and not issubclass(kind, PredictsRatings):
            threshold = (ranking or RankingSettings().on_scale(*ratings.bounds, False)).threshold
            own = np.where((roles == VALIDATION) & (ratings.values < threshold), np.int8(UNUSED), roles)
        trials.append(Trial(ratings, own, study.seeds[0], entry, draws_curve=True))
    for entry, outcome in zip(entries, runner.run(trials, "Drawing curves"), strict=True):
        if isinstance(outcome, FitError):
            raise outcome
        iterations, training, held_out = outcome.curve[np.isfinite(outcome.curve[:, 2])].T
        is_of_lists = np.isnan(training).any()
        metric = f"nDCG@{CURVE_TOP}" if is_of_lists else "RMSE"
        lines = iterations.astype(int).tolist(), None if is_of_lists else training.tolist(), held_out.tolist()
        curves.append(Curve(entry.name, metric, *lines))
    return curves


def evaluate_trained(
    model: Model, name: str, test: Ratings, seed: int, ranking: RankingSettings | None
) -> Evaluation:
    """Score a fitted model on those test ratings that it was not trained on."""
    index = model.index
    users = np.repeat(np.arange(index.n_users), index.user_counts)
    trained_on = Pairs(
        name=name, user_ids=index.user_ids, item_ids=index.item_ids, users=users, items=index.rated_items
    )
    seen = trained_on.rows_of(test) >= 0
    if seen.all():
        raise PlsaError(
            f"{name} was trained on every pair of {test.name}. Test it on ratings that it has not seen."
        )
    if seen.any():
        log.warning(f"{name} was trained on {seen.sum():,} pairs of {test.name}. They are not scored.")
    test, training = test.take(~seen), index.training
    if ranking or not model.predicts:
        ranking = (ranking or RankingSettings()).on_scale(training.low, training.high, training.events)
    query, item_ids = model.locate(test), extended(test.item_ids, index.item_ids)
    shares = index.item_counts[positions(item_ids, index.item_ids)] / len(index.rater_ids)
    tests = [Tested(test, index.user_counts[query.users], index.item_counts[query.items], shares)]
    outcomes = {name: [outcome_of(model, test, item_ids, max(ranking.lengths) if ranking else 0)]}
    entry = Entry(name, model.name, model.settings.model_dump(mode="json"))
    config = {
        "trained": name,
        "test": test.name,
        **({"ranking": ranking.model_dump(exclude_none=True)} if ranking else {}),
    }
    details = Details(["given"], tests, outcomes, ranking)
    data = _summarise(test, "given", [seed], details, [{"trained_on": int(seen.sum())}], None)
    evaluation = score(config, data, [entry], details, {})
    uses_times = model.precedent.has_times and (
        None if classes.named_in(model.name, entry.settings) else True
    )
    return replace(evaluation, results=[replace(evaluation.results[0], uses_times=uses_times)])


def _summarise(
    ratings: Ratings,
    protocol: str,
    seeds: list[int],
    details: Details,
    left_out: Sequence[dict[str, int]],
    used_filter: Filter | None,
) -> DataSummary:
    tests, ranking = details.tests, details.ranking
    splits = [
        SplitCounts(
            name=name,
            test_ratings=len(test.ratings),
            unknown_users=int((test.user_support == 0).sum()),
            unknown_items=int((test.item_support == 0).sum()),
            relevant_users=int(np.count_nonzero(np.bincount(test.relevant(ranking).users)))
            if ranking
            else None,
            **others,
        )
        for name, test, others in zip(details.splits, tests, left_out, strict=True)
    ]
    first = tests[0].ratings
    tests_one_set = all(
        np.array_equal(test.ratings.users, first.users) and np.array_equal(test.ratings.items, first.items)
        for test in tests
    )
    counted = splits[:1] if tests_one_set else splits
    return DataSummary(
        name=ratings.name,
        caveat=ratings.caveat,
        checksum=ratings.checksum,
        kind="events" if ratings.events else "ratings",
        ratings=len(ratings),
        filter=used_filter.model_dump(exclude_none=True) if used_filter else {},
        protocol=protocol,
        seeds=seeds,
        test_ratings=sum(split.test_ratings for split in counted),
        unknown_users=sum(split.unknown_users for split in counted),
        unknown_items=sum(split.unknown_items for split in counted),
        tests_one_set=tests_one_set,
        splits=splits,
    )
