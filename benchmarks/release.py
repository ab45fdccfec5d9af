"""Against the last release, which git unpacks: the paper's search, and a default fit of `prior-plsa`."""

import compileall
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import plsa_cli as plsa
from benchmarks.common import PLSA, report, whole_process, write_reference_split

RELEASE = "f060f50"
FIT = """
import json, time
import numpy as np, pandas as pd, plsa_cli as plsa
training, test, taken = pd.read_csv("train.csv"), pd.read_csv("test.csv"), []
for _ in range(4):
    started = time.perf_counter()
    model = plsa.fit(training, "prior-plsa")
    taken.append(time.perf_counter() - started)
print(json.dumps([min(taken), np.sqrt(np.mean((model.predict(test).prediction - test.rating) ** 2))]))
"""


def validation_rmse(settings, folder):
    """By today's code and the paper's plain iteration, whichever version chose the settings."""
    (split,) = plsa.split(dataset="ml-1m", protocol="leave-one-out", out=folder / "split")
    chosen = {key: settings[key] for key in ("alpha", "beta", "gamma")}
    model = plsa.fit(split / "train.csv", "prior-plsa", preset="paper", **chosen)
    return plsa.score(model, split / "validation.csv").to_frame().rmse[0]


def measure(source, folder):
    """Seconds and RMSE for each job."""
    options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(source)}}
    fit = json.loads(subprocess.check_output([sys.executable, "-c", FIT], **options))
    with tempfile.TemporaryDirectory() as out:
        whole_process(
            *PLSA, "tune", "--dataset=movielens", "--set=max_iterations=1", f"--out={out}/warm", **options
        )
        taken, _ = whole_process(*PLSA, "tune", "--dataset=movielens", f"--out={out}", **options)
        settings = json.loads(Path(out, "tuning.json").read_text())["results"][0]["settings"]
    return {
        "A default fit of prior-plsa": fit,
        "plsa tune --dataset movielens": (taken, validation_rmse(settings, folder)),
    }


def rows(folder):
    subprocess.run(["git", "archive", "--output", folder / "release.tar", RELEASE], check=True)
    with tarfile.open(folder / "release.tar") as archive:
        archive.extractall(folder / "release", filter="data")
    compileall.compile_dir(folder / "release" / "plsa_cli", quiet=1)
    write_reference_split("movielens", folder)
    ours, theirs = measure(Path.cwd(), folder), measure(folder / "release", folder)
    for job, (taken, error) in ours.items():
        row = {
            "Job": job,
            "RMSE": f"{error:.4f}",
            "The release's": f"{theirs[job][1]:.4f}",
            "Seconds": f"{taken:.2f}",
        }
        yield row | {"Its seconds": f"{theirs[job][0]:.2f}", "Ratio": f"{theirs[job][0] / taken:.2f}×"}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report("release", "Against version 0.1.0", rows(Path(scratch)))
