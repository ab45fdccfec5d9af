import math

import pytest

from plsa_cli.experiment.tune.search import Search


def bowl(points, stage):
    return [math.log(p["x"] / 2.9) ** 2 + math.log(p["n"] / 11) ** 2 + (p["kind"] != "b") for p in points]


@pytest.mark.parametrize("start", [1.0, None])
@pytest.mark.parametrize("method", ["grid", "optuna"])
def test_a_search_finds_the_bottom_of_a_bowl_between_its_grid_points(method, start):
    space = {"x": (0.5, 2.0, 8.0), "n": (2, 8, 32), "kind": ("a", "b")}
    search = Search(
        {"x": start, "n": 2, "kind": "a"},
        space,
        lambda points, stage: bowl([p | {"x": p["x"] or 50} for p in points], stage),
    )
    search.grid_and_zoom() if method == "grid" else search.optuna(80, seed=0)
    assert search.best.point == {"x": pytest.approx(2.9, rel=0.2), "n": pytest.approx(11, abs=2), "kind": "b"}
    assert isinstance(search.best.point["n"], int)


def test_the_finalists_are_judged_without_short_cuts():
    def scorer(points, stage):
        return [(point["x"] - (3 if stage == "final" else 2)) ** 2 + (stage == "final") for point in points]

    search = Search({"x": 1}, {"x": range(1, 9)}, scorer)
    search.grid_and_zoom()
    assert search.best.point == {"x": 2}
    search.decide_among_best()
    assert search.best == ("final", {"x": 3}, 1)
