"""plsa works away from the checkout, installed in a clean environment with a read-only package folder."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.release
ROOT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(
        [str(word) for word in command], check=True, stdout=subprocess.PIPE, **options
    ).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_tunes_and_reproduces_table_2(tmp_path, real_data, source):
    real_data("movielens")
    run(sys.executable, "-m", "venv", tmp_path / "env")
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    run(
        tmp_path / "env/bin/pip",
        "install",
        "--quiet",
        "--constraint",
        ROOT / "requirements.lock",
        requirement,
    )
    (package,) = tmp_path.glob("env/lib/*/site-packages/plsa_cli")
    run("chmod", "-R", "a-w", package)
    before = sorted(package.rglob("*"))  # The superuser can write all the same.

    def plsa(arguments):
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        return json.loads(
            run(tmp_path / "env/bin/plsa", *arguments.split(), "--json", cwd=tmp_path, env=environment)
        )

    # The paper's whole search takes minutes, so only the wheel runs it.
    shorter = "" if source == "wheel" else " --set max_iterations=5"
    tuned = plsa(f"tune --dataset movielens{shorter}")["results"][0]
    assert tuned["validation_rmse"] <= tuned["validation_rmse_before"]
    assert plsa("evaluate configs/movielens.yaml")["results"][0]["rmse"] == pytest.approx(0.9052, abs=0.01)
    assert sorted(package.rglob("*")) == before
    run("chmod", "-R", "u+w", package)
