"""How good top-N lists are, when relevance is yes or no."""

import numpy as np

from plsa_cli.arrays import Array

NAMES = {
    "ndcg": "nDCG",
    "precision": "Precision",
    "recall": "Recall",
    "hit_rate": "Hit rate",
    "mrr": "MRR",
    "map": "MAP",
    "coverage": "Coverage",
    "novelty": "Novelty",
}
BY_USER = "ndcg", "precision", "recall", "hit_rate", "mrr", "map"
"""Those that reward finding what a user liked."""


def hits_in(users: Array, lists: Array, liked_users: Array, liked_items: Array) -> Array:
    """Row n of `lists` holds the items for users[n], best first, with -1 where the list has run out."""
    width = max(int(lists.max(initial=0)), int(liked_items.max())) + 2
    liked = np.sort(liked_users.astype(np.int64) * width + liked_items + 1)
    listed = users.astype(np.int64)[:, None] * width + lists + 1
    return liked[np.searchsorted(liked[:-1], listed)] == listed


def list_metrics(hits: Array, liked_counts: Array, k: int) -> dict[str, Array]:
    """For each user, who must have a liked item."""
    hits, most = hits[:, :k], np.minimum(liked_counts, k)
    ranks, found = np.arange(1, hits.shape[1] + 1), hits.sum(1)
    discounts = 1 / np.log2(np.arange(k) + 2)
    return {
        "ndcg": (hits * discounts[: hits.shape[1]]).sum(1) / np.cumsum(discounts)[most - 1],
        "precision": found / k,
        "recall": found / liked_counts,
        "hit_rate": (found > 0).astype(float),
        "mrr": (hits / ranks).max(1),
        "map": (hits * hits.cumsum(1) / ranks).sum(1) / most,
    }


def novelty(lists: Array, item_shares: Array) -> Array:
    """The mean surprise of each list in bits, given the share of the users who have each item."""
    surprise = -np.log2(item_shares[lists], where=lists >= 0, out=np.zeros(lists.shape))
    return surprise.sum(1) / np.maximum((lists >= 0).sum(1), 1)


def coverage(lists: Array, items: int) -> float:
    """The share of the items that are in anyone's list."""
    return int(np.count_nonzero(np.bincount(lists[lists >= 0]))) / items
