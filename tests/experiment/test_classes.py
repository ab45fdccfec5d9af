"""A user's class works wherever ours do, saving aside."""

import json

import numpy as np
import pandas as pd
import pytest

import plsa_cli as plsa
from plsa_cli.errors import PlsaError
from plsa_cli.models import storage
from tests.samples import SMALL, simulated


class UserMeans:
    def __init__(self, shift=0.0):
        self.shift = shift

    def fit(self, ratings):
        assert set(ratings.rating) <= {1, 2, 3, 4, 5}
        self.mean, self.means = ratings.rating.mean(), ratings.groupby("user").rating.mean()

    def predict(self, pairs):
        return pairs.user.map(self.means).fillna(self.mean) + self.shift


class FoldingMeans(UserMeans):
    def fold_in(self, ratings):
        self.means = ratings.groupby("user").rating.mean()


@pytest.mark.parametrize("theirs", [UserMeans, FoldingMeans])
def test_it_is_fitted_and_takes_newcomers(theirs, tmp_path):
    frame = simulated().to_frame()
    model, pairs = plsa.fit(frame, theirs, shift=0.25), pd.DataFrame({"user": ["1", "new"], "item": "2"})
    expected = np.add([frame.rating[frame.user == "1"].mean(), frame.rating.mean()], 0.25)
    newcomer = model.for_newcomers(pd.DataFrame({"user": "new", "item": [1, 3], "rating": [1, 2]}))
    assert newcomer.predict(pairs[1:]).prediction.tolist() == pytest.approx([1.75])
    assert model.predict(pairs).prediction.tolist() == pytest.approx(expected)
    assert len(model.recommend(1)) == 10
    with pytest.raises(PlsaError, match="never names code"):
        model.save(tmp_path / "model.plsa")


def test_under_new_users_a_refit_is_declared():
    results = plsa.evaluate(
        dataset=SMALL, models=[UserMeans, FoldingMeans, "user-mean"], protocol="new-users"
    ).results
    assert [result.is_refitted for result in results] == [True, False, False]
    assert [result.scores["rmse"].mean for result in results[:2]] == pytest.approx(
        [results[2].scores["rmse"].mean] * 2
    )


def test_in_a_blend_it_does_as_our_own(tmp_path):
    ours, theirs = (
        plsa.fit(simulated(), "blend", members=[first, "pop"]) for first in ("user-mean", UserMeans)
    )
    np.testing.assert_allclose(
        theirs.predict(simulated()).prediction, ours.predict(simulated()).prediction, atol=1e-3
    )
    with pytest.raises(PlsaError, match="never names code"):
        theirs.save(tmp_path / "model.plsa")
    models = {"both": {"model": "blend", "members": [FoldingMeans, "pop"]}, "pop": None}
    both, pop = plsa.evaluate(dataset=simulated(), models=models, protocol="new-users").to_frame().rmse
    assert both < pop


def test_a_model_file_cannot_name_a_class_among_its_members(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "planted.py").write_text("open('ran', 'w')")
    plsa.fit(simulated(), "blend", members=["pop"]).save(path := tmp_path / "model.plsa")
    arrays, _ = storage._read_arrays(path)
    header = json.loads(arrays["header"].tobytes())
    header["settings"]["members"] = [{"model": "planted:Model"}]
    storage.write_arrays(arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}, path)
    with pytest.raises(PlsaError, match="damaged"):
        plsa.load(path)
    assert not (tmp_path / "ran").exists()


class Hidden(UserMeans):
    def __init__(self, **options):
        super().__init__(**options)


@pytest.mark.parametrize("theirs", [UserMeans, Hidden])
def test_tuning_starts_from_its_own_defaults(theirs):
    tuning = plsa.tune(dataset=SMALL, models={"mine": theirs}, tune={"search": {"mine": {"shift": [1, 2]}}})
    (result,) = tuning.to_dict()["results"]
    assert result["validation_rmse"] == result["validation_rmse_before"]
    assert result["settings"].get("shift", 0) == 0
