"""One user's top ten, in microseconds, against implicit's `recommend`. The median of 1,000 calls for random users."""

from functools import partial

import numpy as np

import plsa_cli as plsa
from benchmarks.common import report, run_list_peer, seconds
from plsa_cli.data.sources import load_ratings
from plsa_cli.models.registry import MODELS

MODELS_BY_DATA = {
    "ml-1m": [name for name in MODELS if name != "blend"],
    "gowalla/train.csv": ["auto", "ials", "rp3beta"],
}


def rows():
    for data, names in MODELS_BY_DATA.items():
        ratings = load_ratings(data)
        users = np.random.default_rng(0).choice(ratings.user_ids, 1000).astype(int).tolist()
        theirs = run_list_peer("implicit", {"factors": 64, "iterations": 1}, ratings, ratings, 10)["one_list"]
        yield {"Data": data, "Model": "implicit", "recommend": round(1e6 * theirs)}
        for name in names:
            model = plsa.fit(ratings, name)
            row = {
                "Data": data,
                "Model": name,
                "Preparing, seconds": f"{sum(seconds(partial(model.recommend, 1), 4)):.2f}",
            }
            for call in model.top_items, model.recommend:
                ours = np.median([seconds(partial(call, user))[0] for user in users])
                row[call.__name__] = f"{1e6 * ours:.0f} ({ours / theirs:.2f}×)"
            yield row


if __name__ == "__main__":
    report("single-calls", "One user's list, in microseconds and as a multiple of implicit's time", rows())
