"""Fit one list model of a peer, and list. This runs in the peers' own environment, and imports nothing of plsa.

    python list_peers.py PEER SETTINGS_AS_JSON TOP TRAINING.npz TEST.npz OUT.npz

It saves every user's list, the seconds to fit, and those of irspack's evaluator or of one of implicit's lists.
"""

import json
import sys
import time

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

THREADS = 2


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def quickest(work, is_timed):
    """Of three runs, unless one takes over five seconds."""
    runs = [timed(work)]
    runs += [timed(work) for _ in range(2 * (is_timed and runs[0][1] < 5))]
    return runs[-1][0], min(seconds for _, seconds in runs)


def implicit(picks, truth, top, is_timed=True, **settings):
    from implicit.cpu.als import AlternatingLeastSquares

    def fit():
        model = AlternatingLeastSquares(random_state=0, num_threads=THREADS, **settings)
        model.fit(picks, show_progress=False)
        return model

    with threadpool_limits(1, "blas"):  # As its docs advise.
        model, seconds = quickest(fit, is_timed)
        users = np.random.default_rng(0).integers(picks.shape[0], size=1000)
        calls = [timed(lambda user=user: model.recommend(user, picks[user], N=10))[1] for user in users]
    lists, _ = model.recommend(np.arange(picks.shape[0]), picks, N=top)
    return {"lists": lists, "fit": seconds, "one_list": np.median(calls)}


def irspack(picks, truth, top, recommender, is_timed=True, **settings):
    import irspack

    threads = (
        {} if recommender == "DenseSLIMRecommender" else {"n_threads": THREADS}
    )  # That one's are BLAS's.
    model, seconds = quickest(
        lambda: getattr(irspack, recommender)(picks, **threads, **settings).learn(), is_timed
    )
    evaluator = irspack.Evaluator(truth, cutoff=top, n_threads=THREADS)
    scoring = quickest(lambda: evaluator.get_score(model), True)[1] if is_timed else 0
    lists = []
    for first in range(0, picks.shape[0], 512):
        last = min(first + 512, picks.shape[0])
        losses = -np.asarray(model.get_score_remove_seen_block(first, last))
        best = np.argpartition(losses, top)[:, :top]
        lists.append(np.take_along_axis(best, np.take_along_axis(losses, best, 1).argsort(), 1))
    return {"lists": np.concatenate(lists), "fit": seconds, "scoring": scoring}


if __name__ == "__main__":
    peer, settings, top, *matrices, out = sys.argv[1:]
    picks, truth = (sparse.csr_matrix(sparse.load_npz(path), dtype=np.float32) for path in matrices)
    np.savez(
        out,
        **{"implicit": implicit, "irspack": irspack}[peer](picks, truth, int(top), **json.loads(settings)),
    )
