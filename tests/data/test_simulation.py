import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from plsa_cli.data.simulation import Simulation, simulate


@given(st.integers(2, 60), st.integers(2, 60), st.floats(0.01, 0.5), st.integers(0, 99))
def test_any_shape_gives_that_many_distinct_pairs_on_the_scale(users, items, density, seed):
    count = max(int(users * items * density), 1)
    spec = Simulation(users=users, items=items, ratings=count, low=-1, high=2, step=0.5, seed=seed)
    ratings = simulate(spec).ratings
    assert len(set(zip(ratings.users, ratings.items, strict=True))) == len(ratings) == count
    assert set(ratings.values) <= set(np.arange(-1, 2.5, 0.5))
    assert ratings.checksum == simulate(spec).ratings.checksum
    assert ratings.caveat == "simulated"
