"""Choosing settings on the validation ratings of a config's first split."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from plsa_cli.arrays import Array
from plsa_cli.data.ratings import Ratings
from plsa_cli.data.sources import load_pairs
from plsa_cli.data.splits import TEST, TRAIN, VALIDATION
from plsa_cli.errors import FitError, PlsaError
from plsa_cli.evaluation.accuracy import rmse
from plsa_cli.experiment.config import files as config_files
from plsa_cli.experiment.config.schema import PREDICTIONS, Config, Entry
from plsa_cli.experiment.external import classes
from plsa_cli.experiment.folder import ResultsFolder
from plsa_cli.experiment.results import versions
from plsa_cli.experiment.run.cache import Runner
from plsa_cli.experiment.run.trials import Trial
from plsa_cli.experiment.study import Study
from plsa_cli.experiment.tune.search import Point, Search
from plsa_cli.models.settings import SearchSpace


@dataclass(frozen=True)
class Tuning:
    config: Config
    """The tuned config, which `fit` and `evaluate` take as it is."""
    searches: dict[str, Search]
    ratings: Ratings
    """The ratings that the tuner saw."""

    def to_dict(self) -> dict[str, Any]:
        results = [
            {
                "name": entry.name,
                "model": entry.model,
                "validation_rmse": search.best.score,
                "validation_rmse_before": None
                if math.isinf(search.steps[0].score)
                else search.steps[0].score,
                "settings": entry.settings,
                "tried": [
                    {"stage": stage, "settings": point, "rmse": None if math.isinf(score) else score}
                    for stage, point, score in search.steps
                ],
            }
            for entry, search in zip(self.config.entries(), self.searches.values(), strict=True)
        ]
        data = {"name": self.ratings.name, "caveat": self.ratings.caveat, "seed": self.config.split.seed}
        return {"format_version": 1, "results": results, "data": data, "versions": versions()}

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


def _search(config: Config, entry: Entry, ratings: Ratings, roles: Array, runner: Runner) -> Search:
    truth = ratings.values[roles == TEST]
    failures: list[FitError] = []

    def score(points: Sequence[Point], stage: str) -> list[float]:
        trials = [
            Trial(ratings, roles, config.split.seed, entry._replace(settings=entry.settings | point))
            for point in points
        ]
        outcomes = runner.run(trials, f"Tuning {entry.name}: {stage}")
        failures.extend(outcome for outcome in outcomes if isinstance(outcome, FitError))
        return [
            math.inf if isinstance(outcome, FitError) else rmse(outcome.predictions - truth)
            for outcome in outcomes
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
    searches = {
        entry.name: _search(config, entry, ratings, roles, runner)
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
    return Tuning(
        config.model_copy(
            update={"models": models, "published": published, "tuned_on": pairs, "title": title}
        ),
        searches,
        ratings,
    )
