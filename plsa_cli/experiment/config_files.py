"""Reading and writing configs as YAML."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from plsa_cli.errors import PlsaError
from plsa_cli.experiment.config import PREDICTIONS, SOURCE_KEYS, labelled_models
from plsa_cli.files import write_text

_MOST_BYTES = 1 << 18
_MOST_VALUES = 20_000


class _Loader(yaml.SafeLoader):
    """Reads 1e-3 as a number. PyYAML alone wants a point in it."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), "+-0123456789"
)


def shipped_configs() -> dict[str, Path]:
    package = Path(__file__).parents[1]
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
            for key, _ in mapping.value:
                if str(key.value) in seen:
                    raise PlsaError(
                        f"{where}, line {key.start_mark.line + 1}: '{key.value}' stands twice. Keep one."
                    )
                seen.add(str(key.value))
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise PlsaError(f"{where}{line}: not valid YAML: {error.problem}.") from None
    except RecursionError:
        raise PlsaError(f"{where} is nested too deeply, or an alias holds itself.") from None
    except PlsaError:
        raise
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        raise PlsaError(f"{where}: not valid YAML: {' '.join(str(error).split())}.") from None


def _paths_in(values: dict[str, Any]) -> list[tuple[dict[str, Any], str]]:
    places = [(values, key) for key in SOURCE_KEYS] + [
        (spec, PREDICTIONS) for spec in values.get("models", {}).values()
    ]
    return [(owner, key) for owner, key in places if isinstance(owner.get(key), str)]


def read(path: Path) -> dict[str, Any]:
    """The config's keys. A relative path in it is tried from the config's own folder first."""
    with path.open("rb") as file:
        content = file.read(_MOST_BYTES + 1)
    values = parse_yaml(content, str(path)) if len(content) <= _MOST_BYTES else None
    if not isinstance(values, dict):
        raise PlsaError(
            f"{path} is not a config: that is up to 256 KiB of YAML, with keys such as dataset and models. "
            "Give a ratings file with --dataset."
        )
    values["models"] = labelled_models(values.get("models") or {}, str(path))
    for owner, key in _paths_in(values):
        if os.path.exists(path.parent / owner[key]):  # noqa: PTH110 (Path.exists raises on odd names)
            owner[key] = str(path.parent / owner[key])
    for spec in values["models"].values():
        module, _, kind = str(spec.get("model")).rpartition(":")
        if module and os.path.exists(source := path.parent / f"{module.removesuffix('.py')}.py"):  # noqa: PTH110
            spec["model"] = f"{source}:{kind}"
    return values


def as_yaml(values: dict[str, Any]) -> str:
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100)


def write(values: dict[str, Any], path: Path) -> None:
    """Paths are written from the config's folder, so that it runs from anywhere."""
    values = yaml.safe_load(as_yaml(values))
    for owner, key in _paths_in(values):
        if Path(owner[key]).exists():
            owner[key] = os.path.relpath(Path(owner[key]).resolve(), path.parent.resolve())
    write_text(path, as_yaml(values))
