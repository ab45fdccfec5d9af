"""A config with `datasets`: one config for each, made of the shared keys and its own."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from plsa_cli.errors import PlsaError
from plsa_cli.experiment.config.schema import Config, copied

_MOST_DATASETS = 100


class Configs(NamedTuple):
    title: str | None
    by_dataset: dict[str, Config]

    def recorded(self) -> dict[str, Any]:
        return together(self.title, {label: config.recorded() for label, config in self.by_dataset.items()})


def together(title: str | None, by_dataset: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    return ({"title": title} if title else {}) | {"datasets": dict(by_dataset)}


def labelled_datasets(datasets: Any, where: str) -> dict[str, dict[str, Any]]:
    """Write out the short forms: a list of names, `label: name`, and a label that is the set's name."""
    if isinstance(datasets, list | tuple) and all(isinstance(name, str | Path) for name in datasets):
        names = list(map(str, datasets))
        for name in {name for name in names if names.count(name) > 1}:
            raise PlsaError(
                f"{where}: datasets names '{name}' twice. To use it in two ways, give each a label."
            )
        datasets = dict.fromkeys(names)
    if not (isinstance(datasets, Mapping) and 1 <= len(datasets) <= _MOST_DATASETS):
        raise PlsaError(
            f"{where}: datasets should be a list of 1 to {_MOST_DATASETS} names, such as [ml-100k, ratings.csv], or "
            "labels with keys, such as {Films: {dataset: ml-100k, filter: {core: 5}}}."
        )
    written_out = {}
    for label, own in datasets.items():
        if not str(label):
            raise PlsaError(f"{where}: a label in datasets is empty.")
        keys = copied(own) if isinstance(own, Mapping) else {} if own is None else {"dataset": own}
        written_out[str(label)] = {"dataset": str(label)} | keys
    return written_out


def under_protocol(split: Any, protocol: Any) -> Any:
    """A protocol's own keys do not carry over to another."""
    if isinstance(split, dict) and protocol not in (None, split.get("protocol", "random")):
        return {key: split[key] for key in ("repeats", "seed") if key in split}
    return split


def merged(shared: dict[str, Any], own: dict[str, Any], label: str) -> dict[str, Any]:
    """A data set's own keys take the place of the shared ones. Its `split` and `tune` are added to theirs."""
    values = copied(shared) | {"title": shared.get("title") and f"{shared['title']}: {label}"}
    if isinstance(own.get("split"), dict):
        values["split"] = under_protocol(values.get("split"), own["split"].get("protocol"))
    if (
        "models" in own
        and isinstance(tune := values.get("tune"), dict)
        and isinstance(tune.get("search"), dict)
    ):
        tune["search"] = {name: space for name, space in tune["search"].items() if name in own["models"]}
    for key, value in copied(own).items():
        values[key] = added(key, values.get(key), value)
    return values


def added(key: str, earlier: Any, later: Any) -> Any:
    adds = key in ("split", "tune") and isinstance(earlier, dict) and isinstance(later, dict)
    return earlier | later if adds else later


def file_name(text: str) -> str:
    return re.sub(r"[\W_]+", "-", text.lower())[:60].strip("-") or "model"


def file_names(labels: Iterable[str]) -> dict[str, str]:
    """A name of its own for each label."""
    names: dict[str, str] = {}
    for label in labels:
        name, number = file_name(label), 1
        while name in (*names.values(), "trials"):
            name = f"{file_name(label)}-{(number := number + 1)}"
        names[label] = name
    return names
