"""The regression on the published numbers."""

import pytest

import plsa_cli as plsa

TABLE_2 = {"Proposed": (0.9052, 0.7094), "Hofmann": (0.9471, 0.7395), "Pop": (0.9877, 0.7892)}


def test_table_2_is_reproduced(real_data):
    real_data("movielens")
    evaluation = plsa.evaluate("movielens")
    assert (evaluation.data.protocol, len(evaluation.data.seeds)) == ("leave-one-out", 20)
    ours = evaluation.to_frame().set_index("name")
    for name, (rmse, mae) in TABLE_2.items():
        assert (ours.rmse[name], ours.mae[name]) == pytest.approx((rmse, mae), abs=0.01)
        assert ours.rmse["Pop"] - ours.rmse[name] == pytest.approx(TABLE_2["Pop"][0] - rmse, abs=0.01)
        assert (ours.rmse_published[name], ours.mae_published[name]) == (rmse, mae)
