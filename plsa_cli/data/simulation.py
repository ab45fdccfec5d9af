"""Ratings simulated from planted communities."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from pydantic import Field, model_validator

from plsa_cli import memory
from plsa_cli.arrays import Array
from plsa_cli.data.ratings import DAY, Ratings
from plsa_cli.schema import Schema, Seed

_FIRST_DAY = 946_684_800  # 1 January 2000
_CHUNK = 1 << 18


class Simulation(Schema):
    """The size and shape of a simulated set."""

    users: int = Field(2_000, ge=1, le=50_000_000)
    items: int = Field(500, ge=1, le=10_000_000)
    ratings: int = Field(100_000, ge=1, le=1_000_000_000)
    communities: int = Field(4, ge=1, le=256)
    low: float = Field(1, ge=-1e15)
    high: float = Field(5, le=1e15)
    step: float = Field(1, ge=0, description="Ratings are rounded to this step; 0 leaves them continuous.")
    noise: float = Field(0.15, ge=0, le=10, description="Standard deviation, as a share of the scale.")
    seed: Seed = 0

    @model_validator(mode="after")
    def _possible(self) -> "Simulation":
        if self.high <= self.low:
            raise ValueError("high must be above low")
        if 2 * self.ratings > self.users * self.items:
            raise ValueError("ratings may fill at most half of users × items")
        return self


@dataclass(frozen=True)
class Planted:
    """Simulated ratings, and the weights P(z|u) behind them, a row for each of their users."""

    ratings: Ratings
    state_weights: Array


def _long_tail(count: int, spread: float, rng: np.random.Generator) -> Array:
    weights = rng.lognormal(0, spread, count)
    return weights / weights.sum()


def _ratings_per_user(spec: Simulation, rng: np.random.Generator) -> Array:
    activity = _long_tail(spec.users, 1.1, rng)
    counts = np.full(spec.users, int(spec.ratings >= spec.users))
    while missing := spec.ratings - counts.sum():
        room = activity * (counts < spec.items)
        counts = np.minimum(counts + rng.multinomial(missing, room / room.sum()), spec.items)
    return counts


def _chosen_items(counts: Array, item_count: int, rng: np.random.Generator) -> Array:
    """Distinct items for each user, popular ones more often."""
    popularity = np.sort(_long_tail(item_count, 1.8, rng))[::-1]
    cumulative = np.cumsum(popularity)
    users = np.repeat(np.arange(len(counts)), counts)
    draws = np.searchsorted(cumulative[:-1], rng.random(len(users)))
    draws = np.sort(users * item_count + draws) % item_count
    # A repeated draw moves on to the next free item, so no pair repeats and none is drawn again.
    rank = np.arange(len(users)) - np.repeat(np.cumsum(counts) - counts, counts)
    apart = 2 * item_count * users
    slack = np.maximum.accumulate(draws - rank + apart) - apart
    return np.minimum(slack, item_count - counts[users]) + rank


def simulate(spec: Simulation) -> Planted:
    """Each rating is an item's mean in a community drawn from P(z|u), plus the user's bias, mood and noise."""
    size = 30.0 * spec.ratings + (spec.users + spec.items) * (250 + 16 * spec.communities)
    memory.require(size, "Simulating these ratings", "Ask for fewer.")
    rng = np.random.default_rng(spec.seed)
    counts = _ratings_per_user(spec, rng)
    weights = rng.dirichlet(np.full(spec.communities, 0.4 / spec.communities), spec.users)
    means = rng.normal(0.62, 0.1, (spec.items, 1)) + rng.normal(0, 0.17, (spec.items, spec.communities))
    biases = rng.normal(0, 0.08, spec.users)
    moods = rng.normal(0, 0.04, (spec.users, 4))
    sessions = _FIRST_DAY + DAY * (rng.integers(0, 700, (spec.users, 1)) + rng.integers(0, 300, moods.shape))
    labels = rng.permutation(spec.items).astype(np.int32)

    users = np.repeat(np.arange(spec.users, dtype=np.int32), counts)
    items, values, times = np.empty_like(users), np.empty(len(users)), np.empty(len(users))
    starts = np.concatenate([[0], np.cumsum(counts)])
    cuts = np.unique([0, *users[::_CHUNK], spec.users])
    for first, last in pairwise(cuts):
        rows = slice(starts[first], starts[last])
        who, what = users[rows], _chosen_items(counts[first:last], spec.items, rng)
        states = (np.cumsum(weights[who], axis=1)[:, :-1] < rng.random((len(who), 1))).sum(axis=1)
        session = rng.integers(0, moods.shape[1], len(who))
        share = means[what, states] + biases[who] + moods[who, session] + rng.normal(0, spec.noise, len(who))
        above_low = share * (spec.high - spec.low)
        if spec.step:
            above_low = np.round(np.round(above_low / spec.step) * spec.step, 12)
        items[rows], values[rows] = labels[what], np.clip(spec.low + above_low, spec.low, spec.high)
        times[rows] = sessions[who, session] + rng.integers(0, 3600, len(who))

    ratings = Ratings(
        name="simulated",
        user_ids=np.arange(1, spec.users + 1).astype(str).astype(object),
        item_ids=np.arange(1, spec.items + 1).astype(str).astype(object),
        users=users,
        items=items,
        values=values,
        times=times,
        scale=(float(spec.low), float(spec.high)),
        caveat="simulated",
    )
    return Planted(ratings.compact(), weights[counts > 0])
