"""The public functions. Each command does its work by calling one of these."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from plsa_cli import cores
from plsa_cli.data.catalogue import store
from plsa_cli.data.reading.options import Reading, ReadingOptions
from plsa_cli.data.sources import Source, load_ratings, load_test, titles_for
from plsa_cli.data.splits import SplitSettings
from plsa_cli.errors import PlsaError
from plsa_cli.experiment import evaluating
from plsa_cli.experiment.config.overrides import Overrides, config_path, configure
from plsa_cli.experiment.config.schema import PREDICTIONS, Config, RankingSettings
from plsa_cli.experiment.external.classes import is_outside
from plsa_cli.experiment.folder import PAGE, TABLES, TUNING, ResultsFolder
from plsa_cli.experiment.results import Evaluation
from plsa_cli.experiment.run.cache import runner_for
from plsa_cli.experiment.study import Study, load_dataset
from plsa_cli.experiment.tune import tuning
from plsa_cli.experiment.tune.tuning import Tuning
from plsa_cli.files import check_writable
from plsa_cli.models import registry, storage
from plsa_cli.models.model import Model, Recipe
from plsa_cli.progress import log
from plsa_cli.recommender import Recommender
from plsa_cli.reporting import folders, summaries

ConfigSource = str | Path | Config | None
"""A YAML file, the name of a config that ships with plsa, or a tuned config."""


class _Defaults(NamedTuple):
    """The models to run when none is named."""

    for_ratings: Sequence[str]
    for_events: Sequence[str]


_TUNED = _Defaults(["prior-plsa"], ["rp3beta"])
_COMPARED = _Defaults(["pop", "baseline", "prior-plsa"], ["list-blend", "rp3beta"])


def _configure(
    config: ConfigSource, overrides: Overrides, models: Sequence[str] = (), events: bool = False
) -> Config:
    if not isinstance(config, ConfigSource):
        raise PlsaError("The first argument is a config. Give ratings as dataset=...")
    start = config if isinstance(config, Config) else config_path(config, overrides)
    return configure(start, overrides, models, events)


def _study(settled: Config, config: ConfigSource, overrides: Overrides, defaults: _Defaults) -> Study:
    """Only the data can tell whether it holds events, which have other default models and always a ranking."""
    study = Study(settled)
    if study.ratings.events:
        study.config = _configure(config, overrides, defaults.for_events, events=True)
    return study


def _folder(out: str | Path | None, files: Iterable[str], inputs: list[Any]) -> ResultsFolder | None:
    """The folder for these files, checked before the long work."""
    if out is None:
        return None
    folder = ResultsFolder(Path(out))
    folder.check(files, inputs)
    return folder


def _run_of(config: ConfigSource, overrides: Overrides) -> str:
    return "[]" if isinstance(config, Config) else folders.run_of(config, overrides)


def download(dataset: str, source: str | None = None) -> Path:
    """Fetch a known set, from its publisher or from `source`, and return its ratings file."""
    return store.download(dataset, source)


def fit(
    ratings: Source,
    model: str = registry.DEFAULT_MODEL,
    *,
    seed: int = 0,
    jobs: int | None = None,
    items: Source = None,
    **settings: Any,
) -> Recommender:
    """Fit a model to a frame, a file or a known set.

    Other keywords say how to read it, such as `columns` and `missing`, or are the model's settings.
    """
    if not isinstance(model, str):
        raise PlsaError("fit takes the ratings first, and then the name of a model.")
    reading: Any = {key: settings.pop(key) for key in Reading.model_fields if key in settings}
    recipe, seed = _savable(model, model, settings), SplitSettings.parse({"seed": seed}, "settings").seed
    with cores.capped(jobs):
        return _delivered(recipe.fit(load_ratings(ratings, items=items, **reading), seed), jobs)


def _delivered(model: Model, jobs: int | None) -> Recommender:
    if shortfall := model.parameters.convergence.shortfall:
        log.warning(shortfall)
    return Recommender(model, jobs)


def _savable(label: str, model: str, settings: dict[str, Any]) -> Recipe:
    if is_outside(model) or model == PREDICTIONS:
        raise PlsaError(
            f"{label} is not one of plsa's own models. A model file never names code, so it cannot be saved."
        )
    if model == "auto":
        for key in settings.keys() - Recipe.of(model).settings.model_dump().keys():
            if step := registry.former_default(key):
                raise PlsaError(f"auto has no setting '{key}'. {step}")
    return Recipe.of(model, settings)


def train(
    config: ConfigSource = None,
    *,
    out: str | Path | None = None,
    jobs: int | None = None,
    **overrides: Unpack[Overrides],
) -> Recommender:
    """Fit a config's first model to all of its ratings, and save it to `out` if that is given."""
    if config is None and not overrides.get("models"):
        overrides["models"] = [registry.DEFAULT_MODEL]
    settled = _configure(config, overrides, [registry.DEFAULT_MODEL])
    entry, *others = settled.entries()
    others = [other for other in others if other.name != "most-rated"]
    if others:
        log.info(f"Training {entry.name}, the first of {len(others) + 1} models. --model picks another.")
    recipe = _savable(*entry)
    if out is not None:
        storage.check_target(Path(out))
        check_writable(Path(out).parent)
    with cores.capped(jobs):
        model = recipe.fit(load_dataset(settled), settled.split.seed)
    if out is not None:
        storage.save(model, Path(out))
    return _delivered(model, jobs)


def load(
    path: str | Path, *, items: Source = None, encoding: str | None = None, jobs: int | None = None
) -> Recommender:
    """Open a model file. `items` holds titles, in place of those that it was trained with."""
    titles = partial(
        titles_for, source=items, owner=str(path), encoding=Reading.of({"encoding": encoding}).encoding
    )
    return Recommender(storage.load(Path(path), None if items is None else titles), jobs)


def split(
    config: ConfigSource = None, *, out: str | Path, jobs: int | None = None, **overrides: Unpack[Overrides]
) -> list[Path]:
    """Write each split's train, validation and test ratings to a folder of its own under `out`."""
    _folder(out, ["split.yaml"], [config])
    with cores.capped(jobs):
        return Study(_configure(config, overrides)).write_splits(Path(out))


def tune(
    config: ConfigSource = None,
    *,
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    reuse: bool = False,
    **overrides: Unpack[Overrides],
) -> Tuning:
    """Search each model's settings on validation ratings. With `out`, write the tuned config and figures."""
    settled = _configure(config, overrides, _TUNED.for_ratings)
    folder = _folder(out, TUNING, [config, *settled.inputs()])
    with cores.capped(jobs), runner_for(folder.path if folder else None, scheduler, reuse) as runner:
        tuned = tuning.tune(_study(settled, config, overrides, _TUNED), runner)
    if folder:
        folders.write_tuning(tuned, folder)
        folder.claim("tune", _run_of(config, overrides))
    return tuned


def evaluate(
    config: ConfigSource = None,
    *,
    out: str | Path | None = None,
    page: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    reuse: bool = False,
    **overrides: Unpack[Overrides],
) -> Evaluation:
    """Fit and score every model on every split. With `out`, keep the trials and write the results there."""
    settled = _configure(
        config, overrides, [*_COMPARED.for_ratings, *["list-blend"] * bool(overrides.get("top"))]
    )
    folder = _folder(out, TABLES + PAGE * page, [config, *settled.inputs()])
    with cores.capped(jobs), runner_for(folder.path if folder else None, scheduler, reuse) as runner:
        evaluation = evaluating.evaluate(_study(settled, config, overrides, _COMPARED), runner)
    if folder:
        folders.write_evaluation(evaluation, folder, page)
        folder.claim("evaluate", _run_of(config, overrides))
    return evaluation


def score(
    trained: Recommender | str | Path,
    test: Source,
    *,
    top: int | Sequence[int] | str | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    page: bool = True,
    jobs: int | None = None,
    **reading: Unpack[ReadingOptions],
) -> Evaluation:
    """Score a fitted model, or a model file, on test ratings. With `top`, score its lists too."""
    name = trained.model.name if isinstance(trained, Recommender) else str(trained)
    model = (trained if isinstance(trained, Recommender) else load(trained)).model
    folder = _folder(out, TABLES + PAGE * page, [trained, test])
    ranking = None if top is None else RankingSettings.parse({"k": top}, "top")
    seed = SplitSettings.parse({"seed": seed}, "settings").seed
    with cores.capped(jobs):
        evaluation = evaluating.evaluate_trained(
            model, name, load_test(test, model.precedent, **reading), seed, ranking
        )
    if folder:
        folders.write_evaluation(evaluation, folder, page)
        folder.claim("evaluate", folder.run_of(trained, test))
    return evaluation


def describe(
    subject: Source | Recommender,
    *,
    items: Source = None,
    top: int = 5,
    **reading: Unpack[ReadingOptions],
) -> dict[str, Any]:
    """The facts of a data set, a model file or a fitted model."""
    if isinstance(subject, str | os.PathLike) and storage.is_model_file(Path(subject)):
        subject = load(Path(subject), items=items, encoding=reading.get("encoding"))
    if isinstance(subject, Recommender):
        return summaries.of_model(subject.model, top)
    return summaries.of_ratings(load_ratings(subject, items=items, **reading))
