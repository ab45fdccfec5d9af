import ast
from pathlib import Path

import numpy as np
import pytest

import plsa_cli
from plsa_cli.models import moments


@pytest.mark.parametrize("shape", [(7, 16), (7, 48), (81, 16), (301, 64)])
def test_a_gram_matrix_is_the_sum_of_outer_products(shape, monkeypatch):
    rows = np.random.default_rng(0).standard_normal(shape, np.float32)
    expected = sum(np.outer(row, row) for row in rows.astype(float))
    np.testing.assert_allclose(moments.gram_of(rows), expected, atol=1e-3)
    monkeypatch.setattr(moments, "_IS_ARM", True)
    np.testing.assert_allclose(moments.gram_of(rows), expected, atol=1e-3)


def test_sums_over_parts_leave_out_no_row():
    rng = np.random.default_rng(0)
    vectors, counts = rng.standard_normal((9000, 3), np.float32), rng.integers(1, 50, 9000)
    assert len(moments.parts_of(len(vectors))) > 2
    exact = vectors.astype(float)
    np.testing.assert_allclose(moments.scatter_of(vectors), np.einsum("ni,nj->ij", exact, exact), atol=0.05)
    mean, covariance = np.average(exact, 0, counts), np.cov(exact.T, fweights=counts, bias=True)
    np.testing.assert_allclose(moments.second_moments(vectors, counts, around=mean), covariance, atol=1e-6)


def test_no_array_is_multiplied_by_its_own_transpose():
    def is_self_product(node):
        if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult)):
            return False
        left, right = ast.unparse(node.left), ast.unparse(node.right)
        return left == f"{right}.T" or right == f"{left}.T"

    assert not [
        (path.name, node.lineno)
        for path in Path(plsa_cli.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if is_self_product(node)
    ]
