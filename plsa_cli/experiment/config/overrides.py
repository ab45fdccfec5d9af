"""Making one config from a file, flags and `--set`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from plsa_cli.data.catalogue.known import CATALOGUE
from plsa_cli.data.reading.options import ReadingOptions
from plsa_cli.data.sources import Source
from plsa_cli.data.splits import SplitSettings
from plsa_cli.errors import PlsaError, suggest
from plsa_cli.experiment.config import files as config_files
from plsa_cli.experiment.config.datasets import (
    Configs,
    added,
    file_names,
    labelled_datasets,
    merged,
    together,
    under_protocol,
)
from plsa_cli.experiment.config.schema import PREDICTIONS, SOURCE_KEYS, Config, copied, labelled_models
from plsa_cli.experiment.external import classes
from plsa_cli.models import registry
from plsa_cli.models.contract import PredictsRatings
from plsa_cli.progress import log

PAPER_SETS = "movielens", "eachmovie"
_KEYS = {"protocol": "split.protocol", "repeats": "split.repeats", "seed": "split.seed", "top": "ranking.k"}


class Overrides(ReadingOptions, total=False):
    """What a caller may change in a config. None leaves a key as it is."""

    dataset: Source | None
    datasets: Sequence[str | Path] | Mapping[str, Any] | None
    filter: Mapping[str, Any] | None
    split: Mapping[str, Any] | None
    ranking: Mapping[str, Any] | None
    tune: Mapping[str, Any] | None
    curves: bool | None
    test: Source | None
    items: Source | None
    protocol: str | None
    repeats: int | None
    seed: int | None
    models: Sequence[str | type] | Mapping[str, Any] | None
    """Labels or model names to keep or to add; or, as a mapping, a whole `models` section."""
    predictions: Mapping[str, str | Path] | None
    """Files or folders of predictions to add, by label."""
    top: int | Sequence[int] | str | None
    """Also score lists of this many items, or of each of these lengths."""
    set: Mapping[str, Any] | None
    """Values by dotted key: `states`, `Proposed.states`, `split.fraction`."""


def is_given(value: Any) -> bool:
    """A repeatable flag that was not given is an empty tuple."""
    return value is not None and not (isinstance(value, tuple) and not value)


def config_path(config: str | Path | None, overrides: Overrides) -> Path | None:
    """The file to start from. One of the paper's sets, named with no model, stands for the paper's config."""
    dataset = overrides.get("dataset")
    if (
        config is None
        and not overrides.get("models")
        and isinstance(dataset, str)
        and dataset.lower() in PAPER_SETS
    ):
        return config_files.shipped_configs()[dataset.lower()]
    return None if config is None else config_files.find(config)


class Start(NamedTuple):
    """One data set's config, before the flags."""

    where: str
    values: dict[str, Any]
    overrides: Overrides
    folder: str = ""
    """Its name among several."""


class Starts(NamedTuple):
    title: str | None
    by_dataset: dict[str, Start]
    """Without `datasets`, there is one, and its label is empty."""

    @property
    def are_several(self) -> bool:
        return "" not in self.by_dataset


def starts_of(config: str | Path | Config | Configs | None, overrides: Overrides) -> Starts:
    """`dataset` picks one of the `datasets` by its label, or else takes the place of them all."""
    for key in overrides.keys() - Overrides.__annotations__.keys():
        raise PlsaError(f"Unknown option '{key}'. {suggest(key, Overrides.__annotations__)}")
    source = config if isinstance(config, Config | Configs) else config_path(config, overrides)
    where, values = str(source) if isinstance(source, Path) else "settings", _values_of(source)
    changes = dict(overrides.get("set") or {})
    flags: Any = overrides | {"datasets": None, "set": changes}
    given, dataset = (
        changes.pop("datasets", overrides.get("datasets")),
        changes.get("dataset", flags.get("dataset")),
    )
    listed = values.pop("datasets", None)
    if (given is not None and dataset is not None) or (listed is not None and "dataset" in values):
        raise PlsaError(f"{where}: give dataset or datasets, not both.")
    if given is None and listed is None:
        return Starts(None, {"": Start(where, values, flags)})

    datasets = labelled_datasets(listed if given is None else given, where)
    if dataset is not None and not (isinstance(dataset, str) and dataset in datasets):
        if "models" not in values and not flags.get("models"):
            raise PlsaError(
                f"{where} has no data set labelled '{dataset}'. {suggest(str(dataset), datasets)}"
            )
        return Starts(None, {"": Start(where, values, flags)})
    if given is not None:  # These were for the config's own ratings.
        values = {key: value for key, value in values.items() if key not in ("title", "published")}
    title = changes.pop("title", values.get("title"))
    changes.pop("dataset", None)
    by_dataset = {
        label: Start(
            f"{where}: {label}",
            merged(values | {"title": title}, datasets[label], label),
            flags | {"dataset": None},
            folder,
        )
        for label, folder in file_names(datasets).items()
    }
    return Starts(title, by_dataset) if dataset is None else Starts(None, {"": by_dataset[dataset]})


def configure(start: Start, default_models: Sequence[str], events: bool = False) -> Config:
    where, values, overrides = start.where, copied(start.values), start.overrides
    changes = _changes(overrides)
    _drop_outdated(values, changes)
    _pick_models(values, overrides, default_models, where)
    for key, value in changes.items():
        try:
            _set(values, key, value)
        except PlsaError as mistake:
            raise PlsaError(f"{where}: {mistake}" if start.folder else str(mistake)) from None
    values["models"] = models = labelled_models(values["models"], where)
    if not isinstance(values.get("curves", False), bool):
        values["curves"] = labelled_models(values["curves"], f"{where}: curves")
    for spec in models.values():  # `plsa split` writes a folder for each data set.
        if start.folder and PREDICTIONS in spec and Path(str(spec[PREDICTIONS]), start.folder).is_dir():
            spec[PREDICTIONS] = str(Path(spec[PREDICTIONS], start.folder))
    if values.get("ranking") is None and (events or any(map(_only_ranks, models.values()))):
        values["ranking"] = {}
    _add_standard_test(values)
    if values.get("ranking") is not None and "most-rated" not in [spec["model"] for spec in models.values()]:
        models.setdefault("most-rated", {"model": "most-rated"})
    config = Config.parse(values, where)
    config.entries(), config.curve_entries()  # They check every model's settings.
    _warn_of_overruled_presets(models, changes)
    return config


def _warn_of_overruled_presets(models: dict[str, dict[str, Any]], changes: dict[str, Any]) -> None:
    """A preset only fills in what a model leaves out, and a tuned config leaves nothing out."""
    for label, spec in models.items():
        flagged = {key.removeprefix("models.").removeprefix(f"{label}.") for key in changes}
        if "preset" not in flagged or spec["model"] not in registry.MODELS:
            continue
        preset = registry.kind_of(spec["model"]).settings_type().presets.get(spec.get("preset", ""), {})
        if kept := [
            key for key, value in preset.items() if spec.get(key, value) != value and key not in flagged
        ]:
            log.warning(
                f"{label} keeps the config's {', '.join(kept)}: a preset only fills in what is left out. "
                f"For the whole preset, give --model {spec['model']} with no config."
            )


def _only_ranks(spec: dict[str, Any]) -> bool:
    name = str(spec["model"])
    if classes.is_outside(name):
        return not issubclass(classes.kind_of(name), PredictsRatings)
    return name.lower() in registry.MODELS and not issubclass(registry.kind_of(name), PredictsRatings)


def _add_standard_test(values: dict[str, Any]) -> None:
    dataset, split = values.get("dataset"), values.get("split")
    known = CATALOGUE.get(dataset) if isinstance(dataset, str) else None
    is_split = (isinstance(split, dict) and "protocol" in split) or any(
        values.get(key) is not None for key in ("test", "probe")
    )
    if known and known.standard_test and not is_split:
        values["probe"] = f"{dataset}/{known.standard_test}"


def _values_of(start: Path | Config | Configs | None) -> dict[str, Any]:
    if isinstance(start, Config):
        return start.model_dump(exclude=set(SOURCE_KEYS)) | {key: getattr(start, key) for key in SOURCE_KEYS}
    if isinstance(start, Configs):
        return together(
            start.title, {label: _values_of(config) for label, config in start.by_dataset.items()}
        )
    return config_files.read(start) if start else {}


def _changes(overrides: Overrides) -> dict[str, Any]:
    """Each flag as the dotted key that it sets. `--set` comes last, and so wins."""
    flags = {flag: value for flag, value in overrides.items() if is_given(value)}
    changes = {
        _KEYS.get(flag, flag): value
        for flag, value in flags.items()
        if flag not in ("models", "predictions", "set")
    }
    sections_first = dict(sorted(changes.items(), key=lambda change: "." in change[0]))
    return copied(sections_first | dict(overrides.get("set") or {}))


def _drop_outdated(values: dict[str, Any], changes: dict[str, Any]) -> None:
    """A title and published figures are for the config's own ratings and protocol, as are the protocol's keys."""
    dataset, split = changes.get("dataset"), values.get("split")
    if dataset is not None and not (isinstance(dataset, str) and dataset == str(values.get("dataset"))):
        values.pop("published", None)
        values.pop("title", None)
    if isinstance(split, dict) and changes.get("split.protocol") not in (None, split.get("protocol")):
        values["split"] = under_protocol(split, changes["split.protocol"])
        values.pop("published", None)
    if any(
        key.partition(".")[0] in ("filter", "split", "test") and key not in _KEYS.values() for key in changes
    ):
        values.pop("published", None)


def _pick_models(values: dict[str, Any], overrides: Overrides, defaults: Sequence[str], where: str) -> None:
    listed, chosen = labelled_models(values.get("models") or {}, where), overrides.get("models")
    models = labelled_models(chosen, where) if isinstance(chosen, Mapping) else _choose(listed, chosen)
    files = {label: {PREDICTIONS: str(path)} for label, path in (overrides.get("predictions") or {}).items()}
    values["models"] = (models or labelled_models(list(defaults), where)) | labelled_models(files, where)
    if chosen and not isinstance(values.get("curves"), bool):
        values.pop("curves", None)
    tune = values.get("tune")
    for by_label in values.get("published"), tune.get("search") if isinstance(tune, dict) else None:
        if isinstance(by_label, dict):
            for dropped in listed.keys() - models.keys():
                by_label.pop(dropped, None)


def _choose(
    listed: dict[str, dict[str, Any]], names: Sequence[str | type] | None
) -> dict[str, dict[str, Any]]:
    if not names:
        return listed
    chosen: dict[str, dict[str, Any]] = {}
    for name in [names] if isinstance(names, str | type) else names:
        if isinstance(name, type):
            chosen |= labelled_models([name], "models")
            continue
        by_model = {label: spec for label, spec in listed.items() if spec["model"] == name.lower()}
        chosen |= {name: listed[name]} if name in listed else by_model or {name: {"model": name}}
    return chosen


def _set(values: dict[str, Any], key: str, value: Any) -> None:
    models = values["models"]
    label, _, setting = key.removeprefix("models.").rpartition(".")
    if key.split(".")[0] in Config.model_fields and not key.startswith("models."):
        *parents, last = key.split(".")
        for parent in parents:
            if not isinstance(values.get(parent), dict):
                values[parent] = {}
            values = values[parent]
        if last == "split" and isinstance(value, dict):
            values[last] = under_protocol(values.get(last), value.get("protocol"))
        values[last] = added(last, values.get(last), value)
    elif label:
        if label not in models:
            raise PlsaError(
                f"--set {key}: unknown key '{label}'. {suggest(label, [*models, *Config.model_fields])}"
            )
        models[label][setting] = value
    else:
        known = {label: _settings_of(spec) for label, spec in models.items()}
        if not any(setting in names for names in known.values()):
            choices = dict.fromkeys(name for names in known.values() for name in names)
            if setting in SplitSettings.model_fields:
                raise PlsaError(f"--set {key}: no model here has that setting. Did you mean 'split.{key}'?")
            hint = registry.former_default(key) if "auto" in known else None
            raise PlsaError(
                f"--set {key}: no model here has the setting '{key}'. {hint or suggest(key, choices)}"
            )
        for label, names in known.items():
            if setting in names:
                models[label][setting] = value


def _settings_of(spec: dict[str, Any]) -> Sequence[str]:
    if spec["model"] == PREDICTIONS or classes.is_outside(str(spec["model"])):
        defaults = {} if spec["model"] == PREDICTIONS else classes.defaults_of(spec["model"])
        return [key for key in spec | defaults if key != "model"]
    return list(registry.kind_of(str(spec["model"])).settings_type().model_fields)
