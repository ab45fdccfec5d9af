"""`recommend` for every user and `predict` for many pairs, as whole processes, on simulated ratings."""

import tempfile
from pathlib import Path

from benchmarks.common import PLSA, whole_process

USERS, ITEMS, RATINGS = 200_000, 65_000, 10_000_000
DATASET = f"simulated:users={USERS},items={ITEMS},ratings={RATINGS}"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        model, out = Path(scratch, "model.plsa"), Path(scratch, "out.csv")
        whole_process(
            *PLSA,
            "train",
            "--dataset",
            DATASET,
            "--model=prior-plsa",
            "--set",
            "max_iterations=10",
            "--out",
            model,
        )
        whole_process(*PLSA, "split", "--dataset", DATASET, "--set", "split.fraction=0.5", "--out", scratch)
        pairs = Path(scratch, "repeat-01/test.csv")
        whole_process(*PLSA, "recommend", model, "--user", "1")  # Compiles what is not yet cached.

        taken, peak = whole_process(*PLSA, "recommend", model, "--out", out.with_name("lists.csv"))
        print(f"top tens for {USERS:,} users of {ITEMS:,} items: {taken:.1f} s, {peak:.2f} GB")
        taken, peak = min(whole_process(*PLSA, "predict", model, pairs, "--out", out) for _ in range(2))
        count = out.read_bytes().count(b"\n") - 1
        print(
            f"predict, {count:,} pairs: {taken:.1f} s, {count / taken / 1e6:.2f} million a second, {peak:.2f} GB"
        )
