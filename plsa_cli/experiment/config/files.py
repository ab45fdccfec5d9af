"""Reading and writing configs as YAML."""

import copy
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from plsa_cli.data.catalogue.known import CATALOGUE
from plsa_cli.errors import PlsaError
from plsa_cli.experiment.config.datasets import labelled_datasets
from plsa_cli.experiment.config.schema import PREDICTIONS, SOURCE_KEYS, labelled_models
from plsa_cli.experiment.external.classes import specs_in
from plsa_cli.files import exists
from plsa_cli.models.migration import drop_idle_settings

_MOST_BYTES = 1 << 18
_MOST_VALUES = 20_000


_INT, _FLOAT, _TEXT = (f"tag:yaml.org,2002:{kind}" for kind in ("int", "float", "str"))
_TEXT_KEYS = {"title", "columns", "models", "datasets", *SOURCE_KEYS}


class _Loader(yaml.SafeLoader):
    pass


class _Dumper(yaml.SafeDumper):
    pass


# Numbers as in YAML 1.2. PyYAML alone reads 010 as 8 and 1:30 as 90, and 1e-3 as text.
for _kind in _Loader, _Dumper:
    _kind.yaml_implicit_resolvers = {
        first: [
            (tag, re.compile(f"(?!.*:)(?:{form.pattern})", form.flags) if tag in (_INT, _FLOAT) else form)
            for tag, form in forms
        ]
        for first, forms in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    _kind.add_implicit_resolver(_INT, re.compile(r"[-+]?\d+$"), "+-0123456789")
    _kind.add_implicit_resolver(_FLOAT, re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), "+-0123456789")
_Loader.add_constructor(_INT, lambda _, node: int(node.value, 0 if re.search("[xb]", node.value) else 10))


def _keep_as_typed(node: yaml.Node) -> None:
    if isinstance(node, yaml.ScalarNode) and not node.tag.endswith((":null", ":merge")):
        node.tag = _TEXT
    for entry in node.value if isinstance(node, yaml.SequenceNode) else []:
        if isinstance(entry, yaml.ScalarNode):
            entry.tag = _TEXT


def shipped_configs() -> dict[str, Path]:
    package = Path(__file__).parents[2]
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find(config: str | Path) -> Path:
    """A file, or else a config that ships with plsa, as `NAME` or `configs/NAME.yaml`."""
    path = Path(config)
    if path.exists() and not path.is_dir():
        return path
    shipped = shipped_configs()
    if path.stem in shipped and path.as_posix() in (path.stem, f"configs/{path.stem}.yaml"):
        return shipped[path.stem]
    raise PlsaError(f"{config}: no such config file. Give a path, or one of: {', '.join(shipped)}.")


def _nodes(node: yaml.Node) -> Iterator[yaml.Node]:
    yield node
    if isinstance(node, yaml.CollectionNode):
        for child in node.value:
            for part in child if isinstance(child, tuple) else [child]:
                yield from _nodes(part)


def parse_yaml(text: str | bytes, where: str) -> Any:
    """Like safe_load, but refusing a repeated key, and aliases that multiply out of bounds."""
    try:
        root = yaml.compose(text, _Loader)
        nodes = list(islice(_nodes(root), _MOST_VALUES + 1)) if root else []
        if len(nodes) > _MOST_VALUES:
            raise PlsaError(f"{where} holds more than {_MOST_VALUES:,} values, with its aliases written out.")
        for mapping in (node for node in nodes if isinstance(node, yaml.MappingNode)):
            seen = set()
            for key, value in mapping.value:
                if str(key.value) in seen:
                    line = key.start_mark.line + 1
                    raise PlsaError(f"{where}, line {line}: '{key.value}' appears twice. Keep one.")
                seen.add(str(key.value))
                # Labels, titles and paths are text, though `no` and `0.10` look like something else.
                if isinstance(key, yaml.ScalarNode) and not key.tag.endswith(":merge"):
                    key.tag = _TEXT
                if mapping is root and str(key.value) in _TEXT_KEYS:
                    _keep_as_typed(value)
        return _Loader("").construct_document(root) if root else None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise PlsaError(f"{where}{line}: not valid YAML: {error.problem}.") from None
    except RecursionError:
        raise PlsaError(f"{where} is nested too deeply, or an alias holds itself.") from None
    except PlsaError:
        raise
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        raise PlsaError(f"{where}: not valid YAML: {' '.join(str(error).split())}.") from None


def parse_value(key: str, text: str) -> Any:
    """Of `--set key=text`."""
    value = parse_yaml(text, f"--set {key}")
    return text.strip() if key in _TEXT_KEYS and isinstance(value, int | float) else value


def _parts(values: dict[str, Any]) -> list[dict[str, Any]]:
    return [values, *values.get("datasets", {}).values()]


def _specs_in(values: dict[str, Any]) -> list[dict[str, Any]]:
    return [spec for part in _parts(values) for spec in part.get("models", {}).values()]


def _specs_and_members(values: dict[str, Any]) -> list[dict[str, Any]]:
    return [spec for whole in _specs_in(values) for spec in specs_in(whole)]


def _paths_in(values: dict[str, Any]) -> list[tuple[dict[str, Any], str]]:
    places = [(part, key) for part in _parts(values) for key in SOURCE_KEYS]
    places += [(spec, PREDICTIONS) for spec in _specs_in(values)]
    return [(owner, key) for owner, key in places if isinstance(owner.get(key), str)]


def _classes_in(values: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str, str]]:
    """Each spec that names a class of the user's, the file that it may be in, and the class."""
    for spec in _specs_and_members(values):
        module, _, kind = str(spec["model"]).rpartition(":")
        if module:
            yield spec, f"{module.removesuffix('.py')}.py", kind


def _is_path(source: str, folder: Path) -> bool:
    """Results have a folder for each data set, which may bear a known set's name."""
    return exists(folder / source) and not (
        source in (*CATALOGUE, "simulated") and (folder / source).is_dir()
    )


def read(path: Path) -> dict[str, Any]:
    """The config's keys. A relative path in it is tried from the config's own folder first."""
    with path.open("rb") as file:
        content = file.read(_MOST_BYTES + 1)
    try:
        values = parse_yaml(content, str(path)) if len(content) <= _MOST_BYTES else None
    except PlsaError:
        if path.suffix.lower() in (".yaml", ".yml"):
            raise
        values = None
    if not isinstance(values, dict):
        raise PlsaError(
            f"{path} is not a config: that is up to 256 KiB of YAML, with keys such as dataset and models. "
            "Give a ratings file with --dataset."
        )
    if "datasets" in values:
        values["datasets"] = labelled_datasets(values["datasets"], str(path))
    for part in _parts(values):
        if "models" in part:
            part["models"] = labelled_models(part["models"] or {}, str(path))
    for owner, key in _paths_in(values):
        if _is_path(owner[key], path.parent):
            owner[key] = str(path.parent / owner[key])
    for spec in _specs_and_members(values):
        drop_idle_settings(str(spec["model"]), spec)
    for spec, source, kind in _classes_in(values):
        if exists(path.parent / source):
            spec["model"] = f"{path.parent / source}:{kind}"
    return values


def as_yaml(values: dict[str, Any]) -> str:
    return yaml.dump(
        values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )


def _seen_from(folder: Path, path: str) -> str:
    with suppress(ValueError):  # On Windows there is no way from one drive to another.
        return os.path.relpath(Path(path).resolve(), folder.resolve())
    return str(Path(path).resolve())


def as_file(values: dict[str, Any], folder: Path) -> str:
    """Paths are written from the config's folder, so that it runs from anywhere."""
    values = copy.deepcopy(values)
    for owner, key in _paths_in(values):
        if _is_path(owner[key], Path()):
            owner[key] = _seen_from(folder, owner[key])
    for spec, source, kind in _classes_in(values):
        if exists(source):
            spec["model"] = f"{_seen_from(folder, source)}:{kind}"
    return as_yaml(values)
