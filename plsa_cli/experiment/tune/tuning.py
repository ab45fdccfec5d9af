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
from plsa_cli.data.splits import TEST, TRAIN, VALIDATION
from plsa_cli.errors import FitError, PlsaError
from plsa_cli.evaluation.accuracy import mae, rmse
from plsa_cli.evaluation.ranking import BY_USER, NAMES
from plsa_cli.experiment.config import files as config_files
from plsa_cli.experiment.config.schema import PREDICTIONS, Config, Entry, RankingSettings
from plsa_cli.experiment.external import classes
from plsa_cli.experiment.folder import ResultsFolder
from plsa_cli.experiment.results import versions
from plsa_cli.experiment.run.cache import Runner
from plsa_cli.experiment.run.trials import Outcome, Trial
from plsa_cli.experiment.scoring import Tested, list_scores
from plsa_cli.experiment.study import Study
from plsa_cli.experiment.tune.search import Point, Search, Step
from plsa_cli.models.settings import SearchSpace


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
            .drop(columns="tried")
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

    def write_config(self, folder: ResultsFolder) -> None:
        """The scored pairs are named by their content, so that no later run changes an earlier config's."""
        scored = self.config.tuned_on
        name = f"scored-{int(pd.util.hash_pandas_object(scored, index=False).sum()) % 16**8:08x}.csv"
        folder.write_csv(name, scored)
        values = self.config.recorded() | {"tuned_on": str(folder.path / name)}
        folder.write_config("tuned.yaml", config_files.as_file(values, folder.path))


def _space(config: Config, entry: Entry) -> SearchSpace:
    if entry.name not in config.tune.search:
        return classes.recipe_of(entry.model, entry.settings).settings.search_space()

    def checked(key: str, value: Any) -> Any:
        model = classes.recipe_of(entry.model, entry.settings | {key: value}, f"tune.search.{entry.name}")
        return model.settings.model_dump(mode="json")[key]

    return {
        key: [checked(key, value) for value in values]
        for key, values in config.tune.search[entry.name].items()
    }


def _search(
    config: Config, entry: Entry, ratings: Ratings, roles: Array, target: Target, runner: Runner
) -> Search:
    classes.recipe_of(entry.model, entry.settings).check(ratings)
    test, top = Tested.of(ratings, roles), target.ranking.lengths[0] if target.ranking else 0
    failures: list[FitError] = []

    def score(points: Sequence[Point], stage: str) -> list[float]:
        entries = (entry._replace(settings=entry.settings | point) for point in points)
        trials = [
            Trial(ratings, roles, config.split.seed, changed, top, scores_spread=False) for changed in entries
        ]
        outcomes = runner.run(trials, f"Tuning {entry.name}: {stage}")
        failures.extend(outcome for outcome in outcomes if isinstance(outcome, FitError))
        return [
            math.inf if isinstance(outcome, FitError) else target.loss(outcome, test) for outcome in outcomes
        ]

    space = _space(config, entry)
    search = Search({key: values[0] for key, values in space.items()} | entry.settings, space, score)
    if config.tune.method == "optuna":
        search.optuna(config.tune.trials, config.split.seed)
    else:
        search.grid_and_zoom()
    if math.isinf(search.best.score):
        raise failures[0]
    return search


def tune(study: Study, runner: Runner) -> Tuning:
    config, roles = study.config, study.roles(0)
    # The test ratings go no further than this line.
    ratings, held_out = study.ratings.take(roles <= VALIDATION), roles[roles <= VALIDATION] == VALIDATION
    if held_out.all() or not held_out.any():
        raise PlsaError(
            f"{ratings.name} has too few ratings to hold some out for tuning. Try --protocol leave-one-out."
        )
    roles = np.where(held_out, np.int8(TEST), np.int8(TRAIN))
    target = Target.of(config, ratings)
    searches = {
        entry.name: _search(config, entry, ratings, roles, target, runner)
        for entry in config.entries()
        if entry.model != PREDICTIONS
    }

    scored = [ratings.take(held_out), *([] if config.tuned_on is None else [load_pairs(config.tuned_on)])]
    pairs = (
        pd.concat([part.to_frame()[["user", "item"]] for part in scored]).drop_duplicates().astype("category")
    )
    models = {name: config.models[name] | search.best.point for name, search in searches.items()}
    published = {name: figures for name, figures in config.published.items() if name in models}
    title = config.title and f"{config.title.removesuffix(', tuned')}, tuned"
    if (
        target.ranking
        and (length := target.ranking.lengths[0])
        not in (shown := config.ranking or RankingSettings()).lengths
    ):
        config = config.model_copy(
            update={"ranking": shown.model_copy(update={"k": [length, *shown.lengths[:9]]})}
        )
    return Tuning(
        config.model_copy(
            update={"models": models, "published": published, "tuned_on": pairs, "title": title}
        ),
        searches,
        ratings,
        target,
    )
