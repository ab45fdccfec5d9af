"""How an iterative fit went."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.schema import Schema


class Convergence(Schema):
    histories: list[list[float]] = []
    """The objective after each iteration, for each chain or restart."""
    r_hat: float | None = None
    shortfall: str = ""
    """A warning, if the fit seems to have stopped short."""


def split_r_hat(chains: list[Array]) -> float | None:
    """Gelman's R̂ over the halves of each chain's draws, pooled over the columns. It takes four draws per chain."""
    half = min(map(len, chains)) // 2
    if half < 2:
        return None
    halves = np.stack([part for draws in chains for part in (draws[-2 * half : -half], draws[-half:])])
    within, between = halves.var(1, ddof=1).mean(0).sum(), halves.mean(1).var(0, ddof=1).sum()
    return float(np.sqrt((half - 1) / half + between / max(within, 1e-12)))
