"""Fit one peer and predict. This runs in the peers' own environment, and imports nothing of plsa.

    python peers.py PEER SETTINGS_AS_JSON TRAIN.csv TEST.csv OUT.npz

Each peer is a generator that yields once its inputs are ready, once it is fitted, and then its predictions.
So neither reading the files nor converting the ratings counts towards its time.
"""

import json
import sys
import time

import numpy as np
import pandas as pd


def surprise(train, test, algorithm, **settings):
    import surprise

    reader = surprise.Reader(rating_scale=(train.rating.min(), train.rating.max()))
    ratings = surprise.Dataset.load_from_df(train[["user", "item", "rating"]], reader).build_full_trainset()
    yield
    model = getattr(surprise, algorithm)(verbose=False, **settings).fit(ratings)
    yield
    yield [model.predict(user, item).est for user, item in zip(test.user, test.item, strict=True)]


PEERS = {peer.__name__: peer for peer in [surprise]}

if __name__ == "__main__":
    peer, settings, train, test, out = sys.argv[1:]
    stages, times = PEERS[peer](pd.read_csv(train), pd.read_csv(test), **json.loads(settings)), []
    for predictions in stages:  # noqa: B007 (the last one is used below)
        times.append(time.perf_counter())
    np.savez(out, predictions=predictions, seconds=np.diff(times))
