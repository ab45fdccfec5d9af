"""Weighted means of each user's residuals, with weights max(x_i · x_j, 0)⁴ on the items' directions."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.kernels.layout import Rows
from plsa_cli.kernels.runtime import simd
from plsa_cli.kernels.runtime.jit import kernel
from plsa_cli.kernels.runtime.schedule import Queue, claimed, share
from plsa_cli.kernels.runtime.simd import LANES, fma, load, splat, store


@kernel
def _smooth(queue: Queue, known: Rows, asked: Rows, directions: Array, damping: float, block: Array) -> None:
    """A lane is an asked item. `block` holds their directions, dimension by dimension, and then their indices."""
    size, nothing = directions.shape[1], len(directions) - 1
    for user in claimed(queue, len(asked.starts) - 1, 4):
        items = known.columns[known.starts[user] : known.starts[user + 1]]
        residuals = known.values[known.starts[user] : known.starts[user + 1]]
        for first in range(asked.starts[user], asked.starts[user + 1], LANES):
            count = min(LANES, asked.starts[user + 1] - first)
            for lane in range(count):
                target = np.uint32(asked.columns[first + lane])
                for k in range(size):
                    block[k, lane] = directions[target, k]
                block[size, lane] = target
            sums, masses = splat(0), splat(damping)
            for at in range(0, len(items), 4):
                left = len(items) - at
                i, j = items[at], items[at + 1] if left > 1 else nothing
                m, n = items[at + 2] if left > 2 else nothing, items[at + 3] if left > 3 else nothing
                w, x, y, z = directions[i], directions[j], directions[m], directions[n]
                a = b = c = d = splat(0)
                for k in range(size):
                    column = load(block, (k, 0))
                    a, b = fma(w[k], column, a), fma(x[k], column, b)
                    c, d = fma(y[k], column, c), fma(z[k], column, d)
                for entry, cosine in enumerate((a, b, c, d)):
                    if entry < left:
                        apart = (
                            load(block, (size, 0)) - items[at + entry]
                        )  # An item is not its own neighbour.
                        cosine = simd.where_above(apart * apart, 0, simd.maximum(cosine, 0), 0)
                        weight = (cosine * cosine) * (cosine * cosine)
                        sums, masses = fma(residuals[at + entry], weight, sums), masses + weight
            store(block, (size, 0), sums / masses)
            for lane in range(count):
                asked.values[first + lane] = block[size, lane]


def smoothed(known: Rows, asked: Rows, directions: Array, damping: float) -> Array:
    """For each entry of `asked`, Σ w e / (Σ w + damping) over the same row of `known`."""
    asked = asked.weighted(np.empty(len(asked.columns), np.float32))
    share(
        _smooth,
        known,
        asked,
        directions,
        damping,
        scratch=lambda: (simd.zeros(directions.shape[1] + 1, LANES),),
    )
    return asked.values
