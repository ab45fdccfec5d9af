"""Making one config from a file, flags and `--set`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from plsa_cli.data.reading.options import ReadingOptions
from plsa_cli.data.sources import Source
from plsa_cli.data.splits import SplitSettings
from plsa_cli.errors import PlsaError, suggest
from plsa_cli.experiment import config_files, outside
from plsa_cli.experiment.config import PREDICTIONS, SOURCE_KEYS, Config, labelled_models
from plsa_cli.models import registry

PAPER_SETS = "movielens", "eachmovie"


class Overrides(ReadingOptions, total=False):
    """What a caller may change in a config. None leaves a key as it is."""

    dataset: Source | None
    test: Source | None
    items: Source | None
    protocol: str | None
    repeats: int | None
    seed: int | None
    models: Sequence[str] | Mapping[str, Any] | None
    """Labels or model names to keep or to add; or, as a mapping, a whole `models` section."""
    predictions: Mapping[str, str | Path] | None
    """Files or folders of predictions to add, by label."""
    top: int | None
    """Also score lists of this many items."""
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


def configure(start: Path | Config | None, overrides: Overrides, default_models: Sequence[str]) -> Config:
    for key in overrides.keys() - Overrides.__annotations__.keys():
        raise PlsaError(f"Unknown option '{key}'. {suggest(key, Overrides.__annotations__)}")
    where = str(start) if isinstance(start, Path) else "settings"
    if isinstance(start, Config):
        values = start.model_dump(exclude=set(SOURCE_KEYS)) | {
            key: getattr(start, key) for key in SOURCE_KEYS
        }
    else:
        values = config_files.read(start) if start else {}
    given: dict[str, Any] = {key: value for key, value in overrides.items() if is_given(value)}
    chosen, changes = given.pop("models", None), dict(given.pop("set", {}))
    predictions = {label: {PREDICTIONS: str(path)} for label, path in given.pop("predictions", {}).items()}
    if "top" in given:
        changes["ranking.k"] = given.pop("top")
    changes = {
        f"split.{key}": given.pop(key) for key in ("protocol", "repeats", "seed") if key in given
    } | changes

    if "dataset" in changes:
        given["dataset"] = changes.pop("dataset")
    if "dataset" in given and not (
        isinstance(given["dataset"], str) and given["dataset"] == str(values.get("dataset"))
    ):
        values.pop("published", None)  # Those figures are for other ratings.
        values.pop("title", None)
    split = values.get("split")
    if isinstance(split, dict) and changes.get("split.protocol", split.get("protocol")) != split.get(
        "protocol"
    ):
        values["split"] = {key: split[key] for key in ("repeats", "seed") if key in split}
        values.pop("published", None)
    values |= given

    listed = labelled_models(values.get("models") or {}, where)
    models = labelled_models(chosen, where) if isinstance(chosen, Mapping) else _choose(listed, chosen)
    values["models"] = (models or labelled_models(list(default_models), where)) | labelled_models(
        predictions, where
    )
    tune = values.get("tune")
    for section in values.get("published"), tune.get("search") if isinstance(tune, dict) else None:
        if isinstance(section, dict):
            for dropped in listed.keys() - models.keys():
                section.pop(dropped, None)
    for key, value in changes.items():
        _set(values, key, value)
    values["models"] = labelled_models(values["models"], where)
    if values.get("ranking") is not None and all(
        spec["model"] != "most-rated" for spec in values["models"].values()
    ):
        values["models"].setdefault("most-rated", {"model": "most-rated"})
    config = Config.parse(values, where)
    config.entries()
    return config


def _choose(listed: dict[str, dict[str, Any]], names: Sequence[str] | None) -> dict[str, dict[str, Any]]:
    if not names:
        return listed
    chosen: dict[str, dict[str, Any]] = {}
    for name in [names] if isinstance(names, str) else names:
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
        values[last] = value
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
            raise PlsaError(f"--set {key}: no model here has the setting '{key}'. {suggest(key, choices)}")
        for label, names in known.items():
            if setting in names:
                models[label][setting] = value


def _settings_of(spec: dict[str, Any]) -> Sequence[str]:
    if spec["model"] == PREDICTIONS or outside.is_outside(str(spec["model"])):
        return [key for key in spec if key != "model"]
    return list(registry.model_type(str(spec["model"])).settings_type.model_fields)
