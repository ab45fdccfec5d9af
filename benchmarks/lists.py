"""What `make tables` does not say of the lists: other ways to train, published settings, time and memory.

Name the parts to run, or none for all: `ratings`, `gowalla`, `published` (ten minutes and 8 GB) and `size`.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import plsa_cli as plsa
from benchmarks.common import PLSA, report, whole_process
from plsa_cli.data.sources import load_ratings
from plsa_cli.data.splits import TEST, SplitSettings, draw_roles

PUBLISHED = {
    "rp3beta": ({"neighbours": 777, "alpha": 0.566, "beta": 0.001}, "0.1520 / 0.1829"),
    "ease": ({"penalty": 80}, "0.1467 / 0.1765"),
}


def ndcg_of(evaluation):
    return evaluation.to_frame().set_index("name").ndcg.round(4).to_dict()


def on_ratings():
    movielens = load_ratings("ml-1m")
    timeless = plsa.evaluate(dataset=replace(movielens, times=None), models=["list-blend"], top=10)
    yield {"Data": "ml-1m, random, no times"} | ndcg_of(timeless)
    is_test = draw_roles(movielens, SplitSettings(protocol="last-n"), 0) == TEST
    plain = plsa.score(plsa.fit(movielens.take(~is_test), "list-blend"), movielens.take(is_test), top=10)
    yield {"Data": "ml-1m, last five, from a plain train"} | ndcg_of(plain)


def on_gowalla(models):
    for name, (settings, published) in models.items():
        with tempfile.TemporaryDirectory() as folder:
            flags = [f"--set={key}={value}" for key, value in settings.items()]
            command = (
                "evaluate",
                "--dataset=gowalla",
                "--top=20",
                f"--model={name}",
                "--no-page",
                f"--out={folder}",
            )
            taken, peak = whole_process(*PLSA, *command, *flags)
            ours = pd.read_csv(Path(folder, "table.csv")).iloc[0]
        scores = f"{ours.ndcg:.4f} / {ours.recall:.4f}"
        yield {
            "Model": name,
            "nDCG / recall": scores,
            "Published": published,
            "Seconds": round(taken),
            "GB": round(peak, 1),
        }


def at_size(users=500_000, items=200_000, events=20_000_000):
    """Simulated: each user draws popular items, half of them from one of 500 groups."""
    rng = np.random.default_rng(0)
    activity = rng.lognormal(0, 1, users)
    owners = rng.choice(users, events, p=activity / activity.sum())
    picks = (items * rng.random(events) ** 3).astype(int)
    picks = np.where(rng.random(events) < 0.5, picks - picks % 500 + owners % 500, picks)
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "events.parquet")
        rows = pd.DataFrame({"user": owners, "item": picks, "timestamp": rng.integers(1.5e9, 1.6e9, events)})
        duckdb.from_df(rows).write_parquet(str(log))
        taken, peak = whole_process(*PLSA, "train", "--dataset", log, "--out", Path(folder, "model.plsa"))
    yield {"Simulated events": f"{events:,}", "Seconds": round(taken), "GB": round(peak, 1)}


PARTS = {
    "ratings": ("nDCG@10", on_ratings),
    "gowalla": ("Gowalla, at 20", lambda: on_gowalla({"list-blend": ({}, ""), "ials": ({}, "")})),
    "published": ("Gowalla, at 20, with the published settings", lambda: on_gowalla(PUBLISHED)),
    "size": ("plsa train", at_size),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        title, rows = PARTS[part]
        report(f"lists-{part}", title, rows())
