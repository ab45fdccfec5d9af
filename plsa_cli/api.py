"""The public functions. Each command does its work by calling one of these."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from plsa_cli import cores
from plsa_cli.data.catalogue import store
from plsa_cli.data.filters import Filter
from plsa_cli.data.ratings import Ratings
from plsa_cli.data.reading.options import Reading, ReadingOptions
from plsa_cli.data.sources import Source, load_ratings, load_test, titles_for
from plsa_cli.data.splits import SplitSettings
from plsa_cli.errors import PlsaError
from plsa_cli.experiment import evaluating
from plsa_cli.experiment.config import files as config_files
from plsa_cli.experiment.config.datasets import Configs
from plsa_cli.experiment.config.overrides import Overrides, Starts, configure, starts_of
from plsa_cli.experiment.config.schema import PREDICTIONS, Config, RankingSettings
from plsa_cli.experiment.external import classes
from plsa_cli.experiment.folder import DETAILS, PAGE, TABLES, TUNING, ResultsFolder
from plsa_cli.experiment.results import Evaluation
from plsa_cli.experiment.run.cache import runner_for
from plsa_cli.experiment.several import Evaluations, Tunings
from plsa_cli.experiment.study import Study, load_dataset
from plsa_cli.experiment.tune import tuning
from plsa_cli.experiment.tune.tuning import Tuning
from plsa_cli.files import check_writable
from plsa_cli.models import registry, storage
from plsa_cli.models.model import Model, Recipe
from plsa_cli.progress import log
from plsa_cli.recommender import Recommender
from plsa_cli.reporting import folders, summaries

ConfigSource = str | Path | Config | Configs | None
"""A YAML file, the name of a config that ships with plsa, or a tuned config."""


class _Defaults(NamedTuple):
    """The models to run when none is named."""

    for_ratings: Sequence[str]
    for_events: Sequence[str]


_TUNED = _Defaults(["prior-plsa"], ["rp3beta"])
_COMPARED = _Defaults(["pop", "baseline", "prior-plsa"], ["list-blend", "rp3beta"])


def _configs(starts: Starts, defaults: _Defaults) -> dict[str, Config]:
    return {label: configure(start, defaults.for_ratings) for label, start in starts.by_dataset.items()}


def _studies(starts: Starts, configs: dict[str, Config], defaults: _Defaults) -> dict[str, Study]:
    """All data sets are read before the long work.

    Only the data can tell whether it holds events, which have other default models and always a ranking.
    """
    studies = {label: Study(config) for label, config in configs.items()}
    for label, study in studies.items():
        if study.ratings.events:
            study.config = configure(starts.by_dataset[label], defaults.for_events, events=True)
    return studies


def _starts(config: ConfigSource, overrides: Overrides) -> Starts:
    if not isinstance(config, ConfigSource):
        raise PlsaError("The first argument is a config. Give ratings as dataset=...")
    return starts_of(config, overrides)


def _folders(
    out: str | Path | None,
    files: Sequence[str],
    config: ConfigSource,
    starts: Starts,
    configs: dict[str, Config],
) -> dict[str, ResultsFolder]:
    """By data set, and under "" the folder of the whole run. Empty without `out`."""
    if out is None:
        return {}
    inputs = [source for own in configs.values() for source in own.inputs()]
    paths = {"": Path(out)} | {
        label: Path(out, start.folder) for label, start in starts.by_dataset.items() if label
    }
    return {label: _folder(path, files, [config, *inputs]) for label, path in paths.items()}


def _folder(out: str | Path, files: Iterable[str], inputs: list[Any]) -> ResultsFolder:
    """The folder for these files, checked before the long work."""
    folder = ResultsFolder(Path(out))
    folder.check(files, inputs)
    return folder


def _run_of(config: ConfigSource, overrides: Overrides) -> str:
    return "[]" if isinstance(config, Config | Configs) else folders.run_of(config, overrides)


def download(dataset: str, source: str | None = None) -> Path:
    """Fetch a known set, from its publisher or from `source`, and return its ratings file."""
    return store.download(dataset, source)


def fit(
    ratings: Source,
    model: str | type = registry.DEFAULT_MODEL,
    *,
    seed: int = 0,
    jobs: int | None = None,
    items: Source = None,
    filter: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Recommender:
    """Fit one of our models, or a class of your own, to a frame, a file or a known set.

    Other keywords say how to read it, such as `columns` and `missing`, or are the model's settings.
    """
    if not isinstance(model, str | type):
        raise PlsaError(
            "fit takes the ratings first, and then the name of a model, or a class and not an instance."
        )
    reading: Any = {key: settings.pop(key) for key in Reading.model_fields if key in settings}
    recipe, seed = (
        _recipe(classes.name_of(model), settings),
        SplitSettings.parse({"seed": seed}, "settings").seed,
    )
    kept = Filter.parse(filter, "filter") if filter else None
    with cores.capped(jobs):
        return _delivered(
            recipe.fit(_filtered(load_ratings(ratings, items=items, **reading), kept), seed), jobs
        )


def _filtered(ratings: Ratings, kept: Filter | None) -> Ratings:
    return kept.apply(ratings) if kept else ratings


def _delivered(model: Model, jobs: int | None) -> Recommender:
    if shortfall := model.parameters.convergence.shortfall:
        log.warning(shortfall)
    return Recommender(model, jobs)


def _recipe(model: str, settings: dict[str, Any]) -> Recipe:
    if model == PREDICTIONS:
        raise PlsaError("A file of predictions is no model to fit. Give it to evaluate.")
    if model == "auto":
        for key in settings.keys() - Recipe.of(model).settings.model_dump().keys():
            if step := registry.former_default(key):
                raise PlsaError(f"auto has no setting '{key}'. {step}")
    return classes.recipe_of(model, settings)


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
    starts = _starts(config, overrides)
    if len(starts.by_dataset) > 1:
        raise PlsaError(f"train takes one data set. Pick it with --dataset: {', '.join(starts.by_dataset)}.")
    settled = configure(next(iter(starts.by_dataset.values())), [registry.DEFAULT_MODEL])
    entry, *others = settled.entries()
    others = [other for other in others if other.name != "most-rated"]
    if others:
        log.info(f"Training {entry.name}, the first of {len(others) + 1} models. --model picks another.")
    recipe = _recipe(entry.model, entry.settings)
    if out is not None:
        storage.check_own(classes.named_in(entry.model, entry.settings))
        storage.check_target(Path(out))
        check_writable(Path(out).parent)
    with cores.capped(jobs):
        model = recipe.fit(_filtered(load_dataset(settled), settled.filter), settled.split.seed)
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
    starts = _starts(config, overrides)
    folder = _folder(out, ["split.yaml"], [config])
    with cores.capped(jobs):
        studies = {label: Study(configure(start, [])) for label, start in starts.by_dataset.items()}
        written = [
            study.write_splits(Path(out, starts.by_dataset[label].folder if label else ""))
            for label, study in studies.items()
        ]
    if starts.are_several:
        configs = Configs(starts.title, {label: study.config for label, study in studies.items()})
        folder.write_config("split.yaml", config_files.as_file(configs.recorded(), folder.path))
    return [path for paths in written for path in paths]


def tune(
    config: ConfigSource = None,
    *,
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    reuse: bool = False,
    **overrides: Unpack[Overrides],
) -> Tuning | Tunings:
    """Search each model's settings on validation ratings. With `out`, write the tuned config and figures."""
    starts = _starts(config, overrides)
    configs = _configs(starts, _TUNED)
    outs = _folders(out, TUNING, config, starts, configs)
    with cores.capped(jobs), runner_for(outs[""].path if outs else None, scheduler, reuse) as runner:
        tuned = {
            label: tuning.tune(study, runner) for label, study in _studies(starts, configs, _TUNED).items()
        }
    several = Tunings(starts.title, tuned)
    if outs:
        written = {label: folders.write_tuning(own, outs[label]) for label, own in tuned.items()}
        if starts.are_several:
            folders.write_tunings(several, written, outs[""])
        outs[""].claim("tune", _run_of(config, overrides))
    return several if starts.are_several else tuned[""]


def evaluate(
    config: ConfigSource = None,
    *,
    out: str | Path | None = None,
    page: bool = True,
    details: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    reuse: bool = False,
    **overrides: Unpack[Overrides],
) -> Evaluation | Evaluations:
    """Fit and score every model on every split. With `out`, keep the trials and write the results there.

    `page` adds the page and the figures, and `details` each user's scores and each test prediction.
    """
    starts = _starts(config, overrides)
    defaults = _COMPARED._replace(
        for_ratings=[*_COMPARED.for_ratings, *["list-blend"] * bool(overrides.get("top"))]
    )
    configs = _configs(starts, defaults)
    outs = _folders(out, TABLES + DETAILS * details + PAGE * page, config, starts, configs)
    with cores.capped(jobs), runner_for(outs[""].path if outs else None, scheduler, reuse) as runner:
        studies = _studies(starts, configs, defaults)
        for study in studies.values():
            evaluating.check(study)
        evaluations = {label: evaluating.evaluate(study, runner) for label, study in studies.items()}
    names_models = overrides.get("models") or any(
        "models" in start.values for start in starts.by_dataset.values()
    )
    if not names_models and not all(study.ratings.events for study in studies.values()):
        log.info("These are quick models. To score the one that train fits, give --model auto.")
    several = Evaluations(starts.title, evaluations)
    if outs:
        for label, evaluation in evaluations.items():
            folders.write_evaluation(evaluation, outs[label], page, details)
        if starts.are_several:
            folders.write_evaluations(several, outs[""], page)
        outs[""].claim("evaluate", _run_of(config, overrides))
    return several if starts.are_several else evaluations[""]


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
    folder = None if out is None else _folder(out, TABLES + DETAILS + PAGE * page, [trained, test])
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
