"""More like this."""

from collections.abc import Callable

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.products import directions_of
from plsa_cli.kernels.scoring import best_of_rows
from plsa_cli.models.contract import HasVectors, RelatesItems
from plsa_cli.models.model import Model
from plsa_cli.models.serving.lists import Filters, best_lists

_PSEUDO_RATINGS = 10
"""The vector of an item with few ratings points anywhere, so its cosines are shrunk."""


def _similarities(model: Model) -> Callable[[Array], Array]:
    parameters = model.able_to(RelatesItems | HasVectors, "has no item vectors or weights")
    if isinstance(parameters, RelatesItems):
        return parameters.similarities
    vectors, counts = parameters.vectors()[1], model.index.item_counts
    directions = directions_of(vectors)
    trust = (counts / (counts + _PSEUDO_RATINGS)).astype(np.float32)
    return lambda items: directions[items] @ directions.T * trust


def similar_items(model: Model, items: Array, top: int, filters: Filters) -> tuple[Array, Array]:
    """For each of these items, the others that are most like it, and their scores. -1 fills a list that runs out."""
    similarities, index = _similarities(model), model.index
    top = min(top, len(index.item_ids))

    def best(places: Array) -> tuple[Array, Array]:
        scores = similarities(items[places])
        scores = np.where(scores > 0, scores, -np.inf).astype(np.float32)
        scores[np.arange(len(places)), items[places]] = -np.inf
        filters.apply(scores, places, index)
        return best_of_rows(scores, top)

    return best_lists(best, len(items), top, max((1 << 21) // index.n_items, 1))
