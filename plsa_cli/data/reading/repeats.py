"""When a pair repeats, its latest rating wins."""

import numpy as np

from plsa_cli.arrays import Array

_CHUNK = 1 << 22


def _keys(users: Array, items: Array) -> Array:
    keys = users.astype(np.int64)
    keys <<= 32
    keys |= items
    return keys


def _repeated_keys(users: Array, items: Array) -> Array:
    keys = _keys(users, items)
    keys.sort()
    return keys[1:][keys[1:] == keys[:-1]]


def superseded(users: Array, items: Array, times: Array | None, cutoff: float) -> tuple[Array, Array]:
    """The rows whose pair appears again at a later time, or else further down; and the last row of each one's pair.

    No time counts as earliest. A rating from the cut-off on never displaces one from before it.
    """
    repeated = _repeated_keys(users, items)
    if not len(repeated):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    involved = np.empty(len(users), bool)
    for start in range(0, len(users), _CHUNK):
        keys = _keys(users[start : start + _CHUNK], items[start : start + _CHUNK])
        involved[start : start + _CHUNK] = repeated[np.searchsorted(repeated[:-1], keys)] == keys
    rows = np.flatnonzero(involved)
    keys = _keys(users[rows], items[rows])
    when = np.zeros(len(rows)) if times is None else np.nan_to_num(times[rows], nan=-np.inf)
    order = np.lexsort([when, when < cutoff, keys])
    keys = keys[order]
    earlier = np.flatnonzero(keys[:-1] == keys[1:])
    return rows[order[earlier]], rows[order[np.searchsorted(keys, keys[earlier], "right") - 1]]
