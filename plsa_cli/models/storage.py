"""Model files: safetensors arrays and JSON metadata, with no code in them."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from plsa_cli import __version__
from plsa_cli.arrays import Array
from plsa_cli.errors import PlsaError
from plsa_cli.files import replacing
from plsa_cli.models import registry
from plsa_cli.models.contract import Parameters
from plsa_cli.models.convergence import Convergence
from plsa_cli.models.index import Index, Training
from plsa_cli.models.migration import from_version_1
from plsa_cli.models.model import Model, Recipe, fault_of
from plsa_cli.schema import Schema

FORMAT_VERSION = 2


class _Header(Schema):
    model: str
    settings: dict[str, Any]
    training: Training
    convergence: Convergence
    user_ids: list[str] = Field(min_length=1)
    rater_ids: list[str] | None
    """Only if they are not the users."""
    item_ids: list[str] = Field(min_length=1)
    titles: dict[str, str]
    holds: list[Literal["values", "times"]]
    """What the file holds of the training ratings, beside who rated what."""


def _arrays_of(parameters: Parameters, prefix: str = "") -> dict[str, Array]:
    arrays = parameters.by_key(prefix)
    for number, member in enumerate(parameters.members):
        arrays |= _arrays_of(member, f"{prefix}{number}/")
    return arrays


def _parameters_of(recipe: Recipe, index: Index, arrays: dict[str, Array], prefix: str = "") -> Parameters:
    kind, settings = recipe
    members = [
        _parameters_of(Recipe(*member), index, arrays, f"{prefix}{number}/")
        for number, member in enumerate(kind.member_kinds(settings, index))
    ]
    return kind.from_keys(arrays, prefix, (settings, index), settings=settings, index=index, members=members)


def checksum(arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].dtype}{arrays[name].shape}".encode())
        digest.update(arrays[name].reshape(-1).data)
    return digest.hexdigest()


def write_arrays(arrays: dict[str, Array], path: Path) -> None:
    metadata = {
        "format": "plsa-model",
        "format_version": str(FORMAT_VERSION),
        "written_by": f"plsa {__version__}",
        "sha256": checksum(arrays),
    }
    with replacing(path) as scratch:
        try:
            save_file(arrays, scratch, metadata)
        except SafetensorError as error:
            raise OSError(str(error)) from error


def check_target(path: Path) -> None:
    """A slip of the hand must not put a model in place of someone's ratings."""
    if path.is_dir():
        raise PlsaError(f"{path} is a folder. Name the model file, such as {path / 'model.plsa'}.")
    if path.is_file() and path.stat().st_size and not is_model_file(path):
        raise PlsaError(f"{path} exists and is not a model file. Choose another name, such as model.plsa.")


def check_own(names: Iterable[str]) -> None:
    for name in names:
        if name not in registry.MODELS:
            raise PlsaError(
                f"{name} is not one of plsa's own models. A model file never names code, so it cannot be saved."
            )


def save(model: Model, path: Path) -> None:
    check_own(part.name for part in (model.parameters, *model.parameters.members))
    check_target(path)
    index = model.index
    header = _Header(
        model=model.name,
        settings=model.settings.model_dump(mode="json"),
        training=index.training,
        convergence=model.parameters.convergence,
        user_ids=list(index.user_ids),
        rater_ids=list(index.rater_ids) if index.serves_newcomers else None,
        item_ids=list(index.item_ids),
        titles=dict(index.titles),
        holds=[what for what in ("values", "times") if getattr(index, f"rated_{what}") is not None],
    )
    # The ids can outgrow the 100 MB that safetensors allows for metadata, so the header is an array.
    arrays = {"header": np.frombuffer(header.model_dump_json().encode(), np.uint8)}
    write_arrays(arrays | index.by_key() | _arrays_of(model.parameters), path)


def _damaged(path: Path, cause: object) -> PlsaError:
    return PlsaError(f"{path} is a damaged model file: {cause}. Copy it again, or train it again.")


def _read_arrays(path: Path) -> tuple[dict[str, Array], str]:
    if not path.is_file():
        raise PlsaError(f"{path}: no such model file. `plsa train` writes one.")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != "plsa-model":
                raise PlsaError(f"{path} is not a plsa model file. `plsa train` writes one.")
            if metadata.get("format_version") not in ("1", str(FORMAT_VERSION)):
                raise PlsaError(
                    f"{path} has the model format {metadata.get('format_version')}, newer than the format "
                    f"{FORMAT_VERSION} that this plsa reads. Upgrade plsa."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (SafetensorError, OSError, TypeError) as error:
        raise PlsaError(
            f"{path} is not a plsa model file, or it is damaged or cut short ({error})."
        ) from None
    if checksum(arrays) != metadata.get("sha256"):
        raise _damaged(path, "its checksum does not match")
    return arrays, metadata["format_version"]


def _model_of(header: _Header, arrays: dict[str, Array]) -> Model:
    recipe = Recipe.of(header.model, header.settings)
    if recipe.settings.model_dump(mode="json") != header.settings:
        raise ValueError("its settings are not written out in full")
    if any(len(set(ids)) < len(ids) for ids in (header.user_ids, header.item_ids)):
        raise ValueError("an id appears twice")
    user_ids, item_ids = np.array(header.user_ids, object), np.array(header.item_ids, object)
    rater_ids = user_ids if header.rater_ids is None else np.array(header.rater_ids, object)
    ids = {"user_ids": user_ids, "item_ids": item_ids, "rater_ids": rater_ids}
    index = Index.from_keys(
        arrays, "", (header.holds,), training=header.training, titles=header.titles, **ids
    )
    parameters = replace(_parameters_of(recipe, index, arrays), convergence=header.convergence)
    if fault := index.fault(index.sizes) or fault_of(parameters):
        raise ValueError(fault)
    return Model(parameters)


def load(path: Path, titles: Callable[[Array], dict[str, str]] | None = None) -> Model:
    """`titles` gives other titles for the model's item ids."""
    arrays, version = _read_arrays(path)
    with _as_damage(path):
        fields = json.loads(arrays["header"].tobytes())
        if version == "1":
            from_version_1(fields, arrays)
        header = _Header.parse(fields, "header")
    if titles:
        header = header.model_copy(update={"titles": titles(np.array(header.item_ids, object))})
    with _as_damage(path):
        return _model_of(header, arrays)


@contextmanager
def _as_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as missing:
        raise _damaged(path, f"{missing} is missing") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise _damaged(path, str(error).rstrip(".")) from None


def is_model_file(path: Path) -> bool:
    """Whether the file begins as safetensors files do: a length, then JSON."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix == ".plsa" or file.read(9)[4:] == b"\0\0\0\0{"
