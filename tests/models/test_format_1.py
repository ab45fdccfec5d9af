"""Model files of format version 1, fitted to simulated ratings, still give the predictions that they gave."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plsa_cli as plsa

FOLDER = Path(__file__).with_name("format-1")
EXPECTED = json.loads((FOLDER / "predictions.json").read_text())
PAIRS = pd.DataFrame(
    {
        "user": ["1", "2", "3", "new", "4"],
        "item": ["1", "5", "new", "2", "7"],
        "time": [9.7e8, 1e9, 1e9, 1e9, None],
    }
)


@pytest.mark.parametrize("name", EXPECTED)
def test_an_old_file_opens_whole(name):
    model = plsa.load(FOLDER / f"{name}.plsa")
    np.testing.assert_allclose(model.predict(PAIRS).prediction, EXPECTED[name], atol=1e-4)
    lists = model.for_newcomers(pd.DataFrame({"item": ["1", "2"], "rating": [5, 1]})).recommend(top=3)
    assert lists.title.tolist() == [f"Item {item}" for item in lists.item]
    assert len(set(lists.item) - {"1", "2"}) == 3
