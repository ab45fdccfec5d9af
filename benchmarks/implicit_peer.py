"""implicit's ALS on a saved sparse matrix, in the peers' environment: its factors, and its seconds."""

import json
import sys
import time

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits

if __name__ == "__main__":
    settings, path, out = sys.argv[1:]
    picks = sparse.csr_matrix(sparse.load_npz(path), dtype=np.float32)
    with threadpool_limits(1, "blas"):  # As its docs advise.
        model = AlternatingLeastSquares(random_state=0, **json.loads(settings))
        started = time.perf_counter()
        model.fit(picks, show_progress=False)
        fit_seconds, calls = time.perf_counter() - started, []
        for user in np.random.default_rng(0).integers(picks.shape[0], size=1000):
            started = time.perf_counter()
            model.recommend(user, picks[user], N=10)
            calls.append(time.perf_counter() - started)
    np.savez(out, users=model.user_factors, items=model.item_factors, seconds=[fit_seconds, np.median(calls)])
