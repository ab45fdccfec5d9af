"""The list models against implicit and irspack, in one run, with every list scored by one function.

iALS has 64 factors and 10 iterations everywhere, and each library's best of nine settings on a tenth of the training
events. EASE and RP3β have the same settings on both sides.
"""

from functools import partial
from itertools import product

import numpy as np

from benchmarks.common import report, run_list_peer, seconds
from plsa_cli import cores
from plsa_cli.data.ids import positions
from plsa_cli.data.sources import load_ratings
from plsa_cli.data.splits import TEST, SplitSettings, draw_roles
from plsa_cli.evaluation.ranking import hits_in, list_metrics
from plsa_cli.experiment.config.schema import RankingSettings
from plsa_cli.experiment.details import Tested, list_scores
from plsa_cli.experiment.run.trials import outcome_of
from plsa_cli.models.model import Model, Recipe

IRSPACK_IALS = {"recommender": "IALSRecommender", "n_components": 64, "train_epochs": 10}
CONFIDENCES = {"MovieLens 1M": (0.5, 1, 3), "Gowalla": (32, 64, 128)}
"""Around each set's best, for all three libraries."""
RP3BETA = {"MovieLens 1M": (0.6, 0.3, 100), "Gowalla": (0.566, 0.001, 777)}


def data_sets():
    """Events, their roles, and the length of the lists."""
    movielens, gowalla = load_ratings("ml-1m", columns="rating=none"), load_ratings("gowalla")
    yield "MovieLens 1M", movielens, draw_roles(movielens, SplitSettings(), 0), 10
    roles = np.zeros(len(gowalla), np.int8)
    roles[gowalla.rows_of(load_ratings("gowalla/test.csv"))] = TEST
    yield "Gowalla", gowalla, roles, 20


def ndcg(lists, test, top):
    users, counts = np.unique(test.users, return_counts=True)
    return list_metrics(hits_in(users, lists[users], test.users, test.items), counts, top)["ndcg"].mean()


def run(library, settings, events, roles, top, is_timed=True):
    """nDCG, and the seconds to fit and to list and score."""
    training, test = events.take(roles < TEST), events.take(roles == TEST)
    if library in ("implicit", "irspack"):
        saved = run_list_peer(library, settings | {"is_timed": is_timed}, training, test, top)
        return ndcg(saved["lists"], test, top), saved["fit"], saved.get("scoring")
    recipe, ranking = Recipe.of(library, settings), RankingSettings(k=top)
    model, tested = recipe.fit(training), Tested.of(events, roles)

    def score():
        outcome = outcome_of(Model(model.parameters), test, events.item_ids, top)
        return list_scores(outcome, tested, ranking)

    lists, _ = model.top_items(positions(events.user_ids, model.index.user_ids), top)
    lists = np.append(positions(model.index.item_ids, events.item_ids), -1)[lists]
    if not is_timed:
        return (ndcg(lists, test, top),)
    return ndcg(lists, test, top), min(seconds(partial(recipe.fit, training), 3)), min(seconds(score, 3))


def ials_settings(library, confidence, step):
    if library == "ials":
        return {"confidence": confidence, "penalty": 0.5 * 2**step}
    if library == "implicit":
        return {"factors": 64, "iterations": 10, "alpha": 1 + confidence, "regularization": 5 * 5**step}
    return IRSPACK_IALS | {"alpha0": 1 / confidence, "reg": 0.0015 * 2**step}


def tuned_ials(library, data, events, roles, top):
    training = events.take(roles < TEST)
    held_out = np.where(np.random.default_rng(0).random(len(training)) < 0.1, TEST, 0)
    tried = [ials_settings(library, *point) for point in product(CONFIDENCES[data], range(3))]
    best = max(tried, key=lambda settings: run(library, settings, training, held_out, top, False)[0])
    return run(library, best, events, roles, top)


def rows():
    for data, *task in data_sets():
        alpha, beta, neighbours = RP3BETA[data]
        walk = {"alpha": alpha, "beta": beta}
        theirs = walk | {"recommender": "RP3betaRecommender", "top_k": neighbours, "normalize_weight": True}
        ials = tuned_ials("ials", data, *task)
        races = [("ials", ials, peer, tuned_ials(peer, data, *task)) for peer in ("implicit", "irspack")]
        races.append(
            (
                "rp3beta",
                run("rp3beta", walk | {"neighbours": neighbours}, *task),
                "irspack",
                run("irspack", theirs, *task),
            )
        )
        if data != "Gowalla":  # There each side takes minutes, and 7 GB or more.
            theirs = {"recommender": "DenseSLIMRecommender", "reg": 300}
            races.append(
                ("ease", run("ease", {"penalty": 300}, *task), "irspack", run("irspack", theirs, *task))
            )
        for model, (our_ndcg, *ours), peer, (their_ndcg, *others) in races:
            for clock, own, other in zip(("fit", "lists and metrics"), ours, others, strict=True):
                if other:
                    row = {"Data": data, "Ours": model, "Against": peer, "Clock": clock}
                    row |= {"nDCG": f"{our_ndcg:.4f}", "Theirs": f"{their_ndcg:.4f}"}
                    yield row | {
                        "Seconds": f"{own:.2f}",
                        "Their seconds": f"{other:.2f}",
                        "Ratio": f"{other / own:.1f}×",
                    }


if __name__ == "__main__":
    with cores.capped(2):
        report("list-races", "List models against their peers", rows())
