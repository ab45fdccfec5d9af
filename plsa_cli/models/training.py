"""What a model remembers of its training ratings as a whole, and the standard scale that they set."""

from typing import Self

import numpy as np
from pydantic import Field

from plsa_cli.arrays import Array
from plsa_cli.data.ratings import Ratings
from plsa_cli.schema import Schema


def _pieces(array: Array) -> list[Array]:
    """Small enough that temporaries stay in cache."""
    return np.array_split(array, 1 + len(array) // 2**16)


def _mean_and_spread(values: Array) -> tuple[float, float]:
    """Taken around the first value, so that equal values give just that value and no spread."""
    mean = values[0] + sum((piece - values[0]).sum() for piece in _pieces(values)) / len(values)
    return mean, np.sqrt(sum(np.square(piece - mean).sum() for piece in _pieces(values)) / len(values))


class Training(Schema):
    dataset: str
    caveat: str
    seed: int = Field(ge=0)
    mean: float
    spread: float = Field(ge=0)
    low: float
    high: float
    end_time: float | None
    """None unless every rating had a time."""
    time_unit: str | None = None

    @classmethod
    def of(cls, ratings: Ratings, seed: int) -> Self:
        (low, high), (mean, spread) = ratings.bounds, _mean_and_spread(ratings.values)
        end_time = None if ratings.times is None or np.isnan(last := ratings.times.max()) else last
        facts = {"mean": mean, "spread": spread, "low": low, "high": high, "end_time": end_time}
        return cls(
            dataset=ratings.name, caveat=ratings.caveat, seed=seed, time_unit=ratings.time_unit, **facts
        )

    def standardised(self, ratings: Array) -> Array:
        scores = np.empty(len(ratings), np.float32)
        for standardised, piece in zip(_pieces(scores), _pieces(ratings), strict=True):
            standardised[:] = (piece - self.mean) / (self.spread or 1)
        return scores

    def on_scale(self, scores: Array) -> Array:
        return self.mean + self.spread * scores.astype(np.float64)
