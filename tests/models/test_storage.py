import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from plsa_cli.errors import PlsaError
from plsa_cli.models import storage
from plsa_cli.models.model import Recipe
from plsa_cli.models.registry import MODELS
from tests.samples import ratings_of, simulated


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "whole.plsa"
    storage.save(Recipe.of("baseline").fit(simulated()), path)
    return path


@given(st.data())
def test_a_cut_or_changed_file_is_refused_or_unharmed(saved, data):
    content, path = bytearray(saved.read_bytes()), saved.with_name("hurt.plsa")
    at = data.draw(st.integers(0, len(content) - 1))
    path.write_bytes(content[:at])
    with pytest.raises(PlsaError, match=r"hurt\.plsa"):
        storage.load(path)

    content[at] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content)
    try:
        predictions = storage.load(path).predict(simulated())
    except PlsaError as refusal:
        assert "hurt.plsa" in str(refusal)
    else:
        np.testing.assert_array_equal(predictions, storage.load(saved).predict(simulated()))


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [({}, "not a plsa model file"), ({"format": "plsa-model", "format_version": "3"}, "Upgrade plsa")],
)
def test_a_foreign_or_newer_file_is_refused_by_name(tmp_path, metadata, cause):
    save_file({"weights": np.ones(3)}, tmp_path / "other.plsa", metadata)
    with pytest.raises(PlsaError, match=rf"other\.plsa.*{cause}"):
        storage.load(tmp_path / "other.plsa")


def spoiled(array):
    yield None
    yield array[:-1]
    yield array[None]
    yield np.zeros(array.shape, np.int8)
    if array.dtype.kind == "f":
        yield array + np.nan
    if array.dtype == np.int32:
        yield array + 10**6
        yield -array - 1


@pytest.mark.parametrize("name", MODELS)
def test_arrays_that_disagree_are_refused_even_with_a_right_checksum(tmp_path, name):
    path = tmp_path / "model.plsa"
    storage.save(Recipe.of(name).fit(simulated(30, 20, 200)), path)
    arrays = load_file(path)
    for key in (key for key in arrays if key != "header" and arrays[key].size):
        for array in spoiled(arrays[key]):
            storage.write_arrays({k: v for k, v in (arrays | {key: array}).items() if v is not None}, path)
            with pytest.raises(PlsaError, match="damaged"):
                storage.load(path)


@given(st.lists(st.text(min_size=1).map(str.strip).filter(str.isalnum), min_size=1, max_size=6, unique=True))
def test_any_ids_survive_saving(saved, ids):
    ratings = ratings_of([(user, user + "!", rating) for rating, user in enumerate(ids)])
    storage.save(Recipe.of("pop").fit(ratings), saved.with_name("ids.plsa"))
    loaded = storage.load(saved.with_name("ids.plsa"))
    assert sorted(loaded.index.user_ids) == sorted(ids)
    assert loaded.predict(ratings) == pytest.approx(range(len(ids)), abs=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_no_setting_is_left_to_a_default(tmp_path, name):
    storage.save(Recipe.of(name).fit(simulated(30, 20, 200)), path := tmp_path / "model.plsa")
    arrays = load_file(path)
    header = json.loads(arrays["header"].tobytes())
    assert header["settings"].get("members", True)
    for key in header["settings"]:
        lacking = header | {
            "settings": {other: value for other, value in header["settings"].items() if other != key}
        }
        storage.write_arrays(arrays | {"header": np.frombuffer(json.dumps(lacking).encode(), np.uint8)}, path)
        with pytest.raises(PlsaError, match="not written out in full"):
            storage.load(path)


def test_a_failed_save_keeps_the_old_file(saved, monkeypatch):
    def full_disk(arrays, path, metadata):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(storage, "save_file", full_disk)
    with pytest.raises(PlsaError, match="No space left"):
        storage.save(Recipe.of("pop").fit(simulated()), saved)
    assert saved.read_bytes() == before
    assert not list(saved.parent.glob("*.part"))
