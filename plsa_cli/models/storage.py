"""Model files: safetensors arrays and JSON metadata, with no code in them."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from plsa_cli import __version__
from plsa_cli.arrays import Array
from plsa_cli.errors import PlsaError
from plsa_cli.files import replacing
from plsa_cli.models.base import Model
from plsa_cli.models.registry import create
from plsa_cli.models.training import Training
from plsa_cli.schema import Schema

FORMAT_VERSION = 1


class _Header(Schema):
    model: str
    settings: dict[str, Any]
    training: Training
    history: list[float]
    user_ids: list[str] = Field(min_length=1)
    rater_ids: list[str] | None
    """Only if they are not the users."""
    item_ids: list[str] = Field(min_length=1)
    titles: dict[str, str]


def _walk(model: Model, prefix: str = "") -> Iterator[tuple[str, Model]]:
    yield prefix, model
    for name, part in model.parts().items():
        yield from _walk(part, f"{prefix}{name}/")


def checksum(arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].dtype}{arrays[name].shape}".encode())
        digest.update(arrays[name].reshape(-1).data)
    return digest.hexdigest()


def _own_arrays(model: Model, prefix: str) -> list[str]:
    """The parts of a model share its record of who rated what."""
    return [array.name for array in model.stored() if not (prefix and array.name in vars(Model))]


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


def save(model: Model, path: Path) -> None:
    check_target(path)
    header = _Header(
        model=model.name,
        settings=model.settings.model_dump(mode="json"),
        training=model.training,
        history=model.history,
        user_ids=list(model.user_ids),
        rater_ids=None if model.rater_ids is model.user_ids else list(model.rater_ids),
        item_ids=list(model.item_ids),
        titles=dict(model.titles),
    )
    # The ids can outgrow the 100 MB that safetensors allows for metadata, so the header is an array.
    arrays = {"header": np.frombuffer(header.model_dump_json().encode(), np.uint8)}
    for prefix, part in _walk(model):
        arrays |= {prefix + name: getattr(part, name) for name in _own_arrays(part, prefix)}
    write_arrays(arrays, path)


def _damaged(path: Path, cause: object) -> PlsaError:
    return PlsaError(f"{path} is a damaged model file: {cause}. Copy it again, or train it again.")


def _read_arrays(path: Path) -> dict[str, Array]:
    if not path.is_file():
        raise PlsaError(f"{path}: no such model file. `plsa train` writes one.")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != "plsa-model":
                raise PlsaError(f"{path} is not a plsa model file. `plsa train` writes one.")
            if metadata.get("format_version") != str(FORMAT_VERSION):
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
    return arrays


def load(path: Path) -> Model:
    arrays = _read_arrays(path)
    try:
        header = _Header.parse(json.loads(arrays["header"].tobytes()), "header")
        model = create(header.model, header.settings)
        model.training, model.history, model.titles = header.training, header.history, header.titles
        model.user_ids, model.item_ids = np.array(header.user_ids, object), np.array(header.item_ids, object)
        model.rater_ids = model.user_ids if header.rater_ids is None else np.array(header.rater_ids, object)
        for prefix, part in _walk(model):
            part.share_with(model)
            vars(part).update(
                {
                    name: np.require(arrays[prefix + name], None, ["C", "W"])
                    for name in _own_arrays(part, prefix)
                }
            )
    except KeyError as missing:
        raise _damaged(path, f"the array {missing} is missing") from None
    except (ValueError, RecursionError) as error:
        raise _damaged(path, str(error).rstrip(".")) from None
    if any(len(set(ids)) < len(ids) for ids in (header.user_ids, header.item_ids)):
        raise _damaged(path, "an id stands twice")
    if fault := model.fault():
        raise _damaged(path, fault)
    return model


def is_model_file(path: Path) -> bool:
    """Whether the file begins as safetensors files do: a length, then JSON."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix == ".plsa" or file.read(9)[4:] == b"\0\0\0\0{"
