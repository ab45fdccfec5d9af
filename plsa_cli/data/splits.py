"""Protocols that give each rating a role: training, validation or test."""

from typing import Literal

import numpy as np
from pydantic import Field, field_validator, model_validator

from plsa_cli.arrays import Array
from plsa_cli.data.ratings import Ratings
from plsa_cli.data.reading.times import parse_time
from plsa_cli.errors import PlsaError
from plsa_cli.schema import Schema, Seed

TRAIN, VALIDATION, TEST, UNUSED, GIVEN, TUNED_ON = range(6)
"""Held-out users are folded in from their GIVEN ratings. TUNED_ON would be test ratings, but a tuner scored them."""

Protocol = Literal["random", "leave-one-out", "k-fold", "last-n", "date", "new-users"]
_READ_BY = {
    "folds": "k-fold",
    "n": "last-n",
    "cutoff": "date",
    "known_users_only": "date",
    "given": "new-users",
}


class SplitSettings(Schema):
    """Repeat r uses the seed `seed + r`. A repeat of k-fold is all of its folds."""

    protocol: Protocol = "random"
    repeats: int = Field(1, ge=1, le=1000)
    seed: Seed = 0
    fraction: float = Field(
        0.1, gt=0, lt=1, description="The share held out, where the protocol leaves it open."
    )
    folds: int = Field(5, ge=2, le=100)
    n: int = Field(5, ge=1, le=10**6)
    cutoff: str | None = None
    known_users_only: bool = False
    given: float = Field(
        0.8, ge=0, le=10**6, description="Of a new user's ratings: a share, or from 1 up a number."
    )

    @field_validator("cutoff", mode="before")
    @classmethod
    def _as_typed(cls, cutoff: object) -> str | None:
        return None if cutoff is None else str(cutoff)

    @model_validator(mode="after")
    def _consistent(self) -> "SplitSettings":
        for key, protocol in _READ_BY.items():
            if self.protocol != protocol and getattr(self, key) != SplitSettings.model_fields[key].default:
                raise ValueError(f"{key} belongs to the protocol {protocol}, not {self.protocol}")
        if self.protocol == "date" and self.cutoff is None:
            raise ValueError("the protocol date needs a cutoff, as in --set split.cutoff=2002-01-01")
        if self.given > 1 and self.given % 1:
            raise ValueError("given is a share below 1, or a whole number of ratings")
        return self

    def in_use(self) -> dict[str, object]:
        return self.model_dump(
            exclude={key for key, protocol in _READ_BY.items() if protocol != self.protocol}
        )

    @property
    def seeds(self) -> list[int]:
        """The seed of each split."""
        splits_per_repeat = self.folds if self.protocol == "k-fold" else 1
        return [self.seed + repeat for repeat in range(self.repeats) for _ in range(splits_per_repeat)]


def _uniform(count: int, seed: int) -> Array:
    # The legacy generator's stream is frozen, so a seed names the same split under any NumPy.
    return np.random.RandomState(seed).rand(count)


def places_among(owners: Array, order: Array) -> Array:
    """Each row's place among its user's or item's rows, when all rows are taken in `order`."""
    counts = np.bincount(owners)
    narrow = owners.astype(np.min_scalar_type(len(counts)))  # Up to 16 bits, NumPy sorts by radix.
    order = order[np.argsort(narrow[order], kind="stable")]
    places = np.empty(len(owners), np.int64)
    places[order] = np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)
    return places


def one_from_each_user(users: Array, keys: Array) -> Array:
    """The row with each user's lowest key. A row whose key is infinite is never chosen."""
    lowest = np.full(users.max() + 1, np.inf)
    np.minimum.at(lowest, users, keys)
    rows = np.flatnonzero((keys == lowest[users]) & (keys < np.inf))
    return rows[np.unique(users[rows], return_index=True)[1]]


def _leave_one_out(ratings: Ratings, seed: int, barred: Array) -> Array:
    roles = np.full(len(ratings), TRAIN, np.int8)
    keys = _uniform(len(ratings), seed)
    keys[barred | (np.bincount(ratings.users) < 3)[ratings.users]] = np.inf
    for role in (TEST, VALIDATION):
        rows = one_from_each_user(ratings.users, keys)
        roles[rows], keys[rows] = role, np.inf
    trained = np.bincount(ratings.items[roles == TRAIN], minlength=len(ratings.item_ids)) > 0
    roles[~trained[ratings.items]] = UNUSED
    return roles


def _last_n(ratings: Ratings, seed: int, n: int) -> Array:
    """A user keeps at least one rating for training, and test ratings come before validation ratings."""
    times = ratings.require_times("The protocol last-n")
    from_last = places_among(ratings.users, np.lexsort((_uniform(len(ratings), seed), -times)))
    roles = np.where(from_last < n, TEST, np.where(from_last < 2 * n, VALIDATION, TRAIN)).astype(np.int8)
    roles[from_last == np.bincount(ratings.users)[ratings.users] - 1] = TRAIN
    return roles


def _by_date(ratings: Ratings, seed: int, cutoff: float, fraction: float) -> Array:
    times = ratings.require_times("The protocol date")
    roles = np.where(times >= cutoff, TEST, TRAIN).astype(np.int8)
    before = np.flatnonzero(roles == TRAIN)
    if len(before) in (0, len(roles)):
        day, first, last = (str(np.datetime64(int(time), "s")) for time in (cutoff, times.min(), times.max()))
        raise PlsaError(
            f"The cutoff was read as {day}, and the ratings run from {first} to {last}. Give a date between."
        )
    latest_first = before[np.lexsort((_uniform(len(before), seed), -times[before]))]
    roles[latest_first[: int(fraction * len(before))]] = VALIDATION
    return roles


def _new_users(ratings: Ratings, seed: int, fraction: float, given: float) -> Array:
    """Test users, and validation users from the rest. Those have their given ratings among the training ratings."""
    counts = np.bincount(ratings.users, minlength=len(ratings.user_ids))
    gives = (
        np.full(len(counts), given) if given >= 1 else np.maximum(np.floor(given * counts + 1e-9), given > 0)
    )
    of_users = around_test(_uniform(len(counts), seed) < fraction, seed, fraction)
    roles = np.where(counts > gives, of_users, np.int8(TRAIN))[ratings.users]
    is_given = (
        places_among(ratings.users, np.argsort(_uniform(len(ratings), seed + 2))) < gives[ratings.users]
    )
    roles[is_given] = np.where(roles[is_given] == TEST, GIVEN, TRAIN)
    return roles


def set_aside_unknown_users(users: Array, roles: Array) -> None:
    is_known = np.bincount(users, roles <= VALIDATION) > 0
    roles[(roles == TEST) & ~is_known[users]] = UNUSED


def around_test(is_test: Array, seed: int, fraction: float) -> Array:
    """Roles for a given test set, with validation ratings drawn at random from the rest."""
    roles = np.where(is_test, np.int8(TEST), np.int8(TRAIN))
    roles[~is_test] = np.where(_uniform(int((~is_test).sum()), seed + 1) < fraction, VALIDATION, TRAIN)
    return roles


def draw_roles(ratings: Ratings, settings: SplitSettings, index: int, barred: Array | None = None) -> Array:
    """The role of each rating in split number `index`. Rows in the mask `barred` are never tested."""
    seed = settings.seeds[index]
    barred = np.zeros(len(ratings), bool) if barred is None else barred
    match settings.protocol:
        case "random":
            roles = around_test(_uniform(len(ratings), seed) < settings.fraction, seed, settings.fraction)
        case "k-fold":
            folds = np.random.RandomState(seed).permutation(len(ratings)) % settings.folds
            roles = around_test(folds == index % settings.folds, seed, settings.fraction)
        case "leave-one-out":
            roles = _leave_one_out(ratings, seed, barred)
        case "last-n":
            roles = _last_n(ratings, seed, settings.n)
        case "date":
            roles = _by_date(
                ratings, seed, parse_time(str(settings.cutoff), ratings.time_unit), settings.fraction
            )
            if settings.known_users_only:
                set_aside_unknown_users(ratings.users, roles)
        case "new-users":
            roles = _new_users(ratings, seed, settings.fraction, settings.given)
    return checked(roles, barred, f"The protocol {settings.protocol} on {ratings.name}")


def checked(roles: Array, barred: Array, split: str) -> Array:
    """Set the barred test rows aside, and refuse a split with nothing to fit or to score."""
    roles[barred & (roles == TEST)] = TUNED_ON
    if not (roles == TEST).any():
        cause = " that the tuner has not scored" if barred.any() else ""
        raise PlsaError(f"{split} leaves no test ratings{cause}. Use more ratings, or another split.")
    if not (roles <= VALIDATION).any():
        raise PlsaError(f"{split} leaves no training ratings. Use more ratings, or another split.")
    return roles
