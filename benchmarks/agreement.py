"""With like settings, `baseline` and `knn-baseline` give Surprise's predictions on MovieLens 100K."""

import sys
import tempfile

import numpy as np

import plsa_cli as plsa
from benchmarks.common import run_peer, write_reference_split

BIASES = {"user_shrinkage": 15, "item_shrinkage": 10, "popularity_prior": False}
NEIGHBOURS = BIASES | {"neighbours": 40, "shrinkage": 100, "damping": 0}


def cases():
    yield "baseline", BIASES, {"algorithm": "BaselineOnly"}
    for over in "items", "users":
        similarity = {"name": "pearson_baseline", "user_based": over == "users"}
        yield (
            "knn-baseline",
            NEIGHBOURS | {"over": over},
            {"algorithm": "KNNBaseline", "sim_options": similarity},
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        training, test = write_reference_split("ml-100k", folder)
        gaps = []
        for name, ours, theirs in cases():
            predictions = plsa.fit(training, name, **ours).predict(test).prediction
            gap = np.abs(predictions - run_peer("surprise", theirs, folder)[0])
            print(f"{name} {ours.get('over', '')}: mean gap {gap.mean():.1e}, largest {gap.max():.1e}")
            gaps.append(gap.mean())
    sys.exit("The predictions differ." if max(gaps) > 1e-4 else 0)
