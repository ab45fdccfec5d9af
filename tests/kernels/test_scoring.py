import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from plsa_cli.kernels.layout import group
from plsa_cli.kernels.scoring import best_of_rows


@given(st.lists(st.sampled_from([-np.inf, -1, 0, 0.5, 2, 3]), min_size=1, max_size=70), st.integers(1, 20))
def test_best_of_rows_is_a_stable_sort_without_the_excluded(scores, top):
    expected = sorted((at for at, score in enumerate(scores) if score > -np.inf), key=lambda at: -scores[at])
    columns, _ = best_of_rows(np.array([scores]), top)
    assert columns[0].tolist() == (expected + [-1] * top)[:top]


@given(st.lists(st.integers(0, 5), max_size=40))
def test_group_is_a_stable_sort(keys):
    starts, order = group(np.array(keys, np.int32), 6)
    assert order.tolist() == sorted(range(len(keys)), key=keys.__getitem__)
    assert np.diff(starts).tolist() == [keys.count(key) for key in range(6)]
