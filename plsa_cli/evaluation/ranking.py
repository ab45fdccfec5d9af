"""How good top-N lists are, when relevance is yes or no."""

import numpy as np

from plsa_cli.arrays import Array


def list_metrics(
    users: Array, lists: Array, liked_users: Array, liked_items: Array, k: int
) -> dict[str, Array]:
    """nDCG, precision and recall at k for each of `users`, who must all have a liked item.

    Row n of `lists` holds the items for users[n], best first, with -1 where the list has run out.
    """
    width = max(int(lists.max(initial=0)), int(liked_items.max())) + 2
    liked = liked_users.astype(np.int64) * width + liked_items + 1
    hits = np.isin(users.astype(np.int64)[:, None] * width + lists + 1, liked)
    liked_counts = np.bincount(liked_users)[users]
    discounts = 1 / np.log2(np.arange(k) + 2)
    ideal = np.cumsum(discounts)[np.minimum(liked_counts, k) - 1]
    return {
        "ndcg": (hits * discounts[: hits.shape[1]]).sum(1) / ideal,
        "precision": hits.sum(1) / k,
        "recall": hits.sum(1) / liked_counts,
    }


def coverage(lists: Array, items: int) -> float:
    """The share of the items that stand in anyone's list."""
    return len(np.unique(lists[lists >= 0])) / items
