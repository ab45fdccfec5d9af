"""The kernels compiled for this x86 machine and for AVX2 alone."""

import json
import os
import subprocess
import sys

import plsa_cli as plsa
from benchmarks import em
from benchmarks.common import report, seconds
from plsa_cli.data.sources import load_ratings

TARGETS = {"This machine": {}, "AVX2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}}


def measure():
    ratings, medians = load_ratings("movielens"), em.measure()
    row = {"EM against NumPy": f"{medians['numpy'] / medians[2]:.0f}×"}
    for model in "prior-plsa", "biased-factors", "bayes-factors":
        plsa.fit(ratings, model, max_iterations=2)  # Compiles.
        row[model] = f"{min(seconds(lambda model=model: plsa.fit(ratings, model), 2)):.2f}"
    return row


if __name__ == "__main__":
    if "--one" in sys.argv:
        print(json.dumps(measure()))
    else:
        command = [sys.executable, "-m", "benchmarks.targets", "--one"]
        rows = (
            {"Target": name} | json.loads(subprocess.check_output(command, env=os.environ | flags))
            for name, flags in TARGETS.items()
        )
        report("targets", "Seconds for a default fit on MovieLens 1M", rows)
