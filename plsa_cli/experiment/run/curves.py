"""Training and held-out error by iteration, for any iterative model."""

from typing import Any

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.data.ratings import Ratings
from plsa_cli.evaluation.accuracy import rmse
from plsa_cli.evaluation.ranking import hits_in, list_metrics
from plsa_cli.models.model import Model, Recipe

CURVE_TOP = 10
_POINTS, _MOST_SCORED = 30, 50_000


def _ndcg(model: Model, liked: Ratings) -> float:
    users, counts = np.unique(liked.users, return_counts=True)
    hits = hits_in(users, model.lists_to_score(liked, liked.item_ids, CURVE_TOP), liked.users, liked.items)
    return float(list_metrics(hits, counts, CURVE_TOP)["ndcg"].mean())


def learning_curve(recipe: Recipe, training: Ratings, held_out: Ratings, seed: int) -> Array:
    """Rows of iteration, training RMSE and held-out RMSE. A list model has NaN, and the nDCG of all held-out rows."""
    kind: Any = recipe.kind
    table, rng = recipe.table(training, seed), np.random.default_rng(seed)
    recipe.check_room(table)
    sample = training.take(np.random.default_rng(seed).permutation(len(training))[:_MOST_SCORED])
    wanted = set(np.geomspace(1, kind.most_iterations(recipe.settings), _POINTS).round())

    def point(number: int, model: Model) -> list[float]:
        if not model.predicts:
            return [number, np.nan, _ndcg(model, held_out)]
        return [number, *(rmse(model.predict(part) - part.values) for part in (sample, held_out))]

    points = []
    with cores.occupied(), np.errstate(all="ignore"):
        for number, iteration in enumerate(kind.iterate(recipe.settings, table, rng), 1):
            if number in wanted:
                points.append(point(number, Model(iteration.parameters())))
        if number not in wanted:  # A tolerance has ended it.
            points.append(point(number, Model(iteration.parameters())))
    return np.array(points)
