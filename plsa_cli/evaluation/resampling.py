"""Error bars from resampling users, with all of a user's test ratings kept together.

A user's errors are not independent, and repeats reuse ratings, so neither ratings nor repeats will do as
the unit. But resampling cannot see the luck of a fit, so a difference also counts its variance between repeats.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plsa_cli import cores
from plsa_cli.arrays import Array

RESAMPLES = 1000
LEVEL = 0.95
_CAUTION = 3
"""A few repeats often understate their variance. At its face value, three would give up to 8% false alarms."""


class UserTotals(NamedTuple):
    """A metric of the form Σ sums / Σ counts over the users, or its root."""

    sums: Array
    counts: Array
    root: bool = False

    @classmethod
    def of(cls, users: Array, terms: Array, n_users: int, root: bool = False) -> "UserTotals":
        return cls(np.bincount(users, terms, n_users), np.bincount(users, minlength=n_users), root)


@dataclass(frozen=True)
class Estimate:
    value: float
    resamples: Array
    users: int
    repeats: Sequence[float] = ()
    """A figure for each repeat, whose variance is the luck of the fits."""

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference of two estimates from one call of `resample`."""
        return Estimate(self.value - other.value, self.resamples - other.resamples, self.users)

    def _error_and_freedom(self) -> tuple[float, float]:
        """The standard error, and Satterthwaite's degrees of freedom."""
        of_users = float(np.nanvar(self.resamples, ddof=1)) * self.users / (self.users - 1)
        count = len(self.repeats)
        of_fits = float(np.var(self.repeats, ddof=1)) / count if count > 1 else 0
        if not of_fits:
            return np.sqrt(of_users), self.users - 1
        share = _CAUTION * of_fits / (of_users + _CAUTION * of_fits)
        return np.sqrt(of_users + of_fits), 1 / (share**2 / (count - 1) + (1 - share) ** 2 / (self.users - 1))

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's interval on the bootstrap's standard error. One user gives none."""
        from scipy.special import stdtrit

        if self.users < 2:
            return None
        error, freedom = self._error_and_freedom()
        reach = float(stdtrit(freedom, (1 + LEVEL) / 2) * error)
        return self.value - reach, self.value + reach

    @property
    def p_value(self) -> float:
        """Two-sided, against zero. It is below 0.05 just when the interval leaves out zero."""
        from scipy.special import stdtr

        if self.users < 2 or self.value == 0:
            return 1.0
        error, freedom = self._error_and_freedom()
        return float(2 * stdtr(freedom, -abs(self.value) / max(error, 1e-150)))


def resample(values: Sequence[float], totals: Sequence[UserTotals], seed: int) -> list[Estimate]:
    """An estimate around each value, all from the same resamples of the tested users."""
    tested = np.flatnonzero(np.any([metric.counts > 0 for metric in totals], axis=0))
    columns = np.array(
        [column[tested] for metric in totals for column in (metric.sums, metric.counts)], float
    )
    rng, drawn = np.random.default_rng(seed), np.empty((RESAMPLES, len(columns)))
    with cores.occupied():
        for row in drawn:
            row[:] = columns @ np.bincount(rng.integers(len(tested), size=len(tested)), minlength=len(tested))
    with np.errstate(invalid="ignore"):
        ratios = (drawn[:, ::2] / drawn[:, 1::2]).T
    return [
        Estimate(value, np.sqrt(ratio) if metric.root else ratio, int(np.count_nonzero(metric.counts)))
        for value, metric, ratio in zip(values, totals, ratios, strict=True)
    ]


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction: the chance of any false claim among the comparisons stays within the level."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1).tolist()
