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

THREADS = 2


def surprise(train, test, algorithm, **settings):
    import surprise

    reader = surprise.Reader(rating_scale=(train.rating.min(), train.rating.max()))
    ratings = surprise.Dataset.load_from_df(train[["user", "item", "rating"]], reader).build_full_trainset()
    yield
    model = getattr(surprise, algorithm)(verbose=False, **settings).fit(ratings)
    yield
    yield [model.predict(user, item).est for user, item in zip(test.user, test.item, strict=True)]


def cornac(train, test, **settings):
    import cornac

    ratings = cornac.data.Dataset.from_uir(list(zip(train.user, train.item, train.rating, strict=True)))
    yield
    model = cornac.models.MF(num_threads=THREADS, **settings).fit(ratings)  # A seed would mean one thread.
    yield
    users, items = test.user.map(ratings.uid_map), test.item.map(ratings.iid_map)
    known = (users.notna() & items.notna()).to_numpy()
    users, items = (ids[known].to_numpy(int) for ids in (users, items))
    predictions = np.full(len(test), model.global_mean, float)
    products = np.einsum("ij,ij->i", model.u_factors[users], model.i_factors[items])
    predictions[known] += model.u_biases[users] + model.i_biases[items] + products
    yield predictions


def cmfrec(train, test, **settings):
    import cmfrec

    ratings = train[["user", "item", "rating"]].set_axis(["UserId", "ItemId", "Rating"], axis=1)
    yield
    model = cmfrec.CMF(nthreads=THREADS, precompute_for_predictions=False, verbose=False, **settings).fit(
        ratings
    )
    yield
    yield model.predict(test.user.to_numpy(), test.item.to_numpy())


def libmf(train, test, penalty, **settings):
    """It has no biases, so it gets the ratings less their mean."""
    from libmf import mf

    mean, penalties = (
        train.rating.mean(),
        {"lambda_p1": 0, "lambda_q1": 0, "lambda_p2": penalty, "lambda_q2": penalty},
    )
    ratings = np.column_stack([train.user, train.item, train.rating - mean])
    yield
    model = mf.MF(nr_threads=THREADS, quiet=True, **penalties, **settings)
    model.fit(ratings)
    yield
    # The wrapper's own predict misreads its pairs.
    fitted = model.model
    users, items = (
        np.ctypeslib.as_array(side, (rows, fitted.k))
        for side, rows in ((fitted.P, fitted.m), (fitted.Q, fitted.n))
    )
    products = np.einsum(
        "ij,ij->i", users.take(test.user, 0, mode="clip"), items.take(test.item, 0, mode="clip")
    )
    yield mean + np.nan_to_num(products)


def lenskit(train, test, **settings):
    from lenskit.als import BiasedMFScorer
    from lenskit.data import ItemList, from_interactions_df

    ratings = from_interactions_df(
        train[["user", "item", "rating"]].set_axis(["user_id", "item_id", "rating"], axis=1)
    )
    yield
    model = BiasedMFScorer(**settings)
    model.train(ratings)
    yield
    predictions = test.groupby("user").item.transform(
        lambda items: model(items.name, ItemList(items.to_numpy())).scores()
    )
    yield predictions.fillna(train.rating.mean())


def myfm(train, test, ordinal, sweeps, rank):
    """Bayesian timeSVD++ flipped: the day, the user and the item, each of those two with what it has met."""
    import myfm
    from scipy import sparse

    both = pd.concat([train, test]).assign(day=lambda frame: frame.time // 86_400)
    days, users, items = (pd.factorize(both[column])[0] for column in ("day", "user", "item"))
    shape, parts = (users.max() + 1, items.max() + 1), (slice(len(train)), slice(len(train), None))
    rated = sparse.csr_matrix((np.ones(len(train)), (users[parts[0]], items[parts[0]])), shape)
    user_block, item_block = (
        sparse.hstack(
            [sparse.identity(met.shape[0]), met.multiply(1 / np.sqrt(np.maximum(met.sum(1), 1)))], "csr"
        )
        for met in (rated, rated.T.tocsr())
    )
    by_day = sparse.identity(days.max() + 1, format="csr")
    training, tested = (
        {
            "X": by_day[days[rows]],
            "X_rel": [
                myfm.RelationBlock(users[rows], user_block),
                myfm.RelationBlock(items[rows], item_block),
            ],
        }
        for rows in parts
    )
    levels, targets = np.unique(train.rating, return_inverse=True)
    yield
    model = (myfm.MyFMOrderedProbit if ordinal else myfm.MyFMRegressor)(rank=rank)
    groups = [by_day.shape[0], *shape, *shape[::-1]]
    model.fit(
        **training,
        y=targets if ordinal else train.rating.to_numpy(),
        group_shapes=groups,
        n_iter=sweeps,
        n_kept_samples=sweeps - 5,
    )
    yield
    yield (
        model.predict_proba(**tested, n_workers=THREADS) @ levels
        if ordinal
        else model.predict(**tested, n_workers=THREADS)
    )


PEERS = {peer.__name__: peer for peer in (surprise, cornac, cmfrec, libmf, lenskit, myfm)}


if __name__ == "__main__":
    peer, settings, train, test, out = sys.argv[1:]
    stages, times = PEERS[peer](pd.read_csv(train), pd.read_csv(test), **json.loads(settings)), []
    for predictions in stages:  # noqa: B007 (the last one is used below)
        times.append(time.perf_counter())
    np.savez(out, predictions=predictions, seconds=np.diff(times))
