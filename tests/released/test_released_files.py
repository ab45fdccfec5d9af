"""What version 0.1.0 wrote, from simulated ratings, opens whole. Never write these files again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plsa_cli as plsa

FOLDER = Path(__file__).parent
EXPECTED = {
    f"{kind}/{name}": predictions
    for kind in ("defaults", "variants")
    for name, predictions in json.loads((FOLDER / kind / "predictions.json").read_text()).items()
}
PAIRS = pd.DataFrame(
    {
        "user": ["1", "2", "3", "new", "4"],
        "item": ["1", "5", "new", "2", "7"],
        "time": [9.7e8, 1e9, 1e9, 1e9, None],
    }
)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_opens_whole_and_can_be_saved_again(name, tmp_path):
    plsa.load(FOLDER / f"{name}.plsa").save(tmp_path / "again.plsa")
    for path in FOLDER / f"{name}.plsa", tmp_path / "again.plsa":
        model = plsa.load(path)
        np.testing.assert_allclose(model.predict(PAIRS).prediction, EXPECTED[name], atol=1e-4)
        newcomer = pd.DataFrame({"user": "new", "item": ["1", "2"], "rating": [5, 1]})
        lists = model.for_newcomers(newcomer).recommend(top=3)
        assert lists.title.tolist() == [f"Item {item}" for item in lists.item]
        assert len(set(map(str, lists.item)) - {"1", "2"}) == 3


@pytest.fixture
def study(tmp_path):
    return shutil.copytree(FOLDER / "study", tmp_path / "study")


@pytest.mark.parametrize("config", ["tuned.yaml", "rerun.yaml"])
def test_a_config_gives_the_results_beside_it(study, config):
    stored = json.loads((study / "tuned/results.json").read_text())
    again = plsa.evaluate(
        study / "tuned" / config, out=study / "tuned" if config == "tuned.yaml" else None
    ).to_dict()
    assert again["data"]["checksum"] == stored["data"]["checksum"]
    for ours, theirs in zip(again["results"], stored["results"], strict=True):
        assert ours.keys() >= theirs.keys()
        # A blend's weights have another prior now, which shows on 13 held-out ratings.
        assert ours["rmse"] == pytest.approx(theirs["rmse"], abs=0.03 if ours["model"] == "blend" else 1e-4)


def test_a_split_is_drawn_again(study):
    (folder,) = plsa.split(study / "split/split.yaml", out=study / "again")
    for name in "train.csv", "validation.csv", "test.csv":
        assert (folder / name).read_text() == (study / "split/repeat-01" / name).read_text()


def test_a_splits_small_times_are_seconds(study):
    test = study / "split/repeat-01/test.csv"
    pd.read_csv(test).assign(time=lambda rows: rows.index + 1).to_csv(test, index=False)
    assert plsa.describe(test)["seconds"][0] == 1
