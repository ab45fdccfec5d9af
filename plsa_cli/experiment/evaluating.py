"""Running every model on every split."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from plsa_cli import memory
from plsa_cli.arrays import Array
from plsa_cli.data.ids import extended, positions
from plsa_cli.data.ratings import Pairs, Ratings
from plsa_cli.data.splits import TEST, VALIDATION
from plsa_cli.errors import FitError, PlsaError
from plsa_cli.experiment.config.schema import PREDICTIONS, Entry, RankingSettings
from plsa_cli.experiment.external import classes, predictions
from plsa_cli.experiment.results import DataSummary, Evaluation
from plsa_cli.experiment.run.cache import Runner
from plsa_cli.experiment.run.trials import Outcome, Trial, outcome_of
from plsa_cli.experiment.scoring import Tested, score
from plsa_cli.experiment.study import Study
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
    trials, training = [], ratings if ratings.times is None else ratings.take(roles[0] <= VALIDATION)
    for entry in entries:
        if entry.model == PREDICTIONS:
            outcomes[entry.name] = _read_predictions(entry, study, roles, tests)
            continue
        classes.recipe_of(entry.model, entry.settings).check(training)
        # Nothing says that a given test set is a random one, so a model of events holds out as under `train`.
        shows_validation = not (ratings.events and study.protocol == "given")
        trials += [
            Trial(ratings, *split, entry, max(ranking.lengths) if ranking else 0, shows_validation)
            for split in zip(roles, study.seeds, strict=True)
        ]

    del training
    for trial, outcome in zip(trials, runner.run(trials, "Evaluating"), strict=True):
        if isinstance(outcome, FitError):
            raise outcome
        outcomes[trial.entry.name].append(outcome)
    for name, splits in outcomes.items():
        for shortfall in [split.convergence.shortfall for split in splits if split.convergence.shortfall][:1]:
            log.warning(f"{name}: {shortfall}")
    recorded = config.model_copy(update={"ranking": ranking}).recorded()
    return score(
        recorded,
        _summarise(ratings, study.protocol, study.seeds, tests),
        entries,
        outcomes,
        tests,
        ranking,
        config.published,
    )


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
    return score(config, _summarise(test, "given", [seed], tests), [entry], outcomes, tests, ranking, {})


def _summarise(ratings: Ratings, protocol: str, seeds: list[int], tests: Sequence[Tested]) -> DataSummary:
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
