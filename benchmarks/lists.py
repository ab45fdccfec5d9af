"""How good the lists are: `list-blend` at its defaults, against baselines tuned for nDCG on validation rows.

Name the parts to run, or none for all: `ratings`, `gowalla`, `ials`, `published` (ten minutes and 8 GB) and `size`.
"""

import sys
import tempfile
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import plsa_cli as plsa
from benchmarks.common import PLSA, report, run_implicit, seconds, whole_process
from plsa_cli.data.sources import load_ratings
from plsa_cli.data.splits import TEST, SplitSettings, draw_roles
from plsa_cli.models.model import Model

BASELINES = ["ease", "ials", "rp3beta"]
PUBLISHED = {
    "rp3beta": ({"neighbours": 777, "alpha": 0.566, "beta": 0.001}, "0.1520 / 0.1829"),
    "ease": ({"penalty": 80}, "0.1467 / 0.1765"),
}


def ndcg_of(evaluation):
    return evaluation.to_frame().set_index("name").ndcg.round(4).to_dict()


def against_tuned(ratings, **split):
    """Each baseline is tuned apart from the evaluation, which thus keeps all of the split's test rows."""
    shared = {"dataset": ratings, "top": 10, "set": {f"split.{key}": value for key, value in split.items()}}
    tuned = {
        name: {"model": name, **settings}
        for name, _, settings in plsa.tune(models=BASELINES, **shared).config.entries()
        if name in BASELINES
    }
    return ndcg_of(plsa.evaluate(models={"list-blend": "list-blend"} | tuned, **shared))


def on_ratings():
    movielens = load_ratings("ml-1m")
    yield {"Data": "ml-1m, random"} | against_tuned(movielens)
    timeless = plsa.evaluate(dataset=replace(movielens, times=None), models=["list-blend"], top=10)
    yield {"Data": "ml-1m, random, no times"} | ndcg_of(timeless)
    yield {"Data": "ml-1m, last five"} | against_tuned(movielens, protocol="last-n")
    is_test = draw_roles(movielens, SplitSettings(protocol="last-n"), 0) == TEST
    plain = plsa.score(plsa.fit(movielens.take(~is_test), "list-blend"), movielens.take(is_test), top=10)
    yield {"Data": "ml-1m, last five, from a plain train"} | ndcg_of(plain)
    cutoff = str(int(np.quantile(movielens.times, 0.9)))
    yield {"Data": "ml-1m, the latest tenth"} | against_tuned(movielens, protocol="date", cutoff=cutoff)
    for name in "ml-100k", "ml-latest-small", "movietweetings":
        yield {"Data": f"{name}, random"} | against_tuned(load_ratings(name))
        yield {"Data": f"{name}, last five"} | against_tuned(load_ratings(name), protocol="last-n")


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


def with_factors(model, users, items):
    """Another program's factors in our model, so that one evaluator scores both."""
    users, items = (np.pad(side, ((0, 1), (0, 0))) for side in (users, items))
    return plsa.Recommender(Model(replace(model.model.parameters, user_factors=users, item_factors=items)))


def ials_against_implicit(name, training, test, k):
    """Both get 64 factors, 10 iterations, and the best of 12 settings on a tenth of the training rows."""
    is_held = np.random.default_rng(0).random(len(training)) < 0.1

    def ours(events, confidence, step):
        fitting = partial(plsa.fit, events, "ials", confidence=confidence, penalty=1.0 * 3**step)
        return fitting(), min(seconds(fitting))

    def theirs(events, confidence, step):
        *factors, taken, _ = run_implicit(
            events, factors=64, iterations=10, alpha=1 + confidence, regularization=10 * 5**step
        )
        return with_factors(plsa.fit(events, "ials", max_iterations=1), *factors), taken

    def ndcg(model, events):
        return plsa.score(model, events.compact(), top=k).to_frame().ndcg[0]

    for label, fit in ("ials", ours), ("implicit", theirs):
        scores = {
            point: ndcg(fit(training.take(~is_held).compact(), *point)[0], training.take(is_held))
            for point in product((1, 4, 16, 64), range(3))
        }
        model, taken = fit(training.compact(), *max(scores, key=scores.get))
        yield {"Data": name, "Model": label, "nDCG": f"{ndcg(model, test):.4f}", "Seconds": f"{taken:.2f}"}


def on_both_for_ials():
    events = load_ratings("ml-1m", columns="rating=none")
    is_test = draw_roles(events, SplitSettings(), 0) == TEST
    yield from ials_against_implicit(
        "ml-1m as events, at 10", events.take(~is_test), events.take(is_test), 10
    )
    yield from ials_against_implicit(
        "gowalla, at 20", *map(load_ratings, ("gowalla/train.csv", "gowalla/test.csv")), 20
    )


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
    "ials": ("ials against implicit", on_both_for_ials),
    "published": ("Gowalla, at 20, with the published settings", lambda: on_gowalla(PUBLISHED)),
    "size": ("plsa train", at_size),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        title, rows = PARTS[part]
        report(f"lists-{part}", title, rows())
