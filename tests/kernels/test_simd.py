import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from plsa_cli.kernels.runtime import simd


def lanewise(function, values):
    @numba.njit
    def apply(array):
        for at in range(0, len(array), simd.LANES):
            simd.store(array, at, function(simd.load(array, at)))

    array = simd.pad(values)
    apply(array)
    return array[: len(values)]


def test_exp2_is_accurate_over_its_whole_range():
    exponents = np.linspace(-126, 127, 16_000).astype(np.float32)
    assert lanewise(simd.exp2, exponents) == pytest.approx(np.exp2(exponents.astype(float)), rel=4e-6, abs=0)


def test_log2_is_accurate_over_its_whole_range():
    values = np.exp2(np.linspace(-120, 120, 16_000)).astype(np.float32)
    assert lanewise(simd.log2, values) == pytest.approx(np.log2(values.astype(float)), rel=1e-6, abs=1e-6)


def test_totals_keeps_rows_in_their_lanes():
    @numba.njit
    def reduce(rows, out):
        simd.store(out, 0, simd.totals(rows, (0, 0)))
        return simd.total(simd.load(rows, (3, 0))), simd.largest(simd.load(rows, (3, 0)))

    rows, out = simd.pad(np.random.default_rng(0).integers(-99, 99, (16, 16))), simd.zeros(16)
    assert reduce(rows, out) == (rows[3].sum(), rows[3].max())
    assert out.tolist() == rows.sum(1).tolist()


@pytest.mark.parametrize(("width", "padded"), [(1, 16), (16, 16), (17, 32)])
def test_rows_are_padded_and_aligned(width, padded):
    array = simd.zeros(3, width)
    assert array.shape == (3, padded)
    assert array.ctypes.data % 64 == 0


OVERRUN = """
import numpy as np
from plsa_cli.kernels.runtime import simd
import numba

for access in lambda a, at: simd.total(simd.load(a, at)), lambda a, at: simd.store(a, at, 0):
    for at in 16, 17, -1:
        try:
            numba.njit(access)(np.zeros(64, np.float32)[16:48], at)
            print("within")
        except IndexError:
            print("outside")
"""


def test_the_checked_mode_catches_a_vector_that_overruns():
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    printed = subprocess.check_output([sys.executable, "-c", OVERRUN], env=checked, text=True)
    assert printed.split() == ["within", "outside", "outside"] * 2
