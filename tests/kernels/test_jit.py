import os
import subprocess
import sys

import pytest

COUNT = (
    "import numpy; from plsa_cli.kernels.layout import counts_of; print(counts_of(numpy.int32([1, 1]), 2))"
)


@pytest.mark.parametrize(
    "change",
    [
        "caching.FunctionCache.__init__ = None",
        "del caching.Cache._load_overload",
        "del caching.IndexDataCacheFile",
        "caching.Cache._index_key = None",
    ],
)
def test_a_numba_whose_insides_have_changed_costs_only_a_compile(change, tmp_path):
    program = f"from numba.core import caching; {change}; {COUNT}"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert (
        subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).strip()
        == "[0 2]"
    )
