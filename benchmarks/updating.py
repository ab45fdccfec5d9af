"""`update` against a full fit, with the latest 5% of MovieLens 1M's training ratings held back.

`--development` scores the validation ratings, for work on the design.
"""

import sys
from functools import partial, reduce

import numpy as np

import plsa_cli as plsa
from benchmarks.common import report, seconds
from plsa_cli.data.sources import load_ratings
from plsa_cli.data.splits import TEST, VALIDATION, SplitSettings, draw_roles

METRICS = {"auto": ["rmse", "ndcg"], "prior-plsa": ["rmse"], "biased-factors": ["rmse"], "ials": ["ndcg"]}


def rows_on(protocol, training, test):
    latest = np.argsort(training.times, kind="stable")[len(training) * 95 // 100 :]
    is_early = np.ones(len(training), bool)
    is_early[latest] = False
    days = [training.take(part).compact() for part in np.array_split(latest, 30)]
    for name, metrics in METRICS.items():
        stale = plsa.fit(training.take(is_early), name)
        fit, update = (
            partial(plsa.fit, training, name),
            partial(stale.update, training.take(latest).compact()),
        )
        models = {
            "Stale": stale,
            "Full fit": fit(),
            "Update": update(),
            "30 updates": reduce(plsa.Recommender.update, days, stale),
        }
        share = min(seconds(update, 3)) / min(seconds(fit, 1 if name == "auto" else 3))
        frames = {label: plsa.score(model, test, top=10).to_frame() for label, model in models.items()}
        for metric in metrics:
            scores = {label: frame[metric][0] for label, frame in frames.items()}
            recovered = (scores["Update"] - scores["Stale"]) / (scores["Full fit"] - scores["Stale"])
            figures = {label: f"{score:.4f}" for label, score in scores.items()}
            yield {
                "Split": protocol,
                "Model": name,
                "Metric": metric,
                **figures,
                "Recovered": f"{recovered:.0%}",
                "Time": f"{share:.0%}",
            }


def rows(tested):
    ratings = load_ratings("ml-1m")
    for protocol in "random", "last-n":
        roles = draw_roles(ratings, SplitSettings(protocol=protocol), 0)
        yield from rows_on(protocol, ratings.take(roles < tested), ratings.take(roles == tested).compact())


if __name__ == "__main__":
    report("updating", "update against a full fit", rows(VALIDATION if "--development" in sys.argv else TEST))
