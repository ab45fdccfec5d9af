"""How a side's vectors are spread."""

import numpy as np

from plsa_cli.arrays import Array


def second_moments(vectors: Array, counts: Array) -> Array:
    """Each row counts by its number of ratings."""
    weighted = vectors * np.sqrt(counts / max(counts.sum(), 1), dtype=np.float32)[:, None]
    return (weighted.T @ weighted).astype(float)
