"""The kernels of the list models, against NumPy in float64: some ARM cores spoil its float32 products."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from plsa_cli.kernels import cooccurrence, products
from plsa_cli.kernels.inverse import invert
from plsa_cli.kernels.layout import Rows
from plsa_cli.models.moments import _IS_ARM

shapes = given(st.integers(1, 40), st.integers(1, 70), st.integers(0, 99))


def sparse(height, width, seed):
    rng = np.random.default_rng(seed)
    matrix = (rng.random((height, width)) * (rng.random((height, width)) < 0.3)).astype(np.float32)
    packed = csr_array(matrix)
    rows = Rows(packed.indptr.astype(np.int64), packed.indices.astype(np.int32), packed.data)
    return matrix.astype(float), rows


def unpacked(rows, width):
    return csr_array((rows.values, rows.columns, rows.starts), (len(rows.starts) - 1, width)).toarray()


@shapes
def test_products(height, width, seed):
    (left, left_rows), (right, right_rows) = sparse(height, width, seed), sparse(width, width, seed + 1)
    dense = right.astype(np.float32)
    np.testing.assert_allclose(products.times_dense(left_rows, dense), left @ right, atol=1e-5)
    np.testing.assert_allclose(products.times_dense_on_all_cores(left_rows, dense), left @ right, atol=1e-5)
    np.testing.assert_allclose(products.times_sparse(left_rows, right_rows), left @ right, atol=1e-5)
    np.testing.assert_allclose(cooccurrence.dense_gram(left_rows, width), left.T @ left, atol=1e-5)


@shapes
def test_scaling_and_peaks(height, width, seed):
    scores = np.random.default_rng(seed).standard_normal((height, width), np.float32)
    norms = np.linalg.norm(scores, axis=1, keepdims=True)
    np.testing.assert_allclose(products.norms_of(scores), norms[:, 0], rtol=1e-5)
    np.testing.assert_array_equal(
        unpacked(products.peaks_of(scores, 0.2), width), scores * (scores > 0.2 * norms)
    )
    expected = np.sign(scores) * np.log2(1 + np.abs(scores) / norms)
    np.testing.assert_allclose(products.signed_logs(scores, norms[:, 0]), expected, atol=1e-3)


@shapes
def test_the_strongest_products(height, width, seed):
    (matrix, rows), scales = sparse(height, width, seed), np.linspace(1, 2, width)
    full = matrix.T @ matrix * scales * (1 - np.eye(width))
    kept = unpacked(cooccurrence.strongest_products(rows.transposed(width), rows, scales, 5), width)
    np.testing.assert_allclose(kept[kept > 0], full[kept > 0], rtol=1e-5)
    np.testing.assert_allclose(kept.sum(1), np.sort(full)[:, -5:].sum(1), rtol=1e-5)


def test_followers_by_hand():
    histories = Rows(np.array([0, 3, 5]), np.array([0, 1, 2, 1, 0], np.int32), np.ones(5, np.float32))
    followers = cooccurrence.strongest_followers(histories, np.array([1, 0, 10], np.float32), 3, 3)
    assert unpacked(followers, 3).tolist() == [[0, 11, 0], [11, 0, 10], [0, 1, 0]]


@pytest.mark.parametrize("size", [1, 17, 512, 1100])
def test_the_inverse(size):
    factor = np.random.default_rng(0).standard_normal((size, size))
    matrix = (factor @ factor.T / size + np.eye(size)).astype(np.float32)
    expected = np.linalg.inv(matrix.astype(float))
    with np.errstate(all="ignore" if _IS_ARM else None):  # Those cores also raise false flags.
        invert(matrix)
    np.testing.assert_allclose(matrix, expected, atol=1e-5)
