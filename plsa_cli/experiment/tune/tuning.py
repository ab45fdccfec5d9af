"""Choosing settings on the validation ratings of a config's first split."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from plsa_cli.arrays import Array
from plsa_cli.data.ratings import Ratings
from plsa_cli.data.sources import load_pairs
from plsa_cli.data.splits import GIVEN, TEST, TRAIN, VALIDATION, set_aside_unknown_users
from plsa_cli.errors import FitError, PlsaError
from plsa_cli.evaluation.accuracy import mae, rmse
from plsa_cli.evaluation.ranking import BY_USER, NAMES
from plsa_cli.experiment.config import files as config_files
from plsa_cli.experiment.config.schema import PREDICTIONS, Config, Entry, RankingSettings, TuningRecord
from plsa_cli.experiment.details import Tested, list_scores
from plsa_cli.experiment.external import classes
from plsa_cli.experiment.folder import ResultsFolder
from plsa_cli.experiment.run.cache import Runner
from plsa_cli.experiment.run.trials import Outcome, Trial
from plsa_cli.experiment.study import Study
from plsa_cli.experiment.tune.search import FINAL, Point, Search, Step
from plsa_cli.experiment.versions import versions
from plsa_cli.models.settings import SearchSpace
from plsa_cli.progress import log


class Target(NamedTuple):
    """What the tuner aims at."""

    metric: str
    ranking: RankingSettings | None
    """With one length, for a list metric."""

    @classmethod
    def of(cls, config: Config, ratings: Ratings) -> "Target":
        metric, _, k = (config.tune.metric or ("ndcg" if config.ranking else "rmse")).partition("@")
        if metric not in BY_USER:
            return cls(metric, None)
        ranking = (config.ranking or RankingSettings()).on_scale(*ratings.bounds, ratings.events)
        return cls(metric, ranking.model_copy(update={"k": int(k) if k else ranking.lengths[0]}))

    @property
    def key(self) -> str:
        return f"{self.metric}@{self.ranking.k}" if self.ranking else self.metric

    @property
    def label(self) -> str:
        return f"{NAMES[self.metric]}@{self.ranking.k}" if self.ranking else self.metric.upper()

    def loss(self, outcome: Outcome, test: Tested) -> float:
        """Lower is better."""
        if self.ranking:
            return -float(list_scores(outcome, test, self.ranking)[1][self.metric].mean())
        if not outcome.predictions.size:
            raise PlsaError(
                f"A model here predicts no ratings, so it has no {self.label}. Set tune.metric=ndcg."
            )
        return {"rmse": rmse, "mae": mae}[self.metric](outcome.predictions - test.ratings.values)


def value_of(step: Step) -> float | None:
    """The metric behind a step's loss. None if the fit failed."""
    return None if math.isinf(step.score) else abs(step.score)


@dataclass(frozen=True)
class Tuning:
    config: Config
    """The tuned config, which `fit` and `evaluate` take as it is."""
    searches: dict[str, Search]
    ratings: Ratings
    """The ratings that the tuner saw."""
    target: Target

    def _repr_html_(self) -> str:
        return (
            pd.DataFrame(self.to_dict()["results"])
            .drop(columns=["tried", "tuning"])
            .to_html(index=False, float_format="{:.4f}".format)
        )

    def to_dict(self) -> dict[str, Any]:
        metric = self.target.metric
        results = [
            {
                "name": entry.name,
                "model": entry.model,
                f"validation_{metric}": value_of(search.best),
                f"validation_{metric}_before": value_of(search.steps[0]),
                "settings": entry.settings,
                "tuning": self.config.tuned[entry.name].model_dump(mode="json"),
                "tried": [
                    {"stage": step.stage, "settings": step.point, metric: value_of(step)}
                    for step in search.steps
                ],
            }
            for entry, search in zip(self.config.entries(), self.searches.values(), strict=True)
        ]
        data = {"name": self.ratings.name, "caveat": self.ratings.caveat, "seed": self.config.split.seed}
        return {
            "format_version": 1,
            "metric": self.target.key,
            "results": results,
            "data": data,
            "versions": versions(),
        }

    def write_config(self, folder: ResultsFolder) -> dict[str, Any]:
        """The scored pairs are named by their content, so that no later run changes an earlier config's."""
        scored = self.config.tuned_on
        name = f"scored-{int(pd.util.hash_pandas_object(scored, index=False).sum()) % 16**8:08x}.csv"
        folder.write_csv(name, scored)
        values = self.config.recorded() | {"tuned_on": str(folder.path / name)}
        folder.write_config("tuned.yaml", config_files.as_file(values, folder.path))
        return values


def _space(config: Config, entry: Entry, events: bool) -> SearchSpace:
    if entry.name not in config.tune.search:
        settings = classes.recipe_of(entry.model, entry.settings).settings
        idle = settings.for_ratings_only if events else ()
        return {key: values for key, values in settings.search_space().items() if key not in idle}

    def checked(key: str, value: Any) -> Any:
        model = classes.recipe_of(entry.model, entry.settings | {key: value}, f"tune.search.{entry.name}")
        return model.settings.model_dump(mode="json")[key]

    return {
        key: [checked(key, value) for value in values]
        for key, values in config.tune.search[entry.name].items()
    }


def _set_in(point: Point) -> Point:
    return {key: value for key, value in point.items() if value != classes.DEFAULT}


def _takes(entry: Entry, key: str, value: float) -> bool:
    try:
        classes.recipe_of(entry.model, entry.settings | {key: value})
    except PlsaError:
        return False
    return True


def _record(config: Config, entry: Entry, search: Search, ratings: Ratings, target: Target) -> TuningRecord:
    edges = [key for key, beyond in search.edges().items() if _takes(entry, key, beyond)]
    if edges:
        values = ", ".join(f"{key}={search.best.point[key]}" for key in edges)
        log.warning(
            f"{entry.name} on {ratings.name}: {values} lies on an edge of the search. Widen tune.search."
        )
    return TuningRecord(
        dataset=ratings.name,
        metric=target.label,
        method=config.tune.method,
        budget=None if config.tune.method == "grid" else config.tune.trials,
        tried=search.tried,
        space={key: list(values) for key, values in search.space.items()},
        choice=search.best.point,
        edges=edges,
    )


def _validation_as_test(study: Study, ratings: Ratings, held_out: Array) -> Array:
    """The protocol once more, within the ratings that the tuner may see."""
    roles = np.where(held_out, np.int8(TEST), np.int8(TRAIN))
    if study.protocol == "new-users":
        roles[~held_out & (np.bincount(ratings.users, held_out) > 0)[ratings.users]] = GIVEN
    if study.protocol == "date" and study.config.split.known_users_only:
        set_aside_unknown_users(ratings.users, roles)
    if not ((roles == TEST).any() and (roles == TRAIN).any()):
        raise PlsaError(
            f"{ratings.name} has too few ratings to hold some out for tuning. Try --protocol leave-one-out."
        )
    return roles


def _search(
    config: Config, entry: Entry, ratings: Ratings, roles: Array, target: Target, runner: Runner
) -> Search:
    recipe = classes.recipe_of(entry.model, entry.settings)
    recipe.check(ratings)
    test, top = Tested.of(ratings, roles), target.ranking.lengths[0] if target.ranking else 0
    failures: list[FitError] = []

    def score(points: Sequence[Point], stage: str) -> list[float]:
        entries = (entry._replace(settings=entry.settings | _set_in(point)) for point in points)
        trials = [
            Trial(ratings, roles, config.split.seed, changed, top, is_tuning=stage != FINAL)
            for changed in entries
        ]
        outcomes = runner.run(trials, f"Tuning {entry.name}: {stage}")
        failures.extend(outcome for outcome in outcomes if isinstance(outcome, FitError))
        return [
            math.inf if isinstance(outcome, FitError) else target.loss(outcome, test) for outcome in outcomes
        ]

    space = _space(config, entry, ratings.events)
    defaults = classes.defaults_of(entry.model) if classes.is_outside(entry.model) else {}
    search = Search(dict.fromkeys(space, classes.DEFAULT) | defaults | entry.settings, space, score)
    if config.tune.method == "grid":
        search.grid_and_zoom()
    else:
        getattr(search, config.tune.method)(config.tune.trials, config.split.seed)
    if space and recipe.settings.for_tuning() != recipe.settings.for_means_only():
        search.decide_among_best()
    if math.isinf(search.best.score):
        raise failures[0]
    return search


def tune(study: Study, runner: Runner) -> Tuning:
    config, roles = study.config, study.roles(0)
    # The test ratings go no further than this line.
    ratings, held_out = study.ratings.take(roles <= VALIDATION), roles[roles <= VALIDATION] == VALIDATION
    roles = _validation_as_test(study, ratings, held_out)
    target = Target.of(config, ratings)
    searches = {
        entry.name: _search(config, entry, ratings, roles, target, runner)
        for entry in config.entries()
        if entry.model != PREDICTIONS
    }

    scored = [
        ratings.take(roles == TEST),
        *([] if config.tuned_on is None else [load_pairs(config.tuned_on)]),
    ]
    pairs = (
        pd.concat([part.to_frame()[["user", "item"]] for part in scored]).drop_duplicates().astype("category")
    )
    models = {name: config.models[name] | _set_in(search.best.point) for name, search in searches.items()}
    published = {name: figures for name, figures in config.published.items() if name in models}
    title = config.title and f"{config.title.removesuffix(', tuned')}, tuned"
    entries, ranking = {entry.name: entry for entry in config.entries()}, config.ranking
    records = {
        name: _record(config, entries[name], search, ratings, target) for name, search in searches.items()
    }
    shown = ranking or RankingSettings()
    if target.ranking and target.ranking.k not in shown.lengths:
        ranking = shown.model_copy(update={"k": [target.ranking.k, *shown.lengths[:9]]})
    changes = {"models": models, "published": published, "title": title, "ranking": ranking}
    changes |= {"tuned": records, "tuned_on": pairs, "curves": config.curves is True}
    return Tuning(config.model_copy(update=changes), searches, ratings, target)
