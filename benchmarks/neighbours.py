"""The memory that the neighbour models take to fit and score a simulated set of 65,000 items."""

import tempfile

from benchmarks.common import PLSA, whole_process

DATASET = "simulated:users=100000,items=65000,ratings=8000000"

if __name__ == "__main__":
    for model in "knn", "knn-baseline", "learned-knn":
        with tempfile.TemporaryDirectory() as out:
            taken, peak = whole_process(
                *PLSA, "evaluate", "--dataset", DATASET, "--model", model, "--out", out
            )
        print(f"{model}: {taken:.0f} s, {peak:.2f} GB")
