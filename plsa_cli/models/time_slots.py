"""How models see time: slots such as (user, day), and a user's drift.

Model files hold slots by their keys, so these periods, keys and the drift's formula are part of the format.
"""

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array
from plsa_cli.data.ratings import DAY
from plsa_cli.errors import PlsaError
from plsa_cli.kernels.layout import sums_of
from plsa_cli.models.table import Table

TEN_WEEKS = 70 * DAY
_PERIOD_BITS = 38
_RATINGS_PER_RUN = 1 << 16


def check_owners(count: int) -> None:
    """An owner and a period share one 64-bit key."""
    if count > (most := 1 << 63 - _PERIOD_BITS):
        raise PlsaError(
            f"Time effects take up to {most - 1:,} users and as many items. Give --columns time=none."
        )


def slot_keys(owners: Array, times: Array, seconds: float) -> Array:
    """One number for each owner and period of this many seconds. It sorts by owner, then by time."""
    middle = 1 << _PERIOD_BITS - 1
    keys = np.floor(times / seconds).clip(-middle, middle - 1).astype(np.int64)
    keys += (owners.astype(np.int64) << _PERIOD_BITS) + middle
    return keys


def owners_of(keys: Array) -> Array:
    return keys >> _PERIOD_BITS


def slots_of(keys: Array) -> tuple[Array, Array]:
    """The distinct keys, sorted, and each key's place among them."""
    distinct, places = np.unique(keys, return_inverse=True)
    return distinct, places.astype(np.int32)


def look_up(known_keys: Array, effects: Array, keys: Array, otherwise: float = 0) -> Array:
    if not len(known_keys):
        return np.full(len(keys), otherwise, np.float32)
    places = np.searchsorted(known_keys[:-1], keys)
    return np.where(known_keys[places] == keys, effects[places], np.float32(otherwise))


def user_periods(table: Table) -> Array:
    """Each user's first, mean and last time."""
    means = sums_of(table.users, table.times, table.n_users) / np.maximum(table.user_counts, 1)
    firsts, lasts = means.copy(), means.copy()
    np.minimum.at(firsts, table.users, table.times)
    np.maximum.at(lasts, table.users, table.times)
    return np.stack([firsts, means, lasts], axis=1)


def drifts(periods: Array, users: Array, times: Array) -> Array:
    """sign(t − t̄) · |t − t̄|^0.4, in years. It levels off before the user's first rating and after the last."""
    drift = np.empty(len(users), np.float32)

    def fill(start: int) -> None:
        run = slice(start, start + _RATINGS_PER_RUN)
        firsts, means, lasts = periods.take(users[run], axis=0).T
        years = ((times[run].clip(firsts, lasts) - means) / (365 * DAY)).astype(np.float32)
        drift[run] = np.sign(years) * np.abs(years) ** np.float32(0.4)

    cores.map_parts(fill, range(0, len(users), _RATINGS_PER_RUN))
    return drift
