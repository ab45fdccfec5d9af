from dataclasses import replace

import numpy as np
import pytest

from plsa_cli.errors import PlsaError
from plsa_cli.models.model import Recipe
from tests.samples import held_out_rmse, simulated


def test_a_blend_of_two_halves_beats_each():
    members = ["user-mean", "pop"]
    assert (
        held_out_rmse("blend", simulated(), members=members)
        < min(held_out_rmse(name, simulated()) for name in members) - 0.02
    )


def test_a_member_that_learns_the_ratings_by_heart_earns_no_weight():
    noise = replace(simulated(), values=np.random.default_rng(0).normal(size=9000), scale=None)
    parrot = {
        "model": "factors",
        "user_penalty": 0,
        "item_penalty": 0,
        "factor_shrinkage": 0,
        "max_iterations": 100,
    }
    blend = Recipe.of("blend", {"members": ["global-mean", parrot]}).fit(noise)
    assert blend.parameters.members[1].convergence.histories[0][-1] < 0.1
    assert np.abs(blend.parameters.weights[:, 1]).max() < 0.2


def test_the_default_members_do_without_times():
    assert "time-factors" in [
        member.name for member in Recipe.of("blend").fit(simulated()).parameters.members
    ]
    timeless = Recipe.of("blend").fit(replace(simulated(), times=None))
    assert "time-factors" not in [member.name for member in timeless.parameters.members]


@pytest.mark.parametrize(
    ("members", "cause"),
    [(["blend"], "another blend"), (["popp"], "'pop'"), ([{"model": "knn", "k": 3}], "unknown key 'k'")],
)
def test_a_bad_member_is_named(members, cause):
    with pytest.raises(PlsaError, match=cause):
        Recipe.of("blend", {"members": members})
