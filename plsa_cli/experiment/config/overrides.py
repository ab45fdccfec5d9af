"""Making one config from a file, flags and `--set`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from plsa_cli.data.catalogue.known import CATALOGUE
from plsa_cli.data.reading.options import ReadingOptions
from plsa_cli.data.sources import Source
from plsa_cli.data.splits import SplitSettings
from plsa_cli.errors import PlsaError, suggest
from plsa_cli.experiment.config import files as config_files
from plsa_cli.experiment.config.schema import PREDICTIONS, SOURCE_KEYS, Config, labelled_models
from plsa_cli.experiment.external import classes
from plsa_cli.models import registry
from plsa_cli.models.contract import PredictsRatings

PAPER_SETS = "movielens", "eachmovie"
_KEYS = {"protocol": "split.protocol", "repeats": "split.repeats", "seed": "split.seed", "top": "ranking.k"}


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


def configure(
    start: Path | Config | None, overrides: Overrides, default_models: Sequence[str], events: bool = False
) -> Config:
    for key in overrides.keys() - Overrides.__annotations__.keys():
        raise PlsaError(f"Unknown option '{key}'. {suggest(key, Overrides.__annotations__)}")
    where = str(start) if isinstance(start, Path) else "settings"
    values, changes = _values_of(start), _changes(overrides)
    _drop_outdated(values, changes)
    _pick_models(values, overrides, default_models, where)
    for key, value in changes.items():
        _set(values, key, value)
    values["models"] = models = labelled_models(values["models"], where)
    if values.get("ranking") is None and (events or any(map(_only_ranks, models.values()))):
        values["ranking"] = {}
    _add_standard_test(values)
    if values.get("ranking") is not None and "most-rated" not in [spec["model"] for spec in models.values()]:
        models.setdefault("most-rated", {"model": "most-rated"})
    config = Config.parse(values, where)
    config.entries()  # Checks every model's settings.
    return config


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


def _values_of(start: Path | Config | None) -> dict[str, Any]:
    if isinstance(start, Config):
        return start.model_dump(exclude=set(SOURCE_KEYS)) | {key: getattr(start, key) for key in SOURCE_KEYS}
    return config_files.read(start) if start else {}


def _changes(overrides: Overrides) -> dict[str, Any]:
    """Each flag as the dotted key that it sets. `--set` comes last, and so wins."""
    flags = {flag: value for flag, value in overrides.items() if is_given(value)}
    changes = {
        _KEYS.get(flag, flag): value
        for flag, value in flags.items()
        if flag not in ("models", "predictions", "set")
    }
    return changes | dict(overrides.get("set") or {})


def _drop_outdated(values: dict[str, Any], changes: dict[str, Any]) -> None:
    """A title and published figures are for the config's own ratings and protocol, as are the protocol's keys."""
    dataset, split = changes.get("dataset"), values.get("split")
    if dataset is not None and not (isinstance(dataset, str) and dataset == str(values.get("dataset"))):
        values.pop("published", None)
        values.pop("title", None)
    if isinstance(split, dict) and changes.get("split.protocol") not in (None, split.get("protocol")):
        values["split"] = {key: split[key] for key in ("repeats", "seed") if key in split}
        values.pop("published", None)


def _pick_models(values: dict[str, Any], overrides: Overrides, defaults: Sequence[str], where: str) -> None:
    listed, chosen = labelled_models(values.get("models") or {}, where), overrides.get("models")
    models = labelled_models(chosen, where) if isinstance(chosen, Mapping) else _choose(listed, chosen)
    files = {label: {PREDICTIONS: str(path)} for label, path in (overrides.get("predictions") or {}).items()}
    values["models"] = (models or labelled_models(list(defaults), where)) | labelled_models(files, where)
    tune = values.get("tune")
    for by_label in values.get("published"), tune.get("search") if isinstance(tune, dict) else None:
        if isinstance(by_label, dict):
            for dropped in listed.keys() - models.keys():
                by_label.pop(dropped, None)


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
            hint = registry.former_default(key) if "auto" in known else None
            raise PlsaError(
                f"--set {key}: no model here has the setting '{key}'. {hint or suggest(key, choices)}"
            )
        for label, names in known.items():
            if setting in names:
                models[label][setting] = value


def _settings_of(spec: dict[str, Any]) -> Sequence[str]:
    if spec["model"] == PREDICTIONS or classes.is_outside(str(spec["model"])):
        return [key for key in spec if key != "model"]
    return list(registry.kind_of(str(spec["model"])).settings_type().model_fields)
